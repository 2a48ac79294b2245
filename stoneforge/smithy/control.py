"""What a human may do to a job: stop it, steer it, answer it, resume it, take it over."""

import math
from collections.abc import Callable

from msgspec.structs import replace

from stoneforge.core.elements import Task
from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy import jobs, registry, talk
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.assignments import original_of
from stoneforge.smithy.jobs import ACTIVE, Duty, HoldKind, Job, Phase
from stoneforge.smithy.sessions.permissions import Permission
from stoneforge.smithy.sessions.transcript import SessionRecord
from stoneforge.smithy.spending import Budget, job_overrun


async def find_job(smithy: Smithy, reference: str) -> Job:
    """The job of a task, a fix task, a session, or an agent: its running one, else its latest."""
    records = smithy.records
    if session := await records.get(SessionRecord, reference):
        reference = session.job
        if job := await records.get(Job, reference):
            return job
    try:
        agent = await registry.find_agent(smithy.quarry, reference)
    except StoneforgeError:
        task = await smithy.quarry.get(reference, Task, deleted=True)
        job = await records.get(Job, task.id) or await records.get(Job, original_of(task) or "")
        if job is None:
            raise StoneforgeError(
                "NOT_FOUND", f"No agent has worked on {task.id} here. See `sf task delegate`."
            ) from None
        return job
    own = [job for job in await records.all(Job, ACTIVE) if job.agent == agent.id]
    own.sort(key=lambda job: (job.claim is not None, job.phase is Phase.PENDING))
    job = own[-1] if own else await records.get(Job, agent.id)
    if job is None:
        raise StoneforgeError("NOT_FOUND", f"Agent {agent.name} has no session.")
    return job


async def change_unfinished(smithy: Smithy, id: str, change: Callable[[Job], Job]) -> Job:
    """Change a job that is still with its agent."""

    def checked(job: Job) -> Job:
        if job.phase is Phase.DONE:
            raise StoneforgeError("INVALID_STATUS", f"The work on {id} has ended.")
        if job.phase is Phase.SUBMITTED:
            raise StoneforgeError(
                "INVALID_STATUS",
                f"{id} is in the merge queue. To send it back: sf task reject {id} --reason TEXT",
            )
        return change(job)

    job = await smithy.records.change(Job, id, checked)
    if job is None:
        raise StoneforgeError("NOT_FOUND", f"No agent has worked on {id} here.")
    return job


async def stop(smithy: Smithy, job: Job, reason: str | None = None) -> Job:
    words = f"You stopped it: {reason}" if reason else "You stopped it"
    return await change_unfinished(
        smithy, job.id, lambda job: jobs.held(job, HoldKind.STOPPED, words)
    )


async def stop_all(smithy: Smithy) -> int:
    async with smithy.records.write() as tx:
        begun = [
            jobs.held(job, HoldKind.STOPPED, "You stopped it")
            for job in await tx.all(Job, ACTIVE)
            if job.phase in (Phase.PENDING, Phase.WORKING) and not job.hold
        ]
        await tx.put(*begun)
    return len(begun)


async def interrupt(smithy: Smithy, job: Job, text: str | None = None) -> Job:
    """Cut the running turn short. With `text` the agent goes on from that, otherwise it waits."""

    def change(job: Job) -> Job:
        if job.claim is None:
            raise StoneforgeError("INVALID_STATUS", f"No agent is working on {job.id} now.")
        return replace(jobs.told(job, talk.note(text)) if text else job, interrupt=True)

    return await change_unfinished(smithy, job.id, change)


async def send(smithy: Smithy, job: Job, text: str) -> Job:
    """Steer a session, answer its question, or resume it with these words."""
    if job.duty is Duty.TALK and job.phase is Phase.DONE:
        return await talk.tell(smithy, job.id, text)

    def change(job: Job) -> Job:
        if job.hold and job.hold.kind is HoldKind.QUESTION:
            words = f"You asked: {job.hold.reason}\n\nThe human answers: {text}"
            return jobs.told(replace(job, hold=None), talk.note(words))
        stopped = job.hold and job.hold.kind is HoldKind.STOPPED
        return jobs.told(replace(job, hold=None) if stopped else job, talk.note(text))

    return await change_unfinished(smithy, job.id, change)


async def resume(smithy: Smithy, job: Job, text: str | None = None) -> Job:
    """Lift a hold, with a fresh set of attempts or one more budget if that is what ran out."""
    config = await smithy.config()
    budget = Budget(usd=config.budget.task_usd, tokens=config.budget.task_tokens)

    def change(job: Job) -> Job:
        if job.failures >= config.dispatch.max_attempts:
            job = replace(job, failures=0)
        if job_overrun(job, budget) or (job.hold and job.hold.kind is HoldKind.BUDGET):
            used = max(job.spend.usd / budget.usd, job.spend.unpriced_tokens / budget.tokens)
            job = replace(job, allowances=max(job.allowances, math.floor(used)) + 1)
        job = replace(job, hold=None, not_before=0.0)
        return jobs.told(job, talk.note(text)) if text else job

    job = await change_unfinished(smithy, job.id, change)
    async with smithy.records.write() as tx:
        parked = [each for each in await tx.all(Permission, job.id) if each.parked]
        await tx.delete(Permission, *(each.id for each in parked if not each.verdict))
    return job


async def take_over(smithy: Smithy, job: Job) -> Job:
    """Hold the job for the human, and wait until its agent has gone from the worktree."""
    from stoneforge.smithy.landing.submitting import withdraw
    from stoneforge.smithy.loop.leadership import current_leader
    from stoneforge.smithy.sessions.endings import Ending
    from stoneforge.smithy.sessions.run import wind_up

    def mine(job: Job) -> Job:
        return jobs.held(job, HoldKind.TAKEN_OVER, "You have taken it over")

    if job.phase is Phase.SUBMITTED:
        # Held first, so that the loop does not submit it again.
        await smithy.records.change(Job, job.id, mine)
        await withdraw(smithy, job.id)
    with smithy.subscribe() as changed:
        while (job := await change_unfinished(smithy, job.id, mine)).claim:
            if await current_leader(smithy):
                await changed.wait()
                changed.clear()
            else:
                await wind_up(smithy, job, Ending("Taken over"))
    return await change_unfinished(smithy, job.id, lambda job: replace(job, report=None))
