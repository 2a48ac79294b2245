"""Keeping footprints current as agents edit: by file events, so that a quiet worktree is free."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy.jobs import Job, Phase
from stoneforge.smithy.landing import overlap
from stoneforge.smithy.processes import to_completion
from stoneforge.smithy.worktrees.checkouts import LIVE, Checkout, is_whole, path_of
from stoneforge.smithy.worktrees.repository import LITTER

if TYPE_CHECKING:
    from stoneforge.smithy.api import Smithy

log = logging.getLogger(__name__)

SETTLE = 0.05
"""Seconds for a burst of edits to end."""
UNWATCHED = 3.0
"""Seconds between looks, where the system has no file watches left."""
MOST_PATHS = 100
_VAST = frozenset({"node_modules", ".venv", "venv", "target"})
"""Linux takes a watch for each folder. Thirty of these would leave none for the user's editor."""


async def track(smithy: Smithy) -> None:
    """Follow every job that has a worktree, until cancelled."""
    followers: dict[tuple[str, Phase], asyncio.Task[None]] = {}
    try:
        with smithy.subscribe() as changed:
            while True:
                changed.clear()
                live = [c.id for c in await smithy.records.all(Checkout, LIVE) if c.furnished]
                owners = (await smithy.records.many(Job, live)).values()
                wanted = {(job.id, job.phase): job for job in owners if job.phase is not Phase.DONE}
                gone = followers.keys() - wanted.keys()
                await _stop([followers.pop(key) for key in gone])
                if ended := {id for id, _ in gone} - {id for id, _ in wanted}:
                    await smithy.records.delete(overlap.Footprint, *ended)
                for key in wanted.keys() - followers.keys():
                    followers[key] = asyncio.create_task(_follow(smithy, wanted[key]))
                await changed.wait()
                await asyncio.sleep(SETTLE)
    finally:
        await _stop(list(followers.values()))


async def _stop(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await to_completion(asyncio.gather(*tasks, return_exceptions=True))


async def _follow(smithy: Smithy, job: Job) -> None:
    """Measure once; and while an agent is at work, again after each edit."""
    worktree = path_of(smithy.workspace, job.id)
    # The agent's own start comes first.
    await asyncio.sleep(2 * SETTLE)
    if job.phase is not Phase.WORKING:
        await _measure(smithy, job, worktree, None)
        return
    while True:
        async with _watching(worktree) as edits:
            only = None
            while not edits.is_outdated:
                began = time.monotonic()
                measured = await _measure(smithy, job, worktree, only)
                # A build that writes without pause gets a bounded share of our time.
                await asyncio.sleep(min(2 * (time.monotonic() - began), 0.5))
                only = await edits.wait()
                only = only if measured else None


async def _measure(smithy: Smithy, job: Job, worktree: Path, only: set[str] | None) -> bool:
    try:
        if is_whole(worktree):
            await overlap.measure(smithy, job, only)
            return True
    except (StoneforgeError, OSError) as error:
        log.debug("Could not measure %s: %s", job.id, error)
    return False


class _Edits:
    def __init__(self, worktree: Path) -> None:
        self.worktree, self.is_watched = worktree, True
        self._loop, self._event = asyncio.get_running_loop(), asyncio.Event()
        self._paths: set[str] = set()
        self._is_split = False
        self.is_outdated = False
        """Whether other folders ought to be watched now."""

    def plan(self) -> dict[Path, bool]:
        """The folders to watch, and for each whether with all that is below it."""
        folders = [path for path in self.worktree.iterdir() if path.is_dir()]
        self._is_split = any(path.name in _VAST for path in folders)
        if not self._is_split:
            return {self.worktree: True}
        small = [path for path in folders if path.name not in _VAST and not path.is_symlink()]
        return {self.worktree: False, **dict.fromkeys(small, True)}

    def dispatch(self, event: Any) -> None:
        """Called by watchdog, on its own thread."""
        for name in filter(None, (event.src_path, event.dest_path)):
            with suppress(ValueError, RuntimeError):
                path = Path(name).relative_to(self.worktree)
                if event.is_directory and len(path.parts) == 1:
                    self.is_outdated |= self._is_split or path.name in _VAST
                elif not LITTER.isdisjoint(path.parts):
                    continue
                self._loop.call_soon_threadsafe(self._note, path.as_posix())

    def _note(self, path: str) -> None:
        if len(self._paths) <= MOST_PATHS:
            self._paths.add(path)
        self._event.set()

    async def wait(self) -> set[str] | None:
        """The paths that have changed, or None if any may have."""
        if not self.is_watched:
            await asyncio.sleep(UNWATCHED)
            return None
        await self._event.wait()
        await asyncio.sleep(SETTLE)
        self._event.clear()
        paths, self._paths = self._paths, set()
        is_broad = any(path == "." or path.endswith(".gitignore") for path in paths)
        return None if is_broad or len(paths) > MOST_PATHS else paths


@asynccontextmanager
async def _watching(worktree: Path) -> AsyncIterator[_Edits]:
    edits, started = _Edits(worktree), []

    def start() -> None:
        from watchdog import events, observers

        kinds: list[type[events.FileSystemEvent]] = [
            *(events.FileCreatedEvent, events.FileModifiedEvent, events.FileMovedEvent),
            *(events.FileDeletedEvent, events.DirMovedEvent, events.DirDeletedEvent),
            *(events.DirCreatedEvent, events.EventsLostEvent),
        ]
        started.append(observer := observers.Observer(timeout=60))
        try:
            planned = edits.plan()
            for folder, deep in planned.items():
                observer.schedule(edits, str(folder), recursive=deep, event_filter=kinds)  # type: ignore[arg-type]
            observer.start()
            edits.is_outdated |= edits.plan() != planned
        except FileNotFoundError:  # A folder went as we looked, or the worktree itself.
            edits.is_watched, edits.is_outdated = False, worktree.exists()
        except OSError:
            edits.is_watched = False
            observer.unschedule_all()

    try:
        await to_completion(asyncio.to_thread(start))
        yield edits
    finally:
        for observer in started:
            await to_completion(asyncio.to_thread(observer.stop))
