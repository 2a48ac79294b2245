"""Reading a task's change, commenting on it, and sending it back."""

import re
from typing import Annotated

from msgspec import Meta

from stoneforge.core.elements import Entity
from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.outcomes import go_on
from stoneforge.operations.paging import Page, Paged, page
from stoneforge.operations.roles import EVERYONE, HUMAN, STEWARD
from stoneforge.operations.table import Params, Result, operation
from stoneforge.smithy.jobs import Job, Phase
from stoneforge.smithy.landing import changes, entries, findings, review, status
from stoneforge.smithy.landing.changes import Change, ChangedFile, in_repository
from stoneforge.smithy.landing.entries import Comment, Entry, Stage, TestRun
from stoneforge.smithy.landing.results import TestResult
from stoneforge.smithy.worktrees.checkouts import is_whole, path_of
from stoneforge.smithy.worktrees.repository import git_for

TaskId = Annotated[str, Meta(description="The task.")]
SinceLast = Annotated[bool, Meta(description="Only what changed since the round you last judged.")]
Line = Annotated[int, Meta(ge=1)]
_AT = re.compile(r"(.+?):(\d{1,9})(?:-(\d{1,9})|:\d+)?")
"""A file and line, with the end of a range or, as compilers print it, a column."""


class Show(Params, frozen=True):
    id: TaskId
    since_last: SinceLast = False


class Review(Result, frozen=True):
    id: str
    title: str
    target: str
    branch: str
    worktree: str | None
    round: int
    stage: Stage | None
    reason: str
    base: str
    """What `files` are compared with; for `review.file`."""
    head: str
    has_earlier_round: bool
    message: str | None
    protected: tuple[str, ...]
    files: list[ChangedFile]
    comments: list[Comment]
    tests: TestResult | None
    pull_request_url: str | None


async def _look(ctx: Context, id: str, since_last: bool) -> tuple[Change, str]:
    """The change and what to compare it with. A human's approval then binds to this commit."""
    smithy = await ctx.smithy()
    change = await changes.change_of(smithy, id)
    if ctx.caller.is_human and change.entry and change.entry.seen != change.head:
        await entries.update(smithy, change.entry, seen=change.head)
    git = git_for(smithy.workspace)
    return change, await changes.last_reviewed(git, change) if since_last else change.base


async def _name(ctx: Context) -> str:
    entity = await ctx.quarry.find(ctx.actor, Entity)
    return entity.name if entity else ctx.actor


def _place(said: Comment) -> str:
    lines = f"{said.line}-{said.end_line}" if said.end_line else said.line
    return ":".join(str(part) for part in (said.path, lines) if part) or "the whole change"


def _summary(shown: Review) -> str:
    lines = [
        f"{shown.id}  {shown.title}",
        f"Round {shown.round}, {shown.head[:10]} for {shown.target}: {shown.reason}",
        "",
    ]
    for file in shown.files:
        size = "binary" if file.binary else f"+{file.added} -{file.removed}"
        name = f"{file.old_path} -> {file.path}" if file.old_path else file.path
        guarded = "  (protected)" if file.path in shown.protected else ""
        lines.append(f"  {file.status:9}{name}  {size}{guarded}")
    if tests := shown.tests:
        verdict = "failed, then passed" if tests.flaky else "passed" if tests.passed else "failed"
        lines += ["", f"The tests {verdict} in {tests.duration_ms / 1000:.1f} s."]
        if tests.flaky or not tests.passed:
            lines += [f"  {line}" for line in tests.output.strip().splitlines()[-30:]]
    for said in shown.comments:
        state = f"round {said.round}" if said.sent else f"not sent yet, {said.id}"
        lines += ["", f"{said.author} on {_place(said)} ({state}):"]
        lines += [f"  {line}" for line in said.text.splitlines()]
    return "\n".join(lines)


@operation("review.show", roles=EVERYONE, tools=STEWARD, positional=("id",), say=_summary)
async def show(ctx: Context, params: Show) -> Review:
    """Show a task's changed files, test result and comments."""
    smithy = await ctx.smithy()
    change, base = await _look(ctx, params.id, params.since_last)
    entry, job = change.entry, await smithy.records.get(Job, change.id)
    reason = "not submitted"
    if entry and job and job.phase is Phase.SUBMITTED:
        reason = status.standing(entry, await smithy.trusted()).reason
    elif job and job.phase is Phase.DONE:
        reason = job.close_reason or "ended"
    elif entry and entry.stage is Stage.RETURNED:
        reason = f"back with its author. {entry.setback.reason if entry.setback else ''}".strip()
    run = entry and await smithy.records.get(TestRun, entry.test_run or "")
    worktree = path_of(smithy.workspace, change.id)
    return Review(
        id=change.id,
        title=change.title,
        target=change.target,
        branch=change.branch,
        worktree=str(worktree) if is_whole(worktree) else None,
        round=change.round,
        stage=entry.stage if entry else None,
        reason=reason,
        base=base,
        head=change.head,
        has_earlier_round=bool(entry and entry.reviewed not in (None, change.head)),
        message=(entry.custom_message or entry.message) if entry else None,
        protected=entry.protected if entry else (),
        files=await changes.files_between(git_for(smithy.workspace), base, change.head),
        comments=await smithy.records.all(Comment, change.id),
        tests=TestResult.of(run) if run else None,
        pull_request_url=entry.pull.url if entry and entry.pull else None,
    )


class ShowDiff(Params, frozen=True):
    id: TaskId
    paths: Annotated[tuple[str, ...], Meta(description="Only these files or folders.")] = ()
    since_last: SinceLast = False


