"""Channels."""

from typing import Annotated

from stoneforge.core.elements import Channel, ChannelType, Entity, JoinPolicy, Visibility
from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.fields import TAG, ByName, Tags, Who, about
from stoneforge.operations.paging import Page, Paged, page
from stoneforge.operations.roles import EVERYONE, READERS
from stoneforge.operations.store.entity import COLUMNS
from stoneforge.operations.table import Params, operation
from stoneforge.operations.wording import count, title
from stoneforge.quarry import channels, entities


def _size(channel: Channel) -> str:
    return f"{channel.name} has {count(len(channel.members), 'member')}."


class Create(Params, frozen=True):
    name: Annotated[str | None, about("Name of the group.")] = None
    description: Annotated[str | None, about("What it is for.")] = None
    members: Annotated[tuple[str, ...], about("Name or id of a member besides you.")] = ()
    visibility: Annotated[Visibility, about("Whether it is public.")] = Visibility.PRIVATE
    policy: Annotated[JoinPolicy, about("Who may join a public group.")] = JoinPolicy.INVITE_ONLY
    type: Annotated[ChannelType, about("Kind of channel.")] = ChannelType.GROUP
    direct: Annotated[str | None, about("Make the direct channel with this entity.")] = None
    tags: Tags = ()


@operation(
    "channel.create",
    roles=EVERYONE,
    positional=("name",),
    flags={**TAG, "name": "-n", "members": "-m --member", "policy": "-p", "direct": "-d"},
    say=lambda channel: f"Created channel {title(channel)}",
)
async def create(ctx: Context, params: Create) -> Channel:
    """Create a group channel, or a direct one."""
    async with ctx.write():
        if params.direct:
            other = await entities.resolve(ctx.quarry, params.direct)
            return await channels.direct(ctx.quarry, ctx.actor, other.id, tags=params.tags)
        if not params.name or params.type is ChannelType.DIRECT:
            message = "Give a name for a group, or --direct with the other entity."
            raise StoneforgeError("INVALID_ARGUMENTS", message)
        return await channels.create_group(
            ctx.quarry,
            params.name,
            params.members,
            description=params.description,
            visibility=params.visibility,
            policy=params.policy,
            tags=params.tags,
        )


class Filter(Paged, frozen=True, kw_only=True):
    type: Annotated[ChannelType | None, about("Only this kind.")] = None
    member: Annotated[str | None, about("Only the channels of this entity.")] = None


@operation(
    "channel.list",
    roles=READERS,
    flags={"type": "-t", "member": "-m"},
    columns={"id": "id", "name": "name", "type": "channel_type", "members": "members"},
)
async def list_channels(ctx: Context, params: Filter) -> Page[Channel]:
    """List channels."""
    who = (await entities.resolve(ctx.quarry, params.member)).id if params.member else None
    found = [
        each
        for each in await ctx.quarry.list(Channel)
        if params.type in (None, each.channel_type)
        and who in (None, *each.members)
        and "mergedInto" not in each.metadata
    ]
    return page(found, params)


@operation("channel.members", roles=READERS, positional=("id",), columns=COLUMNS)
async def members(ctx: Context, params: ByName) -> list[Entity]:
    """List the members of a channel."""
    channel = await channels.resolve(ctx.quarry, params.id)
    return await entities.members(ctx.quarry, channel.members)


@operation("channel.join", roles=EVERYONE, positional=("id",), say="Joined {0.name}")
async def join(ctx: Context, params: ByName) -> Channel:
    """Join a group that is public and open."""
    async with ctx.write():
        return await channels.set_member(ctx.quarry, params.id, None, member=True)


@operation("channel.leave", roles=EVERYONE, positional=("id",), say="Left {0.name}")
async def leave(ctx: Context, params: ByName) -> Channel:
    """Leave a group."""
    async with ctx.write():
        return await channels.set_member(ctx.quarry, params.id, None, member=False)


class Membership(ByName, frozen=True):
    member: Who


@operation("channel.add", roles=EVERYONE, positional=("id", "member"), say=_size)
async def add(ctx: Context, params: Membership) -> Channel:
    """Add a member to a group."""
    async with ctx.write():
        return await channels.set_member(ctx.quarry, params.id, params.member, member=True)


@operation("channel.remove", roles=EVERYONE, positional=("id", "member"), say=_size)
async def remove(ctx: Context, params: Membership) -> Channel:
    """Remove a member from a group."""
    async with ctx.write():
        return await channels.set_member(ctx.quarry, params.id, params.member, member=False)


class Merge(Params, frozen=True):
    source: Annotated[str, about("The group to fold in.")]
    target: Annotated[str, about("The group that remains.")]
    name: Annotated[str | None, about("A new name for it.")] = None


@operation("channel.merge", positional=("source", "target"), say=_size)
async def merge(ctx: Context, params: Merge) -> Channel:
    """Fold one group's members and messages into another."""
    async with ctx.write():
        return await channels.merge(ctx.quarry, params.source, params.target, name=params.name)
