"""Auto-dispatch, and the pauses that hold the whole loop back."""

import time
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from stoneforge.core.errors import StoneforgeError
from stoneforge.core.timestamps import parse_time, to_datetime
from stoneforge.operations.context import Context
from stoneforge.operations.outcomes import SAY, Acknowledged, go_on
from stoneforge.operations.table import Params, Result, operation
from stoneforge.smithy import acceptance, control, switches
from stoneforge.smithy.loop.decide import clock
from stoneforge.smithy.loop.intake import take_in
from stoneforge.smithy.loop.leadership import Leader, current_leader
from stoneforge.smithy.switches import Pause


class Start(Params, frozen=True):
    yes: Annotated[bool, Meta(description="Accept the open tasks that are present.")] = False


class Started(Result, frozen=True):
    started: bool
    tasks: int
    """How many present tasks it accepted, or would accept with `yes`."""
    message: str


@operation("daemon.start", say=SAY, failed=lambda result: not result.started)
async def start(ctx: Context, params: Start) -> Started:
    """Turn auto-dispatch on: agents take the open tasks, and those that you write from now on."""
    smithy = await ctx.smithy()
    await smithy.config()
    await take_in(smithy)
    tasks = await acceptance.unaccepted(smithy)
    counted = f"{len(tasks):,} open {'task' if len(tasks) == 1 else 'tasks'}"
    if tasks and not params.yes:
        return Started(False, len(tasks), f"Auto-dispatch would hand {counted} to agents.")
    await acceptance.turn_auto_on(smithy, tasks)
    said = await go_on(smithy, None, f"Auto-dispatch is on, with {counted}.", start=True)
    return Started(True, len(tasks), said.message)


class Stop(Params, frozen=True):
    force: Annotated[bool, Meta(description="Also stop the agents at work, keeping it.")] = False


@operation("daemon.stop", say=SAY)
async def stop(ctx: Context, params: Stop) -> Acknowledged:
    """Turn auto-dispatch off. Tasks that have begun, or that you handed over, go on."""
    smithy = await ctx.smithy()
    await take_in(smithy)
    await acceptance.turn_auto_off(smithy)
    stopped = f" Tasks stopped: {await control.stop_all(smithy)}." if params.force else ""
    return Acknowledged(None, f"Auto-dispatch is off.{stopped}")


class DaemonStatus(Result, frozen=True):
    auto: bool
    leader: Leader | None
    sleep_until: float | None
    pauses: tuple[Pause, ...]


def _readable(status: DaemonStatus) -> str:
    leader = status.leader
    lines = [
        f"Auto-dispatch is {'on' if status.auto else 'off'}.",
        f"The loop runs in {leader.host} (pid {leader.pid})." if leader else "No loop is running.",
    ]
    if status.sleep_until:
        lines.append(f"Nothing starts until {clock(status.sleep_until)}.")
    for pause in status.pauses:
        until = clock(pause.until) if pause.until else "`sf daemon wake`"
        lines.append(f"{pause.id} is paused until {until}: {pause.reason}")
    return "\n".join(lines)


@operation("daemon.status", say=_readable)
async def status(ctx: Context, params: Params) -> DaemonStatus:
    """Show whether auto-dispatch is on, who runs the loop, and which providers are paused."""
    smithy, now = await ctx.smithy(), time.time()
    switch = await switches.daemon(smithy.records)
    return DaemonStatus(
        auto=switch.auto,
        leader=await current_leader(smithy),
        sleep_until=switch.sleep_until if switch.sleep_until > now else None,
        pauses=tuple(pause for pause in await smithy.records.all(Pause) if pause.holds(now)),
    )


class Sleep(Params, frozen=True):
    until: Annotated[str | None, Meta(description="A date and time, or a span such as 10m.")] = None
    duration: Annotated[
        Annotated[float, Meta(gt=0, le=1e8)] | None, Meta(description="Seconds from now.")
    ] = None


@operation("daemon.sleep", say=SAY)
async def sleep(ctx: Context, params: Sleep) -> Acknowledged:
    """Start no session until a given time."""
    if params.until and not params.duration:
        until = to_datetime(parse_time(params.until)).timestamp()
        if until <= time.time():
            raise StoneforgeError("INVALID_INPUT", f"{params.until} has already passed.")
    elif params.duration and not params.until:
        until = time.time() + params.duration
    else:
        raise StoneforgeError("INVALID_ARGUMENTS", "Give either --until or --duration.")
    async with (await ctx.smithy()).records.write() as tx:
        await tx.put(replace(await switches.daemon(tx), sleep_until=until))
    return Acknowledged(None, f"Nothing starts until {clock(until)}.")


@operation("daemon.wake", say=SAY)
async def wake(ctx: Context, params: Params) -> Acknowledged:
    """End a sleep, and try every paused provider again, as after logging in."""
    smithy = await ctx.smithy()
    async with smithy.records.write() as tx:
        await tx.put(replace(await switches.daemon(tx), sleep_until=0.0))
        await switches.lift_pauses(tx, timed=True)
    return await go_on(smithy, None, "Nothing is paused.")
