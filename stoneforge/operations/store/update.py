"""Change the fields of any element."""

from typing import Annotated, Any

from stoneforge.core.elements import Element, Plan, PlanStatus, TaskType, Workflow
from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.agent_rules import require_editable
from stoneforge.operations.context import Context
from stoneforge.operations.fields import Id, Scale, about
from stoneforge.operations.roles import DIRECTOR, EVERYONE
from stoneforge.operations.store.task import FLAGS, assignee_id
from stoneforge.operations.table import Params, operation
from stoneforge.operations.wording import title
from stoneforge.quarry import plans, workflows
from stoneforge.quarry.naming import require_free


class Update(Params, frozen=True):
    id: Id
    title: Annotated[str | None, about("New title, or name.")] = None
    description: Annotated[str | None, about("New description, in Markdown.")] = None
    acceptance_criteria: Annotated[str | None, about("How to tell that it is done.")] = None
    status: Annotated[str | None, about("New status.")] = None
    priority: Annotated[Scale | None, about("From 1, the most urgent, to 5.")] = None
    complexity: Annotated[Scale | None, about("From 1, trivial, to 5.")] = None
    type: Annotated[TaskType | None, about("Kind of task.")] = None
    assignee: Annotated[str | None, about("Name or id of an entity or team; empty clears.")] = None
    deadline: Annotated[str | None, about("When it is due; empty clears.")] = None
    scheduled_for: Annotated[str | None, about("Do not start before then; empty clears.")] = None
    tags: Annotated[tuple[str, ...] | None, about("A tag, in place of the present ones.")] = None
    add_tags: Annotated[tuple[str, ...], about("A tag to add.")] = ()
    remove_tags: Annotated[tuple[str, ...], about("A tag to remove.")] = ()
    metadata: Annotated[dict[str, Any] | None, about("JSON to merge in; null removes a key.")] = (
        None
    )
    expected_updated_at: Annotated[
        str | None, about("Refuse unless this is still the element's updatedAt.")
    ] = None


@operation(
    "update",
    roles=EVERYONE,
    tools=DIRECTOR,
    positional=("id",),
    flags={
        **FLAGS,
        "description": "-d",
        "complexity": "-c",
        "add_tags": "--add-tag",
        "remove_tags": "--remove-tag",
    },
    from_file="description",
    say=lambda element: f"Updated {title(element)}",
)
async def update(ctx: Context, params: Update) -> Element:
    """Change a task, plan or other element.

    An agent may change only backlog tasks and drafts, and never a status.
    """
    if params == Update(params.id, expected_updated_at=params.expected_updated_at):
        raise StoneforgeError("INVALID_ARGUMENTS", "Say what to change, such as --title.")
    api = ctx.quarry
    async with ctx.write() as batch:
        element = await api.get(params.id)
        await require_editable(ctx, element)
        if params.status is not None or params.metadata is not None:
            ctx.require_human("change a status or metadata")
        changes = await _changes(ctx, element, params)
        status = (params.status or "").strip().lower()
        planned = isinstance(element, Plan) and status in set(PlanStatus)
        cancelled = isinstance(element, Workflow) and status == "cancelled"
        if status and not (planned or cancelled):
            changes["status"] = status
        await batch.update(element.id, expect=params.expected_updated_at, **changes)
        if planned:
            await plans.set_status(api, element.id, PlanStatus(status))
        if cancelled:
            await workflows.cancel(api, element.id)
        if params.description is not None and "description" not in changes:
            await batch.describe(element.id, params.description)
        return await api.get(element.id)


async def _changes(ctx: Context, element: Element, params: Update) -> dict[str, Any]:
    fields = element.__struct_fields__
    label = "name" if "name" in fields else "title"
    given = {
        label: params.title,
        "description" if "description" in fields else "description_ref": params.description,
        "acceptance_criteria": params.acceptance_criteria,
        "priority": params.priority,
        "complexity": params.complexity,
        "task_type": params.type,
        "assignee": params.assignee and await assignee_id(ctx, params.assignee),
        "deadline": params.deadline,
        "scheduled_for": params.scheduled_for,
        "status": params.status,
    }
    changes: dict[str, Any] = {}
    for name, value in given.items():
        if value is not None and name not in fields:
            word = name.removesuffix("_ref").replace("_", " ")
            raise StoneforgeError("TYPE_MISMATCH", f"{element.type} {element.id} has no {word}.")
        if value is not None and name not in ("description_ref", "status"):
            changes[name] = value if name == label else value or None
    if (name := changes.get("name", element.label)).casefold() != element.label.casefold():
        await require_free(ctx.quarry, type(element), name)
    tags = (*(element.tags if params.tags is None else params.tags), *params.add_tags)
    changes["tags"] = tuple(dict.fromkeys(t for t in tags if t and t not in params.remove_tags))
    return changes | ({"merge_metadata": params.metadata} if params.metadata else {})
