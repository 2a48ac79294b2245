"""Who runs the loop: the process that holds the leader lock."""

import asyncio
import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Mapping
from pathlib import Path

from filelock import FileLock, Timeout

from stoneforge.smithy.api import Smithy
from stoneforge.storage.records import Record


class Leader(Record, frozen=True, kw_only=True):
    id: str = "leader"
    pid: int
    host: str
    """What it is, for people: `sf serve`, or an editor's name."""


def _lock_file(smithy: Smithy) -> Path:
    # In a folder of its own, so that trying the lock wakes no watcher.
    return smithy.workspace.private_dir / "leader" / "lock"


def _try(smithy: Smithy) -> FileLock | None:
    lock = FileLock(_lock_file(smithy), thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


async def current_leader(smithy: Smithy) -> Leader | None:
    if lock := _try(smithy):
        lock.release()
        return None
    return await smithy.records.get(Leader, "leader")


@contextlib.asynccontextmanager
async def leading(smithy: Smithy, host: str) -> AsyncIterator[None]:
    """Wait for the lock, and hold it. The system frees it when its holder dies."""
    while not (lock := _try(smithy)):
        await _vacated(_lock_file(smithy))
    try:
        await smithy.records.put(Leader(pid=os.getpid(), host=host))
        yield
    finally:
        lock.release()
        smithy.records.ring()


async def _vacated(path: Path) -> None:
    """Sleep in the kernel until the lock is free; filelock itself can only poll."""
    if sys.platform == "win32":
        await asyncio.sleep(0.25)
        return
    import fcntl

    loop, free = asyncio.get_running_loop(), asyncio.Event()

    def wait() -> None:
        with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
        with contextlib.suppress(RuntimeError):  # We have left meanwhile.
            loop.call_soon_threadsafe(free.set)

    threading.Thread(target=wait, daemon=True).start()
    await free.wait()


def own_command() -> tuple[str, ...]:
    """This installation's `sf`. With -P, a package in the working directory cannot pose as it."""
    return (sys.executable, "-P", "-m", "stoneforge")


def detach(smithy: Smithy) -> None:
    """Start a leader that outlives this process, and exits when it has nothing left to do."""
    overrides: Mapping[str, str] = {
        f"STONEFORGE_{key.replace('.', '_').upper()}": value
        for key, value in smithy.overrides.items()
    }
    process = subprocess.Popen(
        [*own_command(), "serve", "--background"],
        cwd=smithy.workspace.root,
        env={**os.environ, **overrides, "STONEFORGE_ROOT": str(smithy.workspace.root)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    threading.Thread(target=process.wait, daemon=True).start()


async def ensure_leader(smithy: Smithy) -> None:
    """See that what was just asked for will happen, by detaching a leader if there is none."""
    if not smithy.hosted and await current_leader(smithy) is None:
        detach(smithy)
