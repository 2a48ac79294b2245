"""A human's say over whether and how a task lands, and getting work back afterwards."""

from typing import Annotated

from msgspec import Meta

from stoneforge.core.elements import Task
from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.roles import EVERYONE, HUMAN, STEWARD, WORKER
from stoneforge.operations.table import Params, Result, invoke, operation
from stoneforge.smithy.landing.results import MergeResult, MergeStatus, result_of
from stoneforge.smithy.landing.status import FOR_APPROVAL

TaskId = Annotated[str, Meta(description="The task.")]
_UNDER_WAY = (MergeStatus.PENDING, MergeStatus.TESTING, MergeStatus.MERGING)


def _outcome(result: MergeResult) -> str:
    if result.merge_commit_hash:
        return f"{result.task_id} has landed as {result.merge_commit_hash[:10]}."
    if result.status is MergeStatus.NOT_APPLICABLE:
        return f"{result.task_id} changes nothing, and was closed."
    if result.status in _UNDER_WAY:
        return f"{result.task_id} is {result.error}."
    if result.status is MergeStatus.AWAITING_APPROVAL:
        asked = (result.error or "").startswith(FOR_APPROVAL)
        todo = f" Land it with: sf task approve {result.task_id}" if asked else ""
        return f"{result.task_id} has not landed: {result.error}.{todo}"
    fix = f" Its author has it as {result.fix_task_id}." if result.fix_task_id else ""
    return f"{result.task_id} has not landed: {(result.error or '').rstrip('.')}.{fix}"


def _went_wrong(result: MergeResult) -> bool:
    return result.status in (MergeStatus.TEST_FAILED, MergeStatus.CONFLICT, MergeStatus.FAILED)


async def _carry_on(ctx: Context, task_id: str) -> MergeResult:
    """Leave it to the loop; or, where none runs, work the queue here and now."""
    from stoneforge.smithy.landing.service import MergeStewardService
    from stoneforge.smithy.loop.leadership import current_leader

    smithy = await ctx.smithy()
    if smithy.hosted or await current_leader(smithy) or not await smithy.trusted():
        return await result_of(smithy, task_id)
    ctx.progress(f"Testing and landing {task_id}")
    return await MergeStewardService(smithy).process_task(task_id)


class Approve(Params, frozen=True):
    id: TaskId
    commit: Annotated[
        str | None, Meta(description="The commit you saw. Default: the one last shown to you.")
    ] = None


@operation(
    "task.approve",
    positional=("id",),
    say=lambda result: f"Approved. {_outcome(result)}",
    failed=_went_wrong,
)
async def approve(ctx: Context, params: Approve) -> MergeResult:
    """Approve a task's change, which then lands once it passes the tests on the target."""
    from stoneforge.smithy.landing import review

    smithy = await ctx.smithy()
    entry = await review.approve(smithy, await review.queued(smithy, params.id), params.commit)
    return await _carry_on(ctx, entry.id)


class Merge(Params, frozen=True):
    id: TaskId
    message: Annotated[str | None, Meta(description="The message of the landed commit.")] = None
    into: Annotated[str | None, Meta(description="Land on this branch instead.")] = None
    force: Annotated[bool, Meta(description="Do not wait for approval. Recorded.")] = False
    skip_tests: Annotated[bool, Meta(description="Land without the tests. Recorded.")] = False


@operation(
    "task.merge",
    positional=("id",),
    flags={"message": "-m --summary"},
    say=_outcome,
    failed=lambda result: not result.merged and result.status is not MergeStatus.NOT_APPLICABLE,
)
async def merge(ctx: Context, params: Merge) -> MergeResult:
    """Test and land a task that is in review, and wait for the result."""
    from stoneforge.smithy.landing.service import MergeStewardService

    ctx.progress(f"Testing and landing {params.id}")
    return await MergeStewardService(await ctx.smithy()).process_task(
        params.id,
        skip_tests=params.skip_tests,
        force_merge=params.force,
        merge_commit_message=params.message,
        target=params.into,
        performed_by=ctx.actor,
    )


class Reject(Params, frozen=True):
    id: TaskId
    reason: Annotated[str, Meta(description="What has to change.")]
    message: Annotated[str | None, Meta(description="More for the author.")] = None


