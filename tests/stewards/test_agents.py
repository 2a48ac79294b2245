"""The register, pools, and the verbs for one agent."""

import asyncio

import pytest

from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy.overview import overview
from tests.support.team import script
from tests.support.waiting import until


async def register(team, name, role="worker", **more):
    return (await team.call("agent.register", name=name, role=role, **more)).id


async def reasons(team):
    return {row.id: row.detail for row in (await overview(team.smithy)).waiting}


async def test_a_persistent_worker_takes_only_its_own_and_a_director_nothing(team):
    await register(team, "lead", "director")
    own = await register(team, "resident", mode="persistent")
    mine, anyones = await team.add("Mine", assignee=own), await team.add("Anyone's")

    await team.run()

    assert (await team.landed(mine)).agent == own
    other = await team.call("agent.show", id=(await team.landed(anyones)).agent)
    assert (other.name, other.kind) == ("worker-1", "worker:ephemeral")
    listed = await team.call("agent.list", workerMode="persistent")
    assert [member.id for member in listed.items] == [own]


async def test_a_pool_limits_its_kind_and_frees_a_place_at_once(team):
    own = await register(team, "resident", mode="persistent")
    await team.call("pool.create", name="crowd", size=1, agentType=["worker:ephemeral"])
    first = await team.add("First", "gate first; touch first", priority=1)
    second = await team.add("Second")
    apart = await team.add("Not in the pool", assignee=own)
    async with team.running():
        await team.reached("first")
        await team.landed(apart)
        assert await reasons(team) == {second: "Pool crowd is full"}
        usage = await team.call("pool.status", id="Crowd")
        assert usage.active_agent_ids == [(await team.job(first)).agent]

        team.open("first")
        await team.landed(second)


async def test_a_disabled_agents_task_waits_visibly_until_it_is_enabled(team):
    id = await team.add("Mine", assignee=await register(team, "solo"))
    await team.call("agent.disable", id="solo")
    async with team.running():
        item = await team.needs("held")
        assert item.why == "Agent solo is disabled" and "sf agent enable solo" in item.todo
        with pytest.raises(StoneforgeError, match="sf agent enable solo"):
            await team.call("agent.start", id="solo", taskId=id)
        assert not team.launches(id)

        await team.choose(item)
        await team.landed(id)


async def test_start_stream_stop_and_start_again(team):
    await register(team, "solo")
    does = 'echo "launch $LAUNCH"; touch "part-$LAUNCH"; [ "$LAUNCH" = 2 ] || gate work'
    id = await team.add("Long", does, accept=False)
    async with team.running():
        await team.call("agent.start", id="solo", taskId=id, prompt="Be brief.")
        await team.reached("work")
        assert "Be brief." in team.prompt(id)
        shown = await team.call("agent.show", id="solo")
        assert (shown.state, shown.task) == ("running", id)
        stream = team.spawn("agent", "stream", "solo")
        await until(lambda: "launch 1\n" in stream.log.read_text())

        await team.call("agent.stop", id="solo", reason="Lunch")
        assert await asyncio.to_thread(stream.wait) == 0
        await team.at_rest()
        assert (await team.call("agent.show", id="solo")).detail == "You stopped it: Lunch"

        await team.call("agent.start", id="solo")
        assert (await team.landed(id)).failures == 0
        assert (team.repo / "part-1").exists()
        assert "launch 2\n" in (await team.sf("agent", "stream", "solo")).stdout


async def test_a_message_is_pending_until_a_loop_delivers_it(team):
    await register(team, "resident", mode="persistent")
    sent = await team.call("agent.send", id="resident", text=script('touch "$SCRATCH/heard"'))
    assert "No loop is running" in sent.message
    assert (await team.call("agent.show", id="resident")).pending_messages == 1

    await team.run()

    assert (team.scratch / "heard").exists()
    assert (await team.call("agent.show", id="resident")).pending_messages == 0


async def test_removing_a_working_agent_passes_its_work_on(team):
    solo = await register(team, "solo")
    id = await team.add(
        "Long", 'touch "part-$LAUNCH"; [ "$LAUNCH" = 2 ] || gate work', assignee=solo
    )
    async with team.running():
        await team.reached("work")
        await team.call("agent.remove", id="solo")
        assert (await team.landed(id)).agent != solo
    assert (team.repo / "part-1").exists()


async def test_settings_that_make_no_sense_are_refused_and_change_nothing(team):
    await register(team, "solo")
    for params, cause in (
        ({"name": "solo", "role": "worker"}, "solo"),
        ({"role": "director", "mode": "persistent"}, "Only a worker"),
        ({"role": "worker", "trigger": ["@daily"]}, "Only a steward"),
        ({"role": "steward"}, "--playbook"),
        ({"role": "steward", "focus": "docs", "trigger": ["0 25 * * *"]}, "no cron schedule"),
        ({"role": "steward", "focus": "recovery", "trigger": ["@daily"]}, "task_exhausted"),
        ({"role": "worker", "provider": "cloude"}, "no provider"),
    ):
        with pytest.raises(StoneforgeError, match=cause):
            await team.call("agent.register", **{"name": "other"} | params)
    with pytest.raises(StoneforgeError, match="Only a steward"):
        await team.call("agent.update", id="solo", focus="docs")

    [solo] = (await team.call("agent.list")).items
    assert solo.kind == "worker:ephemeral" and "stewardFocus" not in solo.metadata["agent"]
