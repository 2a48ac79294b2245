"""Starting process trees, and ending them whole.

Every tree carries a marker in its environment. A process id can be reused, and an agent's commands
leave its process group, but the marker is inherited: it finds the tree even after we were killed.
"""

import asyncio
import contextlib
import functools
import hashlib
import os
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Awaitable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct

if TYPE_CHECKING:
    import psutil

T = TypeVar("T")

GRACE_SECONDS = 3.0
LONGEST_LINE = 64 * 1024 * 1024


def new_marker() -> str:
    return secrets.token_hex(12)


def _variable(marker: str) -> str:
    # In the name, not the value, so that a tree inside a tree keeps both markers.
    return "SF_TREE_" + hashlib.sha256(marker.encode()).hexdigest()[:20].upper()


def _session_of(pid: int) -> int | None:
    if sys.platform == "win32":
        return None
    try:
        return os.getsid(pid)
    except OSError:
        return None


def _members(variable: str, sessions: set[int]) -> "set[psutil.Process]":
    """Marked processes, and the unmarked ones that descend from one or share its session.

    Adds to `sessions`, since their leaders may be gone by the next look.
    """
    import psutil

    found: list[psutil.Process] = []
    others: list[psutil.Process] = []
    children: dict[int, list[psutil.Process]] = {}
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            if pid == os.getpid() or process.status() == psutil.STATUS_ZOMBIE:
                continue
            children.setdefault(process.ppid(), []).append(process)
            others.append(process)
            if variable in process.environ():
                found.append(process)
    sessions.update(process.pid for process in found if _session_of(process.pid) == process.pid)
    found += [process for process in others if _session_of(process.pid) in sessions]
    for process in found:
        found += children.pop(process.pid, [])
    return set(found)


def _running(process: "psutil.Process") -> bool:
    import psutil

    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


async def _end(variable: str, sessions: set[int], grace: float) -> int:
    seen: set[psutil.Process] = set()
    kill_at = time.monotonic() + grace
    # A process stuck in the kernel outlives SIGKILL, and one that became root refuses it.
    give_up_at = kill_at + 10
    while alive := await asyncio.to_thread(_members, variable, sessions) | set(
        filter(_running, seen)
    ):
        late = time.monotonic() >= kill_at
        for process in alive if late else alive - seen:
            _signal(process, kill=late)
        seen |= alive
        while any(map(_running, alive)) and time.monotonic() < (give_up_at if late else kill_at):
            await asyncio.sleep(0.01)
        if late and time.monotonic() >= give_up_at:
            break
    return len(seen)


def _signal(process: "psutil.Process", *, kill: bool) -> None:
    import psutil

    # psutil checks the start time before it signals, so a reused id is left alone.
    with contextlib.suppress(psutil.Error):
        process.kill() if kill else process.terminate()


async def to_completion(work: Awaitable[T]) -> T:
    """Finish `work` even if the caller is cancelled, and only then pass the cancellation on."""
    task = asyncio.ensure_future(work)
    cancelled = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        raise cancelled
    return task.result()


async def end_tree(marker: str, grace: float = GRACE_SECONDS) -> int:
    """End all that was started under `marker`: SIGTERM, then SIGKILL. Return the count."""
    return await to_completion(_end(_variable(marker), set(), grace))


@functools.cache
def _dying_with_us() -> tuple[str, ...]:
    """A prefix that has Linux send SIGTERM when we die. Claude Code would otherwise work on."""
    program = shutil.which("setpriv")
    if program is None:
        return ()
    prefix = (program, "--pdeathsig", "TERM", "--")
    # BusyBox has a setpriv without this option.
    works = subprocess.run([*prefix, "true"], capture_output=True).returncode == 0
    return prefix if works else ()


