"""Delete any element. Its history stays; `purge` is what erases."""

from typing import Annotated

from stoneforge.core.elements import Document, Element, Plan, PlanStatus, Task, Workflow
from stoneforge.core.errors import StoneforgeError
from stoneforge.core.ids import OPERATOR
from stoneforge.operations.agent_rules import in_draft, require_editable
from stoneforge.operations.context import Context
from stoneforge.operations.fields import Id, Reason, about
from stoneforge.operations.roles import DIRECTOR, HUMAN
from stoneforge.operations.table import Params, operation
from stoneforge.operations.wording import title
from stoneforge.quarry import documents, plans, workflows
from stoneforge.quarry.naming import lookup


class Delete(Params, frozen=True):
    id: Id
    reason: Reason = None
    force: Annotated[bool, about("Delete it even though it holds or describes others.")] = False


DELETE_FLAGS = {"reason": "-r", "force": "-f"}


def deleted(element: Element) -> str:
    return f"Deleted {element.type} {title(element)}"


@operation(
    "delete",
    roles=HUMAN | DIRECTOR,
    tools=DIRECTOR,
    positional=("id",),
    flags=DELETE_FLAGS,
    say=deleted,
)
async def delete(ctx: Context, params: Delete) -> Element:
    """Delete an element and its dependencies; its history stays.

    A director may delete only the tasks of a draft plan.
    """
    api = ctx.quarry
    async with ctx.write() as batch:
        element = await api.get(params.id)
        if not ctx.caller.is_human:
            if not (isinstance(element, Task) and await in_draft(ctx, element)):
                raise ctx.refusal("delete anything but the tasks of a draft plan")
            for edge in await api.dependencies.dependents(element.id):
                if edge.type in ("blocks", "parent-child", "awaits"):
                    await require_editable(ctx, await api.get(edge.blocked_id))
            await require_editable(ctx, element)
        if element.id == OPERATOR:
            raise StoneforgeError("IMMUTABLE", "The operator is you, and cannot be deleted.")
        if not params.force:
            await _require_unused(ctx, element)
        if isinstance(element, Plan) and element.status is PlanStatus.DRAFT:
            await plans.shelve_tasks(api, element.id)
        if isinstance(element, Workflow):
            await workflows.delete(api, element.id, params.reason)
        else:
            await batch.delete(element.id, params.reason)
        return await api.get(element.id, deleted=True)


async def _require_unused(ctx: Context, element: Element) -> None:
    if isinstance(element, Document):
        verb, others = "describes", await documents.described_by(ctx.quarry, element.id)
    else:
        verb, others = "holds", await ctx.quarry.dependencies.children(element.id)
    if others:
        ids = ", ".join(each.id for each in others[:5]) + " and more" * (len(others) > 5)
        fate = "they are deleted too" if isinstance(element, Workflow) else "they stay"
        raise StoneforgeError(
            "HAS_DEPENDENTS", f"{element.id} {verb} {ids}. With --force it is deleted, and {fate}."
        )


async def delete_named(ctx: Context, kind: type[Element], params: Delete) -> Element:
    found = await lookup(ctx.quarry, kind, params.id)
    return await delete(ctx, Delete(found.id, params.reason, params.force))
