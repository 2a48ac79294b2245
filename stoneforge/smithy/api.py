"""The orchestrator's handle on one workspace."""

from __future__ import annotations

import asyncio
import importlib
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Self

from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.api import Quarry
from stoneforge.quarry.config import Config, load_config
from stoneforge.smithy.trust.consent import Consent, effective_config, read_consent
from stoneforge.storage.records import Records


class Smithy:
    def __init__(self, quarry: Quarry, records: Records, overrides: Mapping[str, str]) -> None:
        self.quarry = quarry
        self.workspace = quarry.workspace
        self.records = records
        self.overrides = overrides
        self.hosted = False
        """Whether this process leads, or waits to."""
        self._subscribers: set[asyncio.Event] = set()
        self._watching: asyncio.Task[None] | None = None
        self._branches: set[str] = set()

    @classmethod
    @asynccontextmanager
    async def open(
        cls, quarry: Quarry, overrides: Mapping[str, str] | None = None
    ) -> AsyncIterator[Self]:
        """`overrides` are configuration keys given as flags."""
        async with Records.open(quarry.workspace.private_dir) as records:
            smithy = cls(quarry, records, overrides or {})
            records.listeners.add(smithy.wake)
            try:
                yield smithy
            finally:
                if smithy._watching:
                    smithy._watching.cancel()
                    await asyncio.wait([smithy._watching])

    def written_config(self) -> Config:
        """What the files say now, trusted or not."""
        workspace = self.workspace
        return load_config(
            workspace.directory, overrides=self.overrides, cache_dir=workspace.private_dir
        )

    def consent(self) -> Consent | None:
        return read_consent(self.quarry)

    async def trusted(self) -> Config | None:
        """The configuration that may be acted on: none until the workspace has been trusted."""
        consent = self.consent()
        if consent is None:
            return None
        if consent.had_file and not self.workspace.config_file.exists():
            return consent.config
        try:
            return effective_config(self.written_config(), consent)
        except StoneforgeError:
            return consent.config  # The broken file is on the human's list.

    async def trusted_or_written(self) -> Config:
        """For reading and tidying, which go on without trust. Run nothing that it names."""
        return await self.trusted() or self.quarry.config

    async def config(self) -> Config:
        if config := await self.trusted():
            return config
        raise StoneforgeError("NOT_TRUSTED", "This workspace is not trusted yet. Run `sf trust`.")

    @contextmanager
    def subscribe(self) -> Iterator[asyncio.Event]:
        """An event that is set when any process changes the store, the runtime data or the
        configuration. Clear it before you look, not after."""
        changed = asyncio.Event()
        self._subscribers.add(changed)
        self._watching = self._watching or asyncio.create_task(self._watch())
        try:
            yield changed
        finally:
            self._subscribers.discard(changed)

    def watch_branch(self, name: str) -> None:
        """From now on, subscribers also wake when this branch moves."""
        if name not in self._branches:
            self._branches.add(name)
            if self._watching:
                self._watching.cancel()
                self._watching = asyncio.create_task(self._watch(after=self._watching))

    def wake(self) -> None:
        for subscriber in self._subscribers:
            subscriber.set()

    async def _watch(self, after: asyncio.Task[None] | None = None) -> None:
        if after:
            await asyncio.wait([after])
        await asyncio.to_thread(importlib.import_module, "stoneforge.storage.watch")
        from stoneforge.smithy.worktrees.repository import ref_paths
        from stoneforge.storage.watch import Watcher, store_paths

        workspace = self.workspace
        paths: list[Path] = [
            *store_paths(workspace),
            *(ref_paths(workspace, self._branches) if self._branches else ()),
            self.records.bell,
            workspace.config_file,
            workspace.local_config_file,
        ]
        async with Watcher(paths) as watcher:
            while True:
                self.wake()  # The first time, for what changed while the watcher was starting.
                await watcher.wait()
