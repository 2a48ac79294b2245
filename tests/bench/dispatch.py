"""From a task's creation to the start of its agent's process, beside what git alone needs.

`sf serve` leads in a process of its own. The clock starts before the write that creates the task,
and stops at the time of a file that the agent makes.
"""

import asyncio
import contextlib
import itertools
import json
import time

from stoneforge.core.elements import Task
from stoneforge.smithy.loop.leadership import current_leader
from tests.bench.figures import Figure
from tests.bench.gen_workspace import OPERATOR, element
from tests.bench.timing import Sample, in_turn, remote
from tests.bench.workspaces import repository, write_tasks
from tests.support.repos import git
from tests.support.team import open_team
from tests.support.waiting import until

FILES = 500
NAME = "task created to agent started"
AGENT = ': > "$0/started-$SF_TASK_ID"; echo done > "$SF_TASK_ID.txt"'
# Upstream takes this for Claude Code. It says that it has started, then waits.
PEERS_AGENT = """#!/bin/sh
: > "$0.started"
echo '{"type": "system", "subtype": "init", "session_id": "stub"}'
exec cat > /dev/null
"""
PEERS_POLL = 5


async def _since(began, started):
    await until(started.exists)
    return Sample((started.stat().st_mtime - began) * 1000)


async def _git_alone(repo, path):
    sample = await remote(lambda: git(repo, "worktree", "add", "-q", "-b", path.name, str(path)))
    git(repo, "worktree", "remove", str(path))
    git(repo, "branch", "-D", path.name)
    return sample


async def _through_the_loop(team):
    began = time.time()
    task = await team.quarry.create_task(Task(title="Timed"), description="Start at once.")
    sample = await _since(began, team.scratch / f"started-{task.id}")
    await team.landed(task.id)
    await asyncio.sleep(0.3)
    return sample


@contextlib.asynccontextmanager
async def _upstream(bench):
    """A trial of upstream's daemon. Its rounds are spread evenly over the wait between polls."""
    with repository(min(FILES, bench.tasks)) as repo, repository() as source:
        write_tasks(source, 0)
        operator = element(OPERATOR, "entity", 0, name="operator", entityType="human")
        (source / ".stoneforge/sync/elements.jsonl").write_text(f"{json.dumps(operator)}\n")
        bench.peer.clone(source, repo)
        bench.peer.sf(repo, "import", "--quiet")
        async with bench.peer.serving(repo, "smithy") as server:
            first_poll, numbers = time.time(), itertools.count()

            async def trial():
                stub = repo.with_name(f"agent{(n := next(numbers))}")
                stub.write_text(PEERS_AGENT)
                stub.chmod(0o755)
                worker = {"role": "worker", "workerMode": "ephemeral", "executablePath": str(stub)}
                server.ask("/api/agents", name=stub.name, **worker)
                phase = PEERS_POLL * (1 - (n + 0.5) / bench.rounds)
                await asyncio.sleep((first_poll + phase - time.time()) % PEERS_POLL)
                began = time.time()
                server.ask("/api/tasks", title="Timed", description="Start at once.")
                sample = await _since(began, stub.with_suffix(".started"))
                await asyncio.sleep(0.3)
                return sample

            yield trial


async def _measure(bench, name, others, with_peer):
    async with contextlib.AsyncExitStack() as stack:
        repo = stack.enter_context(repository(min(FILES, bench.tasks)))
        write_tasks(repo, others, assignee=OPERATOR)
        team = await stack.enter_async_context(open_team(repo, repo.with_name("scratch")))
        command = ["sh", "-c", AGENT, str(team.scratch)]
        await team.configure(providers={"scripted": {"command": command}})
        team.spawn("serve", "--yes")
        await until(lambda: current_leader(team.smithy))
        await asyncio.sleep(1)
        first = await _through_the_loop(team)
        trials = {
            name: lambda: _through_the_loop(team),
            f"{name}: git worktree add": lambda: _git_alone(repo, repo.with_name("alone")),
        }
        if with_peer:
            trials["peer"] = await stack.enter_async_context(_upstream(bench))
        ours, floor, *peer = (await in_turn(trials, bench.rounds)).values()
    theirs = peer[0].value if peer else None
    return [
        ours._replace(flat=True).beside(theirs, 10, theirs),
        Figure(f"{name}: the first", first.wall),
        floor,
        Figure(f"{name}: beyond git", ours.value - floor.value, target=100),
    ]


async def among_others(bench):
    """Every other task is ready too, but is a person's."""
    return await _measure(bench, NAME, bench.tasks, with_peer=False)


async def alone(bench):
    return await _measure(bench, f"{NAME}, alone", 0, with_peer=bool(bench.peer))
