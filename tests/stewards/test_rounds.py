"""Stewards on the real loop. A round's description is the playbook, so the agent runs that."""

import asyncio
import time

import pytest

from stoneforge.core.elements import Task
from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy import acceptance, registry
from stoneforge.smithy.loop import leader
from stoneforge.smithy.overview import overview
from stoneforge.smithy.stewards import rounds, serving
from stoneforge.smithy.stewards.watches import MAX_CAUSES, Watch
from tests.support.team import script
from tests.support.waiting import until

DAY = 86_400


async def steward(team, *triggers, does="true", name="keeper", trust=True, **more):
    member = await team.call(
        "agent.register", name=name, role="steward", trigger=triggers, playbook=script(does), **more
    )
    await acceptance.turn_auto_on(team.smithy, [])
    if trust:
        await team.call("trust", yes=True)
    return member.id


async def rounds_made(team):
    return list(await team.quarry.list(Task, tags=["steward-round"], order="oldest"))


async def state(team):
    return (await team.call("steward.list")).items[0]


async def test_a_landing_starts_one_round_whose_own_landing_starts_none(team):
    await steward(team, "task_landed", "task_completed", does="ls *.txt > INDEX.md", focus="docs")
    id = await team.add("Add a page")

    now = await team.run()

    [round] = await rounds_made(team)
    assert round.status == "closed" and now.needs_you == ()
    assert f"{id}.txt" in (team.repo / "INDEX.md").read_text()
    assert f"task_landed: {id} Add a page" in team.prompt(round.id)
    assert (await team.job(id)).commit in team.prompt(round.id)


async def test_a_round_with_nothing_to_change_is_a_success(team):
    await steward(team)
    head = team.git("rev-parse", "HEAD")
    async with team.running():
        id = (await team.call("steward.run", id="keeper")).id
        now = await team.at_rest()

    assert (await team.task(id)).close_reason == "Nothing to change" and now.needs_you == ()
    assert team.git("rev-parse", "HEAD") == head


async def test_events_during_a_round_make_one_more_round_and_survive_a_restart(team):
    await steward(team, "deployed if env == 'prod'", does="gate work")
    async with team.running():
        missed = await team.call("steward.emit", event="deployed", payload={"env": "test"})
        await team.call("steward.emit", event="deployed", payload={"env": "prod"})
        await team.reached("work")
        for n in range(MAX_CAUSES + 3):
            await team.call("steward.emit", event="Deployed", payload={"env": "prod", "n": n})
        with pytest.raises(StoneforgeError, match="has not finished its last round"):
            await team.call("steward.run", id="keeper")
    assert "fired no steward" in missed.message
    assert (await state(team)).pending == MAX_CAUSES + 3

    team.open("work")
    await team.run()

    _, second = await rounds_made(team)
    assert "3 earlier events" in team.prompt(second.id) and '"n": 52' in team.prompt(second.id)
    assert '"n": 52' not in (team.repo / ".stoneforge/sync/elements.jsonl").read_text()


async def test_a_schedule_fires_at_its_time_and_missed_times_count_once(team):
    await steward(team, "0 9 * * *")
    start = time.time()
    due = await serving.one_pass(team.smithy, start)
    assert time.localtime(due)[3:6] == (9, 0, 0) and (await state(team)).next_at == due
    assert await serving.one_pass(team.smithy, due - 1) == due and not await rounds_made(team)

    later = await serving.one_pass(team.smithy, due + 5 * DAY + 7200)
    await team.run()
    await serving.one_pass(team.smithy, due + 5 * DAY + 7201)

    [round] = await rounds_made(team)
    assert round.status == "closed" and later > due + 5 * DAY + 7200


async def test_the_leader_wakes_by_itself_for_a_schedule_and_not_before(team, monkeypatch):
    passes, one_pass, due = [], serving.one_pass, []

    async def counted(smithy, now):
        passes.append(now)
        return await one_pass(smithy, now)

    def schedule(_, after):
        return time.time() + DAY if not due or after >= due[0] else due[0]

    monkeypatch.setattr(serving, "one_pass", counted)
    monkeypatch.setattr(rounds, "next_scheduled", schedule)
    monkeypatch.setattr(leader, "LONGEST_SLEEP", 0.01)
    await steward(team, "@daily")

    async def quiet():
        before = len(passes)
        await asyncio.sleep(0.5)
        return 0 < before == len(passes)

    async with team.running():
        await until(quiet)
        assert not await rounds_made(team)
        due.append(time.time() + 1)
        team.smithy.wake()
        [round] = await until(lambda: rounds_made(team))
    assert round.assignee and passes[-1] >= due[0]


