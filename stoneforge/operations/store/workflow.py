"""Workflows."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta

from stoneforge.core.elements import Task, Workflow, WorkflowStatus
from stoneforge.core.errors import StoneforgeError
from stoneforge.core.wording import one_line
from stoneforge.operations.context import Context
from stoneforge.operations.fields import ByName, DryRun, Named, Reason, about
from stoneforge.operations.paging import Page, Paged, page
from stoneforge.operations.roles import READERS
from stoneforge.operations.store import delete as deleting
from stoneforge.operations.store.task import (
    COLUMNS,
    FLAGS,
    ListedTask,
    Status,
    status_word,
    with_blocked,
)
from stoneforge.operations.table import Params, Result, operation
from stoneforge.operations.wording import title
from stoneforge.quarry import plans, workflows
from stoneforge.quarry.naming import lookup

Variables = Annotated[tuple[str, ...], about("The value of a variable, as name=value.")]


def read_variables(pairs: Sequence[str]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise StoneforgeError("INVALID_INPUT", f"Write {pair!r} as name=value.")
    return {pair.partition("=")[0].strip(): pair.partition("=")[2] for pair in pairs}


class Create(Params, frozen=True):
    playbook: Annotated[str, about("Name or id of the playbook.")]
    var: Variables = ()
    title: Annotated[str | None, about("Title, in place of the playbook's.")] = None
    ephemeral: Annotated[bool, about("Keep its tasks out of lists and snapshots.")] = False


@operation(
    "workflow.create",
    positional=("playbook",),
    flags={"title": "-t", "ephemeral": "-e"},
    say=lambda made: f"Created workflow {title(made)}\nSee it with `sf workflow show {made.id}`.",
)
async def create(ctx: Context, params: Create) -> Workflow:
    """Make the tasks and dependencies that a playbook describes."""
    values = read_variables(params.var)
    async with ctx.write():
        return await workflows.instantiate(
            ctx.quarry, params.playbook, values, title=params.title, ephemeral=params.ephemeral
        )


class Filter(Paged, frozen=True, kw_only=True):
    status: Annotated[WorkflowStatus | None, about("Only this status.")] = None
    ephemeral: Annotated[bool | None, about("Only ephemeral ones, or only durable ones.")] = None


@operation(
    "workflow.list", roles=READERS, flags=FLAGS, columns=("id", "status", "ephemeral", "title")
)
async def list_workflows(ctx: Context, params: Filter) -> Page[Workflow]:
    """List workflows, newest first."""
    found = await ctx.quarry.list(Workflow, status=params.status, include_ephemeral=True)
    return page([each for each in found if params.ephemeral in (None, each.ephemeral)], params)


class Shown(Result, frozen=True):
    workflow: Workflow
    progress: plans.Progress
    tasks: Sequence[ListedTask]
    function_steps: list[workflows.FunctionStep]


def _shown(shown: Shown) -> str:
    lines = [title(shown.workflow), f"{shown.workflow.status} workflow, {shown.progress}", ""]
    if why := shown.workflow.failure_reason:
        lines.insert(2, one_line(why))
    lines += [f"  {t.id:11}  {status_word(t):11}  {one_line(t.title)}" for t in shown.tasks]
    lines += [
        f"  {step.id:11}  {step.status:11}  {one_line(step.title)} ({step.runtime})"
        for step in shown.function_steps
    ]
    return "\n".join(lines)


@operation("workflow.show", roles=READERS, positional=("id",), say=_shown)
async def show(ctx: Context, params: ByName) -> Shown:
    """Show a workflow and its steps."""
    api = ctx.quarry
    found = await lookup(api, Workflow, params.id)
    listed = await tasks(ctx, Tasks(id=found.id))
    steps = workflows.function_steps(found)
    return Shown(found, await plans.progress(api, found.id), listed.items, steps)


class Tasks(Paged, frozen=True, kw_only=True):
    id: Named
    status: Annotated[Status | None, about("Only this status.")] = None
    ready: Annotated[bool, about("Only those that can start now.")] = False


@operation("workflow.tasks", roles=READERS, positional=("id",), flags=FLAGS, columns=COLUMNS)
async def tasks(ctx: Context, params: Tasks) -> Page[ListedTask]:
    """List the tasks of a workflow."""
    api = ctx.quarry
    parent = (await lookup(api, Workflow, params.id)).id
    ready = await api.ready(parent=parent, include_ephemeral=True) if params.ready else None
    found = await api.list(
        Task,
        parent=parent,
        ids=None if ready is None else [task.id for task in ready],
        status=params.status,
        include_ephemeral=True,
        order="oldest",
        limit=params.limit,
        offset=params.offset,
    )
    return await with_blocked(ctx, found)


@operation("workflow.progress", roles=READERS, positional=("id",), say=str)
async def progress(ctx: Context, params: ByName) -> plans.Progress:
    """Count a workflow's tasks by state."""
    return await plans.progress(ctx.quarry, (await lookup(ctx.quarry, Workflow, params.id)).id)


class Step(ByName, frozen=True):
    step: Annotated[str, about("Id of the function step.")]
    status: Annotated[Literal["completed", "failed", "pending"], about("Its result.")] = "completed"


@operation("workflow.finish-step", positional=("id", "step"), say="Recorded; {0.id} is {0.status}.")
async def finish_step(ctx: Context, params: Step) -> Workflow:
    """Record the result of a function step, so that the tasks after it can start."""
    async with ctx.write():
        return await workflows.finish_step(ctx.quarry, params.id, params.step, params.status)


@operation("workflow.promote", positional=("id",), say=lambda w: f"Made durable: {title(w)}")
async def promote(ctx: Context, params: ByName) -> Workflow:
    """Make an ephemeral workflow durable."""
    async with ctx.write() as batch:
        return await batch.update(await lookup(ctx.quarry, Workflow, params.id), ephemeral=False)


class Cancel(ByName, frozen=True):
    reason: Reason = None


@operation("workflow.cancel", positional=("id",), say=lambda w: f"Cancelled {title(w)}")
async def cancel(ctx: Context, params: Cancel) -> Workflow:
    """Cancel a workflow, and move its open tasks to the backlog."""
    async with ctx.write():
        return await workflows.cancel(ctx.quarry, params.id, params.reason)


@operation("workflow.delete", positional=("id",), flags=deleting.DELETE_FLAGS, say=deleting.deleted)
async def delete(ctx: Context, params: deleting.Delete) -> object:
    """Delete a workflow and its tasks. One that is not ephemeral needs --force."""
    found = await lookup(ctx.quarry, Workflow, params.id)
    force = params.force or found.ephemeral
    return await deleting.delete(ctx, deleting.Delete(found.id, params.reason, force))


class Collect(Params, frozen=True):
    age: Annotated[int, Meta(ge=0, le=36_500), about("Days since it finished.")] = 7
    dry_run: DryRun = False


@operation("workflow.gc", columns=("id", "finished_at", "title"), empty="Nothing is old enough.")
async def collect(ctx: Context, params: Collect) -> list[Workflow]:
    """Delete ephemeral workflows that finished long ago."""
    async with ctx.write():
        return await workflows.collect(ctx.quarry, params.age, dry_run=params.dry_run)
