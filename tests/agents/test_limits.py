"""Spending, usage limits, missing set-up and sudden death, with the real agents."""

import shutil
import sys
import time
from pathlib import Path

import psutil
import pytest

from stoneforge.smithy.providers.session import (
    FailureKind,
    TurnEnded,
    Usage,
    preflight,
)
from tests.agents.driving import AGENTS, SANDBOXED, allow, run_turn, running, worker_spec
from tests.agents.steps import Refuse, Shell, usage_limit
from tests.support.repos import git
from tests.support.waiting import until

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="concerns bubblewrap")


@pytest.mark.parametrize("agent", ["claude-code", "opencode"])
async def test_spending_stops_in_the_middle_of_a_turn(agent, model, repo):
    script = model.script("Spend", *[Shell("sleep 0.1")] * 40)
    host = await run_turn(worker_spec(agent, repo, prompt="Spend", max_usd=0.009), allow)
    costs = [usage.cost_usd for usage in host.of(Usage)]
    assert host.ended.kind is FailureKind.BUDGET
    assert sum(costs[:-1]) < 0.009 <= sum(costs)
    assert script.steps


@pytest.mark.parametrize("agent", AGENTS)
async def test_a_usage_limit_comes_with_its_reset_time(agent, model, repo, monkeypatch):
    resets_at = int(time.time()) + 3600
    refusal = usage_limit(resets_at)
    if agent == "claude-code":
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "dummy")
    elif agent == "opencode":
        refusal = Refuse(429, {"retry-after": "3600"})
    model.script("Work", Shell("true"), refusal)

    host = await run_turn(worker_spec(agent, repo, prompt="Work"), allow)

    assert host.ended.kind is FailureKind.RATE_LIMIT
    assert resets_at <= host.ended.resets_at <= time.time() + 3600
    assert [usage.subscription for usage in host.of(Usage)] == [agent == "claude-code"]


async def test_an_overloaded_service_is_not_the_agents_fault(model, repo, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "0")
    model.script("Work", Refuse(529))
    host = await run_turn(worker_spec("claude-code", repo, prompt="Work"))
    assert host.ended.kind is FailureKind.OVERLOADED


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


@linux_only
async def test_a_killed_claude_leaves_no_process_lock_or_litter(model, repo):
    spec = worker_spec("claude-code", repo, prompt="Work")
    model.script("Work", Shell("touch started; sleep 600"))
    earlier = set(psutil.Process().children())
    async with running(spec) as (_, host):
        await until(Path(spec.cwd, "started").exists)
        (claude,) = set(psutil.Process().children()) - earlier
        tree = claude.children(recursive=True)
        claude.kill()
        assert (await host.end()).message == "claude-code was killed by signal 9."
    assert not [each for each in tree if each.is_running() and each.status() != "zombie"]
    assert git(spec.cwd, "status", "--short") == "?? started"
    git(repo, "config", "still.writable", "yes")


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


@pytest.mark.parametrize("agent", AGENTS)
async def test_the_chosen_model_is_the_one_asked(agent, model, repo):
    chosen = {"claude-code": "claude-haiku-4-5", "codex": "gpt-5.4", "opencode": "scripted/other"}
    host = await run_turn(worker_spec(agent, repo, prompt="Hello", model=chosen[agent]))
    assert model.requests[0].body["model"] == chosen[agent].removeprefix("scripted/")
    assert host.of(Usage)[0].model == chosen[agent]
