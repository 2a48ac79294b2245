"""Which Claude Code to run, and whether it can work."""

import os
import re
import shlex
from pathlib import Path

import claude_agent_sdk

from stoneforge.smithy.processes import ShellRequest, run_shell
from stoneforge.smithy.providers.base import find_program, missing_program
from stoneforge.smithy.providers.confinement import sandbox_problem
from stoneforge.smithy.providers.session import (
    Failed,
    FailureKind,
    Provider,
    SessionFailure,
    SessionSpec,
)

INSTALL = "npm install -g @anthropic-ai/claude-code"
BUNDLED = str(Path(claude_agent_sdk.__file__).with_name("_bundled") / "claude")
# Older ones count a resumed conversation's cost afresh, or obey a /command in a task's text.
OLDEST = (2, 1, 277)


def _candidates(provider: Provider) -> list[str]:
    """The configured one; else the user's own, then the SDK's. They share one login."""
    return list(provider.argv[:1]) or ["claude", "~/.local/bin/claude", BUNDLED]


def for_the_human(provider: Provider) -> str:
    here, names = SessionSpec(provider=provider, cwd=os.curdir), _candidates(provider)
    return os.path.expanduser(next((each for each in names if find_program(each, here)), names[0]))


def how_to_log_in(provider: Provider) -> str:
    return f"Run `{shlex.quote(for_the_human(provider))} auth login`, or set ANTHROPIC_API_KEY."


async def _answer(spec: SessionSpec, *argv: str) -> str:
    # Not in the project, whose settings may not be trusted yet.
    ask = ShellRequest(command=argv, cwd=str(Path.home()), env=spec.env, timeout=30)
    return (await run_shell(ask)).output


async def _too_old(spec: SessionSpec, path: str) -> bool:
    if path == BUNDLED:
        return False
    found = re.search(r"(\d+)\.(\d+)\.(\d+) \(Claude", await _answer(spec, path, "--version"))
    return found is not None and tuple(map(int, found.groups())) < OLDEST


async def ready_program(spec: SessionSpec) -> str:
    if spec.sandboxed and (problem := await sandbox_problem(spec, "bwrap", "socat")):
        raise SessionFailure(problem)
    names = _candidates(spec.provider)
    problem = missing_program(names[0], spec, INSTALL)
    for path in filter(None, (find_program(name, spec) for name in names)):
        if not await _too_old(spec, path):
            return path
        oldest, update = ".".join(map(str, OLDEST)), f"{shlex.quote(path)} update"
        message = f"Claude Code must be version {oldest} or later. Run `{update}`."
        problem = Failed(FailureKind.SETUP, message)
    raise SessionFailure(problem)


async def logged_out(spec: SessionSpec, path: str) -> bool:
    """False where the project's own settings may hold a login, which only a session loads."""
    settings = Path(spec.cwd, ".claude/settings.json")
    if settings.is_file() and re.search(rb'"(apiKeyHelper|env)"', settings.read_bytes()):
        return False
    return '"loggedIn":false' in (await _answer(spec, path, "auth", "status")).replace(" ", "")
