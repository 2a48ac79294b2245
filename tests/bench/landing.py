"""What landing costs: test runs for a batch, and time on a large repository."""

import asyncio
import os
import time
from contextlib import contextmanager
from unittest import mock

from stoneforge.storage.git import Git
from tests.bench.figures import Figure
from tests.bench.workspaces import file_name, repository
from tests.landing.forge import open_forge
from tests.support.waiting import until


@contextmanager
def timed(figures, name):
    """Adds the wall time, the CPU time with that of child processes, and the calls of git."""
    with mock.patch.object(Git, "__call__", autospec=True, side_effect=Git.__call__) as calls:
        began, used = time.perf_counter(), sum(os.times()[:4])
        yield
        wall, cpu = time.perf_counter() - began, sum(os.times()[:4]) - used
        figures.append(Figure(name, wall * 1000, cpu=cpu * 1000))
        figures.append(Figure(f"{name}: git", calls.call_count, "calls"))


async def sixteen_tasks(bench):
    """From 16 finished tasks to all landed and cleaned up. The test command takes no time."""
    figures, size = [], min(16, bench.tasks // 16)
    for name, culprit, most in (("all green", None, 3), ("one culprit", size * 2 // 3, 10)):
        name = f"{size} finished tasks, {name}"
        with repository(min(bench.tasks, 500)) as repo:
            async with open_forge(repo, check="! grep -q BAD *.txt /dev/null") as forge:
                for n in range(size):
                    await forge.submit(f"Task {n}", {f"{n}.txt": "BAD" if n == culprit else "x"})
                with timed(figures, name):
                    batch = await forge.call("merge.all")
                assert batch.merged_count == size - (culprit is not None)
                figures.append(Figure(f"{name}: tests", len(forge.runs), "runs", most))
    return figures


async def large_repository(bench):
    """Each step of one task, beside the `git worktree add` that nothing can do without."""
    files = bench.tasks // 2
    figures, name = [], f"{files:,} files"
    with repository(files) as repo:
        async with open_forge(repo, check="true") as forge:
            with timed(figures, f"{name}: git worktree add alone"):
                await Git(repo)("worktree add -q --detach", repo.with_name("plain"))
            # The first landing also makes the queue's own worktree.
            await forge.submit("First", {file_name(0): "changed\n"})
            await forge.drain()

            with timed(figures, f"{name}: a task's worktree"):
                id = await forge.start("Second", {file_name(1): "changed\n"})
            with timed(figures, f"{name}: submitting"):
                assert await forge.finish(id) is None
            with timed(figures, f"{name}: reading the review"):
                await forge.call("review.show", id=id)

            async def is_closed():
                return (await forge.task(id)).status == "closed"

            with timed(figures, f"{name}: from the queue to closed"):
                draining = asyncio.create_task(forge.drain())
                await until(is_closed)
            with timed(figures, f"{name}: cleaning up"):
                await draining
    return figures
