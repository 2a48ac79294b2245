"""Watching and steering sessions. Each verb takes a session, a task or an agent."""

from typing import Annotated

from msgspec import Meta

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.outcomes import SAY, Acknowledged, go_on
from stoneforge.operations.paging import Page, Paged, page
from stoneforge.operations.table import Params, Result, operation
from stoneforge.smithy import control, spending
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.loop.decide import clock
from stoneforge.smithy.sessions.transcript import (
    Excerpt,
    SessionRecord,
    plain_text,
    read_transcript,
    transcript_path,
)

Subject = Annotated[str, Meta(description="A session, a task or an agent.")]
Words = Annotated[str, Meta(min_length=1, max_length=100_000)]


class ListSessions(Paged, frozen=True):
    id: Annotated[str | None, Meta(description="Only those of this task or agent.")] = None


@operation(
    "session.list",
    positional=("id",),
    columns={
        "id": "id",
        "for": "job",
        "provider": "provider",
        "started": lambda session: clock(session.started_at),
        "spend": lambda session: spending.describe(session.spend),
        "ending": lambda session: session.ending or "running",
    },
    empty="No sessions.",
)
async def list_sessions(ctx: Context, params: ListSessions) -> Page[SessionRecord]:
    """List agent sessions, newest first."""
    smithy = await ctx.smithy()
    if params.id:
        job = await control.find_job(smithy, params.id)
        return page((await smithy.records.all(SessionRecord, job.id))[::-1], params)
    total = await smithy.records.count(SessionRecord)
    needed = min(total, params.offset + (params.limit or total))
    newest = (await smithy.records.all(SessionRecord, last=needed))[::-1]
    return Page(page(newest, params).items, total)


async def find_session(smithy: Smithy, reference: str) -> SessionRecord:
    """The session itself, or the latest of a task or an agent."""
    session = await smithy.records.get(SessionRecord, reference)
    if session is None:
        job = await control.find_job(smithy, reference)
        session = await smithy.records.get(SessionRecord, job.session or "")
    if session is None:
        raise StoneforgeError("NOT_FOUND", f"{reference} has had no session yet.")
    return session


class ShowSession(Params, frozen=True):
    id: Subject
    offset: Annotated[
        Annotated[int, Meta(ge=0)] | None,
        Meta(description="Byte at which to start, 0 for the beginning. Unset: the latest part."),
    ] = None


class Transcript(Result, frozen=True):
    session: SessionRecord
    excerpt: Excerpt


def _readable(found: Transcript) -> str:
    part = found.excerpt
    lines = list(filter(None, (plain_text(entry.event) for entry in part.entries)))
    if part.start:
        lines.insert(0, f"({part.start:,} bytes come before this: see --offset 0)")
    if part.end < part.size:
        lines.append(f"(More follows: see --offset {part.end})")
    return "\n".join(lines)


@operation("session.show", positional=("id",), say=_readable)
async def show(ctx: Context, params: ShowSession) -> Transcript:
    """Read a session's transcript, a part at a time."""
    session = await find_session(await ctx.smithy(), params.id)
    path = transcript_path(ctx.quarry.workspace.private_dir, session.id)
    return Transcript(session, read_transcript(path, params.offset))


class Send(Params, frozen=True):
    id: Subject
    text: Annotated[Words, Meta(description="What to tell the agent.")]


@operation("session.send", positional=("id", "text"), say=SAY)
async def send(ctx: Context, params: Send) -> Acknowledged:
    """Steer a running agent, or resume a stopped one with these words."""
    smithy = await ctx.smithy()
    job = await control.send(smithy, await control.find_job(smithy, params.id), params.text)
    return await go_on(smithy, job.id, "Sent." if job.claim else "It is told when it resumes.")


class Interrupt(Params, frozen=True):
    id: Subject
    text: Annotated[Words | None, Meta(description="What to do instead. Without it, it waits.")] = (
        None
    )


@operation("session.interrupt", positional=("id", "text"), say=SAY)
async def interrupt(ctx: Context, params: Interrupt) -> Acknowledged:
    """Cut short what an agent is doing now."""
    smithy = await ctx.smithy()
    job = await control.interrupt(smithy, await control.find_job(smithy, params.id), params.text)
    return Acknowledged(job.id, f"Interrupted {job.id}.")


class Stop(Params, frozen=True):
    id: Subject
    reason: Annotated[Words | None, Meta(description="Why, for your own later reading.")] = None


@operation("session.stop", positional=("id",), say=SAY)
async def stop(ctx: Context, params: Stop) -> Acknowledged:
    """Stop an agent and all that it started. Its work is kept, and waits to be resumed."""
    smithy = await ctx.smithy()
    job = await control.stop(smithy, await control.find_job(smithy, params.id), params.reason)
    return Acknowledged(job.id, f"Stopped {job.id}. To go on: sf session resume {job.id}")


class Resume(Params, frozen=True):
    id: Subject
    message: Annotated[Words | None, Meta(description="Something to tell the agent.")] = None


@operation("session.resume", positional=("id",), flags={"message": "-m"}, say=SAY)
async def resume(ctx: Context, params: Resume) -> Acknowledged:
    """Resume a stopped or held conversation, in its worktree."""
    smithy = await ctx.smithy()
    job = await control.resume(smithy, await control.find_job(smithy, params.id), params.message)
    return await go_on(smithy, job.id, f"{job.id} resumes.")
