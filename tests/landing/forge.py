"""A real workspace and queue, in which the test itself plays the loop and the agents."""

import asyncio
import json
import shlex
from contextlib import asynccontextmanager

from msgspec.structs import replace

from stoneforge.core.elements import Task
from stoneforge.operations.context import Context
from stoneforge.operations.table import invoke
from stoneforge.quarry.api import Quarry
from stoneforge.quarry.setup import initialize
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.jobs import Job, Phase
from stoneforge.smithy.landing import queue, status
from stoneforge.smithy.landing.entries import Entry
from stoneforge.smithy.landing.serving import serve
from stoneforge.smithy.landing.submitting import submit
from stoneforge.smithy.trust.asking import grant
from stoneforge.smithy.worktrees import lifecycle, repository
from stoneforge.smithy.worktrees.checkouts import path_of
from tests.support.repos import git, write_files

# Fails, as a compiler would, on any line that says BAD; and where two files say CLASH.
CHECK = "! git grep -n BAD && test $(git grep -l CLASH | wc -l) -lt 2"


@asynccontextmanager
async def open_forge(repo, **settings):
    await initialize(repo, local=True)
    async with Quarry.open(repo) as quarry, Smithy.open(quarry) as smithy:
        forge = Forge(repo, smithy)
        await forge.configure(**settings)
        yield forge


class Forge:
    def __init__(self, repo, smithy):
        self.repo, self.smithy = repo, smithy
        self.log = repo.parent / f"{repo.name}-runs"
        self.log.touch()

    async def configure(self, check=CHECK, setup=None, **merge):
        if check:
            logged = f"git rev-parse 'HEAD^{{tree}}' >> {shlex.quote(str(self.log))}"
            merge["test_command"] = f"{logged}; {check}"
        config = {"provider": "idle", "providers": {"idle": {"command": ["true"]}}, "merge": merge}
        if setup:
            config["worktree"] = {"setup": setup}
        self.smithy.workspace.config_file.write_text(json.dumps(config))
        await grant(self.smithy)

    @property
    def runs(self):
        """The tree of each test run so far."""
        return self.log.read_text().split()

    def git(self, *args, **options):
        return git(self.repo, *args, **options)

    def files(self, revision="main"):
        return set(self.git("ls-tree", "-rz", "--name-only", revision).split("\0")) - {""}

    def worktree(self, id):
        return path_of(self.smithy.workspace, id)

    async def start(self, title="A task", files=None, target=None):
        """A task whose agent is at work, and has written these files."""
        config = await self.smithy.config()
        task = await self.smithy.quarry.create_task(Task(title=title))
        job = Job(
            id=task.id,
            phase=Phase.WORKING,
            target=target or await repository.default_target(self.repo, config),
            branch=repository.branch_name(config, task),
        )
        await self.smithy.records.put(job)
        self.prepared = await lifecycle.prepare(self.smithy, job)
        write_files(self.prepared.path, files or {})
        return task.id

    async def finish(self, id, files=None):
        """The agent reads its notes, writes these files and reports. Gives any refusal."""
        write_files(self.worktree(id), files or {})
        job = await self.smithy.records.change(Job, id, lambda old: replace(old, notes=()))
        return await submit(self.smithy, job)

    async def submit(self, title, files, target=None):
        id = await self.start(title, files, target)
        assert await self.finish(id) is None
        return id

    async def step(self):
        return await queue.step(self.smithy, await self.smithy.config())

    async def drain(self):
        for _ in range(200):
            if not await self.step():
                return
        raise AssertionError("the queue never came to rest")

    @asynccontextmanager
    async def serving(self):
        task = asyncio.create_task(serve(self.smithy))
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def call(self, name, caller=None, **params):
        return await invoke(Context(self.smithy.quarry, caller, smithy=self.smithy), name, params)

    async def job(self, id):
        return await self.smithy.records.get(Job, id)

    async def entry(self, id):
        return await self.smithy.records.get(Entry, id)

    async def task(self, id):
        return await self.smithy.quarry.get(id, Task)

    async def landed(self, id):
        return (await self.task(id)).status == "closed" and (await self.job(id)).settled

    async def note(self, id):
        return "\n".join(note.text for note in (await self.job(id)).notes)

    async def attention(self):
        return await status.attention(self.smithy)

    async def standing(self, id):
        return (await status.standings(self.smithy))[id]


def hook(repo, name, script):
    path = repo / ".git/hooks" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def add_remote(repo, name="origin"):
    bare = repo.parent / f"{name}.git"
    git(repo.parent, "clone", "-q", "--bare", str(repo), str(bare))
    git(repo, "remote", "add", name, str(bare))
    return bare


def clone(bare, name="teammate"):
    git(bare.parent, "clone", "-q", str(bare), name)
    return bare.parent / name
