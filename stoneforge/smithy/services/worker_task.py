"""One worker's task, from its start to the removal of its worktree."""

from pathlib import Path

from stoneforge.core import timestamps
from stoneforge.core.elements import Task
from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy import control, registry, reporting
from stoneforge.smithy.acceptance import Acceptance
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.briefing import TaskContext, task_context, task_prompt
from stoneforge.smithy.jobs import Job, Phase, Value
from stoneforge.smithy.loop.leadership import ensure_leader
from stoneforge.smithy.overview import Stage, overview
from stoneforge.smithy.roles import Agent
from stoneforge.smithy.services.dispatch import Dispatched, DispatchService
from stoneforge.smithy.sessions.transcript import SessionRecord
from stoneforge.smithy.worktrees import lifecycle, places
from stoneforge.smithy.worktrees.checkouts import path_of
from stoneforge.smithy.worktrees.repository import branch_name, git_for


class Started(Value, frozen=True, kw_only=True):
    dispatch: Dispatched
    session: SessionRecord | None
    """None if it could not start yet; then `waiting` says why, and it starts when it can."""
    waiting: str | None
    branch: str
    worktree: str
    task_context_prompt: str


class Completed(Value, frozen=True, kw_only=True):
    task: Task
    branch: str
    ready_for_merge: bool = True
    completed_at: str


class WorkerTaskService:
    def __init__(self, smithy: Smithy) -> None:
        self._smithy = smithy

    async def start_worker_on_task(
        self,
        task: str,
        worker: str,
        *,
        branch: str | None = None,
        base_branch: str | None = None,
        worktree_path: str | Path | None = None,
        skip_worktree: bool = False,
        working_directory: str | Path | None = None,
        additional_prompt: str | None = None,
        priority: int | None = None,
        performed_by: str | None = None,
    ) -> Started:
        """Dispatch the task, see that a leader runs, and return once its session has begun.

        Its worktree is made at `worktree_path`. With `skip_worktree` none is made, and the agent
        is lent the user's linked worktree at that path. `working_directory` says both at once.
        """
        smithy = self._smithy
        if worktree_path and working_directory:
            message = "Give a path for a new worktree or a working directory, not both."
            raise StoneforgeError("INVALID_INPUT", message)
        lent = skip_worktree or bool(working_directory)
        folder = working_directory or worktree_path or (smithy.workspace.here if lent else None)
        place = places.place_at(smithy.workspace, folder, lent=lent) if folder else None
        config = await smithy.config()
        dispatched = await DispatchService(smithy).dispatch(
            task,
            worker,
            branch=branch,
            worktree=place,
            base_branch=base_branch,
            priority=priority,
            additional_prompt=additional_prompt,
            dispatched_by=performed_by,
        )
        id, agent = dispatched.task.id, dispatched.agent
        await ensure_leader(smithy)
        waiting = await self._until_started(id, agent)
        job = await smithy.records.get(Job, id)
        session = await smithy.records.get(SessionRecord, job.session or "") if job else None
        accepted = await smithy.records.get(Acceptance, id)
        planned = accepted.terms.branch if accepted else None
        return Started(
            dispatch=dispatched,
            session=None if waiting else session,
            waiting=waiting,
            branch=job.branch if job else planned or branch_name(config, dispatched.task),
            worktree=place.path if place else str(path_of(smithy.workspace, id)),
            task_context_prompt=await self.build_task_context_prompt(
                id, agent.id, additional_prompt
            ),
        )

    async def _until_started(self, id: str, agent: Agent) -> str | None:
        smithy = self._smithy
        with smithy.subscribe() as changed:
            while await smithy.records.get(Acceptance, id):
                changed.clear()
                job = await smithy.records.get(Job, id)
                session = (
                    await smithy.records.get(SessionRecord, job.session or "") if job else None
                )
                if job and not job.settled and session and session.agent == agent.id:
                    break
                for row in (await overview(smithy)).waiting:
                    if row.id == id and row.stage is not Stage.STARTING:
                        return row.detail
                await changed.wait()
        return None

    async def complete_task(
        self,
        task: str,
        *,
        summary: str = "",
        commit_hash: str | None = None,
        run_tests: bool = False,
        performed_by: str | None = None,
    ) -> Completed:
        """Queue the task's branch for testing and landing, with anything left uncommitted.

        `commit_hash` is a check: the call fails unless the branch is at that commit. So is
        `run_tests`: it fails if the tests do, where the queue would send the work back to an agent.
        """
        from stoneforge.smithy.landing.service import MergeStewardService

        smithy, by = self._smithy, performed_by or self._smithy.quarry.actor
        job = await control.find_job(smithy, task)
        if commit_hash:
            tip = await git_for(smithy.workspace).commit_id(f"refs/heads/{job.branch}")
            if not (tip or "").startswith(commit_hash.lower()):
                message = f"{job.branch} is at {(tip or 'no commit')[:10]}, not {commit_hash}."
                raise StoneforgeError("CONCURRENT_MODIFICATION", message)
        if run_tests and not (run := await MergeStewardService(smithy).run_tests(job.id)).passed:
            message = f"The tests fail, so {job.id} stays as it is:\n{run.output[-2000:].strip()}"
            raise StoneforgeError("INVALID_STATUS", message)
        job = await reporting.complete(smithy, job, summary)
        facts = {"orchestrator": {"completedBy": by}}
        await smithy.quarry.update(job.id, actor=by, merge_metadata=facts)
        found = await smithy.quarry.get(job.id, Task)
        return Completed(task=found, branch=job.branch, completed_at=timestamps.now())

    async def handoff_task(self, task: str, message: str) -> Job:
        """Have a new conversation go on with the same branch, with `message` in its prompt."""
        job = await control.find_job(self._smithy, task)
        return await reporting.hand_off(self._smithy, job, message)

    async def get_task_context(self, task: str) -> TaskContext:
        return await task_context(self._smithy, await self._smithy.quarry.get(task, Task))

    async def build_task_context_prompt(
        self, task: str, worker: str, additional_instructions: str | None = None
    ) -> str:
        agent = await registry.find_agent(self._smithy.quarry, worker)
        return task_prompt(await self.get_task_context(task), agent, additional_instructions)

    async def cleanup_task(self, task: str, *, delete_branch: bool = False) -> bool:
        """Save the work under a ref and remove the worktree. False while the task is under way."""
        job = await control.find_job(self._smithy, task)
        if job.phase is not Phase.DONE:
            return False
        await lifecycle.remove(self._smithy, job, delete_branch=delete_branch)
        return not path_of(self._smithy.workspace, job.id).exists()
