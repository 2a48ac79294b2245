"""Plans."""

from collections.abc import Sequence
from typing import Annotated, Literal

from stoneforge.core.elements import Plan, PlanStatus, Task, TaskStatus
from stoneforge.core.wording import one_line
from stoneforge.operations.agent_rules import require_editable
from stoneforge.operations.context import Context
from stoneforge.operations.fields import TAG, ByName, DryRun, Reason, TagFilter, Tags, TaskId, about
from stoneforge.operations.paging import Page, Paged
from stoneforge.operations.roles import DIRECTOR, HUMAN, READERS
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
from stoneforge.quarry import plans
from stoneforge.quarry.naming import lookup

PlanName = Annotated[str, about("Id or title of the plan.")]


class Create(Params, frozen=True):
    title: Annotated[str, about("The goal, in one line.")]
    description: Annotated[str | None, about("The approach, in Markdown.")] = None
    status: Annotated[Literal["draft", "active"], about("A draft's tasks do not start.")] = "draft"
    tags: Tags = ()


@operation(
    "plan.create",
    roles=HUMAN | DIRECTOR,
    tools=DIRECTOR,
    positional=("title",),
    flags={**TAG, "title": "-t", "status": "-s", "description": "-d"},
    from_file="description",
    say=lambda plan: f"Created {plan.status} plan {title(plan)}",
)
async def create(ctx: Context, params: Create) -> Plan:
    """Create a plan. Its tasks wait until the human activates it."""
    if params.status != "draft":
        ctx.require_human("activate a plan")
    async with ctx.write():
        return await plans.create(
            ctx.quarry,
            params.title,
            description=params.description,
            status=PlanStatus(params.status),
            tags=params.tags,
        )


class Filter(Paged, frozen=True, kw_only=True):
    status: Annotated[PlanStatus | None, about("Only this status.")] = None
    tags: TagFilter = ()


class PlanRow(Plan, frozen=True, kw_only=True, tag="plan"):
    progress: plans.Progress


@operation(
    "plan.list",
    roles=READERS,
    tools=DIRECTOR,
    flags=FLAGS,
    columns={"id": "id", "status": "status", "title": "title", "tasks": lambda p: str(p.progress)},
    empty="No plans.",
)
async def list_plans(ctx: Context, params: Filter) -> Page[PlanRow]:
    """List plans with their progress."""
    found = await ctx.quarry.list(
        Plan, status=params.status, tags=params.tags, limit=params.limit, offset=params.offset
    )
    progress = await plans.progress_of_each(ctx.quarry, [plan.id for plan in found])
    rows = [
        PlanRow(
            **{name: getattr(plan, name) for name in Plan.__struct_fields__},
            progress=progress[plan.id],
        )
        for plan in found
    ]
    return Page(rows, found.total)


class Show(ByName, frozen=True):
    tasks: Annotated[bool, about("List its tasks too.")] = True


class Shown(Result, frozen=True, omit_defaults=True):
    plan: Plan
    progress: plans.Progress
    description: str = ""
    tasks: Sequence[ListedTask] = ()


def _shown(shown: Shown) -> str:
    tasks = [f"  {t.id}  {status_word(t):11}  {one_line(t.title)}" for t in shown.tasks]
    head = f"{title(shown.plan)}\n{shown.plan.status} plan, {shown.progress}"
    return "\n\n".join(filter(None, [head, shown.description.strip(), "\n".join(tasks)]))


@operation("plan.show", roles=READERS, positional=("id",), flags={"tasks": "-t"}, say=_shown)
async def show(ctx: Context, params: Show) -> Shown:
    """Show a plan, its progress and its tasks."""
    api = ctx.quarry
    plan = await lookup(api, Plan, params.id)
    listed = (await tasks(ctx, Tasks(id=plan.id))).items if params.tasks else ()
    return Shown(plan, await plans.progress(api, plan.id), await api.description(plan), listed)


class Tasks(Paged, frozen=True, kw_only=True):
    id: PlanName
    status: Annotated[Status | None, about("Only this status.")] = None


@operation("plan.tasks", roles=READERS, positional=("id",), flags=FLAGS, columns=COLUMNS)
async def tasks(ctx: Context, params: Tasks) -> Page[ListedTask]:
    """List the tasks of a plan, oldest first."""
    plan = await lookup(ctx.quarry, Plan, params.id)
    found = await ctx.quarry.list(
        Task,
        parent=plan.id,
        status=params.status,
        order="oldest",
        limit=params.limit,
        offset=params.offset,
    )
    return await with_blocked(ctx, found)


class Membership(Params, frozen=True):
    id: PlanName
    task: TaskId


@operation(
    "plan.add-task",
    roles=HUMAN | DIRECTOR,
    positional=("id", "task"),
    say=lambda task: f"Added {title(task)}",
)
async def add_task(ctx: Context, params: Membership) -> Task:
    """Put a task in a plan."""
    async with ctx.write() as batch:
        await require_editable(ctx, await lookup(ctx.quarry, Plan, params.id))
        await require_editable(ctx, await ctx.quarry.get(params.task, Task))
        task = await plans.add_task(ctx.quarry, params.id, params.task)
        # A director's proposal waited in the backlog; from here on the draft holds it.
        return task if ctx.caller.is_human else await batch.update(task, status=TaskStatus.OPEN)


@operation(
    "plan.remove-task",
    roles=HUMAN | DIRECTOR,
    positional=("id", "task"),
    say=lambda task: f"Removed {title(task)}  ({task.status})",
)
async def remove_task(ctx: Context, params: Membership) -> Task:
    """Take a task out of a plan. From a draft, it goes to the backlog."""
    async with ctx.write():
        await require_editable(ctx, await lookup(ctx.quarry, Plan, params.id))
        return await plans.remove_task(ctx.quarry, params.id, params.task)


@operation("plan.activate", positional=("id",), say=lambda plan: f"Activated {title(plan)}")
async def activate(ctx: Context, params: ByName) -> Plan:
    """Let the tasks of a draft plan start."""
    async with ctx.write():
        return await plans.set_status(ctx.quarry, params.id, PlanStatus.ACTIVE)


@operation("plan.complete", positional=("id",), say=lambda plan: f"Completed {title(plan)}")
async def complete(ctx: Context, params: ByName) -> Plan:
    """Mark a plan as completed, once its tasks are closed."""
    async with ctx.write():
        return await plans.set_status(ctx.quarry, params.id, PlanStatus.COMPLETED)


class Cancel(ByName, frozen=True):
    reason: Reason = None


@operation(
    "plan.cancel",
    positional=("id",),
    flags={"reason": "-r"},
    say=lambda plan: f"Cancelled {title(plan)}\nAny open tasks of it are now in the backlog.",
)
async def cancel(ctx: Context, params: Cancel) -> Plan:
    """Cancel a plan, and move its open tasks to the backlog."""
    async with ctx.write():
        cancelled = PlanStatus.CANCELLED
        return await plans.set_status(ctx.quarry, params.id, cancelled, reason=params.reason)


class AutoComplete(Params, frozen=True):
    dry_run: DryRun = False


@operation("plan.auto-complete", columns=("id", "status", "title"), empty="No plan has finished.")
async def auto_complete(ctx: Context, params: AutoComplete) -> list[Plan]:
    """Complete every active plan whose tasks are all closed."""
    async with ctx.write():
        return await plans.auto_complete(ctx.quarry, dry_run=params.dry_run)
