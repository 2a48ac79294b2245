"""Judging a change: comments, then approval of one commit or a request for another."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from stoneforge.core.errors import StoneforgeError
from stoneforge.core.ids import random_token
from stoneforge.smithy import jobs
from stoneforge.smithy.jobs import Job, Note, Phase
from stoneforge.smithy.landing import entries
from stoneforge.smithy.landing.changes import Change, text_of
from stoneforge.smithy.landing.entries import Comment, Entry, Stage
from stoneforge.smithy.worktrees.repository import git_for

if TYPE_CHECKING:
    from stoneforge.smithy.api import Smithy

LONGEST_COMMENT = 50_000


async def queued(smithy: Smithy, task_id: str) -> Entry:
    """The entry of a task that is with the queue."""
    id = (await entries.owner_of(smithy, task_id)).id
    job, entry = await smithy.records.get(Job, id), await smithy.records.get(Entry, id)
    if job and entry and job.phase is Phase.SUBMITTED:
        return entry
    if job is None:
        why = "no agent of this clone has worked on it"
    elif job.phase is Phase.DONE:
        why = "it has landed" if job.commit else "its work has ended"
    else:
        why = "it is with its agent"
    raise StoneforgeError("INVALID_STATUS", f"{id} is not in the merge queue: {why}.")


def require_seen(entry: Entry, commit: str | None) -> None:
    """Refuse a verdict on any commit but the one that would land."""
    seen = (commit or "").strip().lower() or entry.seen or entry.head
    if len(seen) < 7 or not entry.head.startswith(seen):
        raise StoneforgeError(
            "CONCURRENT_MODIFICATION",
            f"{entry.id} is now at {entry.head[:10]}, not the {seen[:10]} that you saw. "
            f"Look again with `sf review diff {entry.id} --since-last`.",
        )


async def approve(smithy: Smithy, entry: Entry, commit: str | None = None) -> Entry:
    require_seen(entry, commit)
    head, was_held = entry.head, entry.stage in (Stage.REVIEW, Stage.INSPECTION)
    moved = {"stage": Stage.QUEUED} if was_held else {}
    return await _record(smithy, entry, approved=head, reviewed=head, seen=head, **moved)


async def inspected_by(smithy: Smithy, task_id: str, steward: str) -> Entry:
    """The entry, if this steward is the one that has been asked about it."""
    entry = await queued(smithy, task_id)
    if entry.stage is not Stage.INSPECTION or entry.inspector != steward:
        raise StoneforgeError("PERMISSION_DENIED", f"You were not asked to review {entry.id}.")
    return entry


async def endorse(smithy: Smithy, entry: Entry) -> Entry:
    return await _record(smithy, entry, endorsed=entry.head)


async def _record(smithy: Smithy, entry: Entry, **fields: Any) -> Entry:
    async with smithy.records.write() as tx:
        if (found := await entries.current(tx, entry)) is None:
            raise _moved_on(entry)
        entry = replace(found[1], **fields)
        await tx.put(entry)
    return entry


def _moved_on(entry: Entry) -> StoneforgeError:
    return StoneforgeError(
        "CONCURRENT_MODIFICATION", f"{entry.id} has just moved on. See `sf review show {entry.id}`."
    )


async def comment(
    smithy: Smithy,
    change: Change,
    author: str,
    text: str,
    path: str | None = None,
    line: int | None = None,
    end_line: int | None = None,
) -> Comment:
    """Keep a comment until changes are requested. Lines count from 1, in the changed file."""
    if not text.strip() or len(text) > LONGEST_COMMENT:
        raise StoneforgeError("INVALID_INPUT", f"A comment has 1 to {LONGEST_COMMENT} characters.")
    if path is None and (line or end_line):
        raise StoneforgeError("INVALID_INPUT", "A comment on a line needs the file's path.")
    if path is not None:
        git = git_for(smithy.workspace)
        content = await text_of(git, change.head, path)
        content = await text_of(git, change.base, path) if content is None else content
        if content is None:
            raise StoneforgeError("NOT_FOUND", f"There is no file {path} in {change.id}.")
        # An editor lets the cursor stand on the empty line after the last.
        last = content.count("\n") + 1
        if line and not line <= (end_line or line) <= last:
            raise StoneforgeError("INVALID_INPUT", f"{path} has no such lines: it ends at {last}.")
    made = Comment(
        id=random_token(),
        task=change.id,
        text=text.strip(),
        author=author,
        commit=change.head,
        path=path,
        line=line,
        end_line=end_line if line and end_line != line else None,
        round=change.round,
    )
    await smithy.records.put(made)
    return made


async def request_changes(
    smithy: Smithy, entry: Entry, author: str, message: str | None, *, by_human: bool
) -> list[Comment]:
    """Send the comments in one round. Only a steward's round spends an attempt."""
    drafts = [
        draft
        for draft in await smithy.records.all(Comment, entry.id)
        if not draft.sent and (by_human or draft.author == author)
    ]
    if message and message.strip():
        id, text = random_token(), message.strip()[:LONGEST_COMMENT]
        whole = Comment(id=id, task=entry.id, text=text, author=author, commit=entry.head)
        drafts.insert(0, replace(whole, round=entry.round))
    if not drafts:
        raise StoneforgeError(
            "INVALID_INPUT", "Say what should change: give a message, or comment on a line first."
        )
    if by_human:
        sent = await return_with(smithy, entry, drafts, reviewed=entry.head, seen=entry.head)
    else:
        sent = await return_with(smithy, entry, drafts, failure=f"{author} rejected the change.")
    if not sent:
        raise _moved_on(entry)
    return [replace(draft, sent=True) for draft in drafts]


async def return_with(
    smithy: Smithy,
    entry: Entry,
    comments: Sequence[Comment],
    failure: str | None = None,
    **fields: Any,
) -> bool:
    parts = [await _worded(smithy, each) for each in comments]
    text = "\n\n".join(
        ("Your change was reviewed.", *parts, "Deal with each, commit, and report it complete.")
    )
    async with smithy.records.write() as tx:
        found = await entries.current(tx, entry)
        if found is None or found[1].stage is Stage.LANDING:
            return False
        job, stored = found
        note = Note(id=f"review:{entry.round}:{time.time_ns()}", text=text)
        await tx.put(
            jobs.sent_back(job, note, failure=failure),
            replace(stored, stage=Stage.RETURNED, obstacle=None, setback=None, **fields),
            *(replace(each, sent=True) for each in comments),
        )
    return True


async def _worded(smithy: Smithy, said: Comment) -> str:
    if said.path is None:
        return f"{said.author}:\n{said.text}"
    if said.line is None:
        return f"{said.author}, on {said.path}:\n{said.text}"
    content = await text_of(git_for(smithy.workspace), said.commit, said.path) or ""
    lines = content.split("\n")[said.line - 1 : said.end_line or said.line][:20]
    span = f"{said.line}-{said.end_line}" if said.end_line else said.line
    quote = "".join(f"> {line[:300].rstrip()}\n" for line in lines)
    return f"{said.author}, on {said.path}:{span}:\n{quote}{said.text}"
