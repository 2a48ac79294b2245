"""Working the merge queue by hand, with or without a running loop."""

from typing import Annotated

from msgspec import Meta

from stoneforge.core.elements import Task
from stoneforge.operations.context import Context
from stoneforge.operations.paging import Page, Paged, page
from stoneforge.operations.roles import EVERYONE
from stoneforge.operations.table import Params, operation
from stoneforge.smithy.landing.entries import FixType
from stoneforge.smithy.landing.results import BatchResult, TestResult
from stoneforge.smithy.landing.service import MergeStewardService

TaskId = Annotated[str, Meta(description="The task.")]


@operation("merge.list", roles=EVERYONE, columns=("id", "title"), empty="Nothing waits to land.")
async def awaiting(ctx: Context, params: Paged) -> Page[Task]:
    """List the tasks that await merging, as whole tasks."""
    return page(await MergeStewardService(await ctx.smithy()).get_tasks_awaiting_merge(), params)


def _counts(batch: BatchResult) -> str:
    lines = [f"{batch.merged_count} of {batch.total_processed} landed."]
    lines += [f"  {each.task_id}  {each.error}" for each in batch.results if not each.merged]
    return "\n".join(lines)


@operation(
    "merge.all",
    say=_counts,
    failed=lambda batch: bool(batch.test_failed_count + batch.conflict_count + batch.error_count),
)
async def process_all(ctx: Context, params: Params) -> BatchResult:
    """Test and land every task in the queue that may land, and wait for the result."""
    ctx.progress("Testing and landing")
    return await MergeStewardService(await ctx.smithy()).process_all_pending()


class One(Params, frozen=True):
    id: TaskId


@operation(
    "merge.test",
    positional=("id",),
    say=lambda run: f"{run.output}\nThe tests {'passed' if run.passed else 'failed'}.".lstrip(),
    failed=lambda run: not run.passed,
)
async def run_tests(ctx: Context, params: One) -> TestResult:
    """Run the tests on a task's change merged with its target, and land nothing."""
    ctx.progress(f"Testing {params.id}")
    return await MergeStewardService(await ctx.smithy()).run_tests(params.id)


class Fix(Params, frozen=True):
    id: TaskId
    details: Annotated[str, Meta(description="What went wrong, for the author.", min_length=1)]
    type: Annotated[FixType, Meta(description="The kind of fault.")] = FixType.GENERAL
    files: Annotated[tuple[str, ...], Meta(description="Files that it concerns.")] = ()


@operation("merge.fix", positional=("id", "details"), say="Created {0.id}: {0.title}")
async def create_fix_task(ctx: Context, params: Fix) -> Task:
    """Send a task back to its author under a fix task, which spends an attempt."""
    service = MergeStewardService(await ctx.smithy())
    id = await service.create_fix_task(params.id, params.type, params.details, params.files)
    return await ctx.quarry.get(id, Task)