@operation(
    "task.reject",
    roles=HUMAN | STEWARD,
    positional=("id",),
    flags={"reason": "-r", "message": "-m"},
    say="{0.message}",
)
async def reject(ctx: Context, params: Reject) -> object:
    """Send a task in review back to its author, as `review request-changes` does."""
    message = "\n\n".join(filter(None, (params.reason, params.message)))
    return await invoke(ctx, "review.request-changes", {"id": params.id, "message": message})


class One(Params, frozen=True):
    id: TaskId


@operation(
    "task.merge-status",
    roles=EVERYONE,
    positional=("id",),
    say=lambda result: f"{result.status}: {_outcome(result)}",
)
async def merge_status(ctx: Context, params: One) -> MergeResult:
    """Show how a task stands with the merge queue. The status is derived, and cannot be set."""
    from stoneforge.smithy.landing import entries

    smithy = await ctx.smithy()
    return await result_of(smithy, (await entries.owner_of(smithy, params.id)).id)


class Sync(Params, frozen=True):
    id: Annotated[str | None, Meta(description="The task. Default: your own.")] = None


class Synced(Result, frozen=True):
    id: str
    target: str
    conflicts: list[str]


@operation(
    "task.sync",
    roles=HUMAN | WORKER | STEWARD,
    tools=WORKER,
    positional=("id",),
    say=lambda done: "\n  ".join(
        [f"Merging {done.target} left conflicts to resolve and commit:", *done.conflicts]
        if done.conflicts
        else [f"{done.id} has the latest {done.target}."]
    ),
)
async def sync(ctx: Context, params: Sync) -> Synced:
    """Merge the latest target branch into a task's worktree, leaving any conflicts to resolve."""
    from stoneforge.smithy.jobs import Job, Phase
    from stoneforge.smithy.landing import entries, returning

    smithy, caller = await ctx.smithy(), ctx.caller
    if (named := params.id or caller.task_id) is None:
        raise StoneforgeError("INVALID_INPUT", "Name the task.")
    job = await smithy.records.get(Job, (await entries.owner_of(smithy, named)).id)
    if job is None or job.phase in (Phase.SUBMITTED, Phase.DONE):
        raise StoneforgeError("INVALID_STATUS", f"{named} is not being worked on.")
    claim = job.claim
    if not caller.is_human and (claim is None or claim.revoked or claim.token != caller.claim):
        raise ctx.refusal("sync a task that is not its own")
    if caller.is_human and claim:
        raise StoneforgeError("INVALID_STATUS", f"An agent is editing {job.id}. Stop it first.")
    conflicts = await returning.sync(smithy, job)
    return Synced(job.id, job.target, [place.path for place in conflicts])


class Revert(Params, frozen=True):
    id: TaskId
    reason: Annotated[str | None, Meta(description="Why, for the commit message.")] = None


@operation(
    "task.revert",
    positional=("id",),
    flags={"reason": "-r"},
    say=lambda result: f"The revert is task {result.task_id}.\n{_outcome(result)}",
    failed=_went_wrong,
)
async def revert(ctx: Context, params: Revert) -> MergeResult:
    """Take a landed task back out, by a new task that is tested and landed like any other."""
    from stoneforge.smithy.landing import reverting

    undoing: Task = await reverting.revert(await ctx.smithy(), params.id, params.reason)
    return await _carry_on(ctx, undoing.id)


class Restored(Result, frozen=True):
    id: str
    path: str
    branch: str


@operation(
    "task.restore", positional=("id",), say="The work of {0.id} is in {0.path}, on {0.branch}."
)
async def restore(ctx: Context, params: One) -> Restored:
    """Bring back a task's worktree as it was last saved, uncommitted files included."""
    from stoneforge.smithy.assignments import orchestration
    from stoneforge.smithy.jobs import Job
    from stoneforge.smithy.landing import entries
    from stoneforge.smithy.worktrees import lifecycle, repository

    smithy = await ctx.smithy()
    task = await entries.owner_of(smithy, params.id)
    facts = orchestration(task)
    # The ref outlives this machine's runtime data.
    job = await smithy.records.get(Job, task.id) or Job(
        id=task.id,
        target=facts.target_branch or "",
        branch=facts.branch or repository.branch_name(smithy.quarry.config, task),
    )
    return Restored(task.id, str(await lifecycle.restore(smithy, job)), job.branch)
