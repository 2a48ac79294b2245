"""Spending, usage limits and sudden death, with the real agents."""

import sys
import time
from pathlib import Path

import psutil
import pytest

from stoneforge.smithy.providers.session import (
    FailureKind,
    QuotaWarning,
    Usage,
)
from tests.agents.driving import AGENTS, allow, run_turn, running, worker_spec
from tests.agents.steps import Refuse, Shell, usage_limit
from tests.support.repos import git
from tests.support.waiting import until

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="concerns bubblewrap")


@pytest.mark.parametrize("agent", ["claude-code", "opencode"])
async def test_spending_stops_in_the_middle_of_a_turn(agent, model, repo):
    script = model.script("Spend", *[Shell("sleep 0.1")] * 40)
    host = await run_turn(worker_spec(agent, repo, prompt="Spend", max_usd=0.009), allow)
    before = host.events[: host.events.index(host.ended)]
    costs = [event.cost_usd for event in before if isinstance(event, Usage)]
    assert host.ended.kind is FailureKind.BUDGET
    assert sum(costs[:-1]) < 0.009 <= sum(costs)
    assert script.steps


@pytest.mark.parametrize("agent", AGENTS)
async def test_the_chosen_model_works_until_a_usage_limit_that_has_a_reset_time(
    agent, model, repo, monkeypatch
):
    resets_at = int(time.time()) + 3600
    refusal = usage_limit(resets_at)
    if agent == "claude-code":
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "dummy")
    elif agent == "opencode":
        refusal = Refuse(429, {"retry-after": "3600"})
    model.script("Work", Shell("true"), refusal)
    chosen = {"claude-code": "claude-haiku-4-5", "codex": "gpt-5.4", "opencode": "scripted/other"}

    host = await run_turn(worker_spec(agent, repo, prompt="Work", model=chosen[agent]), allow)

    assert model.requests[0].body["model"] == chosen[agent].removeprefix("scripted/")
    assert host.of(Usage)[0].model == chosen[agent]
    assert host.ended.kind is FailureKind.RATE_LIMIT
    assert resets_at <= host.ended.resets_at <= time.time() + 3600
    assert [usage.subscription for usage in host.of(Usage)] == [agent == "claude-code"]


async def test_a_passing_429_does_not_wait_for_a_nearly_full_window_to_reset(model, repo):
    nearly = usage_limit(int(time.time()) + 5 * 86400).headers | {
        "x-codex-primary-used-percent": "95"
    }
    model.script("Work", Shell("true"), Refuse(429))
    model.headers = nearly

    host = await run_turn(worker_spec("codex", repo, prompt="Work"))

    assert (host.ended.kind, host.ended.resets_at) == (FailureKind.RATE_LIMIT, None)
    assert [each.resets_at for each in host.of(QuotaWarning)] == [
        int(nearly["x-codex-primary-reset-at"])
    ]


async def test_an_overloaded_service_is_not_the_agents_fault(model, repo, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "0")
    model.script("Work", Refuse(529))
    host = await run_turn(worker_spec("claude-code", repo, prompt="Work"))
    assert host.ended.kind is FailureKind.OVERLOADED


@linux_only
async def test_a_killed_claude_leaves_no_process_lock_or_litter(model, repo):
    spec = worker_spec("claude-code", repo, prompt="Work")
    model.script("Work", Shell("touch started; sleep 600"))
    async with running(spec) as (_, host):
        await until(Path(spec.cwd, "started").exists)
        (claude,) = [each for each in psutil.Process().children() if each.name() == "claude"]
        tree = claude.children(recursive=True)
        claude.kill()
        assert (await host.end()).message == "claude-code was killed by signal 9."
    assert not [each for each in tree if each.is_running() and each.status() != "zombie"]
    assert git(spec.cwd, "status", "--short") == "?? started"
    git(repo, "config", "still.writable", "yes")
