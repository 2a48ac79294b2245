"""Assigning a task to an agent, and telling it so."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from stoneforge.core import timestamps
from stoneforge.core.elements import Channel, Message, Task, TaskStatus
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry import channels, messages
from stoneforge.smithy import control, delegating, jobs, registry, talk
from stoneforge.smithy.acceptance import Acceptance, Terms, current_target
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.jobs import Job, Phase, Placement, Value
from stoneforge.smithy.roles import Agent, AgentRole
from stoneforge.smithy.worktrees import places
from stoneforge.smithy.worktrees.repository import git_for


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
