"""What an editor marks in files: failures, conflicts and comments. Git is never started."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from stoneforge.smithy.jobs import Job, Phase, Value
from stoneforge.smithy.landing.entries import IN_QUEUE, Comment, Entry, FixType, Stage
from stoneforge.smithy.worktrees.checkouts import LIVE, Checkout, path_of

if TYPE_CHECKING:
    from stoneforge.smithy.api import Smithy


class Finding(Value, frozen=True, kw_only=True):
    task: str
    kind: Literal["failure", "conflict", "comment"]
    path: str
    """Relative to the repository."""
    line: int
    """From 1, in the task's version of the file."""
    end_line: int
    message: str
    worktree: str
    comment: str | None = None
    """The comment's id, while it can still be removed."""


async def findings(smithy: Smithy) -> list[Finding]:
    records = smithy.records
    stored = [*await records.all(Entry, IN_QUEUE), *await records.all(Entry, Stage.RETURNED)]
    entries = {entry.id: entry for entry in stored}
    ids = {*entries, *(checkout.id for checkout in await records.all(Checkout, LIVE))}
    found: list[Finding] = []
    for job in (await records.many(Job, sorted(ids))).values():
        if job.phase is Phase.DONE:
            continue
        entry, worktree = entries.get(job.id), str(path_of(smithy.workspace, job.id))
        if entry and (setback := entry.setback):
            found += [
                Finding(
                    task=job.id,
                    kind="conflict" if setback.type is FixType.MERGE_CONFLICT else "failure",
                    path=place.path,
                    line=place.line,
                    end_line=place.line,
                    message=place.message,
                    worktree=worktree,
                )
                for place in setback.places
            ]
        found += [
            Finding(
                task=job.id,
                kind="comment",
                path=said.path,
                line=said.line or 1,
                end_line=said.end_line or said.line or 1,
                message=f"{said.author}: {said.text}",
                worktree=worktree,
                comment=None if said.sent else said.id,
            )
            for said in await records.all(Comment, job.id)
            # One that was sent stays until the author answers with a new round.
            if said.path and (not said.sent or (entry and entry.round == said.round))
        ]
    return found
