"""The life of a session, whichever agent is behind it."""

import asyncio
import contextlib
import json
import logging
import os
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Coroutine, Mapping, Sequence
from pathlib import Path
from typing import Any

from stoneforge.core.wording import clip, one_line
from stoneforge.smithy.processes import Tree, read_bounded, to_completion
from stoneforge.smithy.providers.session import (
    Event,
    Failed,
    FailureKind,
    Host,
    SessionFailure,
    SessionSpec,
    ToolUse,
    Usage,
)

log = logging.getLogger(__name__)


SUMMARY = 160
"""Characters in the one line that stands for a tool call."""


def tool_use(call_id: str, name: str, arguments: object) -> ToolUse:
    """Summed up by the argument that says most, in any agent's spelling."""
    telling = "command file_path filePath path pattern url query title description summary id"
    given = arguments if isinstance(arguments, dict) else {}
    summary = next((str(given[key]) for key in telling.split() if given.get(key)), "")
    detail = clip(json.dumps(arguments, ensure_ascii=False)) if arguments else ""
    return ToolUse(call_id, name, one_line(summary, SUMMARY), detail)


def find_program(program: str, spec: SessionSpec) -> str | None:
    """A name is looked up on the session's PATH; a relative path, in its directory."""
    program = os.path.expanduser(program)
    if os.path.dirname(program):
        program = os.path.join(spec.cwd, program)
    return shutil.which(program, path=spec.env.get("PATH"))


def missing_program(program: str, spec: SessionSpec, install: str | None = None) -> Failed:
    if os.path.dirname(program):
        advice = "Check that the file is executable and, if it is in the project, committed."
    else:
        advice = f"Install it with `{install}`." if install else "Install it, or put it on PATH."
    return Failed(
        FailureKind.SETUP, f"Provider {spec.provider.name} cannot run {program}. {advice}"
    )


def program_path(program: str, spec: SessionSpec, install: str | None = None) -> str:
    if path := find_program(program, spec):
        return path
    raise SessionFailure(missing_program(program, spec, install))


async def json_lines(stream: asyncio.StreamReader) -> AsyncIterator[dict[str, Any]]:
    """An agent's messages, without the banners and logs that some print between them."""
    async for line in stream:
        try:
            message = json.loads(line.decode(errors="replace"))
        except ValueError:
            continue
        if re.search(rb"\\u[dD][89a-fA-F]", line):
            # JavaScript can cut a string within an emoji, and half of one cannot be stored.
            message = json.loads(json.dumps(message, ensure_ascii=False).encode(errors="replace"))
        if isinstance(message, dict):
            yield message


async def first_of(*waits: Awaitable[object]) -> None:
    """Wait until one ends, cancel the rest, and raise what the first of them raised."""
    tasks = [asyncio.ensure_future(each) for each in waits]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in tasks:
        if task in done:
            task.result()


class BaseSession(ABC):
    """Owns one process tree, and the task that talks to it."""

    def __init__(self, spec: SessionSpec, host: Host) -> None:
        self.spec, self.host = spec, host
        self._tree: Tree | None = None
        self._stderr: asyncio.Task[str] | None = None
        self._scratch: Path | None = None
        self._spent = 0.0
        self._closing: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self.in_background(self.run())

    @abstractmethod
    async def run(self) -> None:
        """Start the agent and serve it, until this is cancelled or the agent can do no more."""

    def tidy(self) -> None:  # noqa: B027
        """Remove what the agent's processes, now gone, have left behind."""

    @property
    def closing(self) -> bool:
        return self._closing is not None

    @property
    def scratch(self) -> Path:
        """A temporary directory that lasts as long as the session."""
        self._scratch = self._scratch or Path(tempfile.mkdtemp(prefix="sf-")).resolve()
        return self._scratch

    async def spawn(
        self, argv: Sequence[str], env: Mapping[str, str], *, separate_stderr: bool = True
    ) -> Tree:
        spec = self.spec
        # Or `npm test` would reach for the registry, and the sandbox would ask the human about it.
        env = {"npm_config_update_notifier": "false", **spec.env, **env}
        self._tree = await Tree.start(
            argv, spec.cwd, env, spec.marker, separate_stderr=separate_stderr
        )
        if self._tree.stderr:
            self._stderr = asyncio.create_task(read_bounded(self._tree.stderr, 2_000))
        self.in_background(self._end_with(self._tree))
        return self._tree

    async def _end_with(self, tree: Tree) -> None:
        """What a dead agent left running would hold its pipes open, and hide the death."""
        await tree.exited()
        await tree.end()

    def emit(self, event: Event) -> None:
        if self.closing and not isinstance(event, Usage):  # Spending counts to the last.
            return
        self.host.emit(event)
        if isinstance(event, Usage) and event.cost_usd and self.spec.max_usd is not None:
            self._spent += event.cost_usd
            if self._spent >= self.spec.max_usd:
                message = f"Spent ${self._spent:.2f}, and ${self.spec.max_usd:.2f} was left."
                self.fail(Failed(FailureKind.BUDGET, message))

    def fail(self, failed: Failed) -> None:
        """Report the first failure, and stop the agent before it retries or spends any more."""
        if not self._closing:
            self.emit(failed)
            self._closing = asyncio.create_task(self._close())

    async def crashed(self) -> Failed:
        """Describe an agent that stopped talking to us."""
        assert self._tree
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(2):
                await self._tree.exited()
        await self._tree.end()
        code = await self._tree.exited()
        how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        said = (await self._stderr).strip() if self._stderr else ""
        message = f"{self.spec.provider.name} {how}" + (f": {said}" if said else ".")
        return Failed(FailureKind.CRASH, message)

    def in_background(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run it until the session closes. If it raises, the session fails."""
        task = asyncio.create_task(self._supervise(work))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: work.close())  # It may be cancelled before it starts.
        return task

    async def _supervise(self, work: Awaitable[None]) -> None:
        name = self.spec.provider.name
        try:
            await work
        except SessionFailure as failure:
            self.fail(failure.failed)
        except Exception as error:
            if self._tree is None:
                self.fail(Failed(FailureKind.SETUP, f"Could not start {name}: {error}"))
            elif isinstance(error, ConnectionError):
                self.fail(await self.crashed())
            else:
                log.debug("Session failed", exc_info=True)
                self.fail(Failed(FailureKind.CRASH, clip(f"{name} failed: {error}")))

    async def close(self) -> None:
        self._closing = self._closing or asyncio.create_task(self._close())
        await to_completion(self._closing)

    async def _close(self) -> None:
        # In this order, or the agent would take the closed pipe for a denial, and work on unheard.
        if self._tree:
            await self._tree.end()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._tree:  # It was still starting.
            await self._tree.end()
        await asyncio.to_thread(self.tidy)
        if self._scratch:
            await asyncio.to_thread(shutil.rmtree, self._scratch, ignore_errors=True)
