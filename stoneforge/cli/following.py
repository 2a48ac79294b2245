"""Running or following the loop in the foreground, until it is done or we are told to stop."""

import asyncio
import contextlib
import signal
import textwrap
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any, TypeVar

from msgspec.structs import replace

from stoneforge.cli.consenting import can_ask, read_line, tell
from stoneforge.cli.display import Lines, Table
from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.hosting import hosting
from stoneforge.operations.table import invoke
from stoneforge.smithy import switches
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.attention.items import Item, Kind, Param
from stoneforge.smithy.landing.status import reconsider
from stoneforge.smithy.overview import Overview, landed, overview
from stoneforge.smithy.sessions.permissions import Permission

T = TypeVar("T")

FRAME_SECONDS = 0.1
LASTING_SECONDS = 2.0
"""A call for the human waits this long: a loop that has just begun may find its cause mended, and
one that is about to end has a closing report."""


@contextlib.contextmanager
def _stop_on_signals() -> Iterator[asyncio.Event]:
    """A second Ctrl-C changes nothing: stopping the agents properly takes seconds at most."""
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    names = ("SIGINT", "SIGTERM", "SIGHUP")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    before = {
        number: signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        for number in numbers
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN  # As by nohup.
    }
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextlib.asynccontextmanager
async def _task(work: Awaitable[T]) -> AsyncIterator[asyncio.Future[T]]:
    task = asyncio.ensure_future(work)
    try:
        yield task
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


async def try_again(smithy: Smithy) -> None:
    """The human has just asked for work, and may well have mended what held it up."""
    async with smithy.records.write() as tx:
        await switches.lift_pauses(tx)
    await reconsider(smithy)


async def run_loop(smithy: Smithy, host: str, work: Awaitable[None]) -> bool:
    """Host the loop while `work` lasts. False if a signal came first."""
    with _stop_on_signals() as stop:

        async def stopped() -> None:
            await stop.wait()

        async with hosting(smithy, host), _task(work) as working, _task(stopped()) as stopping:
            await asyncio.wait([working, stopping], return_when=asyncio.FIRST_COMPLETED)
            return not stop.is_set()


async def follow(
    ctx: Context, screen: Lines, finished: Callable[[Overview], bool], since: float
) -> None:
    """Show progress until `finished`, and put permission requests to whoever is at the terminal."""
    smithy, announced, was_finished = await ctx.smithy(), set[str](), False
    due: dict[str, float] = {}
    with smithy.subscribe() as changed:
        while True:
            changed.clear()
            now = await overview(smithy)
            news = [
                row for row in now.landed if (row.since or 0) > since and row.id not in announced
            ]
            if len(news) == len(now.landed) > 0:  # There may be more than an overview lists.
                news = [row for row in await landed(smithy, 500, since) if row.id not in announced]
            announced.update(row.id for row in news)
            can_answer = isinstance(screen, Table) and can_ask()
            asked = [item for item in now.needs_you if item.kind is Kind.PERMISSION and can_answer]
            clock = time.monotonic()
            due = {item.id: due.get(item.id, clock + LASTING_SECONDS) for item in now.needs_you}
            lasting = [item for item in now.needs_you if due[item.id] <= clock]
            # What needs the human at the end is in the closing report.
            listed = () if finished(now) else (item for item in lasting if item not in asked)
            screen.show(replace(now, needs_you=tuple(listed)), news[::-1])
            if asked:
                with screen.paused():
                    await put_to_human(ctx, asked[0])
                continue
            # Twice running, since one look is not taken at one instant.
            if finished(now) and was_finished:
                return
            if not (was_finished := finished(now)):
                ticking = len(lasting) < len(due) or (isinstance(screen, Table) and now.working)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(1 if ticking else None):
                        await changed.wait()
                await asyncio.sleep(FRAME_SECONDS)


async def put_to_human(ctx: Context, item: Item) -> None:
    """Ask about a permission request, until it is answered here or elsewhere."""
    smithy = await ctx.smithy()

    async def answered_elsewhere() -> None:
        with smithy.subscribe() as changed:
            while (asked := await smithy.records.get(Permission, item.id)) and not asked.verdict:
                await changed.wait()
                changed.clear()
        tell("Answered elsewhere.")

    async with _task(_choose(item)) as choosing, _task(answered_elsewhere()) as waiting:
        either: list[asyncio.Future[Any]] = [choosing, waiting]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    if not choosing.cancelled():
        try:
            await invoke(ctx, *choosing.result())
        except StoneforgeError as error:
            tell(str(error))


async def _choose(item: Item) -> tuple[str, dict[str, Param]]:
    tell(f"\n{' '.join(filter(None, (item.task, item.title)))}\n{item.why}")
    if item.detail and item.detail not in item.why:
        tell(textwrap.indent(item.detail, "    "))
    for number, choice in enumerate(item.choices, 1):
        tell(f"  {number}. {choice.title}")
    numbers = [str(number + 1) for number in range(len(item.choices))]
    while (answer := await read_line(f"Choose 1 to {numbers[-1]}: ")) not in numbers:
        pass
    choice = item.choices[int(answer) - 1]
    typed = {choice.ask: await read_line(f"{choice.ask.title()}: ")} if choice.ask else {}
    return choice.operation, choice.params | typed
