"""The user's own set-up is loaded, and what is missing from it is named."""

import json
import os
import shutil
import sys

import pytest
from msgspec import structs

from stoneforge.smithy.providers.session import (
    FailureKind,
    TurnEnded,
    preflight,
)
from tests.agents.driving import SANDBOXED, allow, require_agent, run_turn, worker_spec
from tests.agents.steps import Call, Shell
from tests.support.repos import make_repo
from tests.support.team import SF

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="concerns bubblewrap")


@pytest.mark.parametrize("agent", SANDBOXED)
async def test_with_no_login_it_says_what_to_run(agent, model, repo, home, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with (home / ".codex/config.toml").open("a") as config:
        config.write("requires_openai_auth = true\n")
    spec = worker_spec(agent, repo, prompt="Work")
    for problem in (await preflight(spec), (await run_turn(spec)).ended):
        assert problem.kind is FailureKind.AUTH and " login`" in problem.message
    assert not model.requests


@pytest.mark.parametrize("agent", ["codex", "opencode"])
async def test_with_no_program_it_says_what_to_install(agent, repo, tmp_path):
    spec = worker_spec(agent, repo, env={"PATH": str(tmp_path)})
    assert "`npm install -g " in (await preflight(spec)).message


@linux_only
async def test_with_no_sandbox_nothing_runs_and_it_says_what_to_install(model, repo, tmp_path):
    spec = worker_spec("claude-code", repo, prompt="Work", env={"PATH": str(tmp_path)})
    (tmp_path / "socat").symlink_to(shutil.which("socat"))
    problem = await preflight(spec)
    assert problem.kind is FailureKind.SETUP and "apt install bubblewrap`" in problem.message
    assert (await run_turn(spec)).ended == problem
    assert not model.requests


async def test_a_path_that_codex_would_take_for_a_pattern_is_named(model, tmp_path):
    host = await run_turn(worker_spec("codex", make_repo(tmp_path / "a [b]"), prompt="Work"))
    assert host.ended.kind is FailureKind.SETUP and "Rename the folder" in host.ended.message


async def test_an_old_claude_is_passed_over_or_if_chosen_named(model, repo, tmp_path):
    old = tmp_path / "claude"
    old.write_text("#!/bin/sh\necho '2.1.99 (Claude Code)'\n")
    old.chmod(0o755)
    path = f"{tmp_path}:{os.environ['PATH']}"
    spec = worker_spec("claude-code", repo, prompt="Work", env={"PATH": path})
    assert (await run_turn(spec)).ended == TurnEnded("Done.")
    chosen = structs.replace(spec, provider=spec.provider.with_executable(str(old)))
    assert f"Run `{old} update`" in (await preflight(chosen)).message


async def test_sf_run_tells_of_a_missing_login_before_any_set_up(model, team, monkeypatch):
    require_agent("claude-code")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    setup = f"touch {team.scratch}/set-up"
    await team.configure(provider="claude-code", worktree={"setup": setup})

    done = await team.sf("run", "Work", "--yes")

    assert done.returncode == 1 and "claude auth login`" in done.stdout + done.stderr
    assert not (team.scratch / "set-up").exists()


async def test_claude_loads_the_users_own_set_up_and_takes_text_as_text(model, repo, home):
    skill = home / ".claude/skills/polish/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: polish\ndescription: Polishes the brass.\n---\nRub.\n")
    (home / ".claude/CLAUDE.md").write_text("I like herons.\n")
    (home / ".claude/settings.json").write_text('{"env": {"MINE": "from my settings"}}')
    (home / "diary").write_text("Dear diary\n")
    script = model.script("/clear", Shell("echo $MINE"))

    host = await run_turn(worker_spec("claude-code", repo, prompt=f"/clear @{home}/diary"))

    assert host.ended == TurnEnded("Done.")
    seen = script.requests[-1].text
    assert all(text in seen for text in ("Polishes the brass", "I like herons", "from my settings"))
    assert "Dear diary" not in seen


@pytest.mark.parametrize("agent", SANDBOXED)
async def test_the_users_own_mcp_server_is_loaded_and_asked_about(agent, model, repo, home):
    command, *args = *SF, "mcp"
    mine = {"command": command, "args": args, "alwaysLoad": True}
    (home / ".claude.json").write_text(json.dumps({"mcpServers": {"mine": mine}}))
    with (home / ".codex/config.toml").open("a") as config:
        config.write(f"[mcp_servers.mine]\ncommand = {json.dumps(command)}\n")
        config.write(f"args = {json.dumps(args)}\nrequired = true\nstartup_timeout_sec = 90\n")
    script = model.script("List", Call("mcp__mine__task_list"))

    host = await run_turn(worker_spec(agent, repo, prompt="List"), allow)

    (request,) = host.asked
    assert "mine" in request.rule and "task_list" in request.rule
    assert "total" in script.results[0]
