"""The ways in which a session ends, and what each does to its job and its provider."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from stoneforge.smithy import jobs
from stoneforge.smithy.jobs import Duty, HoldKind, Job, Outcome, Report
from stoneforge.smithy.providers.session import Failed, FailureKind
from stoneforge.smithy.switches import Pause, PauseKind

_FIRST_WAIT = {PauseKind.RATE_LIMIT: 60.0, PauseKind.OUTAGE: 15.0, PauseKind.QUOTA: 900.0}
_LONGEST_WAIT = 3600.0
_PAUSES = {
    FailureKind.AUTH: PauseKind.LOGIN,
    FailureKind.SETUP: PauseKind.SETUP,
    FailureKind.RATE_LIMIT: PauseKind.RATE_LIMIT,
    FailureKind.OVERLOADED: PauseKind.OUTAGE,
}


class Trouble(Struct, frozen=True):
    """A fault of the provider's. It spends no attempt."""

    kind: PauseKind
    reason: str
    until: float | None = None

    def pause(self, provider: str, before: Pause | None, now: float) -> Pause:
        if before and before.holds(now) and before.kind in (self.kind, PauseKind.LOGIN):
            return before  # Another session met the same fault first.
        again = before and before.kind is self.kind and now < (before.until or now) + _LONGEST_WAIT
        repeats = before.repeats + 1 if before and again else 0
        until = None
        if first := _FIRST_WAIT.get(self.kind):
            guess = now + min(first * 2 ** min(repeats, 10), _LONGEST_WAIT)
            until = self.until if self.until and self.until > now else guess
        reason = self.reason.strip().rstrip(".") + "."
        return Pause(
            id=provider, kind=self.kind, reason=reason, since=now, until=until, repeats=repeats
        )


class Ending(Struct, frozen=True):
    words: str
    change: Callable[[Job], Job] = lambda job: job
    trouble: Trouble | None = None


def completed(last_words: str, now: float) -> Ending:
    def change(job: Job) -> Job:
        job = replace(job, report=job.report or Report(summary=last_words))
        if job.duty is Duty.WORK or job.has_news:
            return job
        return jobs.finished(job, Outcome.ANSWERED, now)

    return Ending("Completed", change)


def failure(reason: str, now: float) -> Ending:
    def change(job: Job) -> Job:
        if job.report:
            return job  # It had finished. What it left is judged by the tests.
        return replace(jobs.failed(job, reason), not_before=now + min(job.failures + 1, 30))

    return Ending(reason, change)


def on_hold(kind: HoldKind, reason: str) -> Ending:
    return Ending(reason, lambda job: job if job.hold else jobs.held(job, kind, reason))


def after(failed: Failed, job: Job, now: float, customised: bool = False) -> Ending:
    if failed.kind is FailureKind.SETUP and customised:
        # The fault may lie in this job's own model or program, so the provider's others go on.
        return on_hold(HoldKind.SETUP, failed.message)
    if kind := _PAUSES.get(failed.kind):
        return Ending(failed.message, trouble=Trouble(kind, failed.message, failed.resets_at))
    if failed.kind is FailureKind.BUDGET:
        return Ending(failed.message) if job.report else on_hold(HoldKind.BUDGET, failed.message)
    if failed.kind is FailureKind.RESUME_LOST and job.conversation:
        return Ending(failed.message, lambda job: replace(job, conversation=None))
    return failure(failed.message, now)
