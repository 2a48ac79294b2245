"""What `decide` is given, and what it gives back."""

from collections.abc import Mapping
from enum import StrEnum

from msgspec import Struct

from stoneforge.smithy.jobs import Hold, Job
from stoneforge.smithy.roles import Agent, Pool
from stoneforge.smithy.spending import Budget, Day
from stoneforge.smithy.switches import Pause


class Limits(Struct, frozen=True, kw_only=True):
    max_workers: int
    max_attempts: int
    max_awaiting_review: int
    task: Budget
    day: Budget


class Cause(StrEnum):
    """Why something is not being worked on."""

    TURN = "turn"
    """Another session has to end first."""
    TIME = "time"
    BLOCKED = "blocked"
    BASE = "base"
    CHANGED = "changed"
    AGENT = "agent"
    HELD = "held"
    TRUST = "trust"
    PROVIDER = "provider"
    DAY_BUDGET = "day_budget"
    REVIEWS = "reviews"


class Wait(Struct, frozen=True):
    cause: Cause
    reason: str
    until: float | None = None


class Subject(Struct, frozen=True, kw_only=True):
    """The facts about a task that bear on starting it."""

    id: str
    target: str = ""
    assignee: str | None = None
    provider: str | None = None
    obstacle: Wait | None = None
    withdrawn: str | None = None
    """Why its job must end: a human closed it, for one."""
    crowded: bool = False
    """It names files that are being changed now."""


class State(Struct, frozen=True, kw_only=True):
    trusted: bool
    limits: Limits
    default_provider: str
    day: Day
    jobs: tuple[Job, ...] = ()
    subjects: Mapping[str, Subject] = {}
    """For each job that works on a task."""
    candidates: tuple[Subject, ...] = ()
    """The first accepted, ready tasks that have no job, most urgent first."""
    agents: Mapping[str, Agent] = {}
    pools: tuple[Pool, ...] = ()
    pauses: Mapping[str, Pause] = {}
    sleep_until: float = 0.0
    awaiting_review: int = 0
    busy: frozenset[str] = frozenset()
    """Jobs on which this leader has an action under way, such as a session."""


class Start(Struct, frozen=True):
    """Claim the job, making it if need be, then run a session. No agent means a new worker."""

    job: str
    agent: str | None
    provider: str
    target: str


class Stop(Struct, frozen=True):
    job: str
    reason: str


class Recover(Struct, frozen=True):
    """End what is left of a session that no leader runs, and free its job."""

    job: str


class Submit(Struct, frozen=True):
    job: str


class Impose(Struct, frozen=True):
    job: str
    hold: Hold


class Drop(Struct, frozen=True):
    job: str
    reason: str


class Settle(Struct, frozen=True):
    job: str


Action = Start | Stop | Recover | Submit | Impose | Drop | Settle


class Decision(Struct, frozen=True):
    actions: tuple[Action, ...]
    waits: Mapping[str, Wait]
    """A reason for every pending job and every candidate that is not started."""

    @property
    def wake_at(self) -> float | None:
        return min((wait.until for wait in self.waits.values() if wait.until), default=None)
