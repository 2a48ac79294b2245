"""The inbox: all that needs the human, in full, and then their messages."""

from stoneforge.operations.context import Context
from stoneforge.operations.views import standing
from stoneforge.operations.views.sheet import Sheet, View, choice, excerpt, short
from stoneforge.operations.wording import local_time
from stoneforge.quarry import entities
from stoneforge.quarry.inbox import Inbox
from stoneforge.smithy.overview import Overview

LISTED = 50


async def render(ctx: Context, now: Overview) -> View:
    sheet = Sheet()
    sheet.add("# Inbox", "", "To answer or reply, type below an entry, then choose a code action.")
    sheet.heading(f"Needs you ({len(now.needs_you)})" if now.needs_you else "Nothing needs you")
    for item in now.needs_you:
        standing.add_item(sheet, item, detail=40)

    inbox = Inbox(ctx.quarry, (await ctx.smithy()).records)
    messages = await inbox.list(ctx.actor, ("unread", "read"))
    names = await entities.names(ctx.quarry) if messages else {}
    unread = [each for each in messages if each.status == "unread"]
    read = [each for each in messages if each.status == "read"]
    if not messages:
        sheet.heading("No messages")
    for heading, listed in (("Unread", unread), ("Read", read)):
        if listed:
            sheet.heading(f"{heading} ({len(listed):,})")
        for each in listed[:LISTED]:
            mark = "read" if each.status == "unread" else "unread"
            choices = (
                choice("Reply", "message.reply", "content", id=each.message_id),
                choice(f"Mark as {mark}", f"inbox.{mark}", ids=(each.id,)),
                choice("Archive", "inbox.archive", ids=(each.id,)),
            )
            sender = short(names.get(each.sender, each.sender))
            title = f"- **{sender}** {local_time(each.created_at)}"
            sheet.row(each.message_id, choices, title, *excerpt(each.content, 200, "  > "), "")
        if len(listed) > LISTED:
            sheet.add(f"- … and {len(listed) - LISTED:,} more: `sf inbox list --all`")
    everything = [choice("Mark all as read", "inbox.read-all")] * bool(unread)
    everything += [choice("Archive all", "inbox.archive-all")] * bool(messages)
    return sheet.view(None, [*everything, choice("Open the board", "board")])
