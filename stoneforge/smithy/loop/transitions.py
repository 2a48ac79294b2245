"""What each action does to a job. Pure, so that the loop can be simulated with the real rules."""

from msgspec.structs import replace

from stoneforge.smithy import jobs
from stoneforge.smithy.jobs import Claim, Job, Note, Outcome, Phase

_EMPTY = "It reported the task complete, but changed nothing"


def claimed(job: Job, claim: Claim, agent: str, provider: str) -> Job | None:
    """None if the job is no longer free to start.

    A report is void once its work is taken up again, or no failure or budget would count after it.
    """
    if job.phase is not Phase.PENDING or job.claim or job.hold:
        return None
    return replace(
        job,
        phase=Phase.WORKING,
        claim=claim,
        session=claim.session,
        agent=agent,
        provider=provider,
        conversation=job.conversation if provider == job.provider else None,
        report=None,
        interrupt=False,
    )


def found_empty(job: Job, now: float) -> Job:
    if job.chore:
        return jobs.finished(job, Outcome.NO_CHANGE, now)
    note = Note(
        id="empty",
        text="You reported the task complete, but your branch holds no change. Make the change; "
        "or if none is needed, call `task_ask` and tell the human why.",
    )
    if job.conversation and not job.nudged:
        return jobs.told(replace(job, report=None, nudged=True), note)
    summary = f": {job.report.summary}" if job.report and job.report.summary else ""
    job = jobs.failed(job, _EMPTY + summary)
    return jobs.told(job, note) if job.conversation else job


def refused(job: Job, reason: str) -> Job:
    note = Note(id="refused", text=f"Your work could not be submitted. {reason}")
    return jobs.told(jobs.failed(job, reason), note)
