"""A session's transcript, for reading as it grows."""

import asyncio
import contextlib
from collections.abc import Iterable
from pathlib import Path

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.views import standing
from stoneforge.operations.views.sheet import Sheet, View, choice, excerpt, fenced, short
from stoneforge.smithy import control, spending
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.attention.items import Choice
from stoneforge.smithy.jobs import Duty, Job, Phase
from stoneforge.smithy.overview import Overview
from stoneforge.smithy.providers.session import Failed, QuotaWarning, Text, ToolResult, ToolUse
from stoneforge.smithy.sessions.permissions import Permission
from stoneforge.smithy.sessions.transcript import (
    Entry,
    Said,
    SessionRecord,
    read_transcript,
    transcript_path,
)

STEP = 128 * 1024
"""A long transcript loses its start this much at a time, so that between times it only grows."""


async def find(smithy: Smithy, id: str) -> tuple[Job | None, SessionRecord | None]:
    """The session with this id, or the latest of a task or an agent. There may be none yet."""
    session, job = await smithy.records.get(SessionRecord, id), None
    with contextlib.suppress(StoneforgeError):
        job = await control.find_job(smithy, id)
    if session is None and job and job.session:
        session = await smithy.records.get(SessionRecord, job.session)
    return job, session


async def render(smithy: Smithy, id: str, now: Overview) -> View:
    job, session = await find(smithy, id)
    subject = job.id if job else id
    element = await smithy.quarry.find(subject, deleted=True)
    sheet = Sheet()
    sheet.add(f"# {subject} {short(element.label) if element else ''}".rstrip(), "")
    if session:
        path = transcript_path(smithy.workspace.private_dir, session.id)
        sheet.add(*await asyncio.to_thread(_transcript, path, session.id))
    sheet.gap()
    sheet.add("---", "")
    asked = {each.id for each in await smithy.records.all(Permission, subject)}
    for item in now.needs_you:
        # A director's draft is told by the choice that answers it.
        answered = any(each.params.get("id") == subject for each in item.choices)
        if item.task == subject or item.id in asked or answered:
            standing.add_item(sheet, item, detail=40)
    sheet.add(_state(job, session, now))
    choices = _choices(job)
    for note in job.notes if job and job.phase is not Phase.DONE else ():
        if not note.advisory:
            sheet.add(f"Not yet delivered: {short(note.text)}")
    if any(each.ask for each in choices):
        sheet.row(None, choices, "", "Type below, then choose the code action Send.", "")
    return sheet.view(subject, choices)


def _transcript(path: Path, session: str) -> list[str]:
    start = max(0, (path.stat().st_size if path.exists() else 0) // STEP - 1) * STEP
    earlier = [f"*The start is left out: `sf session show {session} --offset 0`*", ""]
    return earlier * bool(start) + _lines(read_transcript(path, start, 3 * STEP).entries)


def _lines(entries: Iterable[Entry]) -> list[str]:
    lines: list[str] = []
    before: type | None = None
    for entry in entries:
        match event := entry.event:
            case Said(kind="prompt", text=text):
                part = excerpt(text, 30, "> ")
            case Said(text=text) | Failed(message=text) | QuotaWarning(message=text):
                part = [f"*{short(text, 500)}*"]
            case Text(text=text):
                part = excerpt(text, 1000)
            case ToolUse(name=name, summary=summary):
                part = [f"- **{short(name.rpartition('__')[2])}** {short(summary, 200)}".rstrip()]
            case ToolResult(text=text, is_error=True):
                part = excerpt(fenced("\n".join(excerpt(text, 6))), 10, "  ")
            case _:
                continue
        kind = ToolUse if isinstance(event, ToolResult) else type(event)
        if part:
            lines += [""] * bool(before and (kind is not before or kind is Said)) + part
            before = kind
    return lines


def _state(job: Job | None, session: SessionRecord | None, now: Overview) -> str:
    activity = standing.activity_of(now, job.id) if job else None
    if session is None:
        return f"No session yet. {short(activity.detail) if activity else ''}".rstrip()
    state = "Running" if session.ended_at is None else f"Ended: {short(session.ending or '')}"
    if activity and session.ended_at is not None:
        state = f"{activity.stage.capitalize()}: {short(activity.detail)}"
    facts = (state, session.provider, session.model, spending.describe(session.spend))
    return " · ".join(filter(None, facts))


def _choices(job: Job | None) -> list[Choice]:
    if job is None:
        return []
    id, found = job.id, []
    if job.duty is Duty.TALK or job.phase in (Phase.PENDING, Phase.WORKING):
        found.append(choice("Send", "session.send", "text", id=id))
    if job.claim:
        found.append(choice("Interrupt and send", "session.interrupt", "text", id=id))
        found.append(choice("Interrupt", "session.interrupt", id=id))
        found.append(choice("Stop the agent", "session.stop", id=id))
    elif job.hold:
        found.append(choice("Resume", "session.resume", id=id))
    if job.duty is Duty.WORK:
        found += [standing.review_choice(id), standing.open_choice(id)]
    return found
