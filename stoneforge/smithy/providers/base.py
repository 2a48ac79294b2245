"""The life of a session, whichever agent is behind it."""

import asyncio
import contextlib
import logging
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from stoneforge.smithy.processes import Tree, read_bounded, to_completion
from stoneforge.smithy.providers.session import (
    Event,
    Failed,
    FailureKind,
    Host,
    PermissionAnswer,
    PermissionRequest,
    SessionSpec,
)

log = logging.getLogger(__name__)

LONGEST_DETAIL = 8_000


def clip(text: str, limit: int = LONGEST_DETAIL) -> str:
    """Keep the start and the end, where commands say what matters."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half} characters left out ...]\n{text[-half:]}"


def one_line(text: str, limit: int = 160) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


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


class SessionFailure(Exception):
    """Raised inside a session to end it with this event."""

    def __init__(self, failed: Failed) -> None:
        self.failed = failed


class BaseSession(ABC):
    """Owns one process tree, and the task that talks to it."""

    def __init__(self, spec: SessionSpec, host: Host) -> None:
        self.spec, self.host = spec, host
        self._tree: Tree | None = None
        self._stderr: asyncio.Task[str] | None = None
        self._over = False
        self._closing: asyncio.Task[None] | None = None
        self._task = asyncio.create_task(self._supervise())

    @abstractmethod
    async def run(self) -> None:
        """Start the agent and serve it, until this is cancelled or the agent can do no more."""

    async def wind_down(self) -> None:  # noqa: B027
        """Last words with a live agent."""

    async def tidy(self) -> None:  # noqa: B027
        """Remove what the agent's processes, now gone, have left behind."""

    async def spawn(
        self, argv: Sequence[str], env: Mapping[str, str], *, separate_stderr: bool = True
    ) -> Tree:
        spec = self.spec
        self._tree = await Tree.start(
            argv, spec.cwd, {**spec.env, **env}, spec.marker, separate_stderr=separate_stderr
        )
        if self._tree.stderr:
            self._stderr = asyncio.create_task(read_bounded(self._tree.stderr, 2_000))
        return self._tree

    def emit(self, event: Event) -> None:
        if not self._over:
            self.host.emit(event)

    def fail(self, failed: Failed) -> None:
        """Report the first failure, and stop the agent before it retries or spends any more."""
        if not self._closing:
            self.emit(failed)
            self._over = True
            self._closing = asyncio.create_task(self._close())

    async def ask(self, request: PermissionRequest) -> PermissionAnswer:
        confinement = self.spec.confinement
        if request.rule in confinement.allowed_rules:
            return PermissionAnswer(True)
        if confinement.unrestricted and not self.spec.read_only:
            return PermissionAnswer(True)
        return await self.host.ask_permission(request)

    async def crashed(self) -> Failed:
        """Describe an agent that stopped talking to us."""
        assert self._tree
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._tree.exited(), 2)
        await self._tree.end()
        code = await self._tree.exited()
        how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        said = (await self._stderr).strip() if self._stderr else ""
        message = f"{self.spec.provider.name} {how}" + (f": {said}" if said else ".")
        return Failed(FailureKind.CRASH, message)

    async def _supervise(self) -> None:
        name = self.spec.provider.name
        try:
            await self.run()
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
        if not self._over and not self._task.done():
            with contextlib.suppress(Exception):
                await asyncio.wait_for(self.wind_down(), 2)
        self._over = True
        self._task.cancel()
        if self._tree:
            await self._tree.end()
        await asyncio.wait([self._task])
        await self.tidy()
