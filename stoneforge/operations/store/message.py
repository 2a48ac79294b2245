"""Messages."""

from typing import Annotated, Any

from stoneforge.core.elements import Message
from stoneforge.operations.context import Context
from stoneforge.operations.fields import TAG, Tags, about
from stoneforge.operations.paging import Page, Paged, page
from stoneforge.operations.roles import AGENTS, EVERYONE, READERS
from stoneforge.operations.table import Params, operation
from stoneforge.quarry import messages
from stoneforge.quarry.messages import MessageText

Content = Annotated[str, about("The text. @name puts it in that entity's inbox.")]
Attachments = Annotated[tuple[str, ...], about("Id of a document to attach.")]
MessageId = Annotated[str, about("Id of the message, or of its inbox item.")]
_FLAGS = {**TAG, "content": "-m", "channel": "-c", "attachments": "-a --attachment", "limit": "-l"}
_COLUMNS: dict[str, Any] = {"id": "id", "sent": "created_at", "from": "sender", "text": "content"}


def _message_id(id: str) -> str:
    return id.split("-")[1] if id.startswith("inbox-") else id


class Send(Params, frozen=True):
    content: Content
    to: Annotated[str | None, about("Name or id of an entity; the human is `operator`.")] = None
    channel: Annotated[str | None, about("Name or id of a channel.")] = None
    reply_to: Annotated[str | None, about("Id of the message to answer.")] = None
    attachments: Attachments = ()
    tags: Tags = ()


@operation(
    "message.send",
    roles=EVERYONE,
    tools=AGENTS,
    positional=("content",),
    flags={**_FLAGS, "reply_to": "-r --thread"},
    from_file="content",
    say="Sent {0.id}",
)
async def send(ctx: Context, params: Send) -> Message:
    """Send a message to an entity, to a channel, or in reply to another."""
    if not ctx.caller.is_human:
        await messages.require_calm(ctx.quarry, ctx.actor)
    return await messages.send(
        ctx.quarry,
        params.content,
        sender=ctx.actor,
        to=params.to,
        channel=params.channel,
        reply_to=params.reply_to and _message_id(params.reply_to),
        attachments=params.attachments,
        tags=params.tags,
    )


class Reply(Params, frozen=True):
    id: MessageId
    content: Content
    attachments: Attachments = ()
    tags: Tags = ()


@operation(
    "message.reply",
    roles=EVERYONE,
    positional=("id", "content"),
    flags=_FLAGS,
    from_file="content",
    say="Sent {0.id}",
)
async def reply(ctx: Context, params: Reply) -> Message:
    """Answer a message in its thread."""
    answer = Send(
        params.content, reply_to=params.id, attachments=params.attachments, tags=params.tags
    )
    return await send(ctx, answer)


class Filter(Paged, frozen=True, kw_only=True):
    channel: Annotated[str | None, about("Only this channel.")] = None
    sender: Annotated[str | None, about("Only those from this entity.")] = None
    root_only: Annotated[bool, about("Leave out replies.")] = False


@operation("message.list", roles=READERS, flags=_FLAGS, columns=_COLUMNS, empty="No messages.")
async def list_messages(ctx: Context, params: Filter) -> Page[MessageText]:
    """List messages, newest first."""
    every = await messages.in_channel(
        ctx.quarry, params.channel, sender=params.sender, root_only=params.root_only
    )
    return Page(await messages.with_text(ctx.quarry, page(every, params).items), len(every))


class Thread(Paged, frozen=True, kw_only=True):
    id: MessageId


@operation("message.thread", roles=READERS, positional=("id",), flags=_FLAGS, columns=_COLUMNS)
async def thread(ctx: Context, params: Thread) -> Page[MessageText]:
    """Show the thread that a message is in, oldest first."""
    every = await messages.thread(ctx.quarry, _message_id(params.id))
    return Page(await messages.with_text(ctx.quarry, page(every, params).items), len(every))
