"""What the loop does with a conversation, shown on the real Claude Code and a scripted model."""

import signal
import time

import pytest

from stoneforge.smithy.overview import overview
from tests.agents.driving import require_agent
from tests.agents.harness import model  # noqa: F401
from tests.agents.steps import Call, Refuse, Say, Shell, Write, usage_limit
from tests.support.team import open_team
from tests.support.waiting import until

FINISH = (Write("done.txt", "done\n"), Call("task_complete", summary="Done"))


@pytest.fixture
async def team(model, repo, tmp_path):  # noqa: F811
    require_agent("claude-code")
    async with open_team(repo, tmp_path / "scratch") as team:
        await team.configure(provider="claude-code")
        team.model = model
        yield team


async def conversations(team, id):
    """The distinct conversations of a task's sessions, and how many sessions there were."""
    sessions = (await team.call("session.list", id=id)).items
    shown = [await team.call("session.show", id=each.id, offset=0) for each in sessions]
    events = [entry.event for each in shown for entry in each.excerpt.entries]
    return len({e.conversation_id for e in events if hasattr(e, "conversation_id")}), len(sessions)


async def test_one_that_ends_without_reporting_is_nudged_once(team):
    await team.configure(dispatch={"max_attempts": 1})
    team.model.script("Forgetful", Write("a.txt", "a\n"), Say("Bye"), Call("task_complete"))
    mute = team.model.script("Mute", Say("Bye"), Say("Still bye"))
    forgetful, _ = await team.add("Forgetful"), await team.add("Mute")

    await team.run()

    assert (await team.landed(forgetful)).failures == 0
    assert "without reporting" in (await team.needs("attempts")).why
    assert len(mute.requests) == 2


async def test_a_killed_leaders_conversation_resumes_with_the_message_it_missed(team):
    script = team.model.script(
        "Interrupted", Write("first.txt", "1\n"), Shell("sleep 600"), *FINISH
    )
    id = await team.add("Interrupted")
    leader = team.spawn("run", "--resume")
    await until(lambda: len(script.requests) == 2)
    agent = (await team.job(id)).agent
    await team.call("agent.send", id=agent, text="Mind the gap")
    leader.send_signal(signal.SIGKILL)
    assert (await team.call("agent.show", id=agent)).pending_messages == 1

    await team.run()

    assert (await team.landed(id)).failures == 0
    assert team.git("ls-tree", "--name-only", "main").split() == [
        "README.md",
        "done.txt",
        "first.txt",
    ]
    assert "Mind the gap" in script.requests[-1].text
    assert (await team.call("agent.show", id=agent)).pending_messages == 0
    assert await conversations(team, id) == (1, 2)


async def test_a_question_is_answered_in_the_same_conversation(team):
    script = team.model.script(
        "Unsure", Call("task_ask", question="Which?"), Say("Waiting"), *FINISH
    )
    id = await team.add("Unsure")
    async with team.running():
        await team.at_rest()
        assert (await team.job(id)).claim is None
        await team.choose(await team.needs("question"), text="The blue one")
        await team.landed(id)
    assert "The blue one" in script.requests[-1].text
    assert await conversations(team, id) == (1, 2)


async def test_a_task_is_dispatched_into_an_earlier_conversation(team):
    again = (Write("more.txt", "more\n"), Call("task_complete", summary="More"))
    script = team.model.script("Earlier", *FINISH, Say("Finished"), *again)
    first = await team.add("Earlier")
    async with team.running():
        job = await team.landed(first)
        id = await team.add("Afterwards", accept=False)
        sent = await team.sf("dispatch", id, job.agent, "--session-id", job.conversation)
        assert sent.returncode == 0, sent.stderr
        assert (await team.landed(id)).conversation == job.conversation
    assert "Afterwards" in script.requests[-1].text
    assert team.git("show", "main:more.txt") == "more"


async def test_permissions_are_denied_with_a_reason_parked_and_remembered(team, home):
    def outside(name):
        return Shell(f"touch {home / name}", escalate=True)

    script = team.model.script(
        "Curious", outside("no"), outside("yes"), outside("yes"), outside("yes"), *FINISH
    )
    id = await team.add("Curious")
    async with team.running():
        asked = await team.needs("permission")
        denied = await team.sf("permission", "deny", asked.id, "--reason", "Not that one")
        assert denied.returncode == 0, denied.stderr
        await until(lambda: len(script.requests) == 2)
        await team.needs("permission")
    assert "Not that one" in script.results[0]

    (parked,) = (await team.run()).needs_you
    assert parked.kind == "permission" and (await team.job(id)).claim is None
    await team.call("permission.allow", id=parked.id, always=True)
    await team.run()

    assert (await team.landed(id)).failures == 0
    assert (home / "yes").exists() and not (home / "no").exists()

    [rule] = (await team.call("permission.rules")).items
    assert (await team.sf("permission", "forget", rule.id)).returncode == 0
    assert (await team.call("permission.rules")).total == 0


