"""A real workspace and the real loop, with an agent that runs the script in its task's description.

The script runs under `sh -e` in the task's worktree, on every launch. It can use:
  $PROMPT   a file with the prompt that it was given
  $SCRATCH  a folder outside the repository, shared with the test (`team.scratch`)
  $LAUNCH   1 on the task's first launch, 2 on the next, fixes included
  gate NAME waits until the test calls `team.open(NAME)`; `team.reached(NAME)` waits for that
  sf        this installation's command
"""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from stoneforge.core.elements import Task
from stoneforge.operations.context import Options, open_context
from stoneforge.operations.hosting import hosting
from stoneforge.operations.table import invoke
from stoneforge.quarry.setup import initialize
from stoneforge.smithy import delegating
from stoneforge.smithy.jobs import Job
from stoneforge.smithy.overview import overview
from tests.support.repos import git
from tests.support.waiting import until

SF = [sys.executable, "-m", "stoneforge"]

AGENT = """\
export SCRATCH="$1" PROMPT="$1/prompt.$$"
cat > "$PROMPT"
task=$(sed -n 's/^- Task ID: //p' "$PROMPT" | head -n 1)
task=${task:-$SF_ENTITY_ID}
cp "$PROMPT" "$SCRATCH/prompt-$task"
echo $$ >> "$SCRATCH/launches-$task"
export LAUNCH=$(wc -l < "$SCRATCH/launches-$task" | tr -d ' ')
gate() { touch "$SCRATCH/at-$1"; until [ -e "$SCRATCH/open-$1" ]; do sleep 0.05; done; }
sf() { "$PYTHON" -m stoneforge "$@"; }
PYTHON="$2"
set -e
eval "$(sed -n '/^#!script$/,/^#!end$/{p;/^#!end$/q;}' "$PROMPT")"
"""


def script(text):
    """A description, or a message, that the agent runs."""
    return f"#!script\n{text}\n#!end"


def _merged(under, over):
    return under | {
        key: _merged(under.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in over.items()
    }


class Team:
    def __init__(self, ctx, smithy, scratch):
        self.ctx, self.smithy, self.quarry, self.scratch = ctx, smithy, ctx.quarry, scratch
        self.repo = ctx.quarry.workspace.root
        self.processes = []
        (scratch / "agent.sh").write_text(AGENT)
        command = ["sh", str(scratch / "agent.sh"), str(scratch), sys.executable]
        self.config = {
            "provider": "scripted",
            "providers": {"scripted": {"command": command}},
            "merge": {"test_command": "true", "require_approval": False},
        }

    async def configure(self, trust=True, **sections):
        """Merge these into config.yaml, as in `configure(merge={"test_command": "make"})`."""
        self.config = _merged(self.config, sections)
        draft = self.scratch / "config.draft"
        draft.write_text(yaml.safe_dump(self.config))
        draft.replace(self.quarry.workspace.config_file)
        if trust:
            await self.call("trust", yes=True)

    async def call(self, operation, /, **params):
        return await invoke(self.ctx, operation, params)

    async def add(self, title, does=None, after=(), accept=True, **fields):
        """Make a task and return its id. By default its agent writes `<id>.txt`."""
        does = does or 'echo done > "$SF_TASK_ID.txt"'
        task = await self.quarry.create_task(
            Task(title=title, **fields), description=script(does), blocked_by=after
        )
        if accept:
            await delegating.delegate(self.smithy, task.id)
        return task.id

    def running(self):
        """`async with` this, the loop runs in the test's own process."""
        return hosting(self.smithy, "a test")

    async def run(self):
        """Run the loop until nothing more can move, and return the overview."""
        async with self.running():
            return await self.at_rest()

    async def at_rest(self):
        await until(self._still)
        return await overview(self.smithy)

    async def _still(self):
        return not (await overview(self.smithy)).moving and not (await overview(self.smithy)).moving

    async def job(self, id):
        return await self.smithy.records.get(Job, id)

    async def task(self, id):
        return await self.quarry.get(id, Task)

    async def until_status(self, id, status):
        async def reached():
            return (await self.task(id)).status == status

        await until(reached)

    async def landed(self, id):
        """Wait until the task has landed and been cleaned up, and return its job."""

        async def settled():
            job = await self.job(id)
            return job if job and job.settled else None

        job = await until(settled)
        assert job.outcome == "landed", job
        return job

    async def needs(self, kind):
        """Wait for an item of this kind on the human's list, and return it."""

        async def listed():
            items = (await overview(self.smithy)).needs_you
            return next((item for item in items if item.kind == kind), None)

        return await until(listed)

    async def choose(self, item, index=0, text=None):
        choice = item.choices[index]
        typed = {choice.ask: text} if choice.ask else {}
        return await self.call(choice.operation, **choice.params, **typed)

    def launches(self, id):
        """The process id of each launch for the task and its fixes."""
        path = self.scratch / f"launches-{id}"
        return [int(pid) for pid in path.read_text().split()] if path.exists() else []

    def prompt(self, id):
        return (self.scratch / f"prompt-{id}").read_text()

    async def reached(self, gate):
        await until((self.scratch / f"at-{gate}").exists)

    def open(self, gate):
        (self.scratch / f"open-{gate}").touch()

    def git(self, *args, **options):
        return git(self.repo, *args, **options)

    async def sf(self, *args, **options):
        """Run the real command to its end."""
        options = {"cwd": self.repo, "stdin": subprocess.DEVNULL, "timeout": 180} | options
        return await asyncio.to_thread(
            subprocess.run, [*SF, *args], capture_output=True, encoding="utf-8", **options
        )

    def spawn(self, *args):
        """Start the real command. Its output goes to the file `process.log`."""
        log = self.scratch / f"sf-{len(self.processes)}.log"
        with log.open("w") as out:
            process = subprocess.Popen(
                [*SF, *args], cwd=self.repo, stdin=subprocess.DEVNULL, stdout=out, stderr=out
            )
        process.log = log
        self.processes.append(process)
        return process


@contextlib.asynccontextmanager
async def open_team(repo: Path, scratch: Path, local=True, trust=True, configure=True):
    scratch.mkdir(parents=True, exist_ok=True)
    await initialize(repo, local=local)
    async with open_context(Options(repo)) as ctx:
        team = Team(ctx, await ctx.smithy(), scratch)
        if configure:
            await team.configure(trust=trust)
        try:
            yield team
        finally:
            for process in team.processes:
                if process.poll() is None:
                    os.kill(process.pid, signal.SIGTERM)
                await asyncio.to_thread(process.wait)


@pytest.fixture
async def team(repo, tmp_path):
    async with open_team(repo, tmp_path / "scratch") as opened:
        yield opened
