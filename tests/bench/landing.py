"""What landing costs: test runs for a batch, and time on a large repository.

python -m tests.bench.landing [--files N]

`sixteen_tasks` and `large_repository` return Figures, and `measure` runs both.
"""

import argparse
import asyncio
import os
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from stoneforge.storage.git import Git
from tests.landing.forge import open_forge
from tests.support.repos import git, make_repo, write_files
from tests.support.waiting import until

TEXT = "".join(f"line {n}\n" for n in range(100))


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    target: float | None = None

    def __str__(self):
        line = f"{self.name:64}{round(self.value, 2):>10,g} {self.unit:6}"
        if self.target is not None:
            line += f"{self.target:>7,g}  {'met' if self.value <= self.target else 'MISSED'}"
        return line.rstrip()


def file_name(n):
    return f"package{n // 500}/module{n // 10}/file{n}.py"


@contextmanager
def repository(files):
    """A repository of that many files, ten to a folder, under a HOME of its own."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        mock.patch.dict(os.environ, HOME=scratch, XDG_STATE_HOME=scratch),
    ):
        settings = "[user]\nname = Developer\nemail = developer@example.com\n[gc]\nauto = 0\n"
        Path(scratch, ".gitconfig").write_text(settings)
        repo = make_repo(Path(scratch).resolve() / "project")
        write_files(repo, {file_name(n): f"# {n}\n{TEXT}" for n in range(files)})
        git(repo, "-c", "core.bigFileThreshold=1", "add", ".")  # Straight into one pack.
        git(repo, "commit", "-qm", "Files")
        yield repo


@contextmanager
def timed(figures, name):
    """Adds the wall time, the CPU time with that of child processes, and the calls of git."""
    with mock.patch.object(Git, "__call__", autospec=True, side_effect=Git.__call__) as calls:
        began, used = time.perf_counter(), sum(os.times()[:4])
        yield
        figures += [
            Figure(name, round((time.perf_counter() - began) * 1000), "ms"),
            Figure(f"{name}: CPU", round((sum(os.times()[:4]) - used) * 1000), "ms"),
            Figure(f"{name}: git", calls.call_count, "calls"),
        ]


async def sixteen_tasks(files=500):
    """From 16 finished tasks to all landed and cleaned up. The test command takes no time."""
    figures = []
    for name, culprit, most in (("all green", None, 3), ("one culprit", 10, 10)):
        name = f"16 finished tasks, {name}"
        with repository(files) as repo:
            async with open_forge(repo, check="! grep -q BAD *.txt /dev/null") as forge:
                for n in range(16):
                    await forge.submit(f"Task {n}", {f"{n}.txt": "BAD" if n == culprit else "x"})
                with timed(figures, name):
                    batch = await forge.call("merge.all")
                assert batch.merged_count == 16 - (culprit is not None)
                figures.append(Figure(f"{name}: tests", len(forge.runs), "runs", most))
    return figures


async def large_repository(files=50_000):
    """Each step of one task, beside the `git worktree add` that nothing can do without."""
    figures, name = [], f"{files:,} files"
    with repository(files) as repo:
        async with open_forge(repo, check="true") as forge:
            with timed(figures, f"{name}, git worktree add alone"):
                await Git(repo)("worktree add -q --detach", repo.with_name("plain"))
            # The first landing also makes the queue's own worktree.
            await forge.submit("First", {file_name(0): "changed\n"})
            await forge.drain()

            with timed(figures, f"{name}, a task's worktree"):
                id = await forge.start("Second", {file_name(1): "changed\n"})
            with timed(figures, f"{name}, submitting"):
                assert await forge.finish(id) is None
            with timed(figures, f"{name}, reading the review"):
                await forge.call("review.show", id=id)

            async def is_closed():
                return (await forge.task(id)).status == "closed"

            with timed(figures, f"{name}, from the queue to closed"):
                draining = asyncio.create_task(forge.drain())
                await until(is_closed)
            with timed(figures, f"{name}, cleaning up"):
                await draining
    return figures


async def measure(files=50_000):
    return [*await sixteen_tasks(), *await large_repository(files)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=50_000)
    print(*asyncio.run(measure(parser.parse_args().files)), sep="\n")


if __name__ == "__main__":
    main()
