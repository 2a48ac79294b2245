"""Reading the dependency graph: edges, cycles, trees, and why something is blocked."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from stoneforge.core.codec import to_edge
from stoneforge.core.edges import BLOCKING, ApprovalGate, Edge, ExternalGate, TimerGate, read_gate
from stoneforge.core.elements import Element
from stoneforge.core.errors import ErrorCode, StoneforgeError
from stoneforge.core.timestamps import now
from stoneforge.quarry import lookup
from stoneforge.storage.cache import Database
from stoneforge.storage.derived import UNMET

MAX_TREE_DEPTH = 100
_EDGE = "e.blocked, e.blocker, e.type, e.created_at, e.created_by, e.body"
_BLOCKING = "+type IN ('blocks', 'parent-child', 'awaits')"


class CycleCheck(Struct, frozen=True, rename="camel"):
    has_cycle: bool
    cycle_path: list[str] | None
    """From the blocked element, through what each one waits for, back to itself."""
    nodes_visited: int
    depth_limit_reached: bool


class Node(Struct, rename="camel"):
    element: Element
    via: str | None = None
    """The type of the edge that leads here."""
    dependencies: list["Node"] = []
    dependents: list["Node"] = []
    repeated: bool = False
    """Already shown with its branches, nearer the root."""
    truncated: bool = False
    """Has branches beyond the depth asked for."""


class Tree(Struct, frozen=True, rename="camel"):
    root: Node
    dependency_depth: int
    dependent_depth: int
    node_count: int


class Cause(Struct, frozen=True):
    """`id` waits for `blocker`. A root cause waits for nothing itself: it is where to act."""

    id: str
    blocker: str
    type: str
    reason: str
    depth: int
    root: bool


def edges(db: Database, where: str, *values: object) -> list[Edge]:
    rows = db.execute(f"SELECT {_EDGE} FROM edges e WHERE {where} ORDER BY created_at", values)
    return list(map(_edge, rows))


def find_edge(db: Database, blocked: str, blocker: str, type: str) -> Edge | None:
    ends = sorted((blocked, blocker)) if type == "relates-to" else (blocked, blocker)
    return next(iter(edges(db, "(blocked, blocker, type) = (?, ?, ?)", *ends, type)), None)


def edges_at(db: Database, id: str, end: str, type: str | None = None) -> list[Edge]:
    """The edges whose `end` is this element. `relates-to` has no direction, so counts from both."""
    other = "blocker" if end == "blocked" else "blocked"
    where = f"({end} = ?1 AND coalesce(?2, type) = type)"
    if type == "relates-to" or (type is None and end == "blocked"):
        where += f" OR ({other} = ?1 AND type = 'relates-to')"
    elif type is None:
        where += " AND type != 'relates-to'"
    return edges(db, where, id, type)


def neighbours(db: Database, id: str, end: str, type: str) -> list[Element]:
    """The elements at the far end of the edges whose `end` this one is, oldest edge first."""
    other = "blocker" if end == "blocked" else "blocked"
    rows = db.execute(
        f"SELECT {other} FROM edges WHERE {end} = ? AND type = ? ORDER BY created_at", (id, type)
    )
    return list(lookup.find_many(db, [far for (far,) in rows], Element).values())


def detect_cycle(db: Database, blocked: str, blocker: str, type: str, depth: int) -> CycleCheck:
    if type not in BLOCKING:
        return CycleCheck(False, None, 0, False)
    came_from: dict[str, str] = {}
    visited = 0
    for id, distance in _walk(db, blocker, "blocked", came_from):
        if distance > depth:
            return CycleCheck(False, None, visited, True)
        visited += 1
        if id == blocked:
            return CycleCheck(True, [blocked, *reversed(_trail(id, came_from))], visited, False)
    return CycleCheck(False, None, visited, False)


def cycle_through(db: Database, blocked: str, blocker: str) -> list[str] | None:
    """The cycle that this edge closes, at any depth. Both ends search, so the shorter decides."""
    ahead: dict[str, str] = {}
    behind: dict[str, str] = {}
    walks = _walk(db, blocker, "blocked", ahead), _walk(db, blocked, "blocker", behind)
    for (forward, _), (backward, _) in zip(*walks, strict=False):
        if forward == blocked:
            return [blocked, *reversed(_trail(forward, ahead))]
        if backward == blocker:
            return [blocked, *_trail(backward, behind)]
    return None


def cycles(db: Database) -> list[list[str]]:
    """Cycles of blocking edges that share no element. Only a merge can bring one in."""
    waits_for: dict[str, list[str]] = {}
    for blocked, blocker in db.execute(f"SELECT blocked, blocker FROM edges WHERE {_BLOCKING}"):
        waits_for.setdefault(blocked, []).append(blocker)
    found = []
    for start in list(waits_for):
        # A depth-first walk that uses up each element's edges as it goes.
        path = {start: waits_for.pop(start)} if start in waits_for else {}
        while path:
            remaining = path[next(reversed(path))]
            if not remaining:
                path.popitem()
            elif (id := remaining.pop()) in path:
                cycle = [id]
                while (last := path.popitem()[0]) != id:
                    cycle.append(last)
                found.append([id, *reversed(cycle)])
            elif id in waits_for:
                path[id] = waits_for.pop(id)
    return found


def tree(db: Database, id: str, depth: int) -> Tree:
    if not 0 <= depth <= MAX_TREE_DEPTH:
        raise StoneforgeError(ErrorCode.INVALID_INPUT, f"depth must be from 0 to {MAX_TREE_DEPTH}.")
    root = Node(lookup.get(db, id, Element))
    everyone = {root.element.id}
    deepest = {"blocked": 0, "blocker": 0}
    for end in deepest:
        seen, queue = {root.element.id}, deque([(root, 0)])
        while queue:
            node, level = queue.popleft()
            deepest[end] = level
            # Informational edges are shown at the root, but say nothing about what lies beyond.
            if node.repeated or (node is not root and node.via not in BLOCKING):
                continue
            found = edges_at(db, node.element.id, end)
            for edge in (e for e in found if node is root or e.type in BLOCKING):
                if level == depth:
                    node.truncated = True
                elif element := lookup.find(db, _far_end(edge, node.element.id), Element):
                    child = Node(element, edge.type, repeated=element.id in seen)
                    (node.dependencies if end == "blocked" else node.dependents).append(child)
                    everyone.add(element.id)
                    if edge.type in BLOCKING:
                        seen.add(element.id)
                    queue.append((child, level + 1))
    return Tree(root, deepest["blocked"], deepest["blocker"], len(everyone))


def why_blocked(db: Database, id: str, limit: int | None) -> list[Cause]:
    """Every unmet edge on the way to the root causes, each followed by what lies behind it."""
    at = now()

    def unmet(id: str) -> list[Edge]:
        rows = db.execute(
            f"SELECT {_EDGE} FROM edges e LEFT JOIN elements b ON b.id = e.blocker "
            f"WHERE e.blocked = :id AND {UNMET} ORDER BY e.created_at DESC, e.blocker",
            {"id": id, "now": at},
        )
        return list(map(_edge, rows))

    start = lookup.get(db, id, Element)
    waiting = db.execute("SELECT blocked_until > ? FROM elements WHERE id = ?", (at, start.id))
    stack = [(edge, 0) for edge in unmet(start.id)] if waiting.fetchone()[0] else []
    causes: list[Cause] = []
    seen, trail = {start.id}, {start.id: None}
    while stack and len(causes) != limit:
        edge, depth = stack.pop()
        while len(trail) > depth + 1:
            trail.popitem()
        behind = [] if edge.type == "awaits" else unmet(edge.blocker_id)
        circular = bool(behind) and edge.blocker_id in trail
        reason = _reason(db, edge) + (", which closes a cycle" if circular else "")
        root = circular or not behind
        causes.append(Cause(edge.blocked_id, edge.blocker_id, edge.type, reason, depth, root))
        if behind and edge.blocker_id not in seen:
            seen.add(edge.blocker_id)
            trail[edge.blocker_id] = None
            stack += [(further, depth + 1) for further in behind]
    return causes


def _reason(db: Database, edge: Edge) -> str:
    if edge.type != "awaits":
        blocker = lookup.get(db, edge.blocker_id, Element)
        status = getattr(blocker, "status", blocker.type)
        named = f"{blocker.id} “{blocker.label}”"
        if edge.type == "blocks":
            return f"waits for {named} ({status})"
        if blocker.type in ("plan", "workflow"):
            return f"is in the blocked {blocker.type} {named}"
        return f"waits for its parent {named} ({status})"
    try:
        gate = read_gate(edge.metadata)
    except StoneforgeError:
        return "waits at a gate that cannot be read"
    if isinstance(gate, TimerGate):
        return f"waits until {gate.wait_until}"
    if isinstance(gate, ApprovalGate):
        pending = [id for id in gate.required_approvers if id not in gate.current_approvers]
        people = lookup.find_many(db, pending, Element)
        names = ", ".join(people[id].label if id in people else id for id in pending)
        return f"waits for approval ({gate.given} of {gate.needed}) from {names}"
    if isinstance(gate, ExternalGate):
        return f"waits for {gate.external_system} {gate.external_id}"
    return f"waits for the webhook {gate.callback_id or gate.webhook_url or ''}".rstrip()


def _edge(row: tuple[Any, ...]) -> Edge:
    blocked, blocker, type, at, by, body = row
    if body:
        return to_edge(msgspec.json.decode(body))
    return Edge(blocked_id=blocked, blocker_id=blocker, type=type, created_at=at, created_by=by)


def _far_end(edge: Edge, id: str) -> str:
    return edge.blocker_id if edge.blocked_id == id else edge.blocked_id


def _walk(
    db: Database, start: str, end: str, came_from: dict[str, str]
) -> Iterator[tuple[str, int]]:
    """Breadth first along blocking edges, leaving each element by the edges whose `end` it is."""
    other = "blocker" if end == "blocked" else "blocked"
    sql = f"SELECT {other} FROM edges WHERE {end} = ? AND {_BLOCKING}"
    queue = deque([(start, 0)])
    while queue:
        id, distance = queue.popleft()
        yield id, distance
        for (following,) in db.execute(sql, (id,)).fetchall():
            if following != start and following not in came_from:
                came_from[following] = id
                queue.append((following, distance + 1))


def _trail(id: str, came_from: dict[str, str]) -> list[str]:
    trail = [id]
    while trail[-1] in came_from:
        trail.append(came_from[trail[-1]])
    return trail
