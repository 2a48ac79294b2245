"""The leader's pass that starts stewards. It is run after a write, and at a scheduled time."""

import time
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy import registry
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.attention.items import Choice, Item, Kind
from stoneforge.smithy.jobs import ACTIVE, Job
from stoneforge.smithy.roles import Agent, AgentRole
from stoneforge.smithy.stewards import recovery, rounds
from stoneforge.smithy.stewards.recovery import Rescue
from stoneforge.smithy.stewards.watches import Watch, armed, fault_of, watch_of, with_rounds

RETRY_SECONDS = 60


async def one_pass(smithy: Smithy, now: float) -> float | None:
    """Start what is due. Gives the time at which to look again, if nothing happens by then."""
    agents = await registry.agents(smithy.quarry)
    if not any(agent.agent_role is AgentRole.STEWARD for agent in agents):
        return None
    stewards, jobs = armed(smithy, agents), await smithy.records.all(Job, ACTIVE)
    for job, move in await recovery.moves(smithy, stewards, jobs):
        if isinstance(move, Rescue):
            await recovery.give_back(smithy, job, move)
        else:
            await recovery.take_over(smithy, job, move)
    await _disarm(smithy, stewards)
    moments = [await _attend(smithy, each, jobs, now) for each in with_rounds(stewards)]
    return min(filter(None, moments), default=None)


async def _disarm(smithy: Smithy, stewards: Sequence[Agent]) -> None:
    """One that is disabled or untrusted for a while does not make up for that time."""
    ids = {steward.id for steward in stewards}
    for watch in await smithy.records.all(Watch):
        if watch.id not in ids and (watch.triggers or watch.causes):
            await smithy.records.change(
                Watch, watch.id, lambda old: replace(old, triggers=(), causes=(), left_out=0)
            )


async def _attend(smithy: Smithy, steward: Agent, jobs: list[Job], now: float) -> float | None:
    watch = await watch_of(smithy.records, steward)
    if await rounds.caught_up(smithy, steward, watch, jobs, now) != watch:
        async with smithy.records.write() as tx:
            watch = await rounds.caught_up(smithy, steward, await watch_of(tx, steward), jobs, now)
            await tx.put(watch)
    if await rounds.is_due(smithy, watch, now):
        try:
            await rounds.open_round(smithy, steward)
        except StoneforgeError as error:  # No branch is checked out just now, for one.
            why, retry = str(error), now + RETRY_SECONDS
            await smithy.records.change(
                Watch, watch.id, lambda old: replace(old, obstacle=why, not_before=retry)
            )
    retry_at = watch.not_before if watch.not_before > now else None
    return min(filter(None, (retry_at, rounds.next_scheduled(steward, watch.since))), default=None)


async def has_work(smithy: Smithy) -> bool:
    """Whether a pass would start something. Nothing is written."""
    stewards, now = armed(smithy, await registry.agents(smithy.quarry)), time.time()
    if not stewards:
        return False
    jobs = await smithy.records.all(Job, ACTIVE)
    for steward in with_rounds(stewards):
        watch = await watch_of(smithy.records, steward)
        if await rounds.is_due(
            smithy, await rounds.caught_up(smithy, steward, watch, jobs, now), now
        ):
            return True
    return bool(await recovery.moves(smithy, stewards, jobs))


async def attention(smithy: Smithy, agents: Iterable[Agent]) -> list[Item]:
    """Stewards that are meant to start by themselves, and cannot."""
    items = []
    for steward in agents:
        if steward.disabled or not registry.steward_grants(steward):
            continue
        fault, watch = fault_of(steward), await watch_of(smithy.records, steward)
        if why := fault or (watch.obstacle if watch.causes else None):
            disable = Choice(
                title="Disable it", operation="agent.disable", params={"id": steward.id}
            )
            mend = f"sf agent update {steward.name}" if fault else "Mend that; it tries again"
            items.append(
                Item(
                    id=f"{Kind.STEWARD}:{steward.id}",
                    kind=Kind.STEWARD,
                    title=f"{steward.name} cannot start",
                    why=why,
                    todo=f"{mend}. Or: sf agent disable {steward.name}",
                    choices=(disable,),
                )
            )
    return items
