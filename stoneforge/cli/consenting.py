"""Asking at a terminal for trust, and for leave to accept tasks."""

import asyncio
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future

import click

from stoneforge.cli.text import clean
from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.table import invoke
from stoneforge.smithy.trust.asking import TrustRequest

_UNRESTRICTED = (
    "The configuration sets agents.permission_model: unrestricted, which lets agents do anything "
    "you can, unasked."
)


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def tell(text: str) -> None:
    click.echo(clean(text), err=True)


_reading: list[Future[bytes]] = []
"""The read that is under way. If its prompt is withdrawn, it serves the next."""


async def read_line(prompt: str) -> str:
    """On a thread that nobody waits for, so that Ctrl-C ends us while it is still reading."""

    def read(answer: Future[bytes]) -> None:
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as stream:
            answer.set_result(stream.readline())

    if not _reading or _reading[0].done():
        _reading[:] = [Future()]
        _reading[0].set_running_or_notify_cancel()  # From here it cannot be cancelled.
        threading.Thread(target=read, args=_reading[:], daemon=True).start()
    click.echo(prompt, err=True, nl=False)
    if not (line := await asyncio.wrap_future(_reading[0])):
        raise click.Abort
    return line.decode(errors="replace").strip()


async def confirm(question: str) -> bool:
    return (await read_line(f"{question} [y/N] ")).lower() in ("y", "yes")


async def _choose(options: Sequence[str]) -> int | None:
    for number, option in enumerate(options, 1):
        tell(f"  {number}. {option}")
    answer = await read_line(f"Choose 1 to {len(options)}, or press Enter to decline: ")
    return int(answer) - 1 if answer in [str(n + 1) for n in range(len(options))] else None


async def obtain_trust(ctx: Context, *, yes: bool, required: bool = False) -> TrustRequest:
    """Ask if there is something to ask. A change that is declined leaves the last consent in
    force, and is an error only if `required`."""
    asked: TrustRequest = await invoke(ctx, "trust")
    interactive = can_ask() and not yes
    if not asked.needed and not (required and interactive and asked.asks_unrestricted):
        return asked
    tell(asked.message)
    review, agreed = False, yes or not asked.needed
    if interactive and asked.offers_review:
        choice = await _choose(["Trust, and review each change", "Trust, and land when tests pass"])
        review, agreed = choice == 0, choice is not None
    elif interactive and asked.needed:
        agreed = await confirm("Trust it?")
    if not agreed:
        how = "" if interactive else " To trust it without a terminal, give --yes."
        if asked.first or required:
            raise StoneforgeError("NOT_TRUSTED", f"It is not trusted, so nothing was run.{how}")
        tell(f"Going on with what you last trusted.{how}")
        return asked
    unrestricted = False
    if asked.asks_unrestricted and interactive:
        unrestricted = await confirm(f"{_UNRESTRICTED} Allow that?")
    elif asked.asks_unrestricted:
        tell(f"{_UNRESTRICTED} --yes does not grant that: agents stay confined.")
    consent = {"digest": asked.digest, "requireApproval": review, "unrestricted": unrestricted}
    granted: TrustRequest = await invoke(ctx, "trust", {"yes": True, **consent})
    tell("Trusted (--yes).\n" if yes else "Trusted.\n")
    return granted


async def may_accept(count: int, *, yes: bool) -> bool:
    counted = f"{count:,} open {'task' if count == 1 else 'tasks'}"
    if count == 0:
        return True
    if yes:
        tell(f"Handing {counted} to agents.")
        return True
    if can_ask():
        return await confirm(f"Hand {counted} to agents?")
    tell(f"Leaving {counted} alone. To accept them without a terminal, give --yes.")
    return False
