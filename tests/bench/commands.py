"""The command line: the first command in a fresh clone, and the everyday ones after it."""

import json
import shutil
import statistics
import sys

from tests.bench.figures import Figure
from tests.bench.timing import in_turn, process

IMPORTS = "import asyncio, aiosqlite, click, msgspec"
LIBRARIES = {
    "importing the libraries": IMPORTS,
    "importing them with no collector": f"import gc; gc.disable(); {IMPORTS}; gc.freeze()",
}
READY = ("task", "ready", "--json")
# Upstream 1.25.0 in an earlier run, in milliseconds, by the number of tasks.
RECORDED_IMPORT = {10_000: 2_730, 100_000: 34_000}
RECORDED_READY = {10_000: 412, 100_000: 1_450}
RECORDED_ON_NODE = 220


def forget(root):
    shutil.rmtree(root / ".git/stoneforge", ignore_errors=True)
    for path in root.glob(".stoneforge/cache.db*"):
        path.unlink()


def _ids(sample):
    return {task["id"] for task in json.loads(sample.result)["data"]}


def _middle(samples, field):
    return statistics.median(getattr(each, field) for each in samples) if samples else None


async def fresh_clone(bench):
    """Leaves both workspaces imported, and upstream's tuned, for the other groups."""
    peer, there, ours, theirs = bench.peer, bench.peer_root, [], []
    for _ in range(bench.few):
        forget(bench.root)
        ours.append(bench.sf(*READY))
        if peer:
            peer.clone(bench.root, there)
            theirs.append(peer.sf(there, "import", "--quiet"))
    ready = _ids(ours[0])
    time = Figure("fresh clone to ready", _middle(ours, "wall"), cpu=_middle(ours, "cpu"))
    memory = Figure("fresh clone, peak memory", _middle(ours, "peak_mb"), "MB", 500)
    figures = [
        time.beside(_middle(theirs, "wall"), 2, RECORDED_IMPORT.get(bench.tasks)),
        memory.beside(_middle(theirs, "peak_mb")),
    ]
    left_out = Figure("ready tasks that the list leaves out", 0, "tasks", 0)
    total = json.loads(bench.sf("stats", "--json").result)["data"]["readyTasks"]
    left_out = left_out._replace(value=total - len(ready))
    if peer:
        peer.tune(there)
        peer.sf(there, "doctor", "--fix")  # Its import leaves out which tasks are blocked.
        peer.tune(there)
        listed = _ids(peer.sf(there, *READY))
        assert listed <= ready, "the two disagree on what is ready"
        left_out = left_out.beside(len(ready - listed))
    return [*figures, left_out]


def _beyond_the_libraries(bench, name, args):
    """In many pairs, since one start of Python differs from the next by more than the target."""
    floor = [sys.executable, "-c", IMPORTS]
    gaps = [bench.sf(*args).wall - process(floor, bench.root).wall for _ in range(7 * bench.rounds)]
    return Figure(f"{name}, beyond the libraries", statistics.median(gaps), target=35)


async def everyday(bench):
    blocked = bench.sf("task", "blocked", "-q").result.split()[0].decode()
    single = {
        "sf task create": ("task", "create", "--title", "A task"),
        "sf show": ("show", blocked),
    }
    trials = {
        name: lambda code=code: process([sys.executable, "-c", code], bench.root)
        for name, code in LIBRARIES.items()
    }
    for name, args in (single | {"sf task ready --json": READY}).items():
        trials[name] = lambda args=args: bench.sf(*args)
        for key, peer in (("peer", bench.peer), ("node", name in single and bench.node_peer)):
            if peer:
                trials[name, key] = lambda peer=peer, args=args: peer.sf(bench.peer_root, *args)
    found = await in_turn(trials, bench.rounds)

    def upstream(*key):
        return found[key].value if key in found else None

    name = "sf task ready --json"
    figures = [
        found[name].beside(upstream(name, "peer"), 2, RECORDED_READY.get(bench.tasks)),
        *(found[name] for name in LIBRARIES),
    ]
    for name, args in single.items():
        ours = found[name]
        on_node = ours._replace(name=f"{name}, beside Node")
        figures += [
            ours._replace(flat=True).beside(upstream(name, "peer")),
            on_node.beside(upstream(name, "node"), 1, RECORDED_ON_NODE),
            _beyond_the_libraries(bench, name, args),
        ]
    return [
        *figures,
        *(await in_turn({"sf --help": lambda: bench.sf("--help")}, bench.few)).values(),
    ]
