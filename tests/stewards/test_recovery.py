import pytest


@pytest.fixture
async def medic(team):
    await team.configure(dispatch={"max_attempts": 1})
    member = await team.call(
        "agent.register", name="medic", role="steward", focus="recovery", playbook="Read the log."
    )
    await team.call("trust", yes=True)
    return member.id


async def test_it_finishes_an_exhausted_task_on_the_same_branch(team, medic):
    id = await team.add(
        "Hard",
        f'[ "$SF_ENTITY_ID" = {medic} ] || {{ echo half > half.txt; exit 1; }}\n'
        "echo rest > rest.txt",
    )

    now = await team.run()

    assert (await team.landed(id)).agent == medic and now.needs_you == ()
    assert (team.repo / "half.txt").exists() and (team.repo / "rest.txt").exists()
    assert "Read the log." in team.prompt(id) and "## The last attempt" in team.prompt(id)


async def test_it_has_one_try_across_restarts_and_then_a_retry_goes_to_a_worker(team, medic):
    id = await team.add("Harder", '[ "$LAUNCH" -gt 2 ]\necho ok > ok.txt')

    await team.run()
    [item] = (await team.run()).needs_you

    assert len(team.launches(id)) == 2 and "2 attempts, the last by medic" in item.why
    async with team.running():
        await team.choose(item)
        assert (await team.landed(id)).agent != medic


async def test_a_condition_chooses_its_tasks_and_the_human_can_send_it_to_others(team, medic):
    await team.call("agent.update", id="medic", trigger=["task_exhausted if task.priority == 1"])
    await team.call("trust", yes=True)
    id = await team.add("Not urgent", f'[ "$SF_ENTITY_ID" = {medic} ]\necho ok > ok.txt')
    async with team.running():
        await team.at_rest()
        assert len(team.launches(id)) == 1

        await team.call("steward.run", id="medic")
        await team.landed(id)


async def test_one_that_is_not_trusted_takes_nothing_over(team):
    await team.configure(dispatch={"max_attempts": 1})
    await team.call("agent.register", name="medic", role="steward", focus="recovery")
    id = await team.add("Hard", "exit 1")

    now = await team.run()

    assert len(team.launches(id)) == 1
    assert [item.kind for item in now.needs_you] == ["trust", "attempts"]
