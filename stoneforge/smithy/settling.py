"""Making the shared store say what the jobs say, and cleaning up after those that are done."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from stoneforge.core.elements import Task, TaskStatus
from stoneforge.quarry.privacy import without_local_paths
from stoneforge.smithy.acceptance import Acceptance
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.assignments import orchestration
from stoneforge.smithy.jobs import Duty, Job, Outcome, Phase
from stoneforge.smithy.sessions.permissions import Permission
from stoneforge.smithy.trust.consent import Wanted
from stoneforge.smithy.worktrees import lifecycle

UNDER_WAY = (TaskStatus.OPEN, TaskStatus.IN_PROGRESS, TaskStatus.REVIEW)
"""Any other status was a human's doing, and ends the job."""


def stale_tasks(job: Job, tasks: Mapping[str, Task]) -> dict[str, TaskStatus]:
    """The tasks of a job that do not mirror it, and the status that each should have."""
    if job.duty is not Duty.WORK or job.phase is Phase.DONE:
        return {}
    stale = {}
    for id in (job.id, *job.fixes):
        worked_on = id == job.current_task and job.phase is not Phase.SUBMITTED
        status = TaskStatus.IN_PROGRESS if worked_on else TaskStatus.REVIEW
        task = tasks.get(id)
        if task is None or task.status not in UNDER_WAY:
            continue
        reassigned = worked_on and job.agent not in (None, task.assignee)
        if task.status is not status or reassigned or not orchestration(task).clone:
            stale[id] = status
    return stale


async def mirror(smithy: Smithy, ids: Iterable[str]) -> None:
    async with smithy.quarry.write() as batch:
        # Read again under the lock, so that a task closed a moment ago is not reopened.
        for job in (await smithy.records.many(Job, ids)).values():
            tasks = await smithy.quarry.get_many((job.id, *job.fixes), Task)
            for id, status in stale_tasks(job, tasks).items():
                facts = {
                    "clone": smithy.quarry.clone_id,
                    "branch": job.branch,
                    "targetBranch": job.target,
                }
                await batch.update(
                    id,
                    force=True,
                    status=status,
                    assignee=job.agent or tasks[id].assignee,
                    merge_metadata={"orchestrator": facts},
                )


async def settle(smithy: Smithy, id: str) -> None:
    """Close the tasks of a finished job, and remove its worktree. Safe to repeat."""
    job = await smithy.records.get(Job, id)
    if job is None or job.phase is not Phase.DONE or job.settled:
        return
    if job.duty is Duty.WORK:
        job = job if job.closed else await _close_tasks(smithy, job)
        if job is None:
            return
        await lifecycle.remove(smithy, job)
    async with smithy.records.write() as tx:
        if await tx.get(Job, id) == job:
            await tx.delete(Job, id)  # Stored anew, so that jobs are in the order of their ends.
            await tx.put(replace(job, settled=True, notes=()))
            await tx.delete(Wanted, id)
            await tx.delete(Permission, *(asked.id for asked in await tx.all(Permission, id)))


async def _close_tasks(smithy: Smithy, job: Job) -> Job | None:
    """Once only: a worktree is slow to remove, and meanwhile the task may be delegated again.

    None if the job has changed since it was read, as when another process is settling it.
    """
    async with smithy.records.write() as tx:
        if await tx.get(Job, job.id) != job:
            return None
        async with smithy.quarry.write() as batch:
            for task in (await smithy.quarry.get_many((job.id, *job.fixes), Task)).values():
                if changes := _closing(smithy, job, task):
                    await batch.update(task.id, force=True, **changes)
        await tx.delete(Acceptance, job.id)
        await tx.put(job := replace(job, closed=True))
    return job


def _closing(smithy: Smithy, job: Job, task: Task) -> dict[str, Any]:
    if job.outcome is Outcome.DROPPED:
        if task.id != job.id and task.status in UNDER_WAY:
            return {"status": TaskStatus.CLOSED, "close_reason": f"Not landed: {job.close_reason}"}
        # Given up by this clone, so that any agent of any clone may take it when it is reopened.
        assignee = None if task.assignee == job.agent and not job.pinned else task.assignee
        return {"assignee": assignee, "merge_metadata": {"orchestrator": {"clone": None}}}
    landed = job.outcome is Outcome.LANDED
    summary = without_local_paths(smithy.workspace, job.report.summary if job.report else "")
    facts = {
        "clone": smithy.quarry.clone_id,
        "targetBranch": job.target,
        "mergeStatus": "merged" if landed else "not_applicable",
        "mergeCommitHash": job.commit,
        "completionSummary": summary[:1000] or None,
    }
    reason = (
        f"Landed on {job.target} as {(job.commit or '')[:10]}" if landed else "Nothing to change"
    )
    return {
        "status": TaskStatus.CLOSED,
        "close_reason": job.close_reason or reason,
        "merge_metadata": {"orchestrator": facts},
    }
