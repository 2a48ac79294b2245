"""Plans: groups of tasks that wait as a draft until a person activates them."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from stoneforge.core import timestamps
from stoneforge.core.edges import EdgeType
from stoneforge.core.elements import Plan, PlanStatus, Task, TaskStatus
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.naming import lookup
from stoneforge.storage.cache import json_list

if TYPE_CHECKING:
    from stoneforge.quarry.api import Quarry


class Progress(Struct, frozen=True, rename="camel"):
    total_tasks: int
    completed_tasks: int
    in_progress_tasks: int
    blocked_tasks: int
    remaining_tasks: int
    completion_percentage: int

    @property
    def finished(self) -> bool:
        return 0 < self.total_tasks == self.completed_tasks

    def __str__(self) -> str:
        others = {"in progress": self.in_progress_tasks, "blocked": self.blocked_tasks}
        done = f"{self.completed_tasks} of {self.total_tasks} done ({self.completion_percentage}%)"
        return ", ".join([done, *(f"{count} {word}" for word, count in others.items() if count)])


async def create(
    api: "Quarry",
    title: str,
    *,
    description: str | None = None,
    status: PlanStatus = PlanStatus.DRAFT,
    tags: Sequence[str] = (),
) -> Plan:
    async with api.write() as batch:
        plan = await batch.create(Plan(title=title, status=status, tags=tuple(tags)))
        if description:
            await batch.describe(plan.id, description)
        return await api.get(plan.id, Plan)


async def plan_of(api: "Quarry", task_id: str) -> Plan | None:
    return next((p for p in await api.dependencies.parents(task_id) if isinstance(p, Plan)), None)


async def open_plan(api: "Quarry", plan: str) -> Plan:
    """A plan that may take more tasks."""
    found = await lookup(api, Plan, plan)
    if found.status not in (PlanStatus.DRAFT, PlanStatus.ACTIVE):
        raise StoneforgeError(
            "INVALID_STATUS", f"Plan {found.id} is {found.status}, and takes no more tasks."
        )
    return found


async def add_task(api: "Quarry", plan: str, task: str) -> Task:
    async with api.write() as batch:
        parent, child = await open_plan(api, plan), await api.get(task, Task)
        if current := await plan_of(api, child.id):
            raise StoneforgeError(
                "ALREADY_IN_PLAN", f"{child.id} is already in plan {current.id}, {current.title}."
            )
        await batch.add_edge(child.id, parent.id, EdgeType.PARENT_CHILD)
        return child


async def remove_task(api: "Quarry", plan: str, task: str) -> Task:
    async with api.write() as batch:
        parent, child = await lookup(api, Plan, plan), await api.get(task, Task)
        await batch.remove_edge(child.id, parent.id, EdgeType.PARENT_CHILD)
        return await hold_back(api, child.id, left=parent.id) or child


async def hold_back(api: "Quarry", task_id: str, left: str) -> Task | None:
    """A task that has left a draft goes to the backlog, as nobody has yet agreed to it."""
    async with api.write() as batch:
        task, plan = await api.find(task_id, Task), await api.find(left, Plan)
        if task and plan and (task.status, plan.status) == (TaskStatus.OPEN, PlanStatus.DRAFT):
            return await batch.update(task, status=TaskStatus.BACKLOG)
        return None


async def set_status(
    api: "Quarry", plan: str, status: PlanStatus, *, reason: str | None = None
) -> Plan:
    async with api.write() as batch:
        found = await lookup(api, Plan, plan)
        if status is PlanStatus.COMPLETED and found.status is PlanStatus.ACTIVE:
            done = await progress(api, found.id)
            if left := done.total_tasks - done.completed_tasks:
                raise StoneforgeError(
                    "INVALID_STATUS",
                    f"Plan {found.id} has {left} unfinished of {done.total_tasks} tasks. "
                    "Close or remove them, or cancel the plan.",
                )
        if status is PlanStatus.CANCELLED:
            await shelve_tasks(api, found.id)
            return await batch.update(found, status=status, cancel_reason=reason)
        return await batch.update(found, status=status)


async def shelve_tasks(api: "Quarry", parent_id: str) -> None:
    """Move open tasks to the backlog, so that dropping their plan does not make them ready."""
    async with api.write() as batch:
        for task in await api.dependencies.children(parent_id):
            if isinstance(task, Task) and task.status is TaskStatus.OPEN:
                await batch.update(task, status=TaskStatus.BACKLOG)


async def progress(api: "Quarry", parent_id: str) -> Progress:
    """Of the tasks of a plan or a workflow."""
    return (await progress_of_each(api, [parent_id]))[parent_id]


async def progress_of_each(api: "Quarry", parent_ids: Sequence[str]) -> dict[str, Progress]:
    rows = await api.query(
        "SELECT j.value, CASE WHEN t.status = 'closed' THEN 'closed'"
        " WHEN t.status IN ('in_progress', 'review') THEN 'working'"
        " WHEN t.blocked_until > ? THEN 'blocked' ELSE 'waiting' END"
        " FROM json_each(?) j CROSS JOIN edges e CROSS JOIN elements t ON t.id = e.blocked"
        " WHERE e.blocker = j.value AND e.type = 'parent-child'"
        " AND t.type = 'task' AND NOT t.deleted",
        (timestamps.now(), json_list(parent_ids)),
    )
    count = Counter(rows)
    found = {}
    for id in parent_ids:
        closed, working, blocked, waiting = (
            count[id, state] for state in ("closed", "working", "blocked", "waiting")
        )
        total = closed + working + blocked + waiting
        found[id] = Progress(total, closed, working, blocked, waiting, 100 * closed // (total or 1))
    return found


async def unfinished(api: "Quarry", plan_id: str) -> set[str] | None:
    """The tasks under a plan, at any depth, that are not closed. None if it has no task."""
    [(total, listed)] = await api.query(
        "WITH RECURSIVE down(id) AS (SELECT ? UNION SELECT blocked FROM down"
        " JOIN edges ON blocker = down.id WHERE edges.type = 'parent-child')"
        " SELECT count(*), group_concat(id, ' ') FILTER (WHERE status != 'closed')"
        " FROM down CROSS JOIN elements USING (id) WHERE type = 'task' AND NOT deleted",
        (plan_id,),
    )
    return set((listed or "").split()) if total else None


_LIKELY_FINISHED = """status = 'active' AND NOT EXISTS (
    SELECT 1 FROM edges e CROSS JOIN elements t ON t.id = e.blocked
    WHERE e.blocker = elements.id AND e.type = 'parent-child' AND t.type = 'task' AND NOT t.done)"""


async def auto_complete(api: "Quarry", *, dry_run: bool = False) -> list[Plan]:
    """Complete every active plan that has tasks, all of them closed."""

    async def finished() -> list[Plan]:
        likely = await api.select(Plan, _LIKELY_FINISHED, order="created_at DESC, id DESC")
        return [plan for plan in likely if await unfinished(api, plan.id) == set()]

    if not (plans := await finished()) or dry_run:
        return plans
    async with api.write() as batch:
        return [await batch.update(plan, status=PlanStatus.COMPLETED) for plan in await finished()]
