"""Stewards' rounds, and the events that start them."""

import time
from datetime import datetime
from typing import Annotated, Any

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.fields import about
from stoneforge.operations.outcomes import SAY, Acknowledged, go_on
from stoneforge.operations.paging import Page, Paged, page
from stoneforge.operations.table import Params, Result, operation, to_json
from stoneforge.smithy import registry
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.jobs import ACTIVE, Job
from stoneforge.smithy.loop.intake import take_in
from stoneforge.smithy.loop.leadership import current_leader
from stoneforge.smithy.roles import Agent, AgentRole, StewardFocus
from stoneforge.smithy.stewards import events, recovery, rounds, triggers, watches
from stoneforge.smithy.stewards.watches import Cause
from stoneforge.smithy.switches import daemon

MAX_PAYLOAD_BYTES = 16 * 1024


class Steward(Result, frozen=True):
    id: str
    name: str
    focus: StewardFocus
    triggers: tuple[str, ...]
    state: str
    round: str | None
    """The task of its unfinished round, or else of its last."""
    pending: int
    """Firings that wait for the next round."""
    next_at: float | None


@operation(
    "steward.list",
    columns={
        "name": "name",
        "focus": "focus",
        "triggers": lambda each: "; ".join(each.triggers),
        "next": lambda each: (
            each.next_at and f"{datetime.fromtimestamp(each.next_at):%a %d %b %H:%M}"
        ),
        "round": "round",
        "pending": lambda each: each.pending or None,
        "state": "state",
    },
    empty="No stewards. See `sf agent register --help`.",
)
async def list_stewards(ctx: Context, params: Paged) -> Page[Steward]:
    """List stewards, with what starts each, when it next runs, and why it does not."""
    smithy = await ctx.smithy()
    await take_in(smithy)
    agents = [a for a in await registry.agents(ctx.quarry) if a.agent_role is AgentRole.STEWARD]
    return page([await _described(smithy, agent) for agent in agents], params)


async def _dispatching(smithy: Smithy) -> bool:
    return (await daemon(smithy.records)).auto and await current_leader(smithy) is not None


async def _described(smithy: Smithy, agent: Agent) -> Steward:
    watch = await watches.watch_of(smithy.records, agent)
    armed, busy = watches.armed(smithy, [agent]), await rounds.unfinished_round(smithy, watch)
    since = watch.since if watch.triggers == agent.triggers else time.time()
    if agent.disabled:
        state = "Disabled"
    elif busy:
        state = "In a round"
    elif agent.steward_focus is StewardFocus.MERGE:
        state = "Reviews changes, if merge.reviewer names it"
    elif armed:
        ready = agent.steward_focus is StewardFocus.RECOVERY or await _dispatching(smithy)
        state = (watch.obstacle or "Ready") if ready else "Needs `sf daemon start`"
    else:
        untrusted = "Needs `sf trust`" if registry.steward_grants(agent) else "Runs only by hand"
        state = watches.fault_of(agent) or untrusted
    return Steward(
        id=agent.id,
        name=agent.name,
        focus=agent.steward_focus or StewardFocus.CUSTOM,
        triggers=tuple(map(str, agent.triggers)),
        state=state,
        round=busy.id if busy else watch.round,
        pending=len(watch.causes) + watch.left_out,
        next_at=rounds.next_scheduled(agent, since) if watches.with_rounds(armed) else None,
    )


class Run(Params, frozen=True):
    id: Annotated[str, about("Name or id of the steward.")]


@operation("steward.run", positional=("id",), say=SAY)
async def run(ctx: Context, params: Run) -> Acknowledged:
    """Start a steward's round now. A recovery steward tries every task that is out of attempts."""
    smithy, agent = await ctx.smithy(), await registry.find_agent(ctx.quarry, params.id)
    if agent.agent_role is not AgentRole.STEWARD:
        raise StoneforgeError("TYPE_MISMATCH", f"{agent.name} is a {agent.kind}, not a steward.")
    if agent.disabled:
        message = f"{agent.name} is disabled. First: sf agent enable {agent.name}"
        raise StoneforgeError("INVALID_STATUS", message)
    if agent.steward_focus is StewardFocus.MERGE:
        message = f"{agent.name} has no rounds. It reviews each change if merge.reviewer names it."
        raise StoneforgeError("INVALID_INPUT", message)
    if agent.steward_focus is not StewardFocus.RECOVERY:
        task = await rounds.run_by_hand(smithy, agent)
        return await go_on(smithy, task.id, f"The round of {agent.name} is {task.id}.", start=True)
    stuck = recovery.exhausted(await smithy.records.all(Job, ACTIVE))
    taken = [job.id for job in stuck if await recovery.take_over(smithy, job, agent)]
    if not taken:
        return Acknowledged(None, "No task has run out of attempts.")
    return await go_on(smithy, taken[0], f"{agent.name} tries {', '.join(taken)}.", start=True)


class Emit(Params, frozen=True):
    event: Annotated[str, about("Name of the event.")]
    payload: Annotated[
        dict[str, Any] | None, about("A JSON object, for conditions and for the steward to read.")
    ] = None


@operation("steward.emit", positional=("event",), say=SAY)
async def emit(ctx: Context, params: Emit) -> Acknowledged:
    """Raise an event, as from a git hook or a script. The stewards that it fires get a round."""
    smithy, name, payload = await ctx.smithy(), triggers.event_name(params.event), params.payload
    if len(to_json(payload)) > MAX_PAYLOAD_BYTES:
        message = f"A payload has at most {MAX_PAYLOAD_BYTES >> 10} KiB."
        raise StoneforgeError("INVALID_INPUT", message)
    stewards = watches.with_rounds(watches.armed(smithy, await registry.agents(ctx.quarry)))
    async with smithy.records.write() as tx:
        cause = Cause(text=f"The event {name}", event=name, payload=payload or {})
        fired = await events.publish(tx, stewards, [cause])
    if not fired:
        return Acknowledged(None, f"{name} fired no steward. See `sf steward list`.")
    waits = "" if await _dispatching(smithy) else " The round waits for: sf daemon start"
    return Acknowledged(None, f"{name} fired {', '.join(each.name for each in fired)}.{waits}")
