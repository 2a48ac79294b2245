"""How work on a task is brought to an end: complete, handed off, or waiting on a question."""

import msgspec
from msgspec.structs import replace

from stoneforge.core import timestamps
from stoneforge.core.elements import Task
from stoneforge.core.errors import StoneforgeError
from stoneforge.core.wording import clip
from stoneforge.quarry.privacy import without_local_paths
from stoneforge.smithy import jobs
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.control import change_unfinished
from stoneforge.smithy.jobs import ACTIVE, Duty, HoldKind, Job, Report

MAX_HANDOFFS_KEPT = 10
LONGEST_HANDOFF = 8_000
HANDOFF_BYTES = 40_000
"""For all that are kept, which share the limit on a task's metadata."""


async def claimed_job(smithy: Smithy, token: str | None, task: str | None = None) -> Job:
    """The job for which an agent speaks."""
    for job in await smithy.records.all(Job, ACTIVE):
        if job.claim and job.claim.token == token and job.duty is Duty.WORK:
            if task not in (None, job.id, *job.fixes):
                raise StoneforgeError("PERMISSION_DENIED", f"Your task is {job.id}, not {task}.")
            return _still_held(job, token)
    raise _too_late()


def _still_held(job: Job, token: str | None) -> Job:
    """A human, who has no token, needs none."""
    if token is not None and not (job.claim and job.claim.token == token and not job.claim.revoked):
        raise _too_late()
    return job


def _too_late() -> StoneforgeError:
    return StoneforgeError(
        "PERMISSION_DENIED", "This session holds no task now. Any work it did is kept. Stop here."
    )


async def complete(smithy: Smithy, job: Job, summary: str, token: str | None = None) -> Job:
    """Have the branch tested and landed, once no agent is working on it."""

    def change(job: Job) -> Job:
        job = replace(_still_held(job, token), report=Report(summary=summary), handing_off=False)
        if token is None:
            if job.claim:
                raise StoneforgeError(
                    "INVALID_STATUS",
                    f"An agent is working on {job.id}. Stop it first: sf session stop {job.id}",
                )
            return replace(job, hold=None, notes=())
        withdrawn = job.hold and job.hold.kind is HoldKind.QUESTION
        return replace(job, hold=None) if withdrawn else job

    return await change_unfinished(smithy, job.id, change)


async def ask(smithy: Smithy, job: Job, question: str, token: str) -> Job:
    def change(job: Job) -> Job:
        job = replace(_still_held(job, token), report=None)
        return job if job.hold else jobs.held(job, HoldKind.QUESTION, question)

    return await change_unfinished(smithy, job.id, change)


async def hand_off(smithy: Smithy, job: Job, message: str, token: str | None = None) -> Job:
    """Pass the branch to a new conversation. An agent's handoff counts as an attempt."""

    def change(job: Job) -> Job:
        repeated = _still_held(job, token).handing_off
        job = replace(job, report=None, pinned=False, handing_off=True)
        if token is not None:
            return job if repeated else jobs.failed(job, f"It was handed off: {message}")
        job = replace(job, hold=None, failures=0)
        return job if job.claim else jobs.released(job)

    async with smithy.quarry.write() as batch:
        facts = (await smithy.quarry.get(job.id, Task)).metadata.get("orchestrator")
        history = facts.get("handoffHistory", []) if isinstance(facts, dict) else []
        shared = clip(without_local_paths(smithy.workspace, message), LONGEST_HANDOFF)
        entry = {"message": shared, "handoffAt": timestamps.now(), "branch": job.branch}
        kept = [*history, entry][-MAX_HANDOFFS_KEPT:]
        while len(kept) > 1 and len(msgspec.json.encode(kept)) > HANDOFF_BYTES:
            del kept[0]
        notes = {"handoffHistory": kept}
        await batch.update(job.id, merge_metadata={"orchestrator": notes})
    return await change_unfinished(smithy, job.id, change)
