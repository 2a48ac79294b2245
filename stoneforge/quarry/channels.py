"""Channels: direct ones between two entities, and groups with rules for joining."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from stoneforge.core.elements import (
    Channel,
    ChannelType,
    Entity,
    JoinPolicy,
    Permissions,
    Visibility,
)
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry import entities
from stoneforge.quarry.naming import lookup, require_free

if TYPE_CHECKING:
    from stoneforge.quarry.api import Quarry


async def resolve(api: "Quarry", name_or_id: str) -> Channel:
    """The channel, or the one that it was merged into."""
    channel, seen = await lookup(api, Channel, name_or_id), set()
    while (into := str(channel.metadata.get("mergedInto", ""))) and into not in seen:
        seen.add(into)
        channel = await api.find(into, Channel) or channel
    return channel


async def with_merged(api: "Quarry", channel: Channel) -> list[str]:
    """The ids under which the channel's messages were sent."""
    ids = [channel.id]
    for id in ids:
        merged = await api.select(Channel, "json_extract(body, '$.metadata.mergedInto') = ?", (id,))
        ids += [each.id for each in merged if each.id not in ids]
    return ids


async def direct(
    api: "Quarry",
    one: str,
    other: str,
    *,
    tags: Sequence[str] = (),
    metadata: dict[str, Any] | None = None,
) -> Channel:
    """The direct channel of two entity ids, made if there is none."""
    if one == other:
        raise StoneforgeError("INVALID_INPUT", "A direct message needs someone other than you.")
    pair = tuple(sorted((one, other)))
    async with api.write() as batch:
        for channel in await api.select(
            Channel,
            "json_extract(body, '$.channelType') = 'direct' AND"
            " (SELECT count(*) FROM json_each(body, '$.members') WHERE value IN (?, ?)) = 2",
            pair,
        ):
            return channel
        known = await api.get_many(pair, Entity)
        name = ":".join(sorted(known[id].name[:49] if id in known else "guest" for id in pair))
        return await batch.create(
            Channel(
                name=name,
                channel_type=ChannelType.DIRECT,
                members=pair,
                tags=tuple(tags),
                metadata=metadata or {},
            )
        )


async def create_group(
    api: "Quarry",
    name: str,
    members: Sequence[str] = (),
    *,
    description: str | None = None,
    visibility: Visibility = Visibility.PRIVATE,
    policy: JoinPolicy = JoinPolicy.INVITE_ONLY,
    tags: Sequence[str] = (),
) -> Channel:
    async with api.write() as batch:
        await require_free(api, Channel, name)
        ids = [(await entities.resolve(api, each)).id for each in members]
        channel = Channel(
            name=name,
            description=description,
            channel_type=ChannelType.GROUP,
            members=tuple(dict.fromkeys([batch.actor, *ids])),
            permissions=Permissions(
                visibility=visibility, join_policy=policy, modify_members=(batch.actor,)
            ),
            tags=tuple(tags),
        )
        return await batch.create(channel)


async def set_member(api: "Quarry", channel: str, who: str | None, *, member: bool) -> Channel:
    """Add or remove an entity; with no `who`, the actor joins or leaves."""
    async with api.write() as batch:
        group = await _group(api, channel)
        rules = group.permissions
        id = who or batch.actor
        if who and who not in group.members:
            id = (await entities.resolve(api, who)).id
        may_enter = rules.join_policy is JoinPolicy.OPEN and rules.visibility is Visibility.PUBLIC
        if id != batch.actor or (member and not may_enter and id not in group.members):
            await _require_moderator(api, group, batch.actor)
        if not member:
            moderators = entities.with_member(rules.modify_members, id, False)
            rules = replace(rules, modify_members=moderators)
        members = entities.with_member(group.members, id, member)
        return await batch.update(group, members=members, permissions=rules)


async def merge(api: "Quarry", source: str, target: str, *, name: str | None = None) -> Channel:
    """Fold one group into another. Messages never change, so the source becomes a pointer."""
    async with api.write() as batch:
        old, new = await _group(api, source), await _group(api, target)
        if old.id == new.id:
            raise StoneforgeError("INVALID_INPUT", "Those are the same channel.")
        for group in (old, new):
            await _require_moderator(api, group, batch.actor)
        if name and name.casefold() != new.name.casefold():
            await require_free(api, Channel, name)
        await batch.update(old, merge_metadata={"mergedInto": new.id})
        members = tuple(dict.fromkeys(new.members + old.members))
        return await batch.update(new, members=members, name=name or new.name)


async def _group(api: "Quarry", name_or_id: str) -> Channel:
    channel = await resolve(api, name_or_id)
    if channel.channel_type is ChannelType.DIRECT:
        raise StoneforgeError("IMMUTABLE", f"{channel.name} is direct: its members never change.")
    return channel


async def _require_moderator(api: "Quarry", group: Channel, actor: str) -> None:
    moderators = await entities.members(api, group.permissions.modify_members)
    # A group whose moderators have all gone would otherwise be closed for good.
    if moderators and actor not in group.permissions.modify_members:
        who = " or ".join(each.name for each in moderators)
        raise StoneforgeError(
            "MEMBER_REQUIRED", f"Only {who} may change the members of {group.name}."
        )