class Tree:
    """A child process on pipes, and everything that it starts."""

    def __init__(
        self, transport: asyncio.SubprocessTransport, protocol: "_Pipes", marker: str
    ) -> None:
        assert protocol.stdin and protocol.stdout
        self._transport, self._protocol, self._marker = transport, protocol, marker
        self._ending: asyncio.Future[int] | None = None
        self.stdin, self.stdout, self.stderr = protocol.stdin, protocol.stdout, protocol.stderr

    @classmethod
    async def start(
        cls,
        argv: Sequence[str],
        cwd: str,
        env: Mapping[str, str],
        marker: str | None = None,
        *,
        separate_stderr: bool = False,
    ) -> "Tree":
        """`env` is added to our own. Raises OSError if the program cannot be started."""
        own = new_marker()
        marks = {_variable(each): "1" for each in (own, marker) if each}
        loop = asyncio.get_running_loop()
        transport, protocol = await loop.subprocess_exec(
            lambda: _Pipes(loop),
            *await asyncio.to_thread(_dying_with_us),
            *argv,
            cwd=cwd,
            env={**os.environ, "PWD": cwd, **env, **marks},
            stderr=subprocess.PIPE if separate_stderr else subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C is ours to handle, and no prompt reaches the terminal.
        )
        return cls(transport, protocol, own)

    async def exited(self) -> int:
        """The child's exit code, even while something that it left behind holds the pipes open."""
        await self._protocol.exited.wait()
        return self._transport.get_returncode() or 0

    async def end(self, grace: float = GRACE_SECONDS) -> None:
        """End the tree. What it wrote can still be read, up to the end of the stream."""
        self._ending = self._ending or asyncio.ensure_future(self._end(grace))
        await to_completion(self._ending)

    async def _end(self, grace: float) -> int:
        sessions = {self._transport.get_pid()}
        count = await _end(_variable(self._marker), sessions, grace)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._protocol.exited.wait(), 10)
            await asyncio.wait_for(self._protocol.drained.wait(), 2)
        self._transport.close()
        return count


class _Pipes(asyncio.subprocess.SubprocessStreamProtocol):
    """Tells the exit of a process from the closing of its pipes, which `Process.wait` does not."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(LONGEST_LINE, loop)
        self.exited, self.drained = asyncio.Event(), asyncio.Event()

    def process_exited(self) -> None:
        super().process_exited()
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


async def read_bounded(stream: asyncio.StreamReader, limit: int) -> str:
    """Read to the end, keeping the first quarter and the last three quarters of `limit` bytes."""
    head_size = limit // 4
    kept, dropped = bytearray(), 0
    while chunk := await stream.read(1 << 16):
        kept += chunk
        if (excess := len(kept) - limit) > 0:
            del kept[head_size : head_size + excess]
            dropped += excess
    if dropped:
        kept[head_size:head_size] = f"\n[... {dropped} bytes left out ...]\n".encode()
    return kept.decode(errors="replace")


class ShellRequest(Struct, frozen=True, kw_only=True, rename="camel"):
    command: str | tuple[str, ...]  # A line for the shell, or a program and its arguments.
    cwd: str
    env: dict[str, str] = {}  # Added to our own environment.
    timeout: float | None = None  # Seconds.
    output_limit: int = 64 * 1024  # Bytes.
    marker: str | None = None  # Lets the next leader `end_tree` it.
    stdin: str = ""


class ShellResult(Struct, frozen=True, rename="camel"):
    exit_code: int  # Negative for a signal; 127 if it could not start.
    output: str  # Both streams, in order.
    timed_out: bool
    duration: float

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out


async def run_shell(request: ShellRequest) -> ShellResult:
    """Run a command. However this returns, and if it is cancelled, none of its tree is left."""
    began = time.monotonic()
    argv = request.command
    if isinstance(argv, str):
        argv = ("cmd", "/c", argv) if sys.platform == "win32" else ("/bin/sh", "-c", argv)
    try:
        tree = await Tree.start(argv, request.cwd, request.env, request.marker)
    except (OSError, ValueError) as error:
        return ShellResult(127, f"Could not start the command: {error}", False, 0.0)
    output = asyncio.create_task(read_bounded(tree.stdout, request.output_limit))
    timed_out = False
    try:
        tree.stdin.write(request.stdin.encode())
        tree.stdin.close()
        await asyncio.wait_for(tree.exited(), request.timeout)
    except TimeoutError:
        timed_out = True
    finally:
        await tree.end()
    return ShellResult(await tree.exited(), await output, timed_out, time.monotonic() - began)
