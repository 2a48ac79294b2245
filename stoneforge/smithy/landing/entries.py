"""What the queue stores about each submitted job."""

from __future__ import annotations

from collections.abc import Callable
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from stoneforge.core.elements import Task
from stoneforge.smithy.assignments import original_of
from stoneforge.smithy.jobs import Job, Phase, Value
from stoneforge.storage.records import Reader, Record

if TYPE_CHECKING:
    from stoneforge.smithy.api import Smithy

IN_QUEUE = "queue"


class Stage(StrEnum):
    QUEUED = "queued"
    TESTING = "testing"
    INSPECTION = "inspection"
    """With the reviewing steward."""
    REVIEW = "review"
    """Waiting for a human's approval."""
    WAITING = "waiting"
    """For an obstacle to clear."""
    LANDING = "landing"
    PULL_REQUEST = "pull_request"
    RETURNED = "returned"
    WITHDRAWN = "withdrawn"
    LANDED = "landed"


MOVING = (Stage.QUEUED, Stage.TESTING, Stage.LANDING)


class Cause(StrEnum):
    FILES = "files"
    """Local changes that git would overwrite."""
    BUSY = "busy"
    """The user is in the middle of a rebase or a merge on the target."""
    RED = "red"
    REFUSED = "refused"
    UNREACHABLE = "unreachable"
    CLOSED = "closed"
    """The pull request was closed without being merged."""
    ASTRAY = "astray"
    """The pull request was merged into another branch."""
    BROKEN = "broken"
    """A signer, an identity, a missing branch: something only a human can mend."""


class FixType(StrEnum):
    TEST_FAILURE = "test_failure"
    MERGE_CONFLICT = "merge_conflict"
    GENERAL = "general"

    @property
    def merge_status(self) -> str:
        return {"test_failure": "test_failed", "merge_conflict": "conflict"}.get(self, "failed")


class Obstacle(Value, frozen=True, kw_only=True):
    cause: Cause
    reason: str
    detail: str = ""
    key: str = ""
    """Tasks behind obstacles of the same cause and key are reported together."""
    files: tuple[str, ...] = ()
    watched: tuple[str, ...] = ()
    """A change to any of these paths, or to the settings, is a reason to try again."""
    signature: str = ""
    retry_at: float | None = None


class Place(Value, frozen=True, kw_only=True):
    """A line of the repository that a failure or a conflict points at."""

    path: str
    line: int
    message: str


class Setback(Value, frozen=True, kw_only=True):
    """Why the job last went back to its author."""

    type: FixType
    reason: str
    places: tuple[Place, ...] = ()
    fix_task: str | None = None


class Built(Value, frozen=True, kw_only=True):
    """The commit that would land. Kept, so that hooks and signers run once for each parent."""

    parent: str
    commit: str
    tree: str
    strategy: str
    protected: tuple[str, ...] = ()
    """Of the paths that this commit changes, which a rename on the target can make others."""


class PullRequest(Value, frozen=True, kw_only=True):
    number: int
    url: str
    pushed: str
    seen: tuple[str, ...] = ()
    """Comments and failed checks that the author has been given."""
    polled_at: float = 0.0
    carried: str | None = None
    """The last of our commits that it was seen to have while it was open."""


class Entry(Record, frozen=True, kw_only=True):
    """The id is the job's. It lasts through every round of fixes and review."""

    target: str
    head: str
    base: str
    """`base..head` is the change. Only that lands, whatever the target has dropped since."""
    message: str
    protected: tuple[str, ...] = ()
    round: int = 1
    queued_at: float = 0.0

    stage: Stage = Stage.QUEUED
    obstacle: Obstacle | None = None
    built: Built | None = None
    test_run: str | None = None
    alone: bool = False
    """The remote refused its batch, perhaps for one commit, so it joins no other."""
    landing: str | None = None
    """Set before the target moves, so that after a crash we can tell whether it did."""

    seen: str | None = None
    """The commit that a human was last shown."""
    reviewed: str | None = None
    """The commit that a human last judged, from which the next round's diff starts."""
    approved: str | None = None
    inspector: str | None = None
    """The steward that has been asked about this round."""
    endorsed: str | None = None
    unanswered: bool = False
    """The steward gave no verdict, so a human has to."""
    skip_tests_by: str | None = None
    custom_message: str | None = None

    setback: Setback | None = None
    next_fix: str | None = None
    """The id that the next fix task will have, chosen first so that a crash cannot make two."""
    pull: PullRequest | None = None

    @property
    def was_there(self) -> bool:
        """Whether the target turned out to have the change already."""
        return self.built is not None and self.built.commit == self.built.parent

    @property
    def scope(self) -> str:
        is_out = self.stage in (Stage.RETURNED, Stage.WITHDRAWN, Stage.LANDED)
        return self.stage if is_out else IN_QUEUE


class TestRun(Record, frozen=True, kw_only=True):
    """What the tests said of one tree. The id also depends on the commands."""

    __test__ = False

    passed: bool
    failures: int = 0
    """How many runs failed. With `passed`, the tests are flaky."""
    timed_out: bool = False
    setup_failed: bool = False
    exit_code: int = 0
    duration: float = 0.0
    finished_at: float = 0.0
    output: str = ""
    places: tuple[Place, ...] = ()

    @property
    def scope(self) -> str:
        return "passed" if self.passed else "failed"


class Comment(Record, frozen=True, kw_only=True):
    task: str
    text: str
    author: str
    commit: str
    """The commit in which `path` and `line` are to be read."""
    path: str | None = None
    line: int | None = None
    end_line: int | None = None
    round: int = 1
    sent: bool = False

    @property
    def scope(self) -> str:
        return self.task


async def in_queue(reader: Reader) -> list[Entry]:
    """Entries whose jobs are with the queue, first come first."""
    entries = await reader.all(Entry, IN_QUEUE)
    jobs = await reader.many(Job, (entry.id for entry in entries)) if entries else {}
    live = (e for e in entries if e.id in jobs and jobs[e.id].phase is Phase.SUBMITTED)
    return sorted(live, key=lambda entry: entry.queued_at)


async def current(reader: Reader, entry: Entry) -> tuple[Job, Entry] | None:
    """The stored job and entry, unless the work was withdrawn or replaced since it was read."""
    job, stored = await reader.get(Job, entry.id), await reader.get(Entry, entry.id)
    if job and stored and job.phase is Phase.SUBMITTED and stored.round == entry.round:
        return job, stored
    return None


async def change(smithy: Smithy, entries: list[Entry], how: Callable[[Entry], Entry]) -> None:
    async with smithy.records.write() as tx:
        for entry in entries:
            if found := await current(tx, entry):
                await tx.put(how(found[1]))


async def update(smithy: Smithy, *entries: Entry, **fields: Any) -> None:
    await change(smithy, list(entries), lambda stored: replace(stored, **fields))


async def owner_of(smithy: Smithy, task_id: str) -> Task:
    """The task whose job this is: for a fix task, the original."""
    task = await smithy.quarry.get(task_id, Task, deleted=True)
    original = original_of(task)
    found = await smithy.quarry.find(original, Task) if original else None
    return found or task


async def note_on_task(smithy: Smithy, task_id: str, **fields: object) -> None:
    """Write to `metadata.orchestrator`, which is shared: never a log or an absolute path."""
    async with smithy.quarry.write() as batch:
        if await smithy.quarry.find(task_id, Task):
            await batch.update(task_id, merge_metadata={"orchestrator": fields})
