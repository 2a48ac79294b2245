"""Each entity's inbox. Items are derived from the messages; only the read marks are stored.

The marks are private to this clone, so reading never changes a tracked file.
"""

import builtins
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec import Struct

from stoneforge.core import timestamps
from stoneforge.core.elements import Message
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry import messages
from stoneforge.storage.records import Record, Records

if TYPE_CHECKING:
    from stoneforge.quarry.api import Quarry

Status = Literal["unread", "read", "archived"]
Source = Literal["direct", "mention", "thread_reply"]
_SOURCES: tuple[Source, ...] = ("direct", "mention", "thread_reply")

# CROSS JOIN fixes the order of the loops: from the few channels or edges to their messages.
_DELIVERIES = """
WITH reasons (recipient, message, source) AS (
    SELECT member.value, m.id, 0
    FROM elements c CROSS JOIN json_each(c.body, '$.members') member CROSS JOIN elements m
    WHERE c.type = 'channel' AND json_extract(c.body, '$.channelType') = 'direct'
        AND coalesce(member.value = ?1, 1)
        AND m.type = 'message' AND json_extract(m.body, '$.channelId') = +c.id
    UNION ALL
    SELECT e.blocker, e.blocked, 1 FROM elements who CROSS JOIN edges e
    WHERE who.type = 'entity' AND coalesce(who.id = ?1, 1)
        AND e.blocker = who.id AND e.type = 'mentions'
    UNION ALL
    SELECT parent.created_by, e.blocked, 2 FROM elements parent CROSS JOIN edges e
    WHERE parent.type = 'message' AND coalesce(parent.created_by = ?1, 1)
        AND e.blocker = parent.id AND e.type = 'replies-to'
)
SELECT recipient, m.id, min(reasons.source), json_extract(m.body, '$.channelId'), m.created_at
FROM reasons CROSS JOIN elements m ON m.id = message
WHERE m.type = 'message' AND NOT m.deleted AND m.created_by != recipient
    AND json_extract(m.body, '$.metadata.suppressInbox') IS NOT 1
GROUP BY recipient, m.id ORDER BY m.created_at DESC, m.id DESC
"""


class ReadMark(Record, frozen=True, kw_only=True):
    recipient_id: str
    status: Status
    read_at: str | None = None

    @property
    def scope(self) -> str:
        return self.recipient_id


class InboxItem(Struct, frozen=True, rename="camel"):
    id: str
    recipient_id: str
    message_id: str
    channel_id: str
    source_type: Source
    status: Status
    read_at: str | None
    created_at: str
    sender: str
    content: str


class _Delivery(NamedTuple):
    recipient_id: str
    message_id: str
    source_type: Source
    channel_id: str
    created_at: str
    mark: ReadMark | None

    @property
    def status(self) -> Status:
        return self.mark.status if self.mark else "unread"


def item_id(recipient_id: str, message_id: str) -> str:
    return f"inbox-{message_id.removeprefix('el-')}-{recipient_id.removeprefix('el-')}"


def split_item_id(id: str) -> tuple[str, str]:
    """The recipient and the message of an inbox id."""
    message, _, recipient = id.removeprefix("inbox-").partition("-")
    return f"el-{recipient}", f"el-{message}"


class Inbox:
    """Give it open `records` to spare it opening them for each call."""

    def __init__(self, api: "Quarry", records: Records | None = None) -> None:
        self._api = api
        self._records = records

    def _marks(self) -> AbstractAsyncContextManager[Records]:
        if self._records:
            return nullcontext(self._records)
        return Records.open(self._api.workspace.private_dir)

    async def _deliveries(self, entity_id: str | None) -> builtins.list[_Delivery]:
        rows = await self._api.query(_DELIVERIES, (entity_id,))
        if not rows:
            return []
        async with self._marks() as records:
            marks = {mark.id: mark for mark in await records.all(ReadMark, entity_id)}
        return [
            _Delivery(who, id, _SOURCES[source], channel, at, marks.get(item_id(who, id)))
            for who, id, source, channel, at in rows
        ]

    async def list(
        self,
        entity_id: str,
        status: Status | Sequence[Status] | None = "unread",
        *,
        source_type: Source | None = None,
        channel_id: str | None = None,
    ) -> builtins.list[InboxItem]:
        """Newest first. A `status` of None gives every item."""
        wanted = (status,) if isinstance(status, str) else status
        return await self._items(
            each
            for each in await self._deliveries(entity_id)
            if (wanted is None or each.status in wanted)
            and source_type in (None, each.source_type)
            and channel_id in (None, each.channel_id)
        )

    async def get(self, id: str) -> InboxItem:
        recipient, message = split_item_id(id)
        found = [each for each in await self._deliveries(recipient) if each.message_id == message]
        if not found:
            raise StoneforgeError("NOT_FOUND", f"There is no inbox item {id}.")
        return (await self._items(found))[0]

    async def unread_counts(self) -> dict[str, int]:
        """By entity id, for those who have any."""
        found = await self._deliveries(None)
        return dict(Counter(each.recipient_id for each in found if each.status == "unread"))

    async def mark(self, entity_id: str, message_ids: Iterable[str] | None, status: Status) -> int:
        """Mark those messages, or all, and count the changes. Reading leaves the archive alone."""
        ids = None if message_ids is None else set(message_ids)
        at = timestamps.now()
        marks = [
            ReadMark(
                id=item_id(entity_id, each.message_id),
                recipient_id=entity_id,
                status=status,
                read_at=None if status == "unread" else (each.mark and each.mark.read_at) or at,
            )
            for each in await self._deliveries(entity_id)
            if (ids is None or each.message_id in ids)
            and each.status != status
            and (each.status, status) != ("archived", "read")
        ]
        if marks:
            async with self._marks() as records:
                await records.put(*marks)
        return len(marks)

    async def _items(self, deliveries: Iterable[_Delivery]) -> builtins.list[InboxItem]:
        chosen = {each.message_id: each for each in deliveries}
        found = await self._api.get_many(list(chosen), Message)
        texts = {each.id: each for each in await messages.with_text(self._api, found.values())}
        return [
            InboxItem(
                *(item_id(each.recipient_id, id), each.recipient_id, id, each.channel_id),
                *(each.source_type, each.status, each.mark.read_at if each.mark else None),
                *(each.created_at, texts[id].sender, texts[id].content),
            )
            for id, each in chosen.items()
            if id in texts
        ]
