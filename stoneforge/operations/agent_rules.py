"""What an agent may change. It proposes work; only the human turns a proposal into work."""

from stoneforge.core.elements import Document, Element, Plan, PlanStatus, Task, TaskStatus
from stoneforge.operations.context import Context
from stoneforge.operations.roles import Role
from stoneforge.quarry import documents, plans


async def require_editable(ctx: Context, element: Element) -> None:
    """Call it inside the write, so that the human cannot accept the element in between."""
    if not ctx.caller.is_human and not await _editable(ctx, element):
        mine = "" if ctx.caller.role is Role.DIRECTOR else " of its own"
        raise ctx.refusal(
            f"change {element.type} {element.id}, only documents and proposals{mine} "
            "(backlog tasks and draft plans)"
        )


async def _editable(ctx: Context, element: Element) -> bool:
    if isinstance(element, Document):
        owners = await documents.described_by(ctx.quarry, element.id)
        return all([await _proposal(ctx, each) for each in owners])
    return await _proposal(ctx, element)


async def _proposal(ctx: Context, element: Element) -> bool:
    if ctx.caller.role is not Role.DIRECTOR and element.created_by != ctx.actor:
        return False
    if isinstance(element, Task) and element.status is TaskStatus.OPEN:
        return await in_draft(ctx, element)
    if isinstance(element, Task):
        return element.status is TaskStatus.BACKLOG
    return isinstance(element, Plan) and element.status is PlanStatus.DRAFT


async def in_draft(ctx: Context, task: Task) -> bool:
    plan = await plans.plan_of(ctx.quarry, task.id)
    return plan is not None and plan.status is PlanStatus.DRAFT
