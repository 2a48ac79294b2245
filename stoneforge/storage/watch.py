"""Waiting for files to change, without polling."""

import asyncio
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from stoneforge.storage.cache import inode
from stoneforge.storage.workspace import Workspace

_FALLBACK_SECONDS = 1.0


def store_paths(workspace: Workspace) -> list[Path]:
    """What changes when the store does, or when an import may have become due."""
    paths = [workspace.journal_file, *workspace.sync_files]
    if git_dir := workspace.git_dir:
        paths += [git_dir / name for name in ("HEAD", "MERGE_HEAD", "rebase-merge", "rebase-apply")]
    return paths


class Watcher:
    """Watches files, and folders one level deep. They may come, go and be replaced.

    async with Watcher(paths) as watcher:
        changed = await watcher.wait()
    """

    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths = {str(path) for path in paths}
        self._changed: set[str] = set()
        self._event = asyncio.Event()
        self._watches: dict[str, tuple[int, Any]] = {}
        self._stale = False
        self._refused = False

    async def __aenter__(self) -> Self:
        self._loop = asyncio.get_running_loop()
        await asyncio.to_thread(self._start)
        return self

    async def __aexit__(self, *exception: object) -> None:
        await asyncio.to_thread(self._stop)

    async def wait(self) -> set[Path]:
        """The watched paths, or files in watched folders, that changed since the last call."""
        while not self._changed:
            try:
                # Where the system has no watches left to give, look now and then instead.
                async with asyncio.timeout(_FALLBACK_SECONDS if self._refused else None):
                    await self._event.wait()
            except TimeoutError:
                self._changed |= self._paths
                self._stale = True
            self._event.clear()
        while self._stale:
            self._stale = False
            try:
                await asyncio.to_thread(self._schedule)
            except asyncio.CancelledError:
                self._stale = True
                raise
        changed, self._changed = self._changed, set()
        return set(map(Path, changed))

    def dispatch(self, event: Any) -> None:
        """Called by watchdog, on its own thread."""
        if event.is_directory and event.event_type == "modified":
            return
        for name in filter(None, (event.src_path, event.dest_path)):
            changed = {path for path in self._paths if f"{path}{os.sep}".startswith(name + os.sep)}
            if os.path.dirname(name) in self._paths:
                changed.add(name)
            if changed:
                with suppress(RuntimeError):  # The loop has closed.
                    self._loop.call_soon_threadsafe(self._note, changed, event.is_directory)

    def _note(self, changed: set[str], folders_changed: bool) -> None:
        self._changed |= changed
        self._stale |= folders_changed
        self._event.set()

    def _start(self) -> None:
        from threading import Lock

        from watchdog import events, observers

        self._kinds = [
            *(events.FileCreatedEvent, events.FileModifiedEvent, events.FileMovedEvent),
            *(events.FileDeletedEvent, events.DirCreatedEvent, events.DirMovedEvent),
            *(events.DirDeletedEvent, events.EventsLostEvent),
        ]
        self._scheduling = Lock()
        self._observer = observers.Observer(timeout=60)
        self._observer.start()
        self._schedule()

    def _stop(self) -> None:
        with self._scheduling:
            self._observer.stop()
        self._observer.join()

    def _schedule(self) -> None:
        """Watch the nearest folder that exists for each path, until that no longer changes."""
        with self._scheduling:
            self._refused = False
            while not self._refused:
                wanted = {folder: inode(folder) for folder in map(_nearest_folder, self._paths)}
                for folder, (number, watch) in list(self._watches.items()):
                    alive = any(e.watch == watch and e.is_alive() for e in self._observer.emitters)
                    if wanted.get(folder) != number or not alive:
                        with suppress(KeyError):
                            self._observer.unschedule(watch)
                        del self._watches[folder]
                if wanted.keys() == self._watches.keys():
                    return
                for folder in wanted.keys() - self._watches.keys():
                    try:
                        watch = self._observer.schedule(self, folder, event_filter=self._kinds)  # type: ignore[arg-type]
                        self._watches[folder] = wanted[folder], watch
                    except OSError as error:
                        self._refused |= not isinstance(error, FileNotFoundError)


def _nearest_folder(name: str) -> str:
    while not os.path.isdir(name):
        name = os.path.dirname(name)
    return name
