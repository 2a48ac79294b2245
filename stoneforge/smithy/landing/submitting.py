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
from stoneforge.smithy.landing.approval import listed, matching, protected_patterns
from stoneforge.smithy.landing.entries import Entry, Stage, TestRun
from stoneforge.smithy.landing.failures import conflict_line
from stoneforge.smithy.worktrees import lifecycle, work
from stoneforge.smithy.worktrees.checkouts import Checkout, is_whole, path_of
from stoneforge.smithy.worktrees.repository import git_dir_of, git_for, operation_in
from stoneforge.storage.git import Git, GitError

if TYPE_CHECKING:
    from stoneforge.quarry.config import Config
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


class _Fixable(Exception):
    pass


async def submit(smithy: Smithy, job: Job) -> Refusal | None:
    """Commit what the agent left, and queue the result. None means that the job is submitted."""
    config = await smithy.config()
    try:
        checkout = await smithy.records.get(Checkout, job.id) or Checkout(id=job.id)
        title = (await smithy.quarry.get(job.id, Task, deleted=True)).title
        git = git_for(smithy.workspace)
        if not (is_whole(path_of(smithy.workspace, job.id)) or await git.commit_id(job.branch)):
            await lifecycle.restore(smithy, job)
        if is_whole(path_of(smithy.workspace, job.id)):
            await _commit_leftovers(smithy, config, job, checkout, title)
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
    except _Fixable as fault:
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


async def _commit_leftovers(
    smithy: Smithy, config: Config, job: Job, checkout: Checkout, title: str
) -> None:
    git = Git.confined(path_of(smithy.workspace, job.id))
    git_dir = git_dir_of(git.directory)
    assert git_dir is not None
    operation = operation_in(git_dir)
    if operation == "rebase":
        raise _Fixable("A rebase is unfinished in your worktree. Continue it or abort it.")
    await _return_to_branch(smithy, git, job)
    left = await work.leftovers(git, checkout)
    _require_resolved(git, {*left.unmerged, *checkout.conflicted})
    if left.nested:
        raise _Fixable(
            f"Changes inside another repository or a submodule cannot land: {listed(left.nested)}. "
            "Move them into this repository, or undo them."
        )

    base = await work.base_now(smithy, job, checkout, "HEAD")
    # With -c, a merge commit counts for the files that neither of its parents had so.
    touched = await git(
        "log -c -z --format= --name-only --no-renames --no-show-signature",
        f"{base}..HEAD",
        paths=(),
    )
    if any(work.never_committed(checkout, name) for name in touched.names):
        # Deleting them in a later commit would still leave them in a history that may be pushed.
        title = await messages.describe(git, base, "HEAD", title)
        await work.save(smithy, job)
        await git("merge --quit")
        await git("reset -q --soft", base)
        operation = None
    await work.stage(git, left.paths)
    staged = (await git("diff-index --cached -z --name-only --no-renames HEAD")).names
    if barred := [name for name in staged if work.never_committed(checkout, name)]:
        # While merging the target in, its side is the right one for these.
        source = "MERGE_HEAD" if operation == "merge" else "HEAD"
        await git(
            "reset -q --pathspec-from-file=- --pathspec-file-nul",
            source,
            stdin=[f":(literal){name}" for name in barred],
        )
    if len(staged) > len(barred) or operation == "merge":
        await _commit(git, config, checkout, title)


async def _commit(git: Git, config: Config, checkout: Checkout, message: str) -> None:
    async def attempt() -> str | None:
        done = await git(
            "-c maintenance.auto=false commit -q --cleanup=whitespace -F -",
            stdin=message.replace("\0", ""),
            timeout=config.merge.hook_timeout,
            check=False,
        )
        if done.status not in (0, 1):
            raise GitError("commit", done)
        return None if done.ok else done.complaint

    complaint = await attempt()
    if complaint is not None and not (await git("diff-files --quiet", check=False)).ok:
        # A hook that formats files rejects the commit once, and accepts its own result.
        await work.stage(git, (await work.leftovers(git, checkout)).paths)
        complaint = await attempt()
    if complaint is not None:
        raise _Fixable(
            f"A git hook rejected the commit of your work:\n\n{complaint}\n\n"
            "Mend what it reports, and commit. Do not skip or change the hook."
        )


def _require_resolved(git: Git, names: set[str]) -> None:
    files = {name: git.directory / name for name in sorted(names)}
    marked = [name for name, f in files.items() if f.is_file() and conflict_line(f.read_bytes())]
    if marked:
        raise _Fixable(f"Conflict markers are still in {listed(marked, 20)}. Resolve them.")


async def _return_to_branch(smithy: Smithy, git: Git, job: Job) -> None:
    """An agent may have switched branches. It is put back, if that leaves no commit behind."""
    ref = f"refs/heads/{job.branch}"
    if (await git("symbolic-ref -q HEAD", check=False)).text == ref:
        return
    await work.save(smithy, job)
    if await git.contains(ref, "HEAD"):
        await git("checkout -q", job.branch, paths=())
    elif await git.contains("HEAD", ref) or not await git.commit_id(ref):
        await git("update-ref", ref, "HEAD")
        await git("symbolic-ref HEAD", ref)
    else:
        raise _Fixable(
            f"Your worktree has left {job.branch}, and each has commits that the other lacks. "
            "Put all of your work on that branch, and check it out."
        )
