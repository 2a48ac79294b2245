"""Entities."""

from typing import Annotated, Any

from stoneforge.core.elements import Entity, EntityType
from stoneforge.operations.context import Context
from stoneforge.operations.fields import TAG, Tags, Who, about
from stoneforge.operations.paging import Page, Paged, stored
from stoneforge.operations.roles import READERS
from stoneforge.operations.table import Params, operation
from stoneforge.operations.wording import title
from stoneforge.quarry import entities

COLUMNS: dict[str, Any] = {
    "id": "id",
    "name": "name",
    "type": "entity_type",
    "reports to": "reports_to",
    "tags": "tags",
}


class Register(Params, frozen=True):
    name: Annotated[str, about("A letter, then letters, digits, _ or -.")]
    type: Annotated[EntityType, about("What it is.")] = EntityType.AGENT
    public_key: Annotated[str | None, about("Its Ed25519 public key, in base64.")] = None
    tags: Tags = ()


@operation(
    "entity.register",
    positional=("name",),
    flags={**TAG, "type": "-t"},
    say=lambda entity: f"Registered {entity.entity_type} {title(entity)}",
)
async def register(ctx: Context, params: Register) -> Entity:
    """Register a person or a system. For an agent that works, see `sf agent register`."""
    async with ctx.write():
        return await entities.register(
            ctx.quarry, params.name, params.type, tags=params.tags, public_key=params.public_key
        )


class Filter(Paged, frozen=True, kw_only=True):
    type: Annotated[EntityType | None, about("Only this type.")] = None


@operation("entity.list", roles=READERS, flags={"type": "-t"}, columns=COLUMNS)
async def list_entities(ctx: Context, params: Filter) -> Page[Entity]:
    """List people, agents and systems."""
    fields = {"entityType": str(params.type)} if params.type else {}
    found = await ctx.quarry.list(
        Entity, fields=fields, order="oldest", limit=params.limit, offset=params.offset
    )
    return stored(found)


class One(Params, frozen=True):
    id: Who


class Manager(One, frozen=True):
    manager: Annotated[str, about("Name or id of the manager.")]


@operation("entity.set-manager", positional=("id", "manager"), say="Set the manager of {0.name}")
async def set_manager(ctx: Context, params: Manager) -> Entity:
    """Say whom an entity reports to."""
    async with ctx.write():
        return await entities.set_manager(ctx.quarry, params.id, params.manager)


@operation("entity.clear-manager", positional=("id",), say="{0.name} reports to nobody")
async def clear_manager(ctx: Context, params: One) -> Entity:
    """Leave an entity with no manager."""
    async with ctx.write():
        return await entities.set_manager(ctx.quarry, params.id, None)


@operation("entity.reports", roles=READERS, positional=("id",), columns=COLUMNS)
async def reports(ctx: Context, params: One) -> list[Entity]:
    """List those who report to an entity."""
    return await entities.reports(ctx.quarry, params.id)


@operation("entity.chain", roles=READERS, positional=("id",), columns=COLUMNS)
async def chain(ctx: Context, params: One) -> list[Entity]:
    """List an entity's managers, nearest first."""
    return await entities.chain(ctx.quarry, params.id)
