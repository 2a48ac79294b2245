"""Stores of an awkward shape: a long chain, a wide fan, and many revisions of each task."""

from stoneforge.core.elements import Task
from stoneforge.quarry.api import Quarry
from tests.bench.figures import Figure
from tests.bench.timing import medians, operations, process
from tests.bench.workspaces import repository, write_tasks
from tests.support.team import SF

REVISIONS = 50


def _fresh_clone(root):
    sample = process([*SF, "task", "ready"], root)
    return Figure("fresh clone", sample.wall, cpu=sample.cpu)


async def _graph(bench, shape, count, edges):
    with repository() as root:
        first, *_, last = write_tasks(root, count, edges)
        opened = _fresh_clone(root)
        async with Quarry.open(root) as api:
            new = {"blockedId": (await api.create(Task(title="New"))).id, "blockerId": last}
            calls = [
                ("show the first", "show", {"id": first}),
                ("show the last", "show", {"id": last}),
                ("why the last waits", "dependency.why", {"id": last}),
                ("tree of the first", "dependency.tree", {"id": first}),
                ("critical path", "dependency.graph", {}),
                ("make the last urgent", "update", {"id": last, "priority": 1}),
                ("make the last ordinary", "update", {"id": last, "priority": 3}),
                ("add an edge", "dependency.add", new),
                ("remove it", "dependency.remove", new),
                ("close the first", "task.close", {"id": first}),
                ("reopen it", "task.reopen", {"id": first}),
            ]
            figures = [opened, *await medians(operations(api, calls), bench.few)]
            figures += await medians(operations(api, [("delete it", "delete", {"id": first})]), 1)
    return [each._replace(name=f"{shape}: {each.name}") for each in figures]


async def _revisions(bench, tasks):
    with repository() as root, repository() as clone:
        ids = write_tasks(root, tasks, [])
        async with Quarry.open(root) as api:
            for number in range(1, REVISIONS):
                async with api.write() as batch:
                    for id in ids:
                        await batch.update(id, title=f"Revision {number}")
            calls = [
                ("show", "show", {"id": ids[0]}),
                ("history", "history", {"id": ids[0]}),
                ("close", "task.close", {"id": ids[0]}),
                ("reopen", "task.reopen", {"id": ids[0]}),
            ]
            figures = await medians(operations(api, calls), bench.few)
        (clone / ".stoneforge").mkdir()
        (root / ".stoneforge/sync").rename(clone / ".stoneforge/sync")
        figures.append(_fresh_clone(clone))
    shape = f"{REVISIONS} revisions of {tasks:,} tasks"
    return [each._replace(name=f"{shape}: {each.name}") for each in figures]


async def measure(bench):
    size = max(bench.tasks // 20, 2)
    chain, fan = [(n, n - 1) for n in range(1, size)], [(n + 1, 0) for n in range(size)]
    return [
        *await _graph(bench, f"a chain {size:,} deep", size, chain),
        *await _graph(bench, f"{size:,} dependants", size + 1, fan),
        *await _revisions(bench, max(bench.tasks // 100, 1)),
    ]
