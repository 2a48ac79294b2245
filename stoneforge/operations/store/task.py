"""Create tasks and list them."""

from typing import Annotated, Any, Literal

from msgspec import Struct

from stoneforge.core.codec import decoder
from stoneforge.core.elements import (
    BlockedTask,
    Plan,
    PlanStatus,
    ReadyTask,
    Task,
    TaskStatus,
    TaskType,
)
from stoneforge.core.timestamps import parse_time
from stoneforge.operations.context import Context
from stoneforge.operations.fields import TAG, Metadata, Scale, TagFilter, Tags, about
from stoneforge.operations.paging import Page, Paged, stored
from stoneforge.operations.roles import AGENTS, DIRECTOR, EVERYONE, READERS, Role
from stoneforge.operations.table import Params, operation, to_json
from stoneforge.operations.wording import title
from stoneforge.quarry import entities, listing, pages, plans
from stoneforge.quarry.naming import lookup

Status = Literal["open", "in_progress", "blocked", "review", "deferred", "backlog", "closed"]
FLAGS = {**TAG, "priority": "-p", "type": "-t", "assignee": "-a", "status": "-s", "limit": "-l"}
_REST = {"type": "task_type", "assignee": "assignee", "title": "title"}


class ListedTask(Task, frozen=True, kw_only=True, tag="task"):
    blocked: bool = False


class _Identified(Struct):
    id: str


def status_word(task: Task) -> str:
    return "blocked" if getattr(task, "blocked", False) and task.status == "open" else task.status


COLUMNS: dict[str, Any] = {"id": "id", "status": status_word, "pri": "priority", **_REST}


async def with_blocked(ctx: Context, found: pages.Page[Task]) -> Page[ListedTask]:
    """Mark the tasks that are blocked, which their stored status never says."""
    bodies = [bytes(each) for each in found.raw]
    ids = [decoder(_Identified)(body).id for body in bodies]
    waiting = await ctx.quarry.engine.read(lambda db: listing.blocked_among(db, ids))
    marked = [
        # An imported line may have a key of that name. Ours comes later, so it counts.
        body[:-1] + b',"blocked":%s}' % to_json(id in waiting)
        if id in waiting or b'"blocked":' in body
        else body
        for id, body in zip(ids, bodies, strict=True)
    ]
    return stored(pages.Page(ListedTask, marked, found.total))


class Create(Params, frozen=True):
    title: Annotated[str, about("What to do, in one line.")]
    description: Annotated[str | None, about("All that a worker must know, in Markdown.")] = None
    acceptance_criteria: Annotated[str | None, about("How to tell that it is done.")] = None
    priority: Annotated[Scale, about("From 1, the most urgent, to 5.")] = 3
    complexity: Annotated[Scale, about("From 1, trivial, to 5.")] = 3
    type: Annotated[TaskType, about("Kind of task.")] = TaskType.TASK
    assignee: Annotated[str | None, about("Name or id of an entity or team.")] = None
    tags: Tags = ()
    plan: Annotated[str | None, about("Id or title of the plan to put it in.")] = None
    blocked_by: Annotated[tuple[str, ...], about("A task that must be done first.")] = ()
    backlog: Annotated[bool, about("Put it in the backlog, where no agent takes it.")] = False
    deadline: Annotated[str | None, about("When it is due.")] = None
    scheduled_for: Annotated[str | None, about("Do not start before this time.")] = None
    metadata: Metadata = None


@operation(
    "task.create",
    roles=EVERYONE,
    tools=AGENTS,
    positional=("title",),
    flags={**FLAGS, "description": "-d", "complexity": "-c", "blocked_by": "--after"},
    from_file="description",
    say=lambda task: f"Created {title(task)}" + "  (backlog)" * (task.status == "backlog"),
)
async def create(ctx: Context, params: Create) -> Task:
    """Create a task.

    An agent's task goes to the backlog, unless a director puts it in a draft plan.
    """
    api = ctx.quarry
    async with ctx.write() as batch:
        plan = await plans.open_plan(api, params.plan) if params.plan else None
        drafted = plan is not None and plan.status is PlanStatus.DRAFT
        if plan and ctx.caller.role not in (Role.HUMAN, Role.DIRECTOR):
            raise ctx.refusal("put a task in a plan; leave `plan` out, and it goes to the backlog")
        if params.metadata:
            ctx.require_human("set a task's metadata")
        backlog = params.backlog or not (ctx.caller.is_human or drafted)
        task = Task(
            title=params.title,
            status=TaskStatus.BACKLOG if backlog else TaskStatus.OPEN,
            priority=params.priority,
            complexity=params.complexity,
            task_type=params.type,
            acceptance_criteria=params.acceptance_criteria,
            assignee=await assignee_id(ctx, params.assignee),
            deadline=parse_time(params.deadline) if params.deadline else None,
            scheduled_for=parse_time(params.scheduled_for) if params.scheduled_for else None,
            tags=tuple(dict.fromkeys(params.tags)),
            metadata=params.metadata or {},
        )
        blockers = dict.fromkeys([(await api.get(each)).id for each in params.blocked_by])
        return await batch.create_task(
            task,
            description=params.description,
            blocked_by=list(blockers),
            parent=plan.id if plan else None,
        )


