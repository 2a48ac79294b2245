"""What an operation works with: the store, who is asking, and the orchestrator on demand."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec import Struct

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.roles import AGENTS, Caller, Role
from stoneforge.quarry.api import Quarry
from stoneforge.quarry.config import load_config
from stoneforge.storage.workspace import find_workspace

if TYPE_CHECKING:
    from stoneforge.quarry.batch import Batch
    from stoneforge.smithy.api import Smithy


class Options(Struct, frozen=True):
    """How to open the store. `overrides` are configuration keys and their text."""

    path: Path | None = None
    actor: str | None = None
    overrides: dict[str, str] = {}
    sign_key: str | None = None
    database: str | None = None


class Context:
    """Cheap to make: a host that keeps a Quarry and a Smithy open makes one for each caller.

    Without `smithy`, one is opened on first use, and closed on leaving `async with`.
    """

    def __init__(
        self,
        quarry: Quarry | None,
        caller: Caller | None = None,
        *,
        smithy: "Smithy | None" = None,
        options: Options | None = None,
        progress: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._quarry = quarry
        self._smithy = smithy
        self._opening = asyncio.Lock()
        self.caller = caller or Caller()
        self.options = options or Options(quarry.workspace.root if quarry else None)
        self.progress = progress
        self.resources = AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.resources.aclose()

    @property
    def quarry(self) -> Quarry:
        if self._quarry is None:
            raise StoneforgeError("WORKSPACE_NOT_FOUND", "There is no workspace. Run `sf init`.")
        return self._quarry

    async def open(self) -> Quarry:
        """The store, for an operation that was called without one and finds that it needs it."""
        if self._quarry is None:
            options, config = self.options, None
            if options.overrides:
                found = find_workspace(options.path)
                config = load_config(
                    found.directory, overrides=options.overrides, cache_dir=found.private_dir
                )
            opening = Quarry.open(
                options.path,
                actor=None if os.environ.get("SF_ENTITY_ID") else options.actor,
                config=config,
                database=options.database,
                sign_key=options.sign_key,
                progress=self.report,
            )
            self._quarry = await self.resources.enter_async_context(opening)
        return self._quarry

    def resolve(self, path: str | None) -> Path | None:
        """A path as the caller means it: in a terminal, from the working directory."""
        return (self.options.path or Path()).absolute() / os.path.expanduser(path) if path else None

    def report(self, step: str, done: int, total: int) -> None:
        self.progress(f"{step} {100 * done // total}%" if total else step)

    @property
    def actor(self) -> str:
        return self.caller.entity_id or self.quarry.actor

    def write(self) -> AbstractAsyncContextManager["Batch"]:
        """One atomic write in the caller's name."""
        return self.quarry.write(actor=self.actor)

    async def smithy(self) -> "Smithy":
        async with self._opening:
            if self._smithy is None:
                from stoneforge.smithy.api import Smithy

                opening = Smithy.open(self.quarry, self.options.overrides)
                self._smithy = await self.resources.enter_async_context(opening)
            return self._smithy

    def refusal(self, action: str) -> StoneforgeError:
        if self.caller.role is Role.GUEST:
            why = f"SF_ENTITY_ID is {self.caller.entity_id}, which is no agent of this workspace"
            return StoneforgeError("PERMISSION_DENIED", f"You may not {action}: {why}.")
        hint = "" if self.caller.is_human else " Ask the human if it is needed."
        return StoneforgeError("PERMISSION_DENIED", f"A {self.caller.role} may not {action}.{hint}")

    def require_human(self, action: str) -> None:
        if not self.caller.is_human:
            raise self.refusal(action)


async def caller_from(quarry: Quarry | None, environ: Mapping[str, str] = os.environ) -> Caller:
    """The human, unless SF_ENTITY_ID is set; then never the human."""
    entity_id = environ.get("SF_ENTITY_ID")
    if not entity_id:
        return Caller()
    entity = await quarry.find(entity_id) if quarry else None
    agent = entity.metadata.get("agent") if entity else None
    named = agent.get("agentRole") if isinstance(agent, dict) else None
    role = next((role for role in AGENTS if role == named), Role.GUEST)
    return Caller(role, entity_id, environ.get("SF_TASK_ID"), environ.get("SF_CLAIM"))


@asynccontextmanager
async def open_context(
    options: Options | None = None,
    *,
    workspace: bool = True,
    progress: Callable[[str], None] = lambda _: None,
) -> AsyncIterator[Context]:
    """A Context for this process's environment. With `workspace=False` no store is opened."""
    async with Context(None, options=options, progress=progress) as ctx:
        ctx.caller = await caller_from(await ctx.open() if workspace else None)
        yield ctx
