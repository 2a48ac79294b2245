"""Change a task's status, assignee or description."""

from typing import Annotated

from stoneforge.core import timestamps
from stoneforge.core.elements import Task, TaskStatus, Workflow
from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.agent_rules import require_editable
from stoneforge.operations.context import Context
from stoneforge.operations.fields import Reason, TaskId, about
from stoneforge.operations.roles import EVERYONE
from stoneforge.operations.store.task import assignee_id
from stoneforge.operations.table import Params, Result, operation
from stoneforge.operations.wording import local_time, title
from stoneforge.quarry import workflows


class One(Params, frozen=True):
    id: TaskId


class Close(One, frozen=True):
    reason: Reason = None


@operation(
    "task.close", positional=("id",), flags={"reason": "-r"}, say=lambda t: f"Closed {title(t)}"
)
async def close(ctx: Context, params: Close) -> Task:
    """Close a task by hand, without landing anything."""
    async with ctx.write() as batch:
        task = await ctx.quarry.get(params.id, Task)
        parents = await ctx.quarry.dependencies.parents(task.id)
        reason = params.reason or task.close_reason
        task = await batch.update(task, status=TaskStatus.CLOSED, close_reason=reason)
        for parent in parents:
            if isinstance(parent, Workflow):
                await workflows.advance(ctx.quarry, parent.id)
        return task


class Reopen(One, frozen=True):
    message: Annotated[str | None, about("Why; it is added to the description.")] = None


@operation(
    "task.reopen", positional=("id",), flags={"message": "-m"}, say=lambda t: f"Reopened {title(t)}"
)
async def reopen(ctx: Context, params: Reopen) -> Task:
    """Open a closed task again."""
    async with ctx.write() as batch:
        task = await _in_status(ctx, params.id, TaskStatus.CLOSED)
        if params.message:
            old = await ctx.quarry.description(task)
            await batch.describe(task.id, _appended(old, f"Reopened: {params.message}"))
        await batch.update(task.id, status=TaskStatus.OPEN, assignee=None)
        return await ctx.quarry.get(task.id, Task)


@operation("task.activate", positional=("id",), say=lambda task: f"Activated {title(task)}")
async def activate(ctx: Context, params: One) -> Task:
    """Move a task out of the backlog, so that it can be worked on."""
    async with ctx.write() as batch:
        task = await _in_status(ctx, params.id, TaskStatus.BACKLOG)
        return await batch.update(task, status=TaskStatus.OPEN)


class Defer(One, frozen=True):
    until: Annotated[str | None, about("When it returns: a date, `friday` or `in 3 days`.")] = None


def _deferred(task: Task) -> str:
    until = f" until {local_time(task.scheduled_for)}:" if task.scheduled_for else ""
    return f"Deferred{until} {title(task)}"


@operation("task.defer", positional=("id",), say=_deferred)
async def defer(ctx: Context, params: Defer) -> Task:
    """Put a task aside until `sf task undefer`, or until a time.

    With a time the task stays open and is scheduled, so that it becomes ready by itself.
    """
    until = timestamps.parse_time(params.until) if params.until else None
    if until and until <= timestamps.now():
        raise StoneforgeError("INVALID_TIMESTAMP", f"{local_time(until)} has already passed.")
    async with ctx.write() as batch:
        task = await ctx.quarry.get(params.id, Task)
        aside = await batch.update(task, status=TaskStatus.DEFERRED, scheduled_for=until)
        if not until:
            return aside
        back = TaskStatus.BACKLOG if task.status is TaskStatus.BACKLOG else TaskStatus.OPEN
        return await batch.update(aside, status=back)


@operation("task.undefer", positional=("id",), say=lambda task: f"Brought back {title(task)}")
async def undefer(ctx: Context, params: One) -> Task:
    """Bring a deferred task back now."""
    async with ctx.write() as batch:
        task = await ctx.quarry.get(params.id, Task)
        if task.scheduled_for and task.status is not TaskStatus.DEFERRED:
            return await batch.update(task, scheduled_for=None)
        task = await _in_status(ctx, task.id, TaskStatus.DEFERRED)
        return await batch.update(task, status=TaskStatus.OPEN, scheduled_for=None)


class Assign(One, frozen=True):
    assignee: Annotated[str | None, about("Name or id of an entity or team.")] = None
    unassign: Annotated[bool, about("Leave the task with nobody.")] = False


@operation(
    "task.assign",
    positional=("id", "assignee"),
    flags={"unassign": "-u"},
    say=lambda task: f"{'Assigned' if task.assignee else 'Unassigned'} {title(task)}",
)
async def assign(ctx: Context, params: Assign) -> Task:
    """Give a task to an entity or a team."""
    if bool(params.assignee) == params.unassign:
        raise StoneforgeError("INVALID_ARGUMENTS", "Give either an assignee or --unassign.")
    async with ctx.write() as batch:
        task = await ctx.quarry.get(params.id, Task)
        return await batch.update(task, assignee=await assignee_id(ctx, params.assignee))


class Describe(One, frozen=True):
    content: Annotated[str | None, about("The new description, in Markdown.")] = None
    append: Annotated[bool, about("Add to the description, in place of replacing it.")] = False
    show: Annotated[bool, about("Print the description, as giving no content does.")] = False


class Description(Result, frozen=True):
    id: str
    content: str
    changed: bool = False


@operation(
    "task.describe",
    roles=EVERYONE,
    positional=("id", "content"),
    flags={"content": "-c", "show": "-s"},
    from_file="content",
    say=lambda done: f"Described {done.id}" if done.changed else done.content,
)
async def describe(ctx: Context, params: Describe) -> Description:
    """Show, replace or add to a task's description."""
    if params.content is None:
        task = await ctx.quarry.get(params.id, Task)
        return Description(task.id, await ctx.quarry.description(task))
    async with ctx.write() as batch:
        task = await ctx.quarry.get(params.id, Task)
        await require_editable(ctx, task)
        old = await ctx.quarry.description(task) if params.append else ""
        text = _appended(old, params.content)
        await batch.describe(task, text)
        return Description(task.id, text, changed=not params.show)


def _appended(old: str, new: str) -> str:
    return f"{old.rstrip()}\n\n{new}" if old else new


async def _in_status(ctx: Context, id: str, status: TaskStatus) -> Task:
    task = await ctx.quarry.get(id, Task)
    if task.status is not status:
        raise StoneforgeError("INVALID_STATUS", f"{task.id} is {task.status}, not {status}.")
    return task
