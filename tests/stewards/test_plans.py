from stoneforge.core.elements import Plan, Task
from stoneforge.smithy import acceptance
from stoneforge.smithy.overview import overview
from tests.support.team import script


async def plan_with(team, *ids):
    plan = await team.call("plan.create", title="The plan")
    for id in ids:
        await team.quarry.dependencies.add(id, plan.id, "parent-child")
    await team.call("plan.activate", id=plan.id)
    return plan.id


async def status(team, id):
    await overview(team.smithy)
    return (await team.quarry.get(id, Plan)).status


async def test_a_plan_completes_when_its_work_has_landed_and_frees_what_waits_for_it(team):
    await team.call(
        "agent.register",
        name="herald",
        role="steward",
        trigger=["plan_completed"],
        playbook=script('touch "$SCRATCH/announced"'),
    )
    await team.configure(merge={"require_approval": True})
    plan = await plan_with(team, await team.add("Inside"))
    after = await team.add("Afterwards", after=[plan])
    await acceptance.turn_auto_on(team.smithy, [])
    async with team.running():
        review = await team.needs("review")
        assert await status(team, plan) == "active" and not team.launches(after)

        await team.choose(review)
        await team.at_rest()

    assert await status(team, plan) == "completed" and len(team.launches(after)) == 1
    assert (team.scratch / "announced").exists()


async def test_backlog_and_subtasks_count_and_a_deleted_task_does_not(team):
    first, shelved = [await team.add("A task", accept=False, status=s) for s in ("open", "backlog")]
    child = await team.quarry.create_task(Task(title="A part"), parent=first)
    plan = await plan_with(team, first, shelved)
    await status(team, plan)

    await team.quarry.update(first, status="closed")
    assert await status(team, plan) == "active"
    await team.quarry.delete(shelved)
    assert await status(team, plan) == "active"
    await team.quarry.delete(child.id)
    assert await status(team, plan) == "completed"


async def test_taking_out_the_last_open_task_completes_it_but_never_an_empty_plan(team):
    done, dropped, only = [await team.add("A task", accept=False) for _ in range(3)]
    plan, empty = await plan_with(team, done, dropped), await plan_with(team, only)
    await team.call("task.close", id=done)
    assert await status(team, plan) == "active"

    await team.quarry.dependencies.remove(dropped, plan, "parent-child")
    await team.quarry.delete(only)

    assert await status(team, plan) == "completed" and await status(team, empty) == "active"


async def test_a_reopened_task_or_the_human_makes_a_plan_active_again(team):
    id = await team.add("A task", accept=False)
    plan = await plan_with(team, id)
    await status(team, plan)
    for verb, expected in (("close", "completed"), ("reopen", "active"), ("close", "completed")):
        await team.call(f"task.{verb}", id=id)
        assert await status(team, plan) == expected

    await team.call("plan.activate", id=plan)
    assert await status(team, plan) == "active"
