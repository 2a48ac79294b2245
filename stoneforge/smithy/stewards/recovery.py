"""A recovery steward's one further try at a task whose attempts are exhausted."""

from collections.abc import Sequence

from msgspec.structs import replace

from stoneforge.smithy import jobs, talk
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.jobs import HoldKind, Job
from stoneforge.smithy.roles import Agent, StewardFocus
from stoneforge.smithy.stewards import events
from stoneforge.smithy.stewards.triggers import BuiltIn
from stoneforge.smithy.stewards.watches import heard_by
from stoneforge.storage.records import Record


class Rescue(Record, frozen=True, kw_only=True):
    """The id is the job's."""

    job_created_at: float
    """A reopened task has a new job of the same id."""
    steward: str
    owner: str | None
    pinned: bool
    failures: int
    over: bool = False


def exhausted(active: Sequence[Job]) -> list[Job]:
    return [
        job
        for event, job in events.setbacks(active).values()
        if event is BuiltIn.TASK_EXHAUSTED and not job.claim
    ]


async def moves(
    smithy: Smithy, stewards: Sequence[Agent], active: Sequence[Job]
) -> list[tuple[Job, Agent | Rescue]]:
    """Each job that is to go to a steward, or to come back from a rescue that has failed."""
    stuck = exhausted(active)
    rescues = await smithy.records.many(Rescue, (job.id for job in stuck)) if stuck else {}
    helpers = [each for each in stewards if each.steward_focus is StewardFocus.RECOVERY]
    found: list[tuple[Job, Agent | Rescue]] = []
    for job in stuck:
        rescue = rescues.get(job.id)
        if rescue and rescue.job_created_at == job.created_at:
            found += [(job, rescue)] * (not rescue.over)
        elif helpers and (
            causes := await events.causes_of_jobs(smithy, [(BuiltIn.TASK_EXHAUSTED, job)])
        ):
            willing = [each for each in helpers if not each.triggers or heard_by(each, causes)]
            found += [(job, steward) for steward in willing[:1]]
    return found


async def take_over(smithy: Smithy, job: Job, steward: Agent) -> bool:
    """Give the steward the job, on its branch, in a new conversation, with one attempt."""
    attempts = (await smithy.config()).dispatch.max_attempts
    words = (
        "Other agents have used all their attempts on this task. You have one more, on the same "
        f"branch. Find out why they failed before you change anything.\n\n{steward.playbook or ''}"
    )
    rescue = Rescue(
        id=job.id,
        job_created_at=job.created_at,
        steward=steward.name,
        owner=job.agent,
        pinned=job.pinned,
        failures=job.failures,
    )
    given = replace(
        job, agent=steward.id, pinned=True, conversation=None, hold=None, failures=attempts - 1
    )
    return await _swap(smithy, job, jobs.told(given, talk.note(words.strip())), rescue)


async def give_back(smithy: Smithy, job: Job, rescue: Rescue) -> None:
    """So that a retry goes to a worker, and the human is told of every try."""
    reason = (
        f"Gave up after {rescue.failures + 1} attempts, "
        f"the last by {rescue.steward}: {job.last_failure}"
    )
    back = replace(job, agent=rescue.owner, pinned=rescue.pinned, conversation=None)
    await _swap(smithy, job, jobs.held(back, HoldKind.ATTEMPTS, reason), replace(rescue, over=True))


async def _swap(smithy: Smithy, old: Job, new: Job, rescue: Rescue) -> bool:
    async with smithy.records.write() as tx:
        if unchanged := await tx.get(Job, old.id) == old:
            await tx.put(new, rescue)
    return unchanged
