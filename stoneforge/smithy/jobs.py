"""A job is what this clone is doing about one task and its fixes, or one agent's conversation.

Transitions are pure: apply them inside a transaction, to the job as it is stored then.
A task's status in the shared store is only a mirror of its job.
"""

from __future__ import annotations

from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from stoneforge.storage.records import Record

ACTIVE = "active"
"""The scope of jobs that the loop still has to look at."""


class Duty(StrEnum):
    WORK = "work"
    """Change the repository for a task. The job's id is the task's."""
    TALK = "talk"
    """Read, and use tools, until the turn ends. The job's id is the agent's."""
    STEP = "step"
    """Run a workflow's function step. It has no job, and is shown under the workflow's id."""


class Phase(StrEnum):
    PENDING = "pending"
    WORKING = "working"
    SUBMITTED = "submitted"
    """With the merge queue, which tests, asks for approval and lands."""
    DONE = "done"


class Outcome(StrEnum):
    LANDED = "landed"
    NO_CHANGE = "no_change"
    """A chore, such as a steward's round, found nothing to do."""
    DROPPED = "dropped"
    """A human closed, deleted or put off the task. Its work is kept under a ref."""
    ANSWERED = "answered"


class HoldKind(StrEnum):
    ATTEMPTS = "attempts"
    BUDGET = "budget"
    QUESTION = "question"
    PERMISSION = "permission"
    SETUP = "setup"
    STOPPED = "stopped"
    TAKEN_OVER = "taken_over"
    TRUST = "trust"


class Value(Struct, frozen=True, kw_only=True, rename="camel"):
    """The base of plain values that are stored or sent to clients."""


class Hold(Value, frozen=True, kw_only=True):
    """Why nothing happens to a job until a human acts."""

    kind: HoldKind
    reason: str


class Placement(Value, frozen=True, kw_only=True):
    """Where the human wants a task's worktree."""

    path: str
    lent: bool
    """It is their own worktree. It and its branch stay when the task is over."""


class Claim(Value, frozen=True, kw_only=True):
    """The right of one session to act on a job. The token also marks its processes."""

    token: str
    session: str
    revoked: bool = False
    """Its processes may still be ending, but nothing that they say counts."""


class Note(Value, frozen=True, kw_only=True):
    """Text for the agent. It stays on the job until the agent has taken it in."""

    id: str
    text: str
    message: str | None = None
    """The inbox message that it carries, to be marked read on delivery."""
    advisory: bool = False
    """Worth telling a running agent, but not worth starting one for."""


class Report(Value, frozen=True, kw_only=True):
    """The word that the work is complete."""

    summary: str = ""


class Spend(Value, frozen=True, kw_only=True):
    usd: float = 0.0
    estimated_usd: float = 0.0
    """The part of `usd` that a subscription covers."""
    tokens: int = 0
    unpriced_tokens: int = 0
    """The part of `tokens` for which the provider gave no cost."""

    def __add__(self, other: Spend) -> Spend:
        return Spend(
            usd=self.usd + other.usd,
            estimated_usd=self.estimated_usd + other.estimated_usd,
            tokens=self.tokens + other.tokens,
            unpriced_tokens=self.unpriced_tokens + other.unpriced_tokens,
        )


class Job(Record, frozen=True, kw_only=True):
    duty: Duty = Duty.WORK
    phase: Phase = Phase.PENDING
    target: str = ""
    branch: str = ""
    place: Placement | None = None
    fixes: tuple[str, ...] = ()
    """Fix tasks, oldest first. They share the job's attempts and budget, and close with it."""
    chore: bool = False
    """Whether having nothing to change counts as success."""
    directory: str | None = None
    """Where the agent runs, when that is not the job's own worktree."""

    agent: str | None = None
    pinned: bool = False
    """Whether only that agent may do it."""
    provider: str | None = None
    conversation: str | None = None
    """The provider's id for the conversation, by which it is resumed."""
    briefed: str | None = None
    """The digest of the task's text as that conversation read it."""
    session: str | None = None
    """The latest session, whose transcript clients show."""
    claim: Claim | None = None
    notes: tuple[Note, ...] = ()
    report: Report | None = None
    interrupt: bool = False
    """A human has asked for the running turn to be cut short."""
    handing_off: bool = False
    """The session is to end, and a new conversation to go on with the branch."""

    failures: int = 0
    nudged: bool = False
    """It has had this attempt's one reminder."""
    wakes: int = 0
    """How many times in a row other agents have woken it."""
    last_failure: str | None = None
    hold: Hold | None = None
    not_before: float = 0.0
    spend: Spend = Spend()
    allowances: int = 1
    """How many times the task budget it may spend. A human raises this."""

    created_at: float = 0.0
    finished_at: float | None = None
    outcome: Outcome | None = None
    commit: str | None = None
    close_reason: str | None = None
    closed: bool = False
    """Whether, being done, it has closed its tasks. From then on they may be reopened."""
    settled: bool = False
    """Whether its worktree is gone too."""

    @property
    def scope(self) -> str:
        return self.outcome or "" if self.settled else ACTIVE

    @property
    def current_task(self) -> str:
        return self.fixes[-1] if self.fixes else self.id

    @property
    def lent(self) -> bool:
        return self.place is not None and self.place.lent

    @property
    def has_news(self) -> bool:
        return any(not note.advisory for note in self.notes)


def told(job: Job, note: Note) -> Job:
    """Queue a note. Telling the same id again changes nothing while it is undelivered."""
    if any(queued.id == note.id for queued in job.notes):
        return job
    return replace(job, notes=(*job.notes, note))


def held(job: Job, kind: HoldKind, reason: str) -> Job:
    return replace(job, hold=Hold(kind=kind, reason=reason))


def released(job: Job) -> Job:
    """The session is over, and whatever it still says is refused."""
    phase = Phase.PENDING if job.phase is Phase.WORKING else job.phase
    conversation = None if job.handing_off else job.conversation
    return replace(
        job, phase=phase, claim=None, interrupt=False, handing_off=False, conversation=conversation
    )


def failed(job: Job, reason: str) -> Job:
    """Spend an attempt. The loop holds the job once none is left."""
    return replace(job, failures=job.failures + 1, last_failure=reason, report=None, nudged=False)


def submitted(job: Job) -> Job:
    return replace(job, phase=Phase.SUBMITTED, hold=None)


def sent_back(job: Job, note: Note, *, failure: str | None, fix_task: str | None = None) -> Job:
    """Return submitted work to its author's conversation. A `failure` spends an attempt."""
    fixes = job.fixes if fix_task is None or fix_task in job.fixes else (*job.fixes, fix_task)
    job = told(replace(job, phase=Phase.PENDING, report=None, fixes=fixes), note)
    return job if failure is None else failed(job, failure)


def finished(
    job: Job, outcome: Outcome, now: float, *, commit: str | None = None, reason: str | None = None
) -> Job:
    """Record the end. `settling.settle` then closes the tasks and cleans up."""
    return replace(
        job,
        phase=Phase.DONE,
        outcome=outcome,
        finished_at=now,
        commit=commit,
        close_reason=reason,
        hold=None,
    )
