"""Teams."""

from typing import Annotated

from stoneforge.core.elements import Entity, Team
from stoneforge.operations.context import Context
from stoneforge.operations.fields import TAG, ByName, Tags, Who, about
from stoneforge.operations.paging import Page, Paged, page
from stoneforge.operations.roles import READERS
from stoneforge.operations.store import delete as deleting
from stoneforge.operations.store.entity import COLUMNS
from stoneforge.operations.table import Params, operation
from stoneforge.operations.wording import count, title
from stoneforge.quarry import entities
from stoneforge.quarry.naming import lookup


def _size(team: Team) -> str:
    return f"{team.name} has {count(len(team.members), 'member')}."


class Create(Params, frozen=True):
    name: Annotated[str, about("Its name.")]
    members: Annotated[tuple[str, ...], about("Name or id of a member.")] = ()
    tags: Tags = ()


@operation(
    "team.create",
    positional=("name",),
    flags={**TAG, "name": "-n", "members": "-m --member"},
    say=lambda team: f"Created team {title(team)}",
)
async def create(ctx: Context, params: Create) -> Team:
    """Create a team, which tasks can be assigned to."""
    async with ctx.write():
        return await entities.create_team(ctx.quarry, params.name, params.members, tags=params.tags)


class Filter(Paged, frozen=True, kw_only=True):
    member: Annotated[str | None, about("Only the teams of this entity.")] = None


@operation("team.list", roles=READERS, flags={"member": "-m"}, columns=("id", "name", "members"))
async def list_teams(ctx: Context, params: Filter) -> Page[Team]:
    """List teams."""
    who = (await entities.resolve(ctx.quarry, params.member)).id if params.member else None
    return page([t for t in await ctx.quarry.list(Team) if not who or who in t.members], params)


class Membership(ByName, frozen=True):
    member: Who


@operation("team.add", positional=("id", "member"), say=_size)
async def add(ctx: Context, params: Membership) -> Team:
    """Add a member to a team."""
    async with ctx.write():
        return await entities.set_team_member(ctx.quarry, params.id, params.member, member=True)


@operation("team.remove", positional=("id", "member"), say=_size)
async def remove(ctx: Context, params: Membership) -> Team:
    """Remove a member from a team."""
    async with ctx.write():
        return await entities.set_team_member(ctx.quarry, params.id, params.member, member=False)


@operation("team.members", roles=READERS, positional=("id",), columns=COLUMNS)
async def members(ctx: Context, params: ByName) -> list[Entity]:
    """List the members of a team."""
    return await entities.members(ctx.quarry, (await lookup(ctx.quarry, Team, params.id)).members)


@operation("team.delete", positional=("id",), flags=deleting.DELETE_FLAGS, say=deleting.deleted)
async def delete(ctx: Context, params: deleting.Delete) -> object:
    """Delete a team."""
    return await deleting.delete_named(ctx, Team, params)
