"""Tasks by state, as the columns of a board."""

from typing import Annotated

from msgspec import Meta

from stoneforge.core.elements import Plan, Task, TaskStatus, TaskType
from stoneforge.core.timestamps import now
from stoneforge.core.wording import one_line
from stoneforge.operations.context import Context
from stoneforge.operations.fields import about
from stoneforge.operations.roles import READERS
from stoneforge.operations.table import Params, Result, operation
from stoneforge.operations.wording import local_time
from stoneforge.quarry.lanes import CONDITIONS, Lane, shown
from stoneforge.quarry.naming import lookup


class Show(Params, frozen=True):
    plan: Annotated[str | None, about("Only those in this plan.")] = None
    text: Annotated[str, about("Only those with this in their title, or as id or tag.")] = ""
    lane: Annotated[Lane | None, about("Only this column.")] = None
    limit: Annotated[int, Meta(ge=1, le=100_000), about("Most tasks in each column.")] = 20


class Card(Result, frozen=True):
    id: str
    title: str
    lane: Lane
    priority: int
    type: TaskType
    tags: tuple[str, ...]
    note: str
    """Why it waits, who has it, or how it ended."""


class Column(Result, frozen=True):
    lane: Lane
    items: list[Card]
    total: int


_MATCHING = """(?3 = '' OR id = ?3 OR instr(name, ?3)
    OR instr(lower(tags), char(10) || ?3 || char(10)))"""


def _readable(columns: list[Column]) -> str:
    def lines(column: Column) -> list[str]:
        more = column.total - len(column.items)
        return [
            f"{column.lane.title()} ({column.total:,})",
            *(f"  {card.id}  P{card.priority}  {one_line(card.title)}" for card in column.items),
            *([f"  and {more:,} more"] if more else []),
        ]

    return "\n\n".join("\n".join(lines(each)) for each in columns if each.total) or "No tasks."


@operation("task.board", roles=READERS, flags={"limit": "-l"}, say=_readable)
async def board(ctx: Context, params: Show) -> list[Column]:
    """List tasks by state: backlog, waiting, ready, working, review and closed."""
    plan = (await lookup(ctx.quarry, Plan, params.plan)).id if params.plan else None
    values = (now(), plan, params.text.strip().casefold())
    columns = []
    for lane in [params.lane] if params.lane else Lane:
        begun = lane in (Lane.WORKING, Lane.CLOSED)
        order = "updated_at DESC" if begun else "effective, priority, created_at"
        matching = f"{shown(plan)} AND {CONDITIONS[lane]} AND {_MATCHING}"
        rows = await ctx.quarry.query(
            f"SELECT id {matching} ORDER BY {order}, id LIMIT {params.limit:d}", values
        )
        total = len(rows)
        if total == params.limit:
            [(total,)] = await ctx.quarry.query(f"SELECT count(*) {matching}", values)
        columns.append(Column(lane, await _cards(ctx, lane, [id for (id,) in rows]), total))
    return columns


async def _cards(ctx: Context, lane: Lane, ids: list[str]) -> list[Card]:
    if not ids:
        return []
    api = ctx.quarry
    tasks = await api.get_many(ids, Task)
    blocked = {t.id: t for t in await api.blocked(ids=ids)} if lane is Lane.WAITING else {}
    named = await api.get_many(
        {task.assignee for task in tasks.values() if task.assignee}
        | {task.blocked_by for task in blocked.values()}
    )

    def note(task: Task) -> str:
        if held := blocked.get(task.id):
            blocker = named.get(held.blocked_by)
            return held.block_reason.replace(blocker.id, blocker.label) if blocker else ""
        if lane is Lane.WAITING:
            when = task.scheduled_for
            return f"Scheduled for {local_time(when)}" if when else "Its plan is not active"
        if lane is Lane.CLOSED:
            return task.close_reason or ""
        if task.status is TaskStatus.DEFERRED:
            return "Deferred"
        return named[task.assignee].label if task.assignee in named else ""

    return [
        Card(task.id, task.title, lane, task.priority, task.task_type, task.tags, note(task))
        for id in ids
        if (task := tasks.get(id))
    ]
