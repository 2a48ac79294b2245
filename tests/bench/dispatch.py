"""From a task's creation to the start of its agent's process, beside what git alone needs.

python -m tests.bench.dispatch [--files N] [--tasks N]

`sf serve` leads in a process of its own. The clock starts before the write that creates the task.
"""

import argparse
import asyncio
import statistics
import time

from stoneforge.core.elements import Task
from stoneforge.smithy.loop.leadership import current_leader
from tests.bench.landing import Figure, repository
from tests.support.repos import git
from tests.support.team import open_team
from tests.support.waiting import until

ROUNDS = 9
# The file's time is the agent's start.
AGENT = ': > "$0/started-$SF_TASK_ID"; echo done > "$SF_TASK_ID.txt"'


def git_alone(repo, path):
    began = time.perf_counter()
    git(repo, "worktree", "add", "-q", "-b", path.name, str(path))
    elapsed = time.perf_counter() - began
    git(repo, "worktree", "remove", str(path))
    return elapsed * 1000


async def through_the_loop(team):
    began = time.time()
    task = await team.quarry.create_task(Task(title="Timed"), description="Start at once.")
    started = team.scratch / f"started-{task.id}"
    await until(started.exists)
    await team.landed(task.id)
    await asyncio.sleep(0.5)
    return (started.stat().st_mtime - began) * 1000


async def measure(files=500, tasks=0):
    with repository(files) as repo:
        async with open_team(repo, repo.parent / "scratch") as team:
            command = ["sh", "-c", AGENT, str(team.scratch)]
            await team.configure(providers={"scripted": {"command": command}})
            for first in range(0, tasks, 1000):
                async with team.quarry.write() as batch:
                    for n in range(first, min(first + 1000, tasks)):
                        await batch.create(Task(title=f"Someone else's {n}", assignee=batch.actor))
            team.spawn("serve", "--yes")
            await until(lambda: current_leader(team.smithy))
            await asyncio.sleep(1)
            first = await through_the_loop(team)
            pairs = [
                (await through_the_loop(team), git_alone(repo, repo.parent / f"alone-{n}"))
                for n in range(ROUNDS)
            ]
    ours, floor = map(statistics.median, zip(*pairs, strict=True))
    name = f"task created to agent started, {files:,} files" + f", {tasks:,} tasks" * bool(tasks)
    return [
        Figure(name, round(ours), "ms"),
        Figure(f"{name}: the first", round(first), "ms"),
        Figure(f"{name}: git worktree add", round(floor), "ms"),
        Figure(f"{name}: beyond git", round(ours - floor), "ms", 100),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=500)
    parser.add_argument("--tasks", type=int, default=0, help="ready tasks that are not for agents")
    print(*asyncio.run(measure(**vars(parser.parse_args()))), sep="\n")


if __name__ == "__main__":
    main()
