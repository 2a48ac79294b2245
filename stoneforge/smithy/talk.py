"""Getting words to an agent, whether it is at work or idle."""

import time

from msgspec.structs import replace

from stoneforge.core.ids import random_token
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.jobs import ACTIVE, Duty, Job, Note, Phase, told
from stoneforge.smithy.registry import find_agent
from stoneforge.smithy.roles import Agent, AgentRole, WorkerMode
from stoneforge.storage.records import Transaction

MAX_WAKES = 5
"""Agents that only answer each other would never stop. Their further messages stay unread."""


def note(text: str) -> Note:
    return Note(id=random_token(), text=text)


async def tell(smithy: Smithy, agent: str, text: str, *, directory: str | None = None) -> Job:
    """Have a read-only conversation with an agent, apart from any task of its own."""
    found = await find_agent(smithy.quarry, agent)
    async with smithy.records.write() as tx:
        return await wake(tx, found, note(text), directory=directory)


async def wake(
    tx: Transaction,
    agent: Agent,
    news: Note,
    *,
    directory: str | None = None,
    by_human: bool = True,
) -> Job:
    job = await tx.get(Job, agent.id)
    if job is None or job.phase is Phase.DONE:
        if job and not by_human and job.wakes >= MAX_WAKES:
            return job
        before = job
        job = Job(id=agent.id, duty=Duty.TALK, agent=agent.id, pinned=True, created_at=time.time())
        job = replace(job, directory=directory, wakes=before.wakes + 1 if before else 1)
        if before:  # Its last session may not have quite ended.
            job = replace(job, claim=before.claim, session=before.session)
        remembers = (
            agent.agent_role is AgentRole.DIRECTOR or agent.worker_mode is WorkerMode.PERSISTENT
        )
        if before and remembers and before.directory == directory:
            job = replace(job, provider=before.provider, conversation=before.conversation)
    if by_human:
        job = replace(job, wakes=0, hold=None, failures=0)
    job = told(job, news)
    await tx.put(job)
    return job


async def deliver(tx: Transaction, agent: Agent, news: Note, *, by_human: bool) -> Job:
    """Into the agent's session on a task, even one about to resume; failing that, wake it."""
    own = [
        job
        for job in await tx.all(Job, ACTIVE)
        if job.duty is Duty.WORK and job.agent == agent.id and not job.hold
        if job.phase is Phase.WORKING or (job.phase is Phase.PENDING and not job.report)
    ]
    if not own:
        return await wake(tx, agent, news, by_human=by_human)
    job = told(max(own, key=lambda each: each.phase is Phase.WORKING), news)
    await tx.put(job)
    return job


async def mark_read(smithy: Smithy, agent: str, messages: list[str]) -> None:
    """A message to an agent stays unread until it is part of the agent's conversation."""
    await smithy.quarry.inbox.mark(agent, messages, "read")
