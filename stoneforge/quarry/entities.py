"""People, agents and systems; who reports to whom; and teams of them."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from stoneforge.core.elements import Entity, EntityType, Team
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.naming import lookup, require_free

if TYPE_CHECKING:
    from stoneforge.quarry.api import Quarry


async def resolve(api: "Quarry", name_or_id: str) -> Entity:
    return await lookup(api, Entity, name_or_id)


async def resolve_assignee(api: "Quarry", name_or_id: str) -> Entity | Team:
    team = await api.find(name_or_id, Team)
    if team or (await api.named(Team, name_or_id) and not await api.named(Entity, name_or_id)):
        return team or await lookup(api, Team, name_or_id)
    return await resolve(api, name_or_id)


async def names(api: "Quarry") -> dict[str, str]:
    """The name of every entity and team, by id."""
    rows = await api.query(
        "SELECT id, json_extract(body, '$.name') FROM elements WHERE type IN ('entity', 'team')", ()
    )
    return {id: str(name) for id, name in rows}


async def register(
    api: "Quarry",
    name: str,
    entity_type: EntityType | str,
    *,
    metadata: dict[str, Any] | None = None,
    tags: Sequence[str] = (),
    reports_to: str | None = None,
    public_key: str | None = None,
) -> Entity:
    async with api.write() as batch:
        await require_free(api, Entity, name)
        entity = Entity(
            name=name,
            entity_type=EntityType(entity_type),
            metadata=metadata or {},
            tags=tuple(tags),
            reports_to=(await resolve(api, reports_to)).id if reports_to else None,
            public_key=checked_key(public_key) if public_key else None,
        )
        return await batch.create(entity)


def checked_key(public_key: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9+/]{43}=", public_key.strip()):
        message = "A public key is 44 characters of base64, as `sf identity keygen` prints it."
        raise StoneforgeError("INVALID_PUBLIC_KEY", message)
    return public_key.strip()


async def set_manager(api: "Quarry", who: str, manager: str | None) -> Entity:
    async with api.write() as batch:
        entity = await resolve(api, who)
        if manager is None:
            return await batch.update(entity, reports_to=None)
        above = await resolve(api, manager)
        line = [above, *await chain(api, above.id)]
        if entity.id in (ids := [each.id for each in line]):
            path = " -> ".join(each.name for each in [entity, *line[: ids.index(entity.id) + 1]])
            raise StoneforgeError("CYCLE_DETECTED", f"That would make a circle: {path}.")
        return await batch.update(entity, reports_to=above.id)


async def chain(api: "Quarry", who: str) -> list[Entity]:
    """An entity's managers, nearest first. A circle made by a merge is walked once."""
    line = [await resolve(api, who)]
    while (above := line[-1].reports_to) and above not in (each.id for each in line):
        if (manager := await api.find(above, Entity)) is None:
            break
        line.append(manager)
    return line[1:]


async def reports(api: "Quarry", who: str) -> list[Entity]:
    manager = await resolve(api, who)
    return list(await api.list(Entity, fields={"reportsTo": manager.id}, order="oldest"))


async def members(api: "Quarry", ids: Sequence[str]) -> list[Entity]:
    found = await api.get_many(ids, Entity)
    return [found[id] for id in ids if id in found]


async def create_team(
    api: "Quarry", name: str, members: Sequence[str] = (), *, tags: Sequence[str] = ()
) -> Team:
    async with api.write() as batch:
        await require_free(api, Team, name)
        ids = dict.fromkeys([(await resolve(api, each)).id for each in members])
        return await batch.create(Team(name=name, members=tuple(ids), tags=tuple(tags)))


async def set_team_member(api: "Quarry", team: str, who: str, *, member: bool) -> Team:
    async with api.write() as batch:
        found = await lookup(api, Team, team)
        id = who if who in found.members else (await resolve(api, who)).id
        return await batch.update(found, members=with_member(found.members, id, member))


def with_member(ids: Sequence[str], id: str, member: bool) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*ids, id])) if member else tuple(e for e in ids if e != id)
