"""Counts of what the store holds."""

from stoneforge.operations.context import Context
from stoneforge.operations.roles import READERS
from stoneforge.operations.table import Params, Result, operation


class Stats(Result, frozen=True):
    ready_tasks: int
    blocked_tasks: int
    tasks_by_status: dict[str, int]
    elements_by_type: dict[str, int]
    dependencies_by_type: dict[str, int]


@operation("stats", roles=READERS)
async def stats(ctx: Context, params: Params) -> Stats:
    """Count tasks, elements and dependencies."""
    api = ctx.quarry
    counts = await api.counts()
    elements = await api.query("SELECT type, count(*) FROM elements WHERE deleted = 0 GROUP BY 1")
    edges = await api.query("SELECT type, count(*) FROM edges GROUP BY 1")
    return Stats(counts.ready, counts.blocked, counts.by_status, dict(elements), dict(edges))
