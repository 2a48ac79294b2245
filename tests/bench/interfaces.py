"""The same work in a running process: through Python, the language server and MCP."""

import asyncio
import contextlib
import ctypes
import statistics
import time

import psutil

from stoneforge.quarry.api import Quarry
from tests.agents.test_mcp import client as mcp_client
from tests.bench.editor import editor
from tests.bench.figures import Figure
from tests.bench.timing import Sample, here, in_turn, medians, operations, remote

RECORDED_READY = {10_000: 271}
"""Upstream 1.25.0 in an earlier run, in milliseconds, inside its own process."""


@contextlib.asynccontextmanager
async def _language_server(root):
    """Started, as far as its first page of ready tasks."""
    async with editor(root) as client:
        await client.call("task/ready", limit=100)
        yield client


async def _shared_calls(root):
    """Names, operations and parameters of the work that should not grow with the store."""
    async with Quarry.open(root) as api:
        blocked = (await api.blocked(limit=1)).items[0].id
    return [
        ("ready, a page of 100", "task.ready", {"limit": 100}),
        ("show", "show", {"id": blocked}),
        ("task.create", "task.create", {"title": "A task"}),
    ]


async def python(bench):
    calls = await _shared_calls(bench.root)
    async with Quarry.open(bench.root) as api:
        [whole] = await medians({"ready, whole list": lambda: here(api.ready)}, bench.rounds)
        flat = await medians(operations(api, calls), bench.rounds, flat=True)
    figures = [whole.beside(None, 5, RECORDED_READY.get(bench.tasks)), *flat]
    return [each._replace(name=f"Python: {each.name}") for each in figures]


async def lsp(bench):
    calls, name = await _shared_calls(bench.root), "LSP: ready, whole list"
    async with contextlib.AsyncExitStack() as stack:
        client = await stack.enter_async_context(_language_server(bench.root))

        def trial(op, params):
            async def call():
                return Sample(
                    (await client.timed(f"stoneforge/{op.replace('.', '/')}", **params))[0]
                )

            return call

        trials = {name: trial("task.ready", {})}
        if bench.peer:
            theirs = await stack.enter_async_context(bench.peer.serving(bench.peer_root, "quarry"))
            trials["peer"] = lambda: remote(lambda: theirs.ask("/api/tasks/ready"))
        await _quiet([client.pid, *([theirs.pid] if bench.peer else [])])
        found = await in_turn(trials, bench.rounds)
        flat = []
        for each, op, params in calls:
            flat += await medians({f"LSP: {each}": trial(op, params)}, bench.rounds, flat=True)
    peer = found["peer"].value if bench.peer else None
    whole = found[name].beside(peer, 5, RECORDED_READY.get(bench.tasks))
    return [whole, flat[0]._replace(target=10), *flat[1:]]


async def mcp(bench):
    calls, began = await _shared_calls(bench.root), time.perf_counter()
    async with mcp_client(bench.root) as session:

        def trial(op, params):
            async def call():
                result = await session.call_tool(op.replace(".", "_"), params)
                assert not result.is_error, result

            return lambda: remote(call)

        await session.list_tools()
        await trial(*calls[0][1:])()
        started = Figure("MCP: start to first answer", (time.perf_counter() - began) * 1000)
        whole = {"MCP: ready, whole list": trial("task.ready", {"limit": 2 * bench.tasks})}
        trials = {f"MCP: {name}": trial(op, params) for name, op, params in calls}
        return [
            started._replace(flat=True),
            *await medians(whole, bench.rounds),
            *await medians(trials, bench.rounds, flat=True),
        ]


def _cpu_seconds(pid):
    """By the process's own clock: the ticks that psutil reads are as long as the idle target."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return time.clock_gettime(clock.value)


async def _cpu_percent(pids, seconds):
    before, began = [_cpu_seconds(pid) for pid in pids], time.perf_counter()
    await asyncio.sleep(seconds)
    elapsed = time.perf_counter() - began
    return [100 * (_cpu_seconds(p) - was) / elapsed for p, was in zip(pids, before, strict=True)]


async def _quiet(pids):
    """Wait, for up to 30 s, until these servers have finished what they do as they start."""
    for _ in range(100):
        if not pids or max(await _cpu_percent(pids, 0.3)) < 2:
            return


async def start_and_idle(bench):
    """Each server with its dispatch loop running, and no agent at work."""
    bench.sf("trust", "--yes")
    starts = [lambda: _language_server(bench.root)]
    starts += [lambda: bench.peer.serving(bench.peer_root, "smithy")] * bool(bench.peer)
    times = [[] for _ in starts]
    for last in [False] * (bench.few - 1) + [True]:
        async with contextlib.AsyncExitStack() as stack:
            pids = []
            for start, each in zip(starts, times, strict=True):
                await _quiet(pids)
                began = time.perf_counter()
                pids.append((await stack.enter_async_context(start())).pid)
                each.append((time.perf_counter() - began) * 1000)
            if last:
                await _quiet(pids)
                cpu = await _cpu_percent(pids, 1.5 * bench.rounds)
                memory = [psutil.Process(pid).memory_info().rss / 2**20 for pid in pids]
    rows = [
        ("server start to first answer", [*map(statistics.median, times)], "ms", 900),
        ("idle server, CPU", cpu, "%", 0.1),
        ("idle server, memory", memory, "MiB", 80),
    ]
    return [Figure(name, ours, unit, most, *peer) for name, (ours, *peer), unit, most in rows]
