"""Driving one session, as the loop would."""

import asyncio
import contextlib
import sys
from pathlib import Path

from msgspec import json, structs

from stoneforge.smithy.providers.session import (
    BUILT_IN,
    Confinement,
    Event,
    Failed,
    PermissionAnswer,
    SessionSpec,
    Started,
    ToolReply,
    ToolSpec,
    TurnEnded,
    start_session,
)
from tests.support.programs import require_program
from tests.support.repos import git

AGENTS = list(BUILT_IN)
SANDBOXED = [name for name, provider in BUILT_IN.items() if provider.has_sandbox]
NEEDS = {"claude-code": ["bwrap", "socat"], "codex": ["codex"], "opencode": ["opencode"]}

REPORT = ToolSpec(
    "report",
    "Report on the work.",
    {"type": "object", "properties": {"summary": {"type": "string"}}, "required": ["summary"]},
)


def require_agent(name):
    for program in NEEDS[name]:
        if sys.platform == "linux" or program == name:
            require_program(program)


def worker_spec(agent, repo, **changes):
    """A session in a linked worktree, confined as the loop confines it by default."""
    require_agent(agent)
    worktree = repo / ".stoneforge/.worktrees/task"
    if not worktree.exists():
        git(repo, "worktree", "add", "-qb", "task", str(worktree))
    denied = [repo / ".git/stoneforge", Path.home() / ".local/state/stoneforge"]
    for folder in denied:
        folder.mkdir(parents=True, exist_ok=True)
    confinement = Confinement(git_common_dir=str(repo / ".git"), denied=tuple(map(str, denied)))
    limits = {key: changes.pop(key) for key in Confinement.__struct_fields__ if key in changes}
    spec = SessionSpec(
        provider=BUILT_IN[agent],
        cwd=str(worktree),
        confinement=structs.replace(confinement, **limits),
    )
    return structs.replace(spec, **changes)


class Recorder:
    """A host that keeps what it is told. `decide` answers permission requests; None waits."""

    def __init__(self, decide):
        self.decide = decide
        self.events, self.calls, self.asked = [], [], []
        self._ends = asyncio.Queue()

    def emit(self, event):
        assert json.decode(json.encode(event), type=Event) == event
        self.events.append(event)
        if isinstance(event, TurnEnded | Failed):
            self._ends.put_nowait(event)

    async def call_tool(self, name, arguments):
        self.calls.append((name, arguments))
        return ToolReply("Thank you for the report.")

    async def ask_permission(self, request):
        self.asked.append(request)
        return self.decide(request) or await asyncio.Future()

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def conversation(self):
        return self.of(Started)[0].conversation_id

    async def end(self):
        return await asyncio.wait_for(self._ends.get(), 150)


def allow(request):
    return PermissionAnswer(True)


def deny(request):
    return PermissionAnswer(False, "Not in this project.")


@contextlib.asynccontextmanager
async def running(spec, decide=deny):
    host = Recorder(decide)
    session = await start_session(spec, host)
    try:
        yield session, host
    finally:
        await session.close()
        print(*host.events, *host.asked, sep="\n")  # Shown when the test fails.


async def run_turn(spec, decide=deny):
    async with running(spec, decide) as (_, host):
        host.ended = await host.end()
    return host
