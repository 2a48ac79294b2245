"""Send and read messages. A message never changes, and its text is a document of its own."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from stoneforge.core.edges import EdgeType
from stoneforge.core.elements import Channel, Document, DocumentCategory, Entity, Message
from stoneforge.core.errors import StoneforgeError
from stoneforge.core.timestamps import format_time
from stoneforge.quarry import channels, entities
from stoneforge.quarry.naming import lookup

if TYPE_CHECKING:
    from stoneforge.quarry.api import Quarry

MAX_PER_MINUTE = 30
_MENTION = r"(?<![a-zA-Z0-9])@([a-zA-Z][a-zA-Z0-9_-]*)"


class MessageText(Message, frozen=True, kw_only=True, tag="message"):
    content: str


async def send(
    api: "Quarry",
    content: str,
    *,
    sender: str | None = None,
    to: str | None = None,
    channel: str | None = None,
    reply_to: str | None = None,
    attachments: Sequence[str] = (),
    tags: Sequence[str] = (),
    metadata: dict[str, Any] | None = None,
) -> Message:
    """Send to an entity, to a channel, or into the thread of another message."""
    if not content.strip():
        raise StoneforgeError("MISSING_REQUIRED_FIELD", "The message is empty.")
    async with api.write(actor=sender) as batch:
        parent = await api.get(reply_to, Message) if reply_to else None
        place = await _destination(api, batch.actor, to, channel, parent)
        if batch.actor not in place.members:
            raise StoneforgeError(
                "MEMBER_REQUIRED", f"You are not in {place.name}. See `sf channel join`."
            )
        attached = [(await lookup(api, Document, each)).id for each in attachments]
        body = Document(content=content, category=DocumentCategory.MESSAGE_CONTENT, immutable=True)
        message = await batch.create(
            Message(
                channel_id=place.id,
                sender=batch.actor,
                content_ref=(await batch.create(body)).id,
                attachments=tuple(dict.fromkeys(attached)),
                thread_id=(parent.thread_id or parent.id) if parent else None,
                tags=tuple(tags),
                metadata=metadata or {},
            )
        )
        # The thread's starter and the author who is answered both hear of a reply.
        for earlier in await api.get_many([parent.id, parent.thread_id or ""] if parent else []):
            await batch.add_edge(message.id, earlier, EdgeType.REPLIES_TO)
        if mentioned := {name.casefold() for name in re.findall(_MENTION, content)}:
            for entity in await api.list(Entity):
                if entity.name.casefold() in mentioned:
                    await batch.add_edge(message.id, entity.id, EdgeType.MENTIONS)
        return message


async def require_calm(api: "Quarry", sender: str) -> None:
    """Stop agents that answer each other for ever from filling the repository."""
    present = datetime.now(UTC)
    [(sent,)] = await api.query(
        "SELECT count(*) FROM elements WHERE type = 'message' AND deleted = 0"
        " AND created_at BETWEEN ? AND ? AND created_by = ?",
        (*(format_time(present + timedelta(minutes=n)) for n in (-1, 1)), sender),
    )
    if sent >= MAX_PER_MINUTE:
        raise StoneforgeError(
            "RATE_LIMITED",
            f"An agent may send {MAX_PER_MINUTE} messages a minute. Wait, and say it in one.",
        )


async def _destination(
    api: "Quarry", sender: str, to: str | None, channel: str | None, parent: Message | None
) -> Channel:
    places = []
    if to:
        places.append(await channels.direct(api, sender, (await entities.resolve(api, to)).id))
    for each in filter(None, (channel, parent.channel_id if parent else None)):
        places.append(await channels.resolve(api, each))
    if len({each.id for each in places}) != 1:
        raise StoneforgeError(
            "INVALID_ARGUMENTS",
            "Say where the message goes, by one of: to someone, in a channel, or in reply.",
        )
    return places[0]


async def with_text(api: "Quarry", messages: Iterable[Message]) -> list[MessageText]:
    messages = list(messages)
    bodies = await api.get_many([each.content_ref for each in messages], Document)
    return [
        MessageText(
            **{name: getattr(each, name) for name in Message.__struct_fields__},
            content=bodies[each.content_ref].content if each.content_ref in bodies else "",
        )
        for each in messages
    ]


async def in_channel(
    api: "Quarry", channel: str | None, *, sender: str | None = None, root_only: bool = False
) -> list[Message]:
    """A channel's messages, or everyone's, newest first."""
    clauses, values = ["1"], []
    if channel:
        values = await channels.with_merged(api, await channels.resolve(api, channel))
        clauses.append(f"json_extract(body, '$.channelId') IN ({', '.join('?' * len(values))})")
    if sender:
        clauses.append("json_extract(body, '$.sender') = ?")
        values.append((await entities.resolve(api, sender)).id)
    if root_only:
        clauses.append("json_extract(body, '$.threadId') IS NULL")
    return list(await api.select(Message, " AND ".join(clauses), values))[::-1]


async def thread(api: "Quarry", id: str) -> list[Message]:
    """The whole thread that a message is in, oldest first."""
    message = await api.get(id, Message)
    root = message.thread_id or message.id
    replies = await api.select(Message, "json_extract(body, '$.threadId') = ?", (root,))
    return [*(await api.get_many([root], Message)).values(), *replies]
