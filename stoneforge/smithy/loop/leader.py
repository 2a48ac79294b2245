"""The leader's life: passes of the loop, and the services that run beside it."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable

from stoneforge.core.errors import StoneforgeError
from stoneforge.core.timestamps import to_datetime
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.attention import calling
from stoneforge.smithy.attention.items import Notice
from stoneforge.smithy.landing import serving
from stoneforge.smithy.loop.decide import decide
from stoneforge.smithy.loop.execute import Executor
from stoneforge.smithy.loop.intake import take_in
from stoneforge.smithy.loop.leadership import leading
from stoneforge.smithy.loop.observe import observe
from stoneforge.smithy.processes import to_completion
from stoneforge.smithy.pruning import sweep
from stoneforge.smithy.sessions.launch import Toolbox
from stoneforge.smithy.settling import mirror, stale_tasks
from stoneforge.smithy.stewards import serving as stewards
from stoneforge.smithy.workflows import steps
from stoneforge.smithy.worktrees.repository import warm

log = logging.getLogger(__name__)

RETRY_SECONDS = 10
LONGEST_SLEEP = 60.0
"""While a timer is set. Our clock stops when a laptop sleeps, and the timers' does not."""


async def lead(smithy: Smithy, toolbox: Toolbox, host: str) -> None:
    """Wait to be the leader, then run until cancelled. Agents are stopped on the way out."""
    async with leading(smithy, host):
        executor = Executor(smithy, toolbox)
        services: dict[str, Callable[[], Awaitable[None]]] = {
            "dispatch loop": lambda: _reconcile(smithy, executor),
            "merge queue": lambda: serving.serve(smithy),
            "notifier": lambda: calling.serve(smithy),
            "stewards' scheduler": lambda: _tend(smithy),
            "workflow runner": lambda: steps.serve(smithy),
            "daily sweep": lambda: sweep.serve(smithy),
        }
        try:
            async with asyncio.TaskGroup() as group:
                for name, service in services.items():
                    group.create_task(_supervised(smithy, name, service))
        finally:
            await to_completion(executor.close())


async def _supervised(smithy: Smithy, name: str, service: Callable[[], Awaitable[None]]) -> None:
    """A full disk or a fault of ours must not end the leader, nor pass in silence."""
    notice = f"service:{name}"
    while True:
        try:
            await smithy.records.delete(Notice, notice)
            await service()
        except Exception as error:
            log.exception("The %s failed", name)
            why = str(error) if isinstance(error, StoneforgeError) else repr(error)
            with contextlib.suppress(StoneforgeError, OSError):
                await smithy.records.put(
                    Notice(id=notice, title=f"The {name} failed", why=why, todo="It restarts.")
                )
        await asyncio.sleep(RETRY_SECONDS)


async def _reconcile(smithy: Smithy, executor: Executor) -> None:
    warmed = False
    with smithy.subscribe() as changed:
        while True:
            changed.clear()
            # Whole, so that a claim is never stored without its session being known.
            wake_at = await to_completion(_one_pass(smithy, executor))
            if not warmed and smithy.workspace.checkout and smithy.consent():
                await warm(smithy.workspace.root)
                warmed = True
            await _rest(changed, wake_at)


async def _tend(smithy: Smithy) -> None:
    with smithy.subscribe() as changed:
        while True:
            changed.clear()
            await _rest(changed, await to_completion(stewards.one_pass(smithy, time.time())))


async def _rest(changed: asyncio.Event, until: float | None) -> None:
    """Until something changes or the time has come. Meanwhile only the clock is read."""
    while not changed.is_set() and (until is None or time.time() < until):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(until and min(until - time.time(), LONGEST_SLEEP)):
                await changed.wait()


async def _one_pass(smithy: Smithy, executor: Executor) -> float | None:
    """Gives the time at which to look again, if nothing has happened by then."""
    await take_in(smithy)
    now = time.time()
    seen = await observe(smithy, now, executor.busy)
    decision = decide(seen.state, now)
    await executor.execute(seen, decision.actions)
    if stale := [job.id for job in seen.state.jobs if stale_tasks(job, seen.tasks)]:
        await mirror(smithy, stale)
    timer = await smithy.quarry.next_wake()
    moments = (decision.wake_at, to_datetime(timer).timestamp() if timer else None)
    return min(filter(None, moments), default=None)
