"""Sending work back to its author: the fix task, the note, and a worktree that has the target."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from stoneforge.core.elements import Task, TaskStatus, TaskType
from stoneforge.core.errors import StoneforgeError
from stoneforge.core.ids import new_id
from stoneforge.core.wording import clip, listed
from stoneforge.smithy import jobs
from stoneforge.smithy.jobs import Job, Note
from stoneforge.smithy.landing import entries
from stoneforge.smithy.landing.applying import apply_change, conflicts_in
from stoneforge.smithy.landing.entries import Entry, FixType, Place, Setback, Stage, TestRun
from stoneforge.smithy.landing.stand import Unfit
from stoneforge.smithy.worktrees import lifecycle, remotes, work
from stoneforge.smithy.worktrees.checkouts import Checkout, checkout_of
from stoneforge.smithy.worktrees.repository import git_for
from stoneforge.storage.checkout import operation_in
from stoneforge.storage.git import Git, GitError
from stoneforge.storage.workspace import git_dir_of

if TYPE_CHECKING:
    from stoneforge.smithy.api import Smithy

QUOTED = 12_000
_TITLES = {
    FixType.TEST_FAILURE: "Fix failing tests",
    FixType.MERGE_CONFLICT: "Resolve merge conflict",
    FixType.GENERAL: "Fix",
}


async def for_failed_tests(smithy: Smithy, entry: Entry, run: TestRun, tip: str) -> None:
    command = (await smithy.config()).merge.test_command
    how = "timed out" if run.timed_out else "failed"
    where = f" at {run.places[0].path}:{run.places[0].line}" if run.places else ""
    text = (
        f"The tests {how} on your change merged with {entry.target}. Without it they pass.\n"
        f"{await _catch_up(smithy, entry, tip)}\n\nCommand: {command}\n\n{quoted(run.output)}"
    )
    reason = f"The tests {how}{where}."
    setback = Setback(type=FixType.TEST_FAILURE, reason=reason, places=run.places)
    await send_back(smithy, entry, setback, text)


async def for_unfit(smithy: Smithy, entry: Entry, unfit: Unfit, tip: str) -> None:
    if unfit.type is FixType.MERGE_CONFLICT:
        names = listed([place.path for place in unfit.places], 30) or "some files"
        reason = f"It conflicts with {entry.target} in {names}."
        text = (
            f"Your change conflicts with {entry.target} in {names}.\n"
            f"{await _catch_up(smithy, entry, tip)} Keep what both sides meant."
        )
    else:
        reason = "A git hook rejected the commit."
        text = (
            f"A git hook rejected your change as one commit on {entry.target}:\n\n"
            f"{quoted(unfit.output)}\n\nIts message comes from your first commit, and was:\n\n"
            f"{quoted(entry.custom_message or entry.message)}\n\nDo not skip or change the hook."
        )
    setback = Setback(type=unfit.type, reason=reason, places=unfit.places)
    await send_back(smithy, entry, setback, text)


async def for_foreign_commits(smithy: Smithy, entry: Entry, tip: str) -> None:
    reason = f"Its branch has commits of {entry.target} that the remote lacks."
    text = f"{reason} A pull request would publish them.\n{await _catch_up(smithy, entry, tip)}"
    await send_back(smithy, entry, Setback(type=FixType.GENERAL, reason=reason), text)


def quoted(output: str) -> str:
    return f"````\n{clip(output, QUOTED).strip()}\n````"


async def send_back(smithy: Smithy, entry: Entry, setback: Setback, text: str) -> str | None:
    """Spend an attempt on a fix task. None if the job has left the queue in the meantime."""
    await entries.change(smithy, [entry], lambda e: replace(e, next_fix=e.next_fix or new_id()))
    found = await entries.current(smithy.records, entry)
    if found is None:
        return None
    fix = await fix_task(smithy, found[0], setback, found[1].next_fix)
    note = Note(id=f"fix:{entry.round}", text=f"{text}\n\nThen commit, and report it complete.")
    async with smithy.records.write() as tx:
        if (found := await entries.current(tx, entry)) is None:
            return None
        job, stored = found
        setback = replace(setback, fix_task=fix)
        await tx.put(
            jobs.sent_back(job, note, failure=setback.reason, fix_task=fix),
            replace(stored, stage=Stage.RETURNED, obstacle=None, setback=setback, next_fix=None),
        )
    return fix


async def fix_task(smithy: Smithy, job: Job, setback: Setback, id: str | None = None) -> str:
    """The chain's latest fix task if it is of this type, else a new one. No log goes into it."""
    quarry = smithy.quarry
    async with quarry.write() as batch:
        original = await quarry.get(job.id, Task, deleted=True)
        status = {"mergeStatus": setback.type.merge_status, "mergeFailureReason": setback.reason}
        if not original.deleted:
            await batch.update(job.id, merge_metadata={"orchestrator": status})
        for known in filter(None, (id, *job.fixes[-1:])):
            found = await quarry.find(known, Task)
            if found and (known == id or found.metadata.get("fixType") == setback.type):
                return known
        places = "".join(f"\n- {place.path}:{place.line}" for place in setback.places[:20])
        task = Task(
            id=id or new_id(),
            title=f"{_TITLES[setback.type]}: {original.title}"[:500],
            status=TaskStatus.IN_PROGRESS,
            task_type=TaskType.BUG,
            priority=original.priority,
            complexity=original.complexity,
            assignee=job.agent,
            tags=("fix", setback.type.value, "auto-created"),
            metadata={
                "originalTaskId": job.id,
                "fixType": setback.type.value,
                "orchestrator": {"branch": job.branch},
            },
        )
        description = f"{job.id} could not land. {setback.reason}\n{places}".strip()
        return (await batch.create_task(task, description=description)).id


