"""What the human does while a job is between two steps, and what agents leave in the store."""

from pathlib import Path

import pytest
from filelock import FileLock

from stoneforge.core.elements import Task
from stoneforge.operations.context import Context
from stoneforge.operations.roles import Caller, Role
from stoneforge.operations.table import invoke
from stoneforge.smithy import delegating, registry
from tests.support.team import script
from tests.support.waiting import until


def pause_in_the_commit_hook(team):
    hook = team.repo / ".git" / "hooks" / "pre-commit"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(
        f"#!/bin/sh\ncd '{team.scratch}'; touch at-hook\n"
        "until [ -e open-hook ]; do sleep 0.05; done\n"
    )
    hook.chmod(0o755)


async def test_a_report_does_not_outlast_a_message_that_came_after_it(team):
    await team.configure(dispatch={"max_attempts": 1})
    id = await team.add("Told late", "echo $LAUNCH > a.txt; gate go; [ $LAUNCH = 1 ]")
    async with team.running():
        await team.reached("go")
        await team.call("session.send", id=id, text="One more thing")
        team.open("go")

        async def given_up_or_past_the_limit():
            return (await team.job(id)).hold or len(team.launches(id)) > 2

        await until(given_up_or_past_the_limit)

    assert len(team.launches(id)) == 2
    assert "Gave up after 1 attempt" in (await team.needs("attempts")).why


@pytest.mark.parametrize("verb", ["session.stop", "task.open"])
async def test_work_that_is_held_while_it_is_being_submitted_does_not_land(team, verb):
    pause_in_the_commit_hook(team)
    id = await team.add("Second thoughts")
    async with team.running():
        await team.reached("hook")
        await team.call(verb, id=id)
        team.open("hook")
        branch = (await team.job(id)).branch
        await until(lambda: team.git("rev-list", f"main..{branch}"))
        # The queue is first come, first served.
        await team.landed(await team.add("Behind it"))

    assert f"{id}.txt" not in team.git("ls-tree", "--name-only", "main")
    assert (await team.needs("held")).task == id


async def test_a_message_sent_while_work_is_being_submitted_reaches_its_agent(team):
    pause_in_the_commit_hook(team)
    id = await team.add("Told late", 'grep -c "One more [t]hing" "$PROMPT" > told.txt || true')
    async with team.running():
        await team.reached("hook")
        await team.call("session.send", id=id, text="One more thing")
        team.open("hook")
        await team.landed(id)

    assert team.git("show", "main:told.txt") == "1"


@pytest.mark.parametrize("restart", [False, True])
async def test_a_task_reopened_while_its_worktree_is_being_removed_is_done_again(team, restart):
    id = await team.add("Twice", "echo $LAUNCH > count.txt")
    removal = FileLock(team.quarry.workspace.private_dir / "removal.lock")
    removal.acquire()
    async with team.running():
        await team.until_status(id, "closed")
        await team.call("task.reopen", id=id)
        await delegating.delegate(team.smithy, id)
        if not restart:
            removal.release()
            await team.at_rest()
    removal.release()
    await team.run()

    assert team.git("show", "main:count.txt") == "2"


async def test_an_agents_words_reach_the_journal_without_this_machines_paths(team):
    id = await team.add(
        "Talkative",
        """touch a.txt
        if [ $LAUNCH = 1 ]; then
            sf task create --title "Mend $PWD/b.txt" -d "See $STONEFORGE_ROOT/c.txt, $HOME/d.txt"
            sf task handoff -m "I began in $PWD/a.txt"
        else
            sf task complete --summary "I wrote $PWD/a.txt, in $PWD."
        fi""",
    )
    async with team.running():
        await team.landed(id)

    journal = team.quarry.workspace.journal_file.read_text()
    assert str(team.repo) not in journal and f"{Path.home()}/d.txt" not in journal
    for words in ("Mend b.txt", "See c.txt, ~/d.txt", "I began in a.txt", "I wrote a.txt, in .."):
        assert words in journal


async def test_a_plan_that_the_director_makes_is_its_own_and_is_put_to_the_human(team):
    director = await registry.director(team.quarry)
    ctx = Context(team.quarry, Caller(Role.DIRECTOR, director.id), smithy=team.smithy)

    plan = await invoke(ctx, "plan.create", {"title": "A plan", "description": "The approach"})

    assert plan.created_by == director.id
    assert (await team.needs("plan")).task == plan.id


async def test_the_humans_own_words_are_kept_as_they_are(team):
    title = f"Read {team.repo}/notes.txt"
    assert (await team.quarry.create_task(Task(title=title))).title == title


async def test_a_command_as_director_cannot_write_in_the_users_checkout(team):
    does = script('test -e README.md; echo mine > README.md; touch new "$SCRATCH/asked"')
    await team.call("director.ask", text=does)

    await team.run()

    assert (team.scratch / "asked").exists()
    assert team.git("status", "--porcelain") == ""
    assert len(team.git("worktree", "list").splitlines()) == 1


async def test_a_held_task_that_is_closed_needs_nobody_though_no_loop_runs(team):
    await team.configure(dispatch={"max_attempts": 1})
    id = await team.add("Hopeless", "exit 1")
    assert (await team.run()).needs_you

    await team.call("task.close", id=id)

    assert (await team.call("attention.list")).total == 0


async def test_long_handoffs_make_room_for_the_newest(team):
    id = await team.add("Passed around", "exit 1")
    await team.configure(dispatch={"max_attempts": 1})
    await team.run()
    for number in range(6):
        await team.call("task.handoff", id=id, message=f"{number} {'界' * 9000}")
    history = (await team.task(id)).metadata["orchestrator"]["handoffHistory"]
    assert history[-1]["message"].startswith("5 界")


async def test_a_lower_budget_holds_before_it_is_trusted_and_a_higher_does_not(team):
    await team.configure(trust=False, budget={"task_usd": 1, "day_usd": 500})
    budget = (await team.smithy.config()).budget
    assert (budget.task_usd, budget.day_usd) == (1, 100)


async def test_choosing_to_land_leaves_the_configuration_as_it_was(team):
    await team.configure(trust=False, merge={"test_command": ":", "require_approval": None})
    before = team.quarry.workspace.config_file.read_text()

    await team.call("trust", yes=True)

    assert team.quarry.workspace.config_file.read_text() == before
    async with team.running():
        await team.landed(await team.add("Unreviewed"))
