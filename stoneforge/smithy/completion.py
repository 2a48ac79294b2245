"""Plans and workflows follow their tasks."""

import json
from collections.abc import Iterable

from stoneforge.core.elements import Plan, PlanStatus, Workflow
from stoneforge.quarry import plans, workflows
from stoneforge.quarry.api import Quarry
from stoneforge.smithy.api import Smithy

_ABOVE = """id IN (
    WITH RECURSIVE up(id) AS (SELECT value FROM json_each(?) UNION
        SELECT blocker FROM up JOIN edges ON blocked = up.id WHERE edges.type = 'parent-child')
    SELECT id FROM up)"""
_UNDER = """
WITH RECURSIVE down(id) AS (SELECT ? UNION
    SELECT blocked FROM down JOIN edges ON blocker = down.id WHERE edges.type = 'parent-child')
SELECT min(status = 'closed') FROM down CROSS JOIN elements USING (id)
WHERE type = 'task' AND NOT deleted
"""


async def follow_tasks(quarry: Quarry, ids: Iterable[str]) -> None:
    """Bring up to date the plans and workflows that are among these elements, or above them."""
    sql = f"SELECT id FROM elements WHERE {_ABOVE} AND +type IN ('plan', 'workflow')"
    above = [id for (id,) in await quarry.query(sql, (json.dumps(list(ids)),))]
    for each in (await quarry.get_many(above)).values() if above else ():
        if isinstance(each, Workflow):
            await workflows.advance(quarry, each.id)
        elif await _is_finished(quarry, each.id):
            async with quarry.write() as batch:
                if await _is_finished(quarry, each.id):
                    await batch.update(each.id, status=PlanStatus.COMPLETED)


async def _is_finished(quarry: Quarry, id: str) -> bool:
    """Subtasks count, and so does a task in review or in the backlog."""
    plan = await quarry.find(id, Plan)
    active = plan is not None and plan.status is PlanStatus.ACTIVE
    return active and bool((await quarry.query(_UNDER, (id,)))[0][0])


async def serve(smithy: Smithy) -> None:
    """For what a human closes, deletes or pulls. A workspace that is not trusted is left alone."""
    quarry, cursor = smithy.quarry, None
    with smithy.subscribe() as changed:
        while True:
            changed.clear()
            if cursor is not None:
                feed = await quarry.changes(cursor)
                cursor = feed.cursor
                if ids := {c.other or c.id for c in feed.items if c.type != "document"}:
                    await follow_tasks(quarry, ids)
            elif smithy.consent():
                cursor = await quarry.cursor()
                await workflows.advance(quarry)
                due = await plans.auto_complete(quarry, dry_run=True)
                await follow_tasks(quarry, (plan.id for plan in due))
            await changed.wait()
