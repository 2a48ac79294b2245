"""How fast the store is: from a fresh clone, at the command line, and in a running process.

python -m tests.bench.store [TASKS ...] [--only GROUP ...]

Each group is a function that returns Figures. `measure` and `measure_shapes` run them all.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from stoneforge.core.elements import Plan, Task
from stoneforge.operations.context import Context
from stoneforge.operations.table import invoke, to_json
from stoneforge.quarry.api import Quarry
from tests.bench.gen_workspace import edge, element

SIZES = (1_000, 10_000, 100_000)
ROUNDS = 9
SF = [sys.executable, "-m", "stoneforge"]
LIBRARIES = [sys.executable, "-c", "import asyncio, aiosqlite, click, msgspec"]
# In milliseconds, by the number of tasks. Each is a ratio to upstream, as docs/performance.md says.
TARGETS = {
    "fresh clone to ready": {10_000: 1365, 100_000: 17_000},
    "sf task ready --json": {10_000: 206, 100_000: 725},
    "sf task create": dict.fromkeys(SIZES, 220),
    "sf show": dict.fromkeys(SIZES, 220),
    "sf task create, beyond the libraries": dict.fromkeys(SIZES, 35),
    "sf show, beyond the libraries": dict.fromkeys(SIZES, 35),
    "ready, whole list": {10_000: 54},
    "ready, a page of 100": dict.fromkeys(SIZES, 10),
}


class Figure(NamedTuple):
    name: str
    tasks: int
    wall_ms: float
    cpu_ms: float
    peak_mb: float | None = None

    @property
    def target_ms(self):
        return TARGETS.get(self.name, {}).get(self.tasks)

    def __str__(self):
        line = f"{self.name:46}{self.tasks:>8,}{self.wall_ms:>11,.1f}{self.cpu_ms:>11,.1f}"
        line += f"{self.peak_mb:>9,.0f}" if self.peak_mb else " " * 9
        if self.target_ms:
            line += f"{self.target_ms:>9,}  {'met' if self.wall_ms <= self.target_ms else 'MISSED'}"
        return line.rstrip()


HEADING = f"{'':46}{'tasks':>8}{'wall ms':>11}{'CPU ms':>11}{'peak MB':>9}{'target':>9}"


def _median(name, tasks, samples):
    return Figure(name, tasks, *map(statistics.median, zip(*samples, strict=True)))


def _process(command, root):
    """Wall time, CPU time and peak memory of one command, with bytecode cached as usual."""
    unwanted = ("PYTHONDONTWRITEBYTECODE", "STONEFORGE_", "SF_")
    environment = {k: v for k, v in os.environ.items() if not k.startswith(unwanted)}
    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = subprocess.Popen(command, cwd=root, env=environment, **quiet)
    _, status, used = os.wait4(child.pid, 0)
    wall, child.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
    assert child.returncode == 0, command
    peak = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return wall * 1000, (used.ru_utime + used.ru_stime) * 1000, peak


async def _call(api, operation, params):
    """Wall and CPU time of one operation, with its result as JSON."""
    began, used = time.perf_counter(), time.process_time()
    to_json(await invoke(Context(api), operation, params))
    return (time.perf_counter() - began) * 1000, (time.process_time() - used) * 1000


async def _calls(api, tasks, calls, rounds=3):
    """Each call is a name, an operation and its parameters. They are made in turn, repeatedly."""
    samples = {name: [] for name, _, _ in calls}
    for _ in range(rounds):
        for name, operation, params in calls:
            samples[name].append(await _call(api, operation, params))
    return [_median(name, tasks, each) for name, each in samples.items()]


@contextmanager
def _repository() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "init", "-q", folder], check=True)
        yield Path(folder).resolve()


@contextmanager
def workspace(tasks) -> Iterator[Path]:
    """A repository with generated sync files, which nothing has opened yet."""
    with _repository() as root:
        generator = Path(__file__).with_name("gen_workspace.py")
        subprocess.run([sys.executable, generator, root, str(tasks)], check=True)
        (root / ".stoneforge/config.yaml").write_text("merge:\n  test_command: make test\n")
        yield root


def fresh_clone(root, tasks):
    """The first two commands in a workspace that has never been opened."""
    _process([*SF, "task", "ready", "--help"], root)
    return [
        Figure("fresh clone to ready", tasks, *_process([*SF, "task", "ready", "--json"], root)),
        Figure("first search", tasks, *_process([*SF, "search", "deadlock"], root)),
    ]


def commands(root, tasks):
    listed = subprocess.check_output([*SF, "task", "blocked", "-q"], cwd=root, text=True)
    lines = {
        "importing the libraries": LIBRARIES,
        "sf task create": [*SF, "task", "create", "A task"],
        "sf show": [*SF, "show", listed.split()[0]],
        "sf task ready --json": [*SF, "task", "ready", "--json"],
        "sf task ready": [*SF, "task", "ready"],
        "sf task list": [*SF, "task", "list"],
        "sf --help": [*SF, "--help"],
    }
    # In turn, so that a drift in the machine's speed touches all alike.
    rounds = [[_process(line, root) for line in lines.values()] for _ in range(ROUNDS)]
    figures = [_median(name, tasks, [each[n] for each in rounds]) for n, name in enumerate(lines)]
    floor = figures[0]
    return figures + [
        Figure(
            f"{each.name}, beyond the libraries",
            *(tasks, each.wall_ms - floor.wall_ms, each.cpu_ms - floor.cpu_ms),
        )
        for each in figures[1:3]
    ]


async def ready(root, tasks):
    calls = [
        ("ready, whole list", "task.ready", {}),
        ("ready, a page of 100", "task.ready", {"limit": 100}),
    ]
    async with Quarry.open(root) as api:
        return await _calls(api, tasks, calls, ROUNDS)


async def verbs(root, tasks):
    """The other verbs in a running process: first those on one element, then those on all."""
    async with Quarry.open(root) as api:
        blocked = (await api.blocked(limit=1)).items[0].id
        free = (await api.ready(status="open", limit=1)).items[0].id
        plan = (await api.list(Plan, limit=1)).items[0].id
        new = (await invoke(Context(api), "task.create", {"title": "New"})).id
        reader = (await invoke(Context(api), "entity.register", {"name": f"r{new[3:]}"})).id
        pair, text = {"blockedId": new, "blockerId": blocked}, {"content": "Some words"}
        one = [
            ("task.create", {"title": "A task", "description": "Text", "blockedBy": [blocked]}),
            ("show", {"id": blocked}),
            ("history", {"id": blocked}),
            ("task.close", {"id": free}),
            ("task.reopen", {"id": free}),
            ("task.describe", {"id": new, "append": True, **text}),
            ("dependency.add", pair),
            ("dependency.remove", pair),
            ("dependency.check", pair),
            *((f"dependency.{verb}", {"id": blocked}) for verb in ("list", "tree", "why")),
            ("plan.show", {"id": plan}),
            ("plan.create", {"title": "A plan"}),
            ("document.create", {"title": "A document", **text}),
            ("docs.init", {}),
            ("docs.dir", {}),
            ("message.send", {"to": reader, **text}),
            ("inbox.list", {"entity": reader}),
            ("inbox.read-all", {"entity": reader}),
            ("sync.export", {}),
        ]
        paged = ["list", "task.list", "task.blocked", "task.backlog", "plan.list", "document.list"]
        every = [*paged, "task.board", "dependency.graph", "stats", "sync.status", "doctor"]
        calls = [(name, name, params) for name, params in one]
        calls += [(f"{name}, 20 rows", name, {"limit": 20}) for name in paged]
        calls += [(name, name, {}) for name in every]
        calls += [
            ("search, a rare word", "search", {"query": "deadlockdeadlock"}),
            ("search, a word in every task", "search", {"query": "criteria"}),
            ("plan.auto-complete", "plan.auto-complete", {"dryRun": True}),
        ]
        with tempfile.TemporaryDirectory() as folder:
            slow = [
                ("sync.export, a snapshot", "sync.export", {"output": folder}),
                ("sync.import, nothing new", "sync.import", {}),
                ("purge", "purge", {"id": new}),
            ]
            return await _calls(api, tasks, calls) + await _calls(api, tasks, slow, rounds=1)


def _write_tasks(root, count, edges):
    ids = [f"el-t{n:05}" for n in range(count)]
    records = {
        "elements": [element(id, "task", n, title=f"Task {n}") for n, id in enumerate(ids)],
        "dependencies": [edge(ids[waiter], ids[first], "blocks", 0) for waiter, first in edges],
    }
    (root / ".stoneforge/sync").mkdir(parents=True)
    for name, lines in records.items():
        text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
        (root / f".stoneforge/sync/{name}.jsonl").write_text(text)
    return ids


async def _graph(shape, count, edges):
    with _repository() as root:
        first, *_, last = _write_tasks(root, count, edges)
        opened = Figure("fresh clone", count, *_process([*SF, "task", "ready"], root))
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
            figures = [opened, *await _calls(api, count, calls)]
            figures += await _calls(api, count, [("delete it", "delete", {"id": first})], 1)
    return [each._replace(name=f"{shape}: {each.name}") for each in figures]


async def chain(depth=5_000):
    return await _graph("chain", depth, [(n, n - 1) for n in range(1, depth)])


async def fan(dependants=5_000):
    return await _graph("fan", dependants + 1, [(n + 1, 0) for n in range(dependants)])


async def revisions(tasks=1_000, each=50):
    with _repository() as root, _repository() as clone:
        ids = _write_tasks(root, tasks, [])
        async with Quarry.open(root) as api:
            for number in range(1, each):
                async with api.write() as batch:
                    for id in ids:
                        await batch.update(id, title=f"Revision {number}")
            calls = [
                ("show", "show", {"id": ids[0]}),
                ("history", "history", {"id": ids[0]}),
                ("close", "task.close", {"id": ids[0]}),
                ("reopen", "task.reopen", {"id": ids[0]}),
            ]
            figures = await _calls(api, tasks, calls)
        (clone / ".stoneforge").mkdir()
        (root / ".stoneforge/sync").rename(clone / ".stoneforge/sync")
        figures.append(Figure("fresh clone", tasks, *_process([*SF, "task", "ready"], clone)))
    return [figure._replace(name=f"{each} revisions: {figure.name}") for figure in figures]


GROUPS = {"fresh-clone": fresh_clone, "commands": commands, "ready": ready, "verbs": verbs}


def measure(tasks, groups=tuple(GROUPS)) -> Iterator[Figure]:
    with workspace(tasks) as root:
        for name in filter(groups.__contains__, GROUPS):
            figures = GROUPS[name](root, tasks)
            yield from asyncio.run(figures) if asyncio.iscoroutine(figures) else figures


def measure_shapes() -> Iterator[Figure]:
    for shape in (chain, fan, revisions):
        yield from asyncio.run(shape())


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tasks", type=int, nargs="*", default=SIZES)
    everything = [*GROUPS, "shapes"]
    parser.add_argument("--only", nargs="+", choices=everything, default=everything)
    arguments = parser.parse_args()
    runs = [measure(tasks, arguments.only) for tasks in arguments.tasks]
    runs *= arguments.only != ["shapes"]
    print(HEADING)
    for figures in runs + [measure_shapes()] * ("shapes" in arguments.only):
        for figure in figures:
            print(figure, flush=True)


if __name__ == "__main__":
    main()
