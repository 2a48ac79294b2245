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
from typing import TypeVar

from msgspec import Struct

T = TypeVar("T")

GRACE_SECONDS = 3.0
LONGEST_LINE = 64 * 1024 * 1024


def new_marker() -> str:
    return secrets.token_hex(12)


def _variable(marker: str) -> str:
    # In the name, not the value, so that a tree inside a tree keeps both markers.
    return "SF_TREE_" + hashlib.sha256(marker.encode()).hexdigest()[:20].upper()


async def _end(variable: str, grace: float, child: tuple[int, float] | None = None) -> int:
    """`child` is the number of our own child, and the last time at which that was its number."""
    import psutil

    from stoneforge.smithy import census

    seen: set[psutil.Process] = set()
    look = await asyncio.to_thread(census.taken_after, time.monotonic())
    known = look.session(*child) if child else []
    kill_at = time.monotonic() + grace
    # A process stuck in the kernel outlives SIGKILL, and one that became root refuses it.
    give_up_at = kill_at + 10
    while (alive := look.tree(variable, [*known, *seen])) and time.monotonic() < give_up_at:
        late = time.monotonic() >= kill_at
        for process in alive if late else alive - seen:
            # psutil checks the start time before it signals, so a reused id is left alone.
            with contextlib.suppress(psutil.Error):
                process.kill() if late else process.terminate()
        seen |= alive
        deadline, pause = give_up_at if late else kill_at, 0.005
        while any(map(census.running, alive)) and time.monotonic() < deadline:
            await asyncio.sleep(pause := min(pause * 2, 0.1))
        look = await asyncio.to_thread(census.taken_after, time.monotonic())
    return len(seen)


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
    return await to_completion(_end(_variable(marker), grace))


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
        child = self._transport.get_pid(), self._protocol.exited_at or time.time()
        count = await _end(_variable(self._marker), grace, child)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(10):
                await self._protocol.exited.wait()
            async with asyncio.timeout(2):
                await self._protocol.drained.wait()
        self._transport.close()
        return count


class _Pipes(asyncio.subprocess.SubprocessStreamProtocol):
    """Tells the exit of a process from the closing of its pipes, which `Process.wait` does not."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(LONGEST_LINE, loop)
        self.exited, self.drained = asyncio.Event(), asyncio.Event()
        self.exited_at: float | None = None

    def process_exited(self) -> None:
        super().process_exited()
        self.exited_at = time.time()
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
        # On Python 3.11, `wait_for` loses a cancellation that comes just as the command exits.
        async with asyncio.timeout(request.timeout):
            await tree.exited()
    except TimeoutError:
        timed_out = True
    finally:
        await tree.end()
    return ShellResult(await tree.exited(), await output, timed_out, time.monotonic() - began)
