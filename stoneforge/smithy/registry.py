"""The register of agents and pools, which are entities in the shared store."""

import contextlib
import itertools
from collections.abc import Sequence

import msgspec

from stoneforge.core.elements import Entity, EntityType
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry import entities
from stoneforge.quarry.api import Quarry
from stoneforge.smithy.roles import Agent, AgentRole, Pool, Profile, StewardFocus, WorkerMode
from stoneforge.smithy.trust.consent import Grant

POOL_TAG = "agent-pool"


def _agent(entity: Entity) -> Agent | None:
    profile = entity.metadata.get("agent")
    if not isinstance(profile, dict):
        return None
    known = {key: value for key, value in profile.items() if value is not None}
    if known.get("provider") == "claude":
        known["provider"] = "claude-code"
    try:
        return msgspec.convert(known | {"id": entity.id, "name": entity.name}, Agent)
    except msgspec.ValidationError:
        return None


async def _entities(quarry: Quarry, kind: EntityType) -> list[Entity]:
    return list(await quarry.list(Entity, fields={"entityType": kind.value}, order="oldest"))


async def agents(quarry: Quarry) -> list[Agent]:
    return [agent for each in await _entities(quarry, EntityType.AGENT) if (agent := _agent(each))]


async def find_agent(quarry: Quarry, reference: str) -> Agent:
    """By name or by id. Of several with one name, the oldest."""
    named = [agent for each in await quarry.named(Entity, reference) if (agent := _agent(each))]
    if named:
        return named[0]
    with contextlib.suppress(StoneforgeError):
        if agent := _agent(await quarry.get(reference, Entity)):
            return agent
    raise StoneforgeError("NOT_FOUND", f"There is no agent {reference}. See `sf agent list`.")


def _stored(value: object) -> object:
    return msgspec.json.decode(msgspec.json.encode(value))


async def register(
    quarry: Quarry,
    name: str,
    profile: Profile,
    *,
    tags: Sequence[str] = (),
    reports_to: str | None = None,
) -> Agent:
    metadata = {"agent": _stored(profile)}
    entity = await entities.register(
        quarry, name, EntityType.AGENT, metadata=metadata, tags=tags, reports_to=reports_to
    )
    return await find_agent(quarry, entity.id)


async def amend(quarry: Quarry, agent: Agent, **profile: object) -> Agent:
    """Change keys of the profile, by their stored names. None removes one."""
    await quarry.update(agent.id, merge_metadata={"agent": _stored(profile)})
    return await find_agent(quarry, agent.id)


async def _register_next(quarry: Quarry, stem: str, profile: Profile) -> Agent:
    async with quarry.write():
        taken = {entity.name.casefold() for entity in await quarry.list(Entity)}
        first = [stem] if profile.agent_role is AgentRole.DIRECTOR else []
        names = itertools.chain(first, (f"{stem}-{number}" for number in itertools.count(1)))
        return await register(quarry, next(name for name in names if name not in taken), profile)


async def new_worker(quarry: Quarry) -> Agent:
    profile = Profile(agent_role=AgentRole.WORKER, worker_mode=WorkerMode.EPHEMERAL)
    return await _register_next(quarry, "worker", profile)


async def director(quarry: Quarry) -> Agent:
    """The first director that is enabled, registered now if there is none."""
    async with quarry.write():
        for agent in await agents(quarry):
            if agent.agent_role is AgentRole.DIRECTOR and not agent.disabled:
                return agent
        return await _register_next(quarry, "director", Profile(agent_role=AgentRole.DIRECTOR))


def program_grants(agent: Agent) -> list[Grant]:
    """The agent's own program needs trust, since its record can arrive through git."""
    path = agent.executable_path
    return [Grant(what=f"agent {agent.name} runs", value=path)] if path else []


def steward_grants(agent: Agent) -> list[Grant]:
    """What starts the agent with nobody asking, and what it is then told."""
    when = list(map(str, agent.triggers))
    if not when and agent.steward_focus is StewardFocus.RECOVERY:
        when = ["task_exhausted"]
    if not when or agent.agent_role is not AgentRole.STEWARD:
        return []
    landing = f"; lands on {agent.target_branch}" if agent.target_branch else ""
    focus = agent.steward_focus or StewardFocus.CUSTOM
    value = f"{'; '.join(when)} ({focus}{landing})\n{agent.playbook or ''}"
    return [Grant(what=f"steward {agent.name} starts on", value=value.strip())]


async def pools(quarry: Quarry) -> dict[str, Pool]:
    """By the id of each pool's entity."""
    found = {}
    for entity in await _entities(quarry, EntityType.SYSTEM):
        with contextlib.suppress(msgspec.ValidationError):
            found[entity.id] = msgspec.convert(entity.metadata.get("agentPool"), Pool)
    return found


async def find_pool(quarry: Quarry, reference: str) -> tuple[str, Pool]:
    """By name or by id."""
    for id, pool in (await pools(quarry)).items():
        if reference.casefold() in (id, pool.name.casefold(), f"pool-{pool.name}".casefold()):
            return id, pool
    raise StoneforgeError("NOT_FOUND", f"There is no pool {reference}. See `sf pool list`.")


async def register_pool(quarry: Quarry, pool: Pool, tags: Sequence[str] = ()) -> str:
    entity = await entities.register(
        quarry,
        f"pool-{pool.name}",
        EntityType.SYSTEM,
        metadata={"agentPool": _stored(pool)},
        tags=(POOL_TAG, *tags),
    )
    return entity.id


async def amend_pool(quarry: Quarry, id: str, **settings: object) -> None:
    """Change keys of a pool, by their stored names."""
    await quarry.update(id, merge_metadata={"agentPool": _stored(settings)})