async def _catch_up(smithy: Smithy, entry: Entry, tip: str) -> str:
    """Merge the target in for the author, who has to see what the queue saw, and say so."""
    if found := await entries.current(smithy.records, entry):
        with suppress(StoneforgeError):
            if conflicts := await take_in(smithy, found[0], tip, entry.base):
                names = listed([place.path for place in conflicts], 30)
                return (
                    f"{entry.target} is being merged into your worktree, and the conflicts are "
                    f"left for you to resolve, in {names}."
                )
            return f"Your worktree now has the latest {entry.target} in it."
    return f"First bring {entry.target} into your branch with `git merge {tip}`."


async def sync(smithy: Smithy, job: Job) -> tuple[Place, ...]:
    """Merge the latest target into the job's worktree, and return the conflicts left there."""
    tip = await remotes.fetched_base(git_for(smithy.workspace), await smithy.config(), job.target)
    await lifecycle.restore(smithy, job)
    checkout = await checkout_of(smithy, job.id)
    return await take_in(smithy, job, tip, await work.base_now(smithy, job, checkout, "HEAD"))


async def take_in(smithy: Smithy, job: Job, tip: str, base: str | None) -> tuple[Place, ...]:
    """Merge a commit into the job's worktree, and return the conflicts left there.

    If it lacks `base`, the target was rewritten: the change is then laid on it afresh, since a
    merge would bring back what the user dropped.
    """
    config, git = await smithy.config(), Git.confined(await lifecycle.restore(smithy, job))
    git_dir = git_dir_of(git.directory)
    if operation := operation_in(git_dir):
        if operation == "merge" and (conflicts := await conflicts_in(git)):
            return conflicts
        raise StoneforgeError("GIT_ERROR", f"A {operation} is unfinished in {git.directory}.")
    if base and not await git.contains(tip, base):
        await work.save(smithy, job)
        head = (await git("rev-parse HEAD")).text
        if head == tip:  # We were killed halfway through this, before the branch had moved.
            head = (await git("rev-parse", f"refs/heads/{job.branch}")).text
        await git("checkout -q --detach", tip)
        try:
            await apply_change(git, base, head)
        except GitError:
            await git("checkout -q", job.branch, paths=())
            raise
        await git("update-ref", f"refs/heads/{job.branch}", tip)
        await git("symbolic-ref HEAD", f"refs/heads/{job.branch}")
    else:
        done = await git(
            "merge -q --ff --no-squash --commit --no-autostash --no-rerere-autoupdate",
            tip,
            options={"-m": f"Merge {job.target} into {job.branch}"},
            timeout=config.merge.hook_timeout,
            check=False,
        )
        # A hook that rejects the merge commit leaves it staged, for the author to commit.
        if not done.ok and not operation_in(git_dir):
            raise GitError("merge", done)
    conflicts = await conflicts_in(git)
    names = tuple(place.path for place in conflicts)
    await smithy.records.change(
        Checkout, job.id, lambda old: replace(old, base=tip if base else old.base, conflicted=names)
    )
    return conflicts
