"""Which tasks wait for which, and the chain that decides when all of it can be done."""

from collections import Counter, defaultdict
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

Link = tuple[str, str]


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
    edges: list[Link]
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
    lanes = dict(await api.query(f"SELECT id, {LANE} {scope} ORDER BY created_at, id", values))
    rows = await api.query(
        "SELECT blocker, blocked FROM edges "
        f"WHERE type = 'blocks' AND blocked IN (SELECT id {scope})",
        values,
    )
    links = [(first, then) for first, then in rows if first in lanes and then in lanes]
    path = _longest_chain([link for link in links if Lane.CLOSED not in map(lanes.get, link)])
    linked = {id for link in links for id in link}
    everything = [id for id in lanes if plan or id in linked]
    drawn = everything
    if len(everything) > params.limit:
        drawn = _nearest(path[: params.limit // 4], links, everything, params.limit)
    tasks = await api.get_many(drawn, Task)
    cut = next((place for place, id in enumerate(path) if id not in tasks), len(path))
    return Graph(
        nodes=[Node(id, tasks[id].title, Lane(lanes[id])) for id in drawn if id in tasks],
        edges=[(first, then) for first, then in links if first in tasks and then in tasks],
        total=len(everything),
        critical_path=path[:cut],
        critical_length=len(path),
    )


def _longest_chain(links: list[Link]) -> list[str]:
    """Two clones can together make a cycle. It never clears, so no chain leads through it."""
    after: dict[str, list[str]] = defaultdict(list)
    for first, then in links:
        after[first].append(then)
    unmet = Counter(then for _, then in links)
    order = [id for id in after if not unmet[id]]
    previous: dict[str, str] = {}
    # Taken breadth first, a task is freed by its deepest blocker, and the deepest task comes last.
    for id in order:
        for then in after.get(id, ()):
            unmet[then] -= 1
            if not unmet[then]:
                previous[then] = id
                order.append(then)
    chain = order[-1:] if previous else []
    while chain and chain[-1] in previous:
        chain.append(previous[chain[-1]])
    return chain[::-1]


def _nearest(start: list[str], links: list[Link], others: list[str], limit: int) -> list[str]:
    neighbours: dict[str, list[str]] = defaultdict(list)
    for first, then in links:
        neighbours[first].append(then)
        neighbours[then].append(first)
    found, seen = list(start), set(start)
    for id in found:
        if len(found) >= limit:
            break
        found += [other for other in neighbours[id] if other not in seen]
        seen.update(neighbours[id])
    return [*found, *(id for id in others if id not in seen)][:limit]
