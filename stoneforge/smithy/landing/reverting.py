"""Taking a landed task back out, as a new task that goes through the queue like any other."""

from __future__ import annotations

import time
from itertools import takewhile
from typing import TYPE_CHECKING

from stoneforge.core.elements import Task, TaskStatus, TaskType
from stoneforge.core.errors import StoneforgeError
from stoneforge.core.ids import new_id
from stoneforge.smithy.assignments import orchestration
from stoneforge.smithy.jobs import Job, Outcome, Phase, Report
from stoneforge.smithy.landing import entries
from stoneforge.smithy.landing.approval import matching, protected_patterns
from stoneforge.smithy.landing.entries import Entry
from stoneforge.smithy.worktrees import remotes, repository
from stoneforge.smithy.worktrees.checkouts import Checkout

if TYPE_CHECKING:
    from stoneforge.smithy.api import Smithy
    from stoneforge.storage.git import Git


async def revert(smithy: Smithy, task_id: str, reason: str | None = None) -> Task:
    config, git = await smithy.config(), repository.git_for(smithy.workspace)
    task = await entries.owner_of(smithy, task_id)
    landed = await smithy.records.get(Job, task.id)
    target = (landed and landed.target) or orchestration(task).target_branch
    target = target or await repository.default_target(smithy.workspace.here, config)
    tip = await remotes.fetched_base(git, config, target)
    commit = await repository.landed_as(git, tip, task.id)
    entry = await smithy.records.get(Entry, task.id)
    count = 1
    # Where the target already had the change, the recorded commit is somebody else's.
    if landed and landed.commit and entry and entry.pull and not entry.was_there:
        if not commit and await git.contains(tip, landed.commit):
            commit = landed.commit
        count = await _rebased(git, entry, commit) if commit else 1
    if not commit and landed and landed.phase is not Phase.DONE:
        why = f"{task.id} has not landed. To drop its work: sf task close {task.id}"
        raise StoneforgeError("INVALID_STATUS", why)
    if not commit:
        raise StoneforgeError("INVALID_STATUS", f"{target} has no commit of {task.id} to revert.")
    for earlier in await smithy.quarry.list(Task, fields={"metadata.revertsCommit": commit}):
        job = await smithy.records.get(Job, earlier.id)
        if job and job.outcome is not Outcome.DROPPED:
            raise StoneforgeError("ALREADY_EXISTS", f"{earlier.id} already reverts {task.id}.")

    undoing = Task(
        id=new_id(),
        title=f"Revert: {task.title}"[:500],
        status=TaskStatus.REVIEW,
        task_type=TaskType.CHORE,
        priority=1,
        tags=("revert",),
        metadata={"revertsTaskId": task.id, "revertsCommit": commit},
    )
    why = "\n\n".join(filter(None, (f"This reverts commit {commit}, of task {task.id}.", reason)))
    message = f"{undoing.title}\n\n{why}"
    # On top of the commit itself, so it cannot conflict here. The queue carries it to the tip.
    signed = (await git("config --type=bool commit.gpgsign", check=False)).text == "true"
    made = await git(
        "commit-tree -S" if signed else "commit-tree",
        f"{commit}~{count}^{{tree}}",
        options={"-p": commit},
        stdin=message,
        timeout=config.merge.hook_timeout,
    )
    branch, now = repository.branch_name(config, undoing), time.time()
    await git("update-ref", f"refs/heads/{branch}", made.text, "")
    protected = matching(
        await protected_patterns(git, config), await git.changed(commit, made.text)
    )
    undoing = await smithy.quarry.create_task(undoing, description=why)
    await smithy.records.put(
        Job(
            id=undoing.id,
            phase=Phase.SUBMITTED,
            target=target,
            branch=branch,
            report=Report(),
            created_at=now,
        ),
        Checkout(id=undoing.id, base=commit),
        Entry(
            id=undoing.id,
            target=target,
            head=made.text,
            base=commit,
            message=message,
            protected=protected,
            queued_at=now,
        ),
    )
    return undoing


async def _rebased(git: Git, entry: Entry, commit: str) -> int:
    """How many commits a pull request became. GitHub's rebase button reports only the last."""
    form = "log --first-parent --no-show-signature --format=%at%x20%s"
    ours = (await git(form, f"{entry.base}..{entry.head}", paths=(), check=False)).text.splitlines()
    theirs = await git(form, commit, options={"--max-count": str(len(ours))}, paths=())
    return max(len(list(takewhile(ours.__contains__, theirs.text.splitlines()))), 1)
