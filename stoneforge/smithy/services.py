"""Putting a particular agent on a particular task, from Python.

These only write to the store. The leader starts the sessions, so its limits hold here too.
"""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from stoneforge.core import timestamps
from stoneforge.core.elements import Channel, Message, Task, TaskStatus
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry import channels, messages
from stoneforge.smithy import control, delegating, jobs, registry, reporting, talk
from stoneforge.smithy.acceptance import Acceptance, Terms, current_target
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.briefing import TaskContext, task_context, task_prompt
from stoneforge.smithy.jobs import Job, Phase, Placement, Value
from stoneforge.smithy.loop.leadership import ensure_leader
from stoneforge.smithy.overview import Stage, overview
from stoneforge.smithy.roles import Agent, AgentRole
from stoneforge.smithy.sessions.transcript import SessionRecord
from stoneforge.smithy.worktrees import lifecycle, places
from stoneforge.smithy.worktrees.checkouts import path_of
from stoneforge.smithy.worktrees.repository import branch_name, git_for


class NoticeType(StrEnum):
    ASSIGNMENT = "task-assignment"
    REASSIGNMENT = "task-reassignment"
    RESTART = "restart-signal"


class Dispatched(Value, frozen=True, kw_only=True):
    task: Task
    agent: Agent
    notification: Message
    channel: Channel
    is_new_assignment: bool
    dispatched_at: str


class DispatchService:
    def __init__(self, smithy: Smithy) -> None:
        self._smithy = smithy

    async def dispatch(
        self,
        task: str,
        agent: str,
        *,
        branch: str | None = None,
        worktree: str | Path | Placement | None = None,
        base_branch: str | None = None,
        session_id: str | None = None,
        priority: int | None = None,
        restart: bool = False,
        mark_as_started: bool = False,
        additional_prompt: str | None = None,
        notification_message: str | None = None,
        notification_metadata: Mapping[str, object] | None = None,
        dispatched_by: str | None = None,
    ) -> Dispatched:
        """Assign and accept a task, and post a notice in the agent's channel.

        Work that has begun keeps its branch. If another agent has it, or with `restart`, that
        session ends and a new conversation goes on from what it left.

        `session_id` is the provider's id of a conversation in which to begin the work.
        `worktree` is a new folder for the task's worktree, or a linked worktree to lend it.
        """
        smithy, quarry = self._smithy, self._smithy.quarry
        chosen = await registry.find_agent(quarry, agent)
        if chosen.agent_role is AgentRole.DIRECTOR:
            raise StoneforgeError("INVALID_INPUT", f"{chosen.name} is a director, and only plans.")
        before = await quarry.get(task, Task)
        if before.status is TaskStatus.CLOSED:
            raise StoneforgeError("INVALID_STATUS", f"{before.id} is closed. Reopen it first.")
        target, place = base_branch or chosen.target_branch, worktree
        if isinstance(place, str | Path):
            place = places.place_at(smithy.workspace, place)
        branch = await self._usable_branch(before.id, branch, place, target)
        job = await smithy.records.get(Job, before.id)
        if job and not job.settled:
            movable = job.hold and not (job.claim or job.lent or (place and place.lent))
            if session_id or (place and not movable):
                message = f"Work on {job.id} has begun, in a conversation and worktree of its own."
                raise StoneforgeError("INVALID_STATUS", message)
            await control.change_unfinished(
                smithy,
                job.id,
                lambda job: _reassigned(
                    replace(job, place=place or job.place), chosen, restart, additional_prompt
                ),
            )
        async with quarry.write(actor=dispatched_by) as batch:
            await batch.update(before.id, assignee=chosen.id, priority=priority or before.priority)
        terms = Terms(
            branch=branch, place=place, instructions=additional_prompt, conversation=session_id
        )
        await delegating.delegate(smithy, before.id, target=target, terms=terms)
        if mark_as_started:
            await quarry.update(before.id, status=TaskStatus.IN_PROGRESS)
        is_new = before.assignee is None
        notice = await self._post(
            chosen,
            NoticeType.ASSIGNMENT if is_new else NoticeType.REASSIGNMENT,
            notification_message or f"You are assigned {before.id}: {before.title}",
            {"taskId": before.id, "restart": restart, **(notification_metadata or {})},
            dispatched_by,
        )
        return Dispatched(
            task=await quarry.get(before.id, Task),
            agent=chosen,
            notification=notice,
            channel=await quarry.get(notice.channel_id, Channel),
            is_new_assignment=is_new,
            dispatched_at=timestamps.now(),
        )

    async def dispatch_batch(
        self, tasks: Sequence[str], agent: str, **options: Any
    ) -> list[Dispatched]:
        """The agent does them one after another. The options are those of `dispatch`."""
        if len(tasks) > 1 and any(map(options.get, ("branch", "worktree", "session_id"))):
            message = "Tasks cannot share a branch, a worktree or a conversation."
            raise StoneforgeError("INVALID_INPUT", message)
        return [await self.dispatch(task, agent, **options) for task in tasks]

    async def notify_agent(
        self,
        agent: str,
        type: NoticeType | str,
        content: str,
        metadata: Mapping[str, object] | None = None,
    ) -> Message:
        """Post a notice. A restart signal also starts the agent's work over in a new
        conversation, which is told `content`."""
        chosen = await registry.find_agent(self._smithy.quarry, agent)
        notice = await self._post(chosen, NoticeType(type), content, metadata or {}, None)
        if type == NoticeType.RESTART:
            async with self._smithy.records.write() as tx:
                for job in await tx.all(Job, jobs.ACTIVE):
                    if job.agent == chosen.id and job.phase is Phase.WORKING:
                        await tx.put(replace(jobs.told(job, talk.note(content)), handing_off=True))
        return notice

    async def _post(
        self,
        agent: Agent,
        type: NoticeType,
        content: str,
        metadata: Mapping[str, object],
        sender: str | None,
    ) -> Message:
        quarry = self._smithy.quarry
        channel = await channels.direct(quarry, sender or quarry.actor, agent.id)
        return await messages.send(
            quarry,
            content,
            sender=sender or quarry.actor,
            channel=channel.id,
            tags=("dispatch-notification", type.value),
            metadata={**metadata, "type": type.value, "suppressInbox": True},
        )

    async def _usable_branch(
        self, id: str, branch: str | None, place: Placement | None, target: str | None
    ) -> str | None:
        if place:
            known = await self._smithy.records.get(Acceptance, id)
            target = target or (known.target if known else await current_target(self._smithy))
            if lent := await places.require_usable(self._smithy.workspace, id, place, target):
                if branch not in (None, lent):
                    message = f"{place.path} is on {lent}, not {branch}."
                    raise StoneforgeError("INVALID_INPUT", message)
                return lent
        if branch:
            await self._require_free(branch)
        return branch

    async def _require_free(self, branch: str) -> None:
        """A task's branch is deleted when it lands, so it may not be one of the user's."""
        git = git_for(self._smithy.workspace)
        if not (await git("check-ref-format", f"refs/heads/{branch}", check=False)).ok:
            raise StoneforgeError("INVALID_INPUT", f"{branch!r} is not a valid branch name.")
        if await git.commit_id(f"refs/heads/{branch}"):
            raise StoneforgeError("ALREADY_EXISTS", f"The branch {branch} exists. Name a new one.")


def _reassigned(job: Job, agent: Agent, restart: bool, prompt: str | None) -> Job:
    job = jobs.told(job, talk.note(prompt)) if prompt else job
    job = replace(job, handing_off=restart or job.agent != agent.id, agent=agent.id, pinned=True)
    return job if job.claim else jobs.released(job)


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
