"""Inboxes. The human may see anyone's; an agent, only its own."""

from typing import Annotated

from stoneforge.core.elements import Message
from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.fields import about
from stoneforge.operations.paging import Page, Paged, page
from stoneforge.operations.roles import AGENTS, EVERYONE
from stoneforge.operations.table import Params, Result, operation
from stoneforge.operations.wording import count
from stoneforge.quarry import entities
from stoneforge.quarry.inbox import InboxItem, Status, item_id, split_item_id

Whose = Annotated[str | None, about("Name or id of the entity. Unset: you.")]


async def _owner(ctx: Context, entity: str | None) -> str:
    id = (await entities.resolve(ctx.quarry, entity)).id if entity else ctx.actor
    if id != ctx.actor:
        ctx.require_human("use another's inbox")
    return id


class Filter(Paged, frozen=True, kw_only=True):
    entity: Whose = None
    status: Annotated[Status, about("Only this status.")] = "unread"
    all: Annotated[bool, about("Include read and archived items.")] = False
    full: Annotated[bool, about("For upstream's prompts. In a pipe no text is cut.")] = False


@operation(
    "inbox.list",
    roles=EVERYONE,
    tools=AGENTS,
    positional=("entity",),
    flags={"all": "-a", "status": "-s", "limit": "-l"},
    columns={
        "id": "message_id",
        "status": "status",
        "sent": "created_at",
        "from": "sender",
        "text": "content",
    },
    empty="Nothing new.",
)
async def list_items(ctx: Context, params: Filter) -> Page[InboxItem]:
    """List unread direct messages, mentions and replies, newest first."""
    status = None if params.all else params.status
    return page(await ctx.quarry.inbox.list(await _owner(ctx, params.entity), status), params)


class Items(Params, frozen=True):
    ids: Annotated[tuple[str, ...], about("Id of an inbox item, or of its message.")]
    entity: Whose = None


class Marked(Result, frozen=True):
    count: int
    status: Status


def _marked(marked: Marked) -> str:
    return f"Marked {count(marked.count, 'message')} as {marked.status}."


async def _mark(ctx: Context, params: Items, status: Status) -> Marked:
    inbox = ctx.quarry.inbox
    by_owner: dict[str, list[str]] = {}
    for id in params.ids:
        if id.startswith("inbox-"):
            owner, message = split_item_id(id)
        else:
            owner, message = params.entity or ctx.actor, (await ctx.quarry.get(id, Message)).id
        owner = await _owner(ctx, None if owner == ctx.actor else owner)
        by_owner.setdefault(owner, []).append(message)
    for owner, wanted in by_owner.items():
        held = {item.message_id for item in await inbox.list(owner, None)}
        for message in set(wanted) - held:
            raise StoneforgeError("NOT_FOUND", f"There is no inbox item {item_id(owner, message)}.")
    return Marked(
        sum([await inbox.mark(who, ids, status) for who, ids in by_owner.items()]), status
    )


@operation("inbox.read", roles=EVERYONE, tools=AGENTS, positional=("ids",), say=_marked)
async def read(ctx: Context, params: Items) -> Marked:
    """Mark inbox items as read."""
    return await _mark(ctx, params, "read")


@operation("inbox.unread", roles=EVERYONE, positional=("ids",), say=_marked)
async def unread(ctx: Context, params: Items) -> Marked:
    """Mark inbox items as unread."""
    return await _mark(ctx, params, "unread")


@operation("inbox.archive", roles=EVERYONE, positional=("ids",), say=_marked)
async def archive(ctx: Context, params: Items) -> Marked:
    """Archive inbox items."""
    return await _mark(ctx, params, "archived")


class Whole(Params, frozen=True):
    entity: Whose = None


@operation("inbox.read-all", roles=EVERYONE, positional=("entity",), say=_marked)
async def read_all(ctx: Context, params: Whole) -> Marked:
    """Mark a whole inbox as read."""
    owner = await _owner(ctx, params.entity)
    return Marked(await ctx.quarry.inbox.mark(owner, None, "read"), "read")


@operation("inbox.archive-all", roles=EVERYONE, positional=("entity",), say=_marked)
async def archive_all(ctx: Context, params: Whole) -> Marked:
    """Archive a whole inbox."""
    owner = await _owner(ctx, params.entity)
    return Marked(await ctx.quarry.inbox.mark(owner, None, "archived"), "archived")


@operation("inbox.count", roles=EVERYONE, positional=("entity",), say="{0.count}")
async def count_unread(ctx: Context, params: Whole) -> Marked:
    """Count the unread items."""
    owner = await _owner(ctx, params.entity)
    return Marked((await ctx.quarry.inbox.unread_counts()).get(owner, 0), "unread")
