"""A folder that the editor has open, and the workspace in it once there is one."""

import asyncio
import contextlib
from collections.abc import Coroutine
from typing import Any, TypeVar

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.landing.overlap import Footprint
from stoneforge.smithy.overview import Overview
from stoneforge.storage.workspace import Workspace

T = TypeVar("T")

PATIENCE = 0.25
"""Seconds for which a hover or the like waits for the store."""


class Project:
    def __init__(self, uri: str, ctx: Context, smithy: Smithy) -> None:
        self.uri, self.ctx, self.smithy = uri, ctx, smithy
        self.quarry, self.workspace = ctx.quarry, ctx.quarry.workspace
        self.now: Overview | None = None
        self.summary: dict[str, object] = {}
        self.footprints: list[Footprint] = []
        self.missed = False
        """Something was answered without the store, so the editor is to ask again."""
        self._late: set[asyncio.Task[Any]] = set()

    def context(self) -> Context:
        ctx = self.ctx
        return Context(self.quarry, ctx.caller, smithy=self.smithy, options=ctx.options)

    async def soon(self, reading: Coroutine[Any, Any, T], otherwise: T) -> T:
        """What `reading` gives, unless a rebuild or an import holds the store."""
        if self._late:
            reading.close()
            return otherwise
        task = asyncio.create_task(reading)
        await asyncio.wait([task], timeout=PATIENCE)
        if task.done():
            return task.result()
        self._late.add(task)
        task.add_done_callback(self._caught_up)
        return otherwise

    def _caught_up(self, task: asyncio.Task[Any]) -> None:
        self._late.discard(task)
        if not task.cancelled():
            task.exception()
        self.missed = True
        self.smithy.wake()


class Folder:
    def __init__(self, uri: str, workspace: Workspace) -> None:
        self.uri, self.workspace = uri, workspace
        self.project: Project | None = None
        self.error: StoneforgeError | None = None
        """Why the workspace that is there could not be opened."""
        self.opening, self.trusting = asyncio.Lock(), asyncio.Lock()
        self.resources = contextlib.AsyncExitStack()
        self.waiting: asyncio.Task[None] | None = None
