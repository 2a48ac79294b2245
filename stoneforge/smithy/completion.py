"""Plans and workflows follow their tasks."""

from collections.abc import Sequence, Set

from stoneforge.core.elements import Plan, PlanStatus, Workflow
from stoneforge.quarry import plans, workflows
from stoneforge.quarry.api import Quarry
from stoneforge.quarry.changes import Change
from stoneforge.storage.cache import json_list

_ABOVE = """
WITH RECURSIVE up(id) AS (SELECT value FROM json_each(?) UNION
    SELECT blocker FROM up JOIN edges ON blocked = up.id WHERE edges.type = 'parent-child')
SELECT id FROM up CROSS JOIN elements USING (id) WHERE type IN ('plan', 'workflow')
"""


async def follow(quarry: Quarry, changes: Sequence[Change]) -> bool:
    """Bring up to date what is above the tasks that changed. Gives whether anything was written.

    A change to a plan itself does not count, so that the human can activate it to add more.
    """
    tasks = [change for change in changes if change.type == "task" and not change.edge]
    here = {change.id for change in tasks if "status" in change.fields}
    moved = here | {change.id for change in tasks if not change.local}
    moved |= {change.other for change in changes if change.other and not change.created}
    above = [id for (id,) in await quarry.query(_ABOVE, (json_list(moved),))] if moved else []
    written = False
    for id, each in (await quarry.get_many(above)).items() if above else ():
        if isinstance(each, Workflow):
            written |= bool(await workflows.advance(quarry, id))
        elif await _due(quarry, id, here):
            async with quarry.write() as batch:
                if status := await _due(quarry, id, here):
                    await batch.update(id, status=status)
            written = True
    return written


async def _due(quarry: Quarry, id: str, moved_here: Set[str]) -> PlanStatus | None:
    plan = await quarry.find(id, Plan)
    if plan is None or plan.status not in (PlanStatus.ACTIVE, PlanStatus.COMPLETED):
        return None
    unfinished = await plans.unfinished(quarry, id)
    if plan.status is PlanStatus.ACTIVE:
        return PlanStatus.COMPLETED if unfinished == set() else None
    # Only for what was reopened here, since activating a plan accepts its open tasks.
    return PlanStatus.ACTIVE if unfinished and unfinished <= moved_here else None