async def test_an_unanswered_request_is_parked_and_frees_its_slot(team, home):
    await team.configure(dispatch={"permission_timeout": "1s", "max_workers": 1})
    step = Shell(f"touch {home / 'once'}", escalate=True)
    team.model.script("Patient", step, step, *FINISH)
    id = await team.add("Patient", priority=1)
    other = await team.add("Next in line", metadata={"provider": "scripted"})
    async with team.running():
        await team.landed(other)
        await team.choose(await team.needs("permission"))
        await team.landed(id)
    assert (home / "once").exists()
    assert (await team.call("permission.rules")).total == 0


async def test_a_refused_login_pauses_the_provider_and_spends_no_attempt(team):
    team.model.script("Locked out", Refuse(401), *FINISH)
    id = await team.add("Locked out")
    async with team.running():
        item = await team.needs("login")
        assert "login" in item.why
        later = await team.add("Behind it")
        await team.landed(await team.add("Elsewhere", metadata={"provider": "scripted"}))
        assert await team.job(later) is None
        await team.call("task.close", id=later)
        team.model.recover()
        await team.choose(item)
        assert (await team.landed(id)).failures == 0


async def test_one_tasks_mistyped_model_holds_that_task_alone(team):
    await team.configure(dispatch={"max_workers": 1})
    team.model.script("Mistyped", Refuse(404), *FINISH)
    team.model.script("Ordinary", Write("other.txt", "other\n"), Call("task_complete"))
    id = await team.add("Mistyped", priority=1, metadata={"model": "claude-sonet"})
    other = await team.add("Ordinary")

    (item,) = (await team.run()).needs_you

    assert (await team.job(other)).outcome == "landed"
    assert item.task == id and "cannot use this model" in item.why
    assert (await team.job(id)).failures == 0


async def test_a_quota_warning_lets_work_finish_and_starts_no_more(team, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "dummy")
    await team.configure(dispatch={"max_workers": 1})
    nearly = {"anthropic-ratelimit-unified-status": "allowed_warning"}
    team.model.headers = usage_limit(int(time.time()) + 3600).headers | nearly
    team.model.headers |= {
        "anthropic-ratelimit-unified-5h-utilization": "0.95",
        "anthropic-ratelimit-unified-5h-surpassed-threshold": "0.9",
    }
    team.model.script("Under way", *FINISH)
    first, second = await team.add("Under way", priority=1), await team.add("Later")

    async with team.running():
        await team.landed(first)
        (row,) = (await overview(team.smithy)).waiting

    assert row.id == second and "close to its usage limit" in row.detail
    assert await team.job(second) is None


async def test_a_missing_login_is_reported_before_any_setup_runs(team, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    await team.configure(worktree={"setup": f"touch {team.scratch / 'set-up'}"})
    id = await team.add("Not logged in")

    (item,) = (await team.run()).needs_you

    assert item.kind == "login" and "login" in item.why
    assert not (team.scratch / "set-up").exists() and (await team.job(id)).failures == 0


async def test_a_usage_limit_is_waited_out_visibly(team, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "dummy")
    resets = []

    def limited(request):
        resets.append(resets[0] if resets else int(time.time()) + 8)
        return usage_limit(resets[0])

    team.model.script("Limited", limited, *FINISH)
    id = await team.add("Limited")

    async def waiting():
        return [row for row in (await overview(team.smithy)).waiting if "Resumes" in row.detail]

    async with team.running():
        (row,) = await until(waiting)
        team.model.recover()
        job = await team.landed(id)

    assert row.moving and job.failures == 0
    assert (await team.call("session.list", id=id)).items[0].started_at >= resets[0]
    assert job.spend.estimated_usd == job.spend.usd > 0


@pytest.mark.parametrize("limit", ["task_usd", "day_usd"])
async def test_a_budget_stops_a_session_in_mid_turn_until_it_is_raised(team, limit):
    await team.configure(budget={limit: 0.02})
    script = team.model.script("Spendthrift", *[Shell("sleep 0.3")] * 200)
    id = await team.add("Spendthrift")
    async with team.running():
        item = await team.needs("budget")
        await team.at_rest()
        calls, job = len(script.requests), await team.job(id)
        assert 0.02 <= job.spend.usd < 0.1 and job.failures == 0

        await team.choose(item)
        await until(lambda: len(script.requests) > calls)
