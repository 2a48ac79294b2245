"""What a command needs in order to do its work. `main` reports any StoneforgeError it raises."""

import asyncio
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import click

from stoneforge.cli.flags import current_flags
from stoneforge.cli.text import clean_line
from stoneforge.operations.context import Context, open_context

T = TypeVar("T")


def run_with_context(
    work: Callable[[Context], Awaitable[T]],
    *,
    workspace: bool = True,
    progress: Callable[[str], None] = lambda _: None,
) -> T:
    """Run `work` with the Context that the global flags and the environment describe."""
    options = current_flags().options()

    async def run() -> T:
        async with open_context(options, workspace=workspace, progress=progress) as ctx:
            return await work(ctx)

    return asyncio.run(run())


@contextmanager
def progress_line() -> Iterator[Callable[[str], None]]:
    """On a terminal, show the latest step and the time taken once work is no longer instant."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    steps, done, started = ["Working"], threading.Event(), time.monotonic()

    def show() -> None:
        if done.wait(0.7):
            return
        while not done.is_set():
            line = f"{clean_line(steps[-1])[:60]}… {time.monotonic() - started:.0f}s"
            click.echo(f"\r{line}\x1b[K", err=True, nl=False)
            done.wait(0.25)
        click.echo("\r\x1b[K", err=True, nl=False)

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield steps.append
    finally:
        done.set()
        thread.join()
