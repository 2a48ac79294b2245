"""Handing tasks and plans to the agents, and goals to the director."""

import textwrap

from stoneforge.core.elements import Plan, PlanStatus, Task, TaskStatus, Workflow
from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy import acceptance, registry, talk
from stoneforge.smithy.acceptance import Terms, claimed_elsewhere
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.assignments import original_of
from stoneforge.smithy.jobs import Job
from stoneforge.smithy.loop.intake import take_in
from stoneforge.smithy.workflows import runs

TITLE_LENGTH = 120
_ON_THE_SHELF = (TaskStatus.BACKLOG, TaskStatus.DEFERRED)


def title_for(text: str) -> str:
    """The start of a free text, to name it by."""
    line = next(iter(text.strip().splitlines()), "")
    if len(line) <= TITLE_LENGTH:
        return line
    words = textwrap.shorten(line, TITLE_LENGTH, placeholder="")
    return (words or line[:TITLE_LENGTH]) + "…"


async def delegate(
    smithy: Smithy, id: str, *, target: str | None = None, terms: Terms | None = None
) -> list[Task]:
    """Make a task, or all that is open in a plan or workflow, ready to start, and accept it."""
    quarry = smithy.quarry
    await acceptance.current_target(smithy)  # Fails before any change, if nothing could land.
    async with quarry.write() as batch:
        element = await quarry.get(id)
        if isinstance(element, Task):
            _require_startable(smithy, element, forced=bool(terms and terms.forced))
            begun = await smithy.records.get(Job, element.id)
            adopted = element.status is TaskStatus.REVIEW and (begun is None or begun.settled)
            if element.status in _ON_THE_SHELF or adopted:
                element = await batch.update(element.id, status=TaskStatus.OPEN, scheduled_for=None)
            tasks = [await quarry.get(element.id, Task)]
        elif isinstance(element, Plan | Workflow):
            if isinstance(element, Plan) and element.status is PlanStatus.DRAFT:
                await batch.update(element.id, status=PlanStatus.ACTIVE)
            tasks = list(await quarry.select(Task, _OPEN_CHILDREN, (element.id,)))
            scripted = isinstance(element, Workflow) and runs.require_runnable(element)
            if not (tasks or scripted):
                raise StoneforgeError("INVALID_STATUS", f"{element.id} has no open task.")
        else:
            raise StoneforgeError("TYPE_MISMATCH", f"{element.id} is a {element.type}, not a task.")
    await accept(smithy, tasks, target=target, terms=terms)
    if isinstance(element, Workflow):
        await runs.start(smithy, element)
    return tasks


async def delegate_task(
    smithy: Smithy,
    id: str,
    *,
    provider: str | None = None,
    model: str | None = None,
    forced: bool = False,
) -> Task:
    """A provider given as a flag is written on the task, since another process may lead."""
    task = await smithy.quarry.get(id, Task)
    wishes = {"provider": provider or smithy.overrides.get("provider"), "model": model}
    if wishes := {key: value for key, value in wishes.items() if value}:
        await smithy.quarry.update(task.id, merge_metadata=wishes)
    return (await delegate(smithy, task.id, terms=Terms(forced=True) if forced else None))[0]


_OPEN_CHILDREN = """status = 'open' AND id IN
    (SELECT blocked FROM edges WHERE blocker = ? AND type = 'parent-child')"""


async def accept(
    smithy: Smithy, tasks: list[Task], *, target: str | None = None, terms: Terms | None = None
) -> None:
    await take_in(smithy)  # Or changes from before this moment would be held against it.
    await acceptance.accept(smithy, tasks, target=target, terms=terms)


def _require_startable(smithy: Smithy, task: Task, *, forced: bool) -> None:
    if task.status is TaskStatus.CLOSED:
        raise StoneforgeError("INVALID_STATUS", f"{task.id} is closed. Reopen it first.")
    if original := original_of(task):
        raise StoneforgeError("INVALID_STATUS", f"{task.id} is a fix, and goes with {original}.")
    if claimed_elsewhere(smithy, task) and not forced:
        raise StoneforgeError(
            "INVALID_STATUS", f"Another clone is working on {task.id}. To take it: --force"
        )


async def draft_plan(smithy: Smithy, goal: str) -> tuple[Plan, Job]:
    """Open a draft plan, and ask the director to fill it."""
    director = await registry.director(smithy.quarry)
    async with smithy.quarry.write(actor=director.id) as batch:
        plan = await batch.create(Plan(title=title_for(goal)))
        if goal.strip() != plan.title:
            await batch.describe(plan.id, goal)
    text = f"Draft a plan for this goal. Put its tasks in the draft plan {plan.id}.\n\n{goal}"
    return plan, await talk.tell(smithy, director.id, text)
