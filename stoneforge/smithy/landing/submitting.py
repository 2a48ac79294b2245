"""Handing a job to the queue, and taking it back."""

from __future__ import annotations

import time
from enum import StrEnum
from typing import TYPE_CHECKING

from msgspec.structs import replace

from stoneforge.core.elements import Task
from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy import jobs
from stoneforge.smithy.jobs import Job, Phase, Value
from stoneforge.smithy.landing import messages
from stoneforge.smithy.landing.approval import matching, protected_patterns
from stoneforge.smithy.landing.committing import Fixable, commit_leftovers
from stoneforge.smithy.landing.entries import Entry, Stage, TestRun
from stoneforge.smithy.worktrees import lifecycle, work
from stoneforge.smithy.worktrees.checkouts import Checkout, checkout_of, is_whole, path_of
from stoneforge.smithy.worktrees.repository import git_for

if TYPE_CHECKING:
    from stoneforge.smithy.api import Smithy


class RefusalKind(StrEnum):
    EMPTY = "empty"
    FIXABLE = "fixable"
    """The agent can mend it."""
    SETUP = "setup"
    """Only a human can."""
    STALE = "stale"
    """The job changed in the meantime."""


class Refusal(Value, frozen=True, kw_only=True):
    kind: RefusalKind
    reason: str


async def submit(smithy: Smithy, job: Job) -> Refusal | None:
    """Commit what the agent left, and queue the result. None means that the job is submitted."""
    config = await smithy.config()
    try:
        checkout = await checkout_of(smithy, job.id)
        title = (await smithy.quarry.get(job.id, Task, deleted=True)).title
        git = git_for(smithy.workspace)
        if not (is_whole(path_of(smithy.workspace, job.id)) or await git.commit_id(job.branch)):
            await lifecycle.restore(smithy, job)
        if is_whole(path_of(smithy.workspace, job.id)):
            await commit_leftovers(smithy, config, job, checkout, title)
        head = await git.commit_id(f"refs/heads/{job.branch}")
        if head is None:
            raise StoneforgeError("NOT_FOUND", f"The branch {job.branch} does not exist.")
        base = await work.base_of(git, config, job, head, checkout.base)
        changed = await git.changed(base, head)
        if not changed:
            return Refusal(kind=RefusalKind.EMPTY, reason="Nothing was changed.")
        entry = Entry(
            id=job.id,
            target=job.target,
            head=head,
            base=base,
            message=await messages.describe(git, base, head, title),
            protected=matching(await protected_patterns(git, config), changed),
            queued_at=time.time(),
        )
    except Fixable as fault:
        return Refusal(kind=RefusalKind.FIXABLE, reason=str(fault))
    except StoneforgeError as error:
        return Refusal(kind=RefusalKind.SETUP, reason=error.message)
    return await _enqueue(smithy, job, entry)


async def _enqueue(smithy: Smithy, job: Job, entry: Entry) -> Refusal | None:
    async with smithy.records.write() as tx:
        stored = await tx.get(Job, job.id)
        if (
            stored is None
            or stored.phase in (Phase.SUBMITTED, Phase.DONE)
            or (stored.claim and stored.claim.token != (job.claim and job.claim.token))
            or _orders(stored) != _orders(job)
        ):
            return Refusal(kind=RefusalKind.STALE, reason="The task changed in the meantime.")
        old = await tx.get(Entry, job.id)
        if old and old.stage is Stage.LANDED:
            entry = replace(entry, round=old.round + 1)
        elif old:
            kept = ("seen", "reviewed", "endorsed", "custom_message", "next_fix", "pull")
            entry = replace(entry, round=old.round + 1, **{k: getattr(old, k) for k in kept})
            # A tree that comes back unchanged is tried again: the fault may have been elsewhere.
            if (run := await tx.get(TestRun, old.test_run or "")) and not run.passed:
                await tx.delete(TestRun, run.id)
        if checkout := await tx.get(Checkout, job.id):
            await tx.put(replace(checkout, delivered=entry.head, conflicted=()))
        notes = tuple(note for note in stored.notes if not note.advisory)
        await tx.put(jobs.submitted(replace(stored, notes=notes)), entry)
    return None


def _orders(job: Job) -> object:
    """What a human may change while hooks run, to stop the work or to add to it."""
    return job.hold, job.report, [note.id for note in job.notes if not note.advisory]


async def withdraw(smithy: Smithy, job_id: str) -> bool:
    """Make a submitted job pending again. False if it is landing at this moment."""
    async with smithy.records.write() as tx:
        job, entry = await tx.get(Job, job_id), await tx.get(Entry, job_id)
        if job is None or job.phase is not Phase.SUBMITTED:
            return True
        if entry and entry.stage is Stage.LANDING:
            return False
        await tx.put(replace(job, phase=Phase.PENDING, report=None))
        if entry:
            await tx.put(replace(entry, stage=Stage.WITHDRAWN, obstacle=None))
        return True
