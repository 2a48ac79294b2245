"""What each agent is doing now, and taking one off the team without harm to its work."""

import asyncio
import contextlib
import time
from collections import defaultdict
from enum import StrEnum

from msgspec.structs import replace

from stoneforge.core.elements import Entity, Task, TaskStatus
from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy import jobs, registry
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.assignments import orchestration
from stoneforge.smithy.jobs import ACTIVE, Duty, Job, Outcome, Phase, Spend
from stoneforge.smithy.loop.intake import take_in
from stoneforge.smithy.loop.leadership import current_leader
from stoneforge.smithy.roles import Agent, AgentRole
from stoneforge.smithy.sessions.transcript import SessionRecord, latest_activity, transcript_path

LEADER_START_SECONDS = 10


class AgentState(StrEnum):
    RUNNING = "running"
    WAITING = "waiting"
    """It has work, which starts or resumes by itself."""
    HELD = "held"
    """Its work waits for the human."""
    IDLE = "idle"
    DISABLED = "disabled"


class Member(Entity, frozen=True, kw_only=True, tag="entity"):
    """An agent's entity, with what this clone knows of it."""

    role: AgentRole
    kind: str
    provider: str | None
    model: str | None
    triggers: tuple[str, ...]
    disabled: bool
    state: AgentState
    detail: str
    task: str | None
    task_title: str | None
    session: str | None
    """Its running session, or else its latest."""
    pending_messages: int
    spend: Spend


async def roster(smithy: Smithy, agents: list[Agent]) -> list[Member]:
    await take_in(smithy)
    quarry, led = smithy.quarry, await current_leader(smithy) is not None
    entities = await quarry.get_many((agent.id for agent in agents), Entity)
    unread = await quarry.inbox.unread_counts()
    current = await current_jobs(smithy)
    tasks = await quarry.get_many((job.id for job in current.values()), Task)
    spent: dict[str, Spend] = defaultdict(Spend)
    latest: dict[str, str] = {}
    for session in await smithy.records.all(SessionRecord):
        spent[session.agent] += session.spend
        latest[session.agent] = session.id

    def member(agent: Agent, entity: Entity) -> Member:
        job = current.get(agent.id)
        task = tasks.get(job.id) if job else None
        state, detail = _state(smithy, agent, job, led)
        return Member(
            **{name: getattr(entity, name) for name in Entity.__struct_fields__},
            role=agent.agent_role,
            kind=agent.kind,
            provider=agent.provider,
            model=agent.model,
            triggers=tuple(map(str, agent.triggers)),
            disabled=agent.disabled,
            state=state,
            detail=detail,
            task=task.id if task else None,
            task_title=task.title if task else None,
            session=latest.get(agent.id),
            pending_messages=unread.get(agent.id, 0),
            spend=spent[agent.id],
        )

    return [member(agent, entities[agent.id]) for agent in agents if agent.id in entities]


async def current_jobs(smithy: Smithy) -> dict[str, Job]:
    """By agent: the job that it runs, or else one that waits for it."""
    own = [
        job
        for job in await smithy.records.all(Job, ACTIVE)
        if job.claim or job.phase is Phase.PENDING
    ]
    own.sort(key=lambda job: (job.claim is not None, job.hold is not None))
    return {job.agent: job for job in own if job.agent}


async def latest_session(smithy: Smithy, agent: Agent) -> str:
    """The agent's running session, or the one that is about to start, or else its last."""
    await take_in(smithy)
    patience = time.monotonic() + LEADER_START_SECONDS  # One may just have been detached.
    with smithy.subscribe() as changed:
        while (job := (await current_jobs(smithy)).get(agent.id)) and not agent.disabled:
            led, left = await current_leader(smithy) is not None, patience - time.monotonic()
            if job.hold or (job.claim and led) or (left <= 0 and not led):
                break
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), None if led else left)
            changed.clear()
    for session in reversed(await smithy.records.all(SessionRecord)):
        if session.agent == agent.id:
            return session.id
    raise StoneforgeError("NOT_FOUND", f"{agent.name} has had no session yet.")


def _state(smithy: Smithy, agent: Agent, job: Job | None, led: bool) -> tuple[AgentState, str]:
    if job and job.claim and led:
        path = transcript_path(smithy.workspace.private_dir, job.claim.session)
        return AgentState.RUNNING, latest_activity(path)
    if agent.disabled:
        return AgentState.DISABLED, ""
    if job and job.hold:
        return AgentState.HELD, job.hold.reason
    if job:
        return AgentState.WAITING, "" if led else "No loop is running"
    return AgentState.IDLE, ""


async def dismiss(smithy: Smithy, agent: Agent) -> list[Task]:
    """Remove an agent. Gives its unfinished tasks, which go on, each on its branch, without it."""
    quarry = smithy.quarry
    await take_in(smithy)
    await registry.amend(quarry, agent, disabled=True)  # So that it starts nothing meanwhile.
    async with smithy.records.write() as tx:
        await tx.put(
            *(_orphaned(job) for job in await tx.all(Job, ACTIVE) if job.agent == agent.id)
        )
    # In the agent's name: if the human unassigned them, auto-dispatch would accept them unread.
    async with quarry.write(actor=agent.id) as batch:
        tasks = list(await quarry.select(Task, "assignee = ? AND NOT done", (agent.id,)))
        for task in tasks:
            unclaimed = task.status is TaskStatus.IN_PROGRESS and not orchestration(task).clone
            status = TaskStatus.OPEN if unclaimed else task.status
            await batch.update(task.id, assignee=None, status=status)
    await take_in(smithy)
    await quarry.delete(agent.id)
    return tasks


def _orphaned(job: Job) -> Job:
    job = replace(job, agent=None, pinned=False, handing_off=job.claim is not None)
    return jobs.finished(job, Outcome.DROPPED, time.time()) if job.duty is Duty.TALK else job