async def test_an_untrusted_or_changed_trigger_starts_nothing_and_makes_up_for_nothing(team):
    await steward(team, "task_created", "* * * * *", trust=False)
    await team.add("Before trust", accept=False, status="backlog")
    now = await team.run()
    assert await serving.one_pass(team.smithy, time.time() + DAY) is None
    assert "steward keeper starts on" in now.needs_you[0].why
    assert "sf trust" in (await state(team)).state

    await team.call("trust", yes=True)
    assert not (await overview(team.smithy)).moving
    for change in ({"playbook": "Something else"}, {"targetBranch": "production"}):
        await team.call("agent.update", id="keeper", **change)
        await team.add("After the change", accept=False, status="backlog")
        assert not (await overview(team.smithy)).moving
        await team.call("trust", yes=True)
    assert not await rounds_made(team)

    await team.add("Trusted again", accept=False, status="backlog")
    assert (await overview(team.smithy)).moving


async def test_with_auto_dispatch_off_what_fired_waits(team):
    await steward(team, "task_landed")
    await team.call("daemon.stop")
    await team.add("Only this")

    await team.run()
    waiting = await state(team)
    assert not await rounds_made(team) and waiting.pending == 1 and "daemon start" in waiting.state

    await acceptance.turn_auto_on(team.smithy, [])
    await team.run()
    assert len(await rounds_made(team)) == 1


async def test_a_disabled_steward_does_not_start(team):
    await steward(team, "task_created", "@hourly")
    await serving.one_pass(team.smithy, time.time())
    await team.call("agent.disable", id="keeper")
    await team.add("Unheard", accept=False, status="backlog")
    await overview(team.smithy)
    assert await serving.one_pass(team.smithy, time.time() + DAY) is None

    await team.call("agent.enable", id="keeper")
    await serving.one_pass(team.smithy, time.time() + DAY)
    assert not await rounds_made(team)


async def test_a_failing_round_is_bounded_and_no_other_starts_behind_it(team):
    await team.configure(dispatch={"max_attempts": 1})
    await steward(team, "ping", "task_failed", "task_exhausted", does="exit 1")
    await team.call("agent.register", name="medic", role="steward", focus="recovery")
    await team.call("trust", yes=True)
    async with team.running():
        await team.call("steward.emit", event="ping")
        item = await team.needs("attempts")
        await team.call("steward.emit", event="ping")
        await team.at_rest()

    [round] = await rounds_made(team)
    assert item.task == round.id and len(team.launches(round.id)) == 1


async def test_a_failure_fires_with_its_reason(team):
    await team.configure(dispatch={"max_attempts": 1})
    await steward(team, "task_exhausted if task.priority <= 2 && task.tags.includes('db')")
    await team.add("Minor", "exit 3", priority=3, tags=("db",))
    id = await team.add("Urgent", "exit 3", priority=1, tags=("db",))

    await team.run()

    [round] = await rounds_made(team)
    prompt = team.prompt(round.id)
    assert f"task_exhausted: {id} Urgent" in prompt and "Minor" not in prompt
    assert (await team.job(id)).last_failure.splitlines()[0] in prompt


async def test_a_crash_between_making_and_accepting_a_round_makes_no_second(team, monkeypatch):
    id = await steward(team, "ping")
    await team.call("steward.emit", event="ping")

    async def crash(*_):
        raise OSError("The power went")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="power"):
        patch.setattr(rounds.acceptance, "drafted", crash)
        await serving.one_pass(team.smithy, time.time())
    assert len(await rounds_made(team)) == 1
    await team.run()

    [round] = await rounds_made(team)
    assert round.status == "closed" and (await team.smithy.records.get(Watch, id)).causes == ()


async def test_a_steward_that_cannot_start_is_on_the_list_with_the_reason(team):
    await steward(team, "ping")
    await team.call("steward.emit", event="ping")
    team.git("checkout", "--detach")
    now = await team.run()
    assert [item.kind for item in now.needs_you] == ["steward"]
    assert "branch" in now.needs_you[0].why

    broken = [{"type": "cron", "schedule": "61 * * * *"}]
    await registry.amend(
        team.quarry, await registry.find_agent(team.quarry, "keeper"), triggers=broken
    )
    await team.call("trust", yes=True)
    item = await team.needs("steward")
    assert "is no cron schedule" in item.why
    await team.choose(item)
    assert (await team.run()).needs_you == ()