async def assignee_id(ctx: Context, name: str | None) -> str | None:
    return (await entities.resolve_assignee(ctx.quarry, name)).id if name else None


class Filter(Paged, frozen=True, kw_only=True):
    priority: Annotated[Scale | None, about("Only this priority.")] = None
    type: Annotated[TaskType | None, about("Only this kind.")] = None
    assignee: Annotated[str | None, about("Only those of this entity or its teams.")] = None
    unassigned: Annotated[bool, about("Only those with no assignee.")] = False
    tags: TagFilter = ()
    plan: Annotated[str | None, about("Only those in this plan.")] = None
    text: Annotated[str | None, about("Only those with this in their title.")] = None
    include_ephemeral: Annotated[bool, about("Include ephemeral workflows' tasks.")] = False


async def _filters(ctx: Context, params: Filter) -> dict[str, Any]:
    plan = await lookup(ctx.quarry, Plan, params.plan) if params.plan else None
    return {
        "priority": params.priority,
        "task_type": params.type,
        "assignee": await assignee_id(ctx, params.assignee),
        "unassigned": params.unassigned,
        "tags": params.tags,
        "parent": plan and plan.id,
        "text": params.text,
        "include_ephemeral": params.include_ephemeral,
        "limit": params.limit,
        "offset": params.offset,
    }


class ListFilter(Filter, frozen=True, kw_only=True):
    status: Annotated[tuple[Status, ...], about("Only this status.")] = ()
    ready: Annotated[bool, about("Only those that can start now.")] = False


@operation(
    "task.list",
    roles=READERS,
    tools=AGENTS,
    flags=FLAGS,
    columns=COLUMNS,
    empty='No tasks found. `sf task create "what to do"` adds one.',
)
async def list_tasks(ctx: Context, params: ListFilter) -> Page[Any]:
    """List tasks, newest first."""
    filters = await _filters(ctx, params)
    filters["status"] = params.status or None
    if params.ready:
        return stored(await ctx.quarry.ready(**filters))
    return await with_blocked(ctx, await ctx.quarry.list(Task, **filters))


def _urgency(task: ReadyTask) -> str:
    return f"{task.effective_priority}" + f" (own {task.priority})" * task.priority_influenced


@operation(
    "task.ready",
    roles=READERS,
    tools=DIRECTOR,
    flags=FLAGS,
    columns={"id": "id", "status": "status", "pri": _urgency, **_REST},
    empty="Nothing is ready. `sf task blocked` and `sf task backlog` show what waits.",
)
async def ready(ctx: Context, params: Filter) -> Page[ReadyTask]:
    """List the tasks that can start now, most urgent first."""
    return stored(await ctx.quarry.ready(**await _filters(ctx, params)))


@operation(
    "task.blocked",
    roles=READERS,
    flags=FLAGS,
    columns={"id": "id", "pri": "priority", "title": "title", "why": "block_reason"},
    empty="Nothing is blocked.",
)
async def blocked(ctx: Context, params: Filter) -> Page[BlockedTask]:
    """List the tasks that wait for something, and for what."""
    return stored(await ctx.quarry.blocked(**await _filters(ctx, params)))


@operation(
    "task.backlog",
    roles=READERS,
    flags=FLAGS,
    columns={"id": "id", "pri": "priority", **_REST, "by": "created_by"},
    empty="The backlog is empty.",
)
async def backlog(ctx: Context, params: Filter) -> Page[Task]:
    """List the tasks that wait to be activated."""
    return stored(await ctx.quarry.backlog(**await _filters(ctx, params)))
