"""One suite for every real agent. One takes seconds to start, so tests check several things."""

import time
from pathlib import Path

import pytest

from stoneforge.smithy.providers.session import (
    Consumed,
    FailureKind,
    Text,
    ToolResult,
    ToolUse,
    TurnEnded,
    Usage,
    preflight,
)
from tests.agents.driving import AGENTS, allow, deny, run_turn, running, worker_spec
from tests.agents.steps import INPUT_TOKENS, OUTPUT_TOKENS, Refuse, Say, Shell, Write
from tests.support.waiting import until

pytestmark = pytest.mark.parametrize("agent", AGENTS)


def tokens(host):
    usage = host.of(Usage)
    return sum(each.input_tokens for each in usage), sum(each.output_tokens for each in usage)


def calls(count):
    return count * INPUT_TOKENS, count * OUTPUT_TOKENS


async def test_permission_is_allowed_denied_and_remembered(agent, model, repo, tmp_path):
    allowed, denied, known = (tmp_path / name for name in ("allowed", "denied", "known"))
    script = model.script(
        "Go outside",
        Shell(f"touch {allowed}", escalate=True),
        Shell(f"touch {denied}", escalate=True),
        Shell(f"touch {known}", escalate=True),
        Write(str(tmp_path / "edited"), "text\n"),
        Say("Finished."),
    )
    spec = worker_spec(agent, repo, prompt="Go outside", allowed_rules=(f"shell(touch {known})",))

    def decide(request):
        return (allow if request.rule == f"shell(touch {allowed})" else deny)(request)

    host = await run_turn(spec, decide)

    assert isinstance(host.ended, TurnEnded)
    assert [request.rule for request in host.asked] == [
        f"shell(touch {allowed})",
        f"shell(touch {denied})",
        f"write({tmp_path / 'edited'})",
    ]
    assert allowed.exists() and known.exists()
    assert not denied.exists() and not (tmp_path / "edited").exists()
    assert "Not in this project." in script.requests[-1].text


async def test_steer_interrupt_and_resume(agent, model, repo):
    spec = worker_spec(agent, repo, prompt="Take a while", instructions="You are a tinsmith.")
    worktree = Path(spec.cwd)
    script = model.script(
        "Take a while",
        Shell("touch waiting; until [ -e go ]; do sleep 0.1; done; echo went on"),
        Say("Steered."),
    )
    async with running(spec, allow) as (session, host):
        await until((worktree / "waiting").exists)
        await until(lambda: host.of(Usage) or agent != "claude-code")
        await session.send("Use the blue paint.", "m1")
        assert not host.of(Consumed) or agent == "opencode"
        (worktree / "go").touch()
        assert isinstance(await host.end(), TurnEnded)
        assert host.of(Consumed) == [Consumed("m1")]
        assert "Use the blue paint." in script.requests[-1].text
        assert "You are a tinsmith." in script.requests[0].text
        assert Text("Steered.") in host.events
        assert "touch waiting" in host.of(ToolUse)[0].summary
        assert host.of(ToolResult)[0].id == host.of(ToolUse)[0].id
        assert "went on" in host.of(ToolResult)[0].text
        assert tokens(host) == calls(len(script.requests))

        model.script("Take a while", Shell("while :; do date +%N > beat; sleep 0.1; done"))
        await session.send("Now keep at it.")
        await until((worktree / "beat").exists)
        await session.interrupt()
        assert (await host.end()).interrupted
        await until(lambda: time.time() - (worktree / "beat").stat().st_mtime > 0.5)

        model.script("Take a while", Shell("sleep 600"))
        await session.send("And again.")
        await session.interrupt()
        assert (await host.end()).interrupted, "even as the turn begins"
        script.steps.clear()

    model.script("Take a while", Say("Resumed."))
    earlier = len(script.requests)
    again = await run_turn(
        worker_spec(
            agent,
            repo,
            prompt="Carry on.",
            instructions=spec.instructions,
            resume=host.conversation,
        )
    )
    assert again.ended == TurnEnded("Resumed.")
    assert again.conversation == host.conversation
    assert again.of(Text) == [Text("Resumed.")]
    assert "Use the blue paint." in script.requests[-1].text
    assert "You are a tinsmith." in script.requests[-1].text
    assert tokens(again) == calls(len(script.requests) - earlier)


async def test_a_lost_conversation_is_reported_as_such(agent, model, repo):
    lost = "7c9e6679-7425-40de-944b-e07fc1f90ae7"
    host = await run_turn(worker_spec(agent, repo, prompt="Carry on.", resume=lost))
    assert host.ended.kind is FailureKind.RESUME_LOST
    assert not model.requests


async def test_a_refused_login_stops_at_once_and_says_how_to_log_in(agent, model, repo):
    script = model.script("Anything", Refuse(401))
    spec = worker_spec(agent, repo, prompt="Anything")
    assert await preflight(spec) is None
    host = await run_turn(spec)
    assert host.ended.kind is FailureKind.AUTH
    assert "login`" in host.ended.message
    assert len(script.requests) <= 2


async def test_a_rate_limit_is_reported_without_minutes_of_retries(agent, model, repo):
    script = model.script("Anything", Refuse(429, {"retry-after-ms": "10"}))
    host = await run_turn(worker_spec(agent, repo, prompt="Anything"))
    assert host.ended.kind is FailureKind.RATE_LIMIT
    assert len(script.requests) <= 6
