"""What the queue answers, in upstream's words for the states of a merge."""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING

from msgspec.structs import replace

from stoneforge.smithy.jobs import Job, Outcome, Phase, Value
from stoneforge.smithy.landing import status
from stoneforge.smithy.landing.entries import Entry, Place, Stage, TestRun

if TYPE_CHECKING:
    from stoneforge.smithy.api import Smithy


class MergeStatus(StrEnum):
    MERGED = "merged"
    TEST_FAILED = "test_failed"
    CONFLICT = "conflict"
    FAILED = "failed"
    SKIPPED = "skipped"
    PENDING = "pending"
    TESTING = "testing"
    MERGING = "merging"
    AWAITING_APPROVAL = "awaiting_approval"
    NOT_APPLICABLE = "not_applicable"


_BY_STAGE = {
    Stage.QUEUED: MergeStatus.PENDING,
    Stage.TESTING: MergeStatus.TESTING,
    Stage.LANDING: MergeStatus.MERGING,
    Stage.WAITING: MergeStatus.FAILED,
}


class TestResult(Value, frozen=True, kw_only=True):
    __test__ = False

    passed: bool
    flaky: bool
    exit_code: int
    duration_ms: int
    output: str
    places: tuple[Place, ...]

    @classmethod
    def of(cls, run: TestRun) -> TestResult:
        return cls(
            passed=run.passed,
            flaky=run.passed and run.failures > 0,
            exit_code=run.exit_code,
            duration_ms=round(run.duration * 1000),
            output=run.output,
            places=run.places,
        )


class MergeResult(Value, frozen=True, kw_only=True):
    task_id: str
    status: MergeStatus
    merged: bool = False
    merge_commit_hash: str | None = None
    merge_request_url: str | None = None
    fix_task_id: str | None = None
    test_result: TestResult | None = None
    error: str | None = None
    """Why it has not landed."""


class BatchResult(Value, frozen=True, kw_only=True):
    total_processed: int
    merged_count: int
    test_failed_count: int
    conflict_count: int
    error_count: int
    results: list[MergeResult]
    duration_ms: int


async def result_of(smithy: Smithy, task_id: str) -> MergeResult:
    """How the task stands with the queue. Nothing is run."""
    records = smithy.records
    job, entry = await records.get(Job, task_id), await records.get(Entry, task_id)
    if job is None or entry is None:
        return MergeResult(task_id=task_id, status=MergeStatus.SKIPPED, error="Never submitted.")
    run = await records.get(TestRun, entry.test_run or "")
    result = MergeResult(
        task_id=task_id,
        status=MergeStatus.SKIPPED,
        merge_request_url=entry.pull.url if entry.pull else None,
        test_result=TestResult.of(run) if run else None,
    )
    if job.outcome is Outcome.LANDED:
        merged = MergeStatus.MERGED
        return replace(result, status=merged, merged=True, merge_commit_hash=job.commit)
    if job.phase is Phase.SUBMITTED:
        reason = status.standing(entry, await smithy.trusted()).reason
        state = _BY_STAGE.get(entry.stage, MergeStatus.AWAITING_APPROVAL)
        return replace(result, status=state, error=reason)
    if entry.stage is Stage.RETURNED and (setback := entry.setback):
        state = MergeStatus(setback.type.merge_status)
        return replace(result, status=state, error=setback.reason, fix_task_id=setback.fix_task)
    return replace(result, error="It has left the merge queue.")
