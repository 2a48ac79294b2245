"""Timing commands and calls, in turn, so that a drift in the machine's speed touches all alike."""

import inspect
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from stoneforge.operations.context import Context
from stoneforge.operations.table import invoke, to_json
from tests.bench.figures import Figure

STOPWATCH = [sys.executable, "-IS", Path(__file__).with_name("stopwatch.py")]


class Sample(NamedTuple):
    wall: float
    cpu: float | None = None
    peak_mb: float | None = None
    result: object = None


def process(command, root, env=None):
    """Run a command to its end. The result is what it printed."""
    with tempfile.NamedTemporaryFile() as output:
        done = subprocess.run(
            [*STOPWATCH, output.name, *command],
            cwd=root,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        assert done.returncode == 0, (command, done.stderr[-2000:], output.read(2000))
        return Sample(*map(float, done.stdout.split()), output.read())


async def _settled(value):
    return await value if inspect.isawaitable(value) else value


async def here(work):
    """Time a function, which may be async, that works in this process."""
    began, used = time.perf_counter(), time.process_time()
    result = await _settled(work())
    wall, cpu = time.perf_counter() - began, time.process_time() - used
    return Sample(wall * 1000, cpu * 1000, result=result)


async def remote(request):
    """Time a request that another process answers."""
    return (await here(request))._replace(cpu=None)


def operation(ctx, name, /, **params):
    """A trial of one operation in this process, as far as its result in JSON."""

    async def call():
        return to_json(await invoke(ctx, name, params))

    return lambda: here(call)


async def in_turn(trials, rounds):
    """Run each named trial, which gives a Sample, once a round. Gives their medians, by name."""
    samples = {name: [] for name in trials}
    for _ in range(rounds):
        for name, trial in trials.items():
            samples[name].append((await _settled(trial()))._replace(result=None))
    return {name: _median(name, each) for name, each in samples.items()}


def _median(name, samples):
    cpu = None if samples[0].cpu is None else statistics.median(each.cpu for each in samples)
    return Figure(name, statistics.median(each.wall for each in samples), cpu=cpu)


async def medians(trials, rounds, **fields):
    return [each._replace(**fields) for each in (await in_turn(trials, rounds)).values()]


def operations(api, calls):
    """Trials, from a name, an operation and its parameters each."""
    return {name: operation(Context(api), op, **params) for name, op, params in calls}
