"""The one state in which a board or a graph shows each task."""

from enum import StrEnum


class Lane(StrEnum):
    BACKLOG = "backlog"
    """Deferred tasks too."""
    WAITING = "waiting"
    """Open, but blocked, scheduled or in a plan that is not active."""
    READY = "ready"
    WORKING = "working"
    REVIEW = "review"
    CLOSED = "closed"


# SQL over `elements`, in which ?1 is the time now.
CONDITIONS = {
    Lane.BACKLOG: "status IN ('backlog', 'deferred')",
    Lane.WAITING: "status = 'open' AND ready_at > ?1",
    Lane.READY: "status = 'open' AND ready_at <= ?1",
    Lane.WORKING: "status = 'in_progress'",
    Lane.REVIEW: "status = 'review'",
    Lane.CLOSED: "status = 'closed'",
}
LANE = (
    f"CASE {' '.join(f'WHEN {test} THEN {lane.value!r}' for lane, test in CONDITIONS.items())} END"
)


def shown(plan: str | None) -> str:
    """The FROM and WHERE of live tasks: all, or those of the plan, which is ?2."""
    live = "type = 'task' AND deleted = 0 AND NOT in_ephemeral"
    if plan is None:
        return f"FROM elements INDEXED BY by_status WHERE {live} AND ?2 IS NULL"
    children = "SELECT blocked FROM edges WHERE blocker = ?2 AND type = 'parent-child'"
    return f"FROM elements INDEXED BY by_id WHERE {live} AND id IN ({children})"