class Diff(Result, frozen=True):
    id: str
    base: str
    head: str
    diff: str


@operation(
    "review.diff",
    roles=EVERYONE,
    tools=STEWARD,
    positional=("id", "paths"),
    say=lambda shown: shown.diff.removesuffix("\n") or "No difference.",
)
async def diff(ctx: Context, params: ShowDiff) -> Diff:
    """Show a task's change as a unified diff."""
    change, base = await _look(ctx, params.id, params.since_last)
    paths = [in_repository(ctx.quarry.workspace, path) for path in params.paths]
    text = await changes.diff_between(git_for(ctx.quarry.workspace), base, change.head, paths)
    return Diff(change.id, base, change.head, text)


class ShowFile(Params, frozen=True):
    commit: Annotated[
        str, Meta(description="The base or the head of a review.", pattern="^[0-9a-fA-F]{7,64}$")
    ]
    path: Annotated[str, Meta(description="Relative to the repository.")]


class FileText(Result, frozen=True):
    text: str
    exists: bool


@operation("review.file", positional=("commit", "path"), say="{0.text}")
async def file(ctx: Context, params: ShowFile) -> FileText:
    """Show a file as it is on one side of a review."""
    text = await changes.text_of(git_for(ctx.quarry.workspace), params.commit, params.path)
    return FileText(text or "", text is not None)


class AddComment(Params, frozen=True):
    id: TaskId
    text: Annotated[str, Meta(description="What is wrong, and what would be right.")]
    path: Annotated[str | None, Meta(description="The file, FILE:LINE or FILE:FIRST-LAST.")] = None
    line: Annotated[Line | None, Meta(description="From 1, in the changed file.")] = None
    end_line: Annotated[Line | None, Meta(description="The last line of a range.")] = None


@operation(
    "review.comment",
    roles=HUMAN | STEWARD,
    tools=STEWARD,
    positional=("id", "text"),
    flags={"path": "--at"},
    say=lambda said: (
        f"Noted on {_place(said)}. Send your comments with: sf review request-changes {said.task}"
    ),
)
async def comment(ctx: Context, params: AddComment) -> Comment:
    """Comment on a line of a task's change. Comments are sent when changes are requested."""
    smithy = await ctx.smithy()
    if not ctx.caller.is_human:
        await review.inspected_by(smithy, params.id, ctx.actor)
    change = await changes.change_of(smithy, params.id)
    path, line, end = params.path, params.line, params.end_line
    if path and line is None and (place := _AT.fullmatch(path)):
        path, line = place[1], max(int(place[2]), 1)
        end = int(place[3]) if place[3] else end
    path = in_repository(smithy.workspace, path) if path else None
    return await review.comment(smithy, change, await _name(ctx), params.text, path, line, end)


class DeleteComment(Params, frozen=True):
    comment: Annotated[str, Meta(description="The comment's id.")]


@operation("review.uncomment", positional=("comment",), say="Removed comment {0.id}.")
async def uncomment(ctx: Context, params: DeleteComment) -> Comment:
    """Remove a comment that has not been sent."""
    async with (await ctx.smithy()).records.write() as tx:
        found = await tx.get(Comment, params.comment)
        if found is None or found.sent:
            raise StoneforgeError("NOT_FOUND", f"There is no unsent comment {params.comment}.")
        await tx.delete(Comment, found.id)
    return found


class RequestChanges(Params, frozen=True):
    id: TaskId
    message: Annotated[str | None, Meta(description="A comment on the whole change.")] = None


class SentBack(Result, frozen=True):
    id: str
    comments: list[Comment]
    message: str


@operation(
    "review.request-changes",
    roles=HUMAN | STEWARD,
    tools=STEWARD,
    positional=("id", "message"),
    flags={"message": "-m"},
    say="{0.message}",
)
async def request_changes(ctx: Context, params: RequestChanges) -> SentBack:
    """Send a task back to its author's conversation, with every comment not yet sent."""
    smithy, by_human = await ctx.smithy(), ctx.caller.is_human
    entry: Entry = await (
        review.queued(smithy, params.id)
        if by_human
        else review.inspected_by(smithy, params.id, ctx.actor)
    )
    author = await _name(ctx)
    sent = await review.request_changes(smithy, entry, author, params.message, by_human=by_human)
    count = "1 comment" if len(sent) == 1 else f"{len(sent)} comments"
    said = await go_on(smithy, entry.id, f"Sent {entry.id} back to its author with {count}.")
    return SentBack(entry.id, sent, said.message)


class Endorse(Params, frozen=True):
    id: TaskId


class Endorsed(Result, frozen=True):
    id: str
    commit: str


@operation("review.endorse", roles=STEWARD, tools=STEWARD, positional=("id",))
async def endorse(ctx: Context, params: Endorse) -> Endorsed:
    """Say that you found no fault. This does not replace a human's approval, where one is due."""
    smithy = await ctx.smithy()
    entry = await review.endorse(smithy, await review.inspected_by(smithy, params.id, ctx.actor))
    return Endorsed(entry.id, entry.head)


class Findings(Paged, frozen=True, kw_only=True):
    path: Annotated[str | None, Meta(description="Only this file of the repository.")] = None


@operation(
    "review.findings",
    roles=EVERYONE,
    columns=("task", "kind", "path", "line", "message"),
    empty="No failure, conflict or comment is open.",
)
async def list_findings(ctx: Context, params: Findings) -> Page[findings.Finding]:
    """List the test failures, conflicts and comments of unlanded work, by file and line."""
    found = await findings.findings(await ctx.smithy())
    path = params.path and in_repository(ctx.quarry.workspace, params.path)
    return page([each for each in found if path in (None, each.path)], params)
