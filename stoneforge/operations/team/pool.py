"""Pools: limits on how many agents of some kinds work at once."""

import re
from collections import Counter
from typing import Annotated

from msgspec import Meta

from stoneforge.core.elements import Entity
from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.fields import TAG, Tags, about
from stoneforge.operations.paging import Page, Paged, page
from stoneforge.operations.roles import READERS
from stoneforge.operations.table import Params, Result, operation
from stoneforge.smithy import registry
from stoneforge.smithy.jobs import ACTIVE, Job
from stoneforge.smithy.roles import AgentRole, AgentType, Pool, StewardFocus, WorkerMode

Size = Annotated[int, Meta(ge=1, le=1000)]
Types = Annotated[
    tuple[str, ...],
    about("Who counts, as role[:mode or focus][::most]. Unset: all workers and stewards."),
]
_FLAGS = {"size": "-s", "agent_type": "-t", "description": "-d"}
_TYPE = re.compile(
    rf"(?:worker(?::(?P<mode>{'|'.join(WorkerMode)}|))?"
    rf"|steward(?::(?P<focus>{'|'.join(StewardFocus)}|))?)"
    r"(?::\d*(?::(?P<most>[1-9]\d{0,3}))?)?"  # The number left out is upstream's unused priority.
)


class ByPool(Params, frozen=True):
    id: Annotated[str, about("Name or id of the pool.")]


class Usage(Result, frozen=True):
    active_count: int
    available_slots: int
    active_by_type: dict[str, int]
    active_agent_ids: list[str]


class Shown(Result, frozen=True):
    id: str
    config: Pool
    status: Usage
    created_at: str
    created_by: str


async def _shown(ctx: Context, pools: dict[str, Pool]) -> list[Shown]:
    claimed = {j.agent for j in await (await ctx.smithy()).records.all(Job, ACTIVE) if j.claim}
    working = [agent for agent in await registry.agents(ctx.quarry) if agent.id in claimed]
    shown = []
    for id, entity in (await ctx.quarry.get_many(pools, Entity)).items():
        active = list(filter(pools[id].covers, working))
        usage = Usage(
            active_count=len(active),
            available_slots=max(0, pools[id].max_size - len(active)),
            active_by_type=dict(Counter(agent.kind for agent in active)),
            active_agent_ids=[agent.id for agent in active],
        )
        shown.append(Shown(id, pools[id], usage, entity.created_at, entity.created_by))
    return shown


async def _one(ctx: Context, reference: str) -> Shown:
    return (await _shown(ctx, dict([await registry.find_pool(ctx.quarry, reference)])))[0]


def _covered(shown: Shown) -> str:
    kinds = [
        f"{kind} (at most {kind.max_slots})" if kind.max_slots else str(kind)
        for kind in shown.config.agent_types
    ]
    return ", ".join(kinds) or "workers and stewards"


def _readable(shown: Shown) -> str:
    pool = shown.config
    state = f"{shown.status.active_count} of {pool.max_size} at work"
    head = f"{shown.id}  {pool.name}: {state}{'' if pool.enabled else ', disabled'}"
    return "\n".join(filter(None, (head, pool.description, f"Counts {_covered(shown)}.")))


def _agent_type(text: str) -> AgentType:
    typed = text.strip().lower()
    if not (parts := _TYPE.fullmatch(typed)):
        raise StoneforgeError(
            "INVALID_INPUT",
            f"{text[:100]!r} is no agent type. Examples: worker, worker:persistent, "
            "steward:docs, worker:ephemeral::2 (at most two). A provider or model is an agent's.",
        )
    return AgentType(
        role=AgentRole(typed.partition(":")[0]),
        worker_mode=WorkerMode(parts["mode"]) if parts["mode"] else None,
        steward_focus=StewardFocus(parts["focus"]) if parts["focus"] else None,
        max_slots=int(parts["most"]) if parts["most"] else None,
    )


class Create(Params, frozen=True):
    name: Annotated[str, Meta(min_length=1, max_length=64), about("A name that no other pool has.")]
    size: Annotated[Size, about("How many may work at once.")] = 5
    agent_type: Types = ()
    description: Annotated[str | None, about("What it is for.")] = None
    disabled: Annotated[bool, about("Do not enforce it yet.")] = False
    tags: Tags = ()


@operation("pool.create", positional=("name",), flags=_FLAGS | TAG, say=_readable)
async def create(ctx: Context, params: Create) -> Shown:
    """Limit how many agents of some kinds work at once, within dispatch.max_workers."""
    pool = Pool(
        name=params.name.strip(),
        max_size=params.size,
        agent_types=tuple(map(_agent_type, params.agent_type)),
        enabled=not params.disabled,
        description=params.description,
    )
    async with ctx.write():
        id = await registry.register_pool(ctx.quarry, pool, params.tags)
    return await _one(ctx, id)


@operation(
    "pool.list",
    roles=READERS,
    columns={
        "id": "id",
        "name": "config.name",
        "working": "status.active_count",
        "size": "config.max_size",
        "enabled": "config.enabled",
        "counts": _covered,
    },
    empty="No pools.",
)
async def list_pools(ctx: Context, params: Paged) -> Page[Shown]:
    """List pools, with how full each is."""
    return page(await _shown(ctx, await registry.pools(ctx.quarry)), params)


@operation("pool.show", roles=READERS, positional=("id",), say=_readable)
async def show(ctx: Context, params: ByPool) -> Shown:
    """Show a pool's limits and how full it is."""
    return await _one(ctx, params.id)


@operation("pool.status", roles=READERS, positional=("id",))
async def status(ctx: Context, params: ByPool) -> Usage:
    """Show who fills a pool now."""
    return (await _one(ctx, params.id)).status


class Update(ByPool, frozen=True):
    size: Annotated[Size | None, about("How many may work at once.")] = None
    agent_type: Types = ()
    description: Annotated[str | None, about("What it is for.")] = None
    enable: Annotated[bool, about("Enforce it.")] = False
    disable: Annotated[bool, about("Stop enforcing it.")] = False


@operation("pool.update", positional=("id",), flags=_FLAGS, say=_readable)
async def update(ctx: Context, params: Update) -> Shown:
    """Change a pool. Sessions that are running go on."""
    given = {
        "maxSize": params.size,
        "agentTypes": tuple(map(_agent_type, params.agent_type)) or None,
        "description": params.description,
        "enabled": params.enable if params.enable or params.disable else None,
    }
    changes = {key: value for key, value in given.items() if value is not None}
    if params.enable and params.disable:
        raise StoneforgeError("INVALID_ARGUMENTS", "Give either --enable or --disable.")
    if not changes:
        raise StoneforgeError("INVALID_ARGUMENTS", "Say what to change. See --help.")
    async with ctx.write():
        id, _ = await registry.find_pool(ctx.quarry, params.id)
        await registry.amend_pool(ctx.quarry, id, **changes)
    return await _one(ctx, id)


@operation("pool.delete", positional=("id",), say="Deleted pool {0.config.name}.")
async def delete(ctx: Context, params: ByPool) -> Shown:
    """Delete a pool, which lifts its limit. Its agents stay."""
    shown = await _one(ctx, params.id)
    await ctx.quarry.delete(shown.id, actor=ctx.actor)
    return shown
