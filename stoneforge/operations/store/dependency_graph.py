"""Which tasks wait for which, and the chain that decides when all of it can be done."""

from collections import Counter, defaultdict
from itertools import chain, takewhile
from typing import Annotated

from msgspec import Meta

from stoneforge.core.elements import Plan, Task
from stoneforge.core.timestamps import now
from stoneforge.core.wording import one_line
from stoneforge.operations.context import Context
from stoneforge.operations.fields import about
from stoneforge.operations.roles import READERS
from stoneforge.operations.table import Params, Result, operation
from stoneforge.operations.wording import count
from stoneforge.quarry.lanes import LANE, Lane, shown
from stoneforge.quarry.naming import lookup

Link = tuple[int, int]
"""A blocker and the task that waits for it, numbered by age. Random ids are slower to look up."""


class Show(Params, frozen=True):
    plan: Annotated[str | None, about("Only this plan, with its closed tasks too.")] = None
    limit: Annotated[int, Meta(ge=4, le=1000), about("Most tasks to give.")] = 40


class Node(Result, frozen=True):
    id: str
    title: str
    lane: Lane


class Graph(Result, frozen=True):
    nodes: list[Node]
    """All, or else the start of the critical path and the tasks nearest to it."""
    edges: list[tuple[str, str]]
    """Each is a blocker, then the task that waits for it."""
    total: int
    critical_path: list[str]
    """As much of it, from its start, as is in `nodes`."""
    critical_length: int


def _readable(graph: Graph) -> str:
    if not graph.critical_path:
        return "No unfinished task waits for another."
    nodes = {node.id: node for node in graph.nodes}
    lines = [f"  {id}  {nodes[id].lane:8}{one_line(nodes[id].title)}" for id in graph.critical_path]
    more = graph.critical_length - len(lines)
    heading = f"The critical path has {count(graph.critical_length, 'task')}:"
    return "\n".join([heading, *lines, *([f"  and {more:,} more"] if more else [])])


@operation("dependency.graph", roles=READERS, flags={"limit": "-l"}, say=_readable)
async def graph(ctx: Context, params: Show) -> Graph:
    """Show the critical path: the longest chain of unfinished tasks that wait for each other."""
    api = ctx.quarry
    plan = (await lookup(api, Plan, params.plan)).id if params.plan else None
    scope = shown(plan) + ("" if plan else " AND status != 'closed'")
    values = (now(), plan)
    rows = await api.query(f"SELECT id, {LANE} {scope} ORDER BY created_at, id", values)
    ids = [id for id, _ in rows]
    blockers = await api.query(
        "SELECT blocked, group_concat(blocker, ' ') FROM edges "
        f"WHERE type = 'blocks' AND blocked IN (SELECT id {scope}) GROUP BY blocked",
        values,
    )
    links = _numbered(ids, dict(blockers))
    closed = {n for n, (_, lane) in enumerate(rows) if lane == Lane.CLOSED} if plan else set()
    path = _longest_chain([link for link in links if closed.isdisjoint(link)])
    everything = list(range(len(ids))) if plan else sorted(set(chain.from_iterable(links)))
    drawn = everything
    if len(everything) > params.limit:
        drawn = _nearest(path[: params.limit // 4], links, everything, params.limit)
    found = await api.get_many([ids[n] for n in drawn], Task)
    nodes = {
        n: Node(ids[n], task.title, Lane(rows[n][1])) for n in drawn if (task := found.get(ids[n]))
    }
    return Graph(
        nodes=list(nodes.values()),
        edges=[(ids[a], ids[b]) for a, b in links if a in nodes and b in nodes],
        total=len(everything),
        critical_path=[ids[n] for n in takewhile(nodes.__contains__, path)],
        critical_length=len(path),
    )


def _numbered(ids: list[str], blockers: dict[str, str]) -> list[Link]:
    number = {id: n for n, id in enumerate(ids)}
    return [
        (number[first], then)
        for then, id in enumerate(ids)
        for first in blockers.get(id, "").split()
        if first in number
    ]


def _longest_chain(links: list[Link]) -> list[int]:
    """Two clones can together make a cycle. It never clears, so no chain leads through it."""
    after: dict[int, list[int]] = defaultdict(list)
    for first, then in links:
        after[first].append(then)
    unmet = Counter(then for _, then in links)
    order = [n for n in after if not unmet[n]]
    previous: dict[int, int] = {}
    # Taken breadth first, a task is freed by its deepest blocker, and the deepest task comes last.
    for n in order:
        for then in after.get(n, ()):
            unmet[then] -= 1
            if not unmet[then]:
                previous[then] = n
                order.append(then)
    path = order[-1:] if previous else []
    while path and path[-1] in previous:
        path.append(previous[path[-1]])
    return path[::-1]


def _nearest(start: list[int], links: list[Link], others: list[int], limit: int) -> list[int]:
    neighbours: dict[int, list[int]] = defaultdict(list)
    for first, then in links:
        neighbours[first].append(then)
        neighbours[then].append(first)
    found, seen = list(start), set(start)
    for n in found:
        if len(found) >= limit:
            break
        found += [other for other in neighbours[n] if other not in seen]
        seen.update(neighbours[n])
    return [*found, *(n for n in others if n not in seen)][:limit]
