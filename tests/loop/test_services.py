"""Prompts, handoffs, messages and the Python services, with a scripted command as the agent."""

import json
from pathlib import Path

import pytest

from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy import registry
from stoneforge.smithy.prompts import role_prompt
from stoneforge.smithy.services import DispatchService, WorkerTaskService
from tests.support.repos import write_files
from tests.support.waiting import until


async def worker(team, name, **options):
    return (await team.call("agent.register", name=name, role="worker", **options)).id


async def test_the_prompt_has_the_criteria_the_handoff_and_what_blockers_delivered(team):
    first = await team.add("Schema", 'touch a; sf task complete --summary "Added the users table"')
    second = await team.add(
        "API",
        """if [ $LAUNCH = 1 ]; then echo half > half.txt; sf task handoff -m "Mind the index"; fi
        cp half.txt rest.txt""",
        after=[first],
        acceptance_criteria="GET /users answers 200",
    )
    await team.run()

    job, prompt = await team.landed(second), team.prompt(second)
    for words in ("GET /users answers 200", "Mind the index", "Added the users table", job.branch):
        assert words in prompt
    assert (await team.job(first)).commit[:10] in prompt
    assert team.git("show", "main:rest.txt") == "half"


async def test_a_change_that_awaits_merging_is_listed_and_sent_back_from_the_terminal(team):
    await team.configure(merge={"require_approval": True})
    id = await team.add("Slow", 'echo "$LAUNCH" > launch.txt')
    await team.run()
    assert (await team.sf("merge", "list", "-q")).stdout.split() == [id]

    assert "Created el-" in (await team.sf("merge", "fix", id, "Too slow.")).stdout
    await team.run()

    assert "Too slow." in team.prompt(id)
    assert team.git("show", f"{(await team.job(id)).branch}:launch.txt") == "2"


async def test_an_agent_cannot_approve_trust_or_speak_for_another_task(team):
    other = await team.add("Someone else's", accept=False)
    id = await team.add(
        "Ambitious",
        f"""for words in "task approve $SF_TASK_ID" "trust --yes" "task complete {other}" \\
            "task close $SF_TASK_ID"; do sf $words || echo $? >> codes.txt; done""",
    )
    await team.run()
    await team.landed(id)
    assert team.git("show", "main:codes.txt").split() == ["5"] * 4


async def test_a_question_frees_the_slot_and_the_answer_resumes_the_work(team):
    await team.configure(dispatch={"max_workers": 1})
    asking = await team.add(
        "Unsure",
        'if [ $LAUNCH = 1 ]; then sf task ask "Tabs or spaces?"; else cp "$PROMPT" a; fi',
        priority=1,
    )
    async with team.running():
        item = await team.needs("question")
        await team.landed(await team.add("Meanwhile"))
        assert item.why == "Tabs or spaces?"
        assert (await team.sf("task", "answer", asking, "Spaces")).returncode == 0
        assert (await team.landed(asking)).failures == 0
    assert "The human answers: Spaces" in team.git("show", "main:a")


async def test_a_message_to_a_busy_agent_is_pending_until_it_is_delivered(team):
    id = await team.add("Busy", 'gate go; grep -c "use [p]ort 81" "$PROMPT" > heard.txt')
    async with team.running():
        await team.reached("go")
        agent = (await team.job(id)).agent
        await team.call("agent.send", id=agent, text="use port 81")
    assert (await team.call("agent.show", id=agent)).pending_messages == 1

    team.open("go")
    await team.run()

    assert team.git("show", "main:heard.txt") == "1"
    assert (await team.call("agent.show", id=agent)).pending_messages == 0


async def test_a_message_wakes_an_idle_agent_to_read_it(team):
    idle = await worker(team, "idle")
    async with team.running():
        await team.call("agent.send", id="idle", text="Anything to report?")
        await until(lambda: team.launches(idle))
        await team.at_rest()
    assert "You have no task" in team.prompt(idle) and "Anything to report?" in team.prompt(idle)
    assert len(team.launches(idle)) == 1


async def test_a_task_lands_though_its_worker_is_removed_while_it_is_queued(team):
    await team.configure(merge={"require_approval": True})
    id = await team.add("Orphaned")
    async with team.running():
        item = await team.needs("review")
        await team.call("agent.remove", id=(await team.job(id)).agent)
        await team.call("task.approve", id=item.task)
        await team.landed(id)


async def test_dispatch_assigns_and_reassignment_moves_running_work(team):
    first, second = await worker(team, "first"), await worker(team, "second", mode="persistent")
    id = await team.add("Moved", 'echo "$SF_ENTITY_ID" >> by.txt; gate go', accept=False)
    service = DispatchService(team.smithy)

    sent = await service.dispatch(id, "first", branch="feature/moved", priority=1)
    assert sent.is_new_assignment and (sent.task.assignee, sent.task.priority) == (first, 1)
    assert "task-assignment" in sent.notification.tags and first in sent.channel.members

    async with team.running():
        await team.reached("go")
        again = await service.dispatch(id, "second")
        await until(lambda: len(team.launches(id)) == 2)
        await service.notify_agent("second", "restart-signal", "Start over, calmly")
        await until(lambda: len(team.launches(id)) == 3)
        team.open("go")
        job = await team.landed(id)

    assert not again.is_new_assignment and "task-reassignment" in again.notification.tags
    assert (job.branch, job.failures) == ("feature/moved", 0)
    by = team.git("show", "main:by.txt").split()
    assert (by[0], by[-1]) == (first, second)
    assert "Start over, calmly" in team.prompt(id)


async def test_dispatch_refuses_a_branch_of_the_users(team):
    await worker(team, "first")
    with pytest.raises(StoneforgeError, match="exists"):
        await DispatchService(team.smithy).dispatch(await team.add("X"), "first", branch="main")


async def test_starting_a_worker_returns_its_session_or_says_why_not(team):
    await worker(team, "only")
    team.git("branch", "staging")
    now, later = [
        await team.add(title, "gate go; touch $SF_TASK_ID", accept=False) for title in "AB"
    ]
    service = WorkerTaskService(team.smithy)
    async with team.running():
        started = await service.start_worker_on_task(
            now, "only", base_branch="staging", additional_prompt="Be brief"
        )
        queued = await service.start_worker_on_task(later, "only")
        team.open("go")
        await team.at_rest()

    assert started.session.job == now and "Be brief" in started.task_context_prompt
    assert "Be brief" in team.prompt(now)
    assert (queued.session, queued.waiting) == (None, "Agent only is busy")
    assert now in team.git("ls-tree", "staging") and now not in team.git("ls-tree", "main")
    assert later in team.git("ls-tree", "main")


async def test_a_batch_shares_its_options_and_cleanup_removes_what_was_kept(team):
    await team.configure(merge={"auto_cleanup": False})
    await worker(team, "only")
    ids = [await team.add(title, "touch $SF_TASK_ID", accept=False) for title in "AB"]
    with pytest.raises(StoneforgeError, match="share a branch"):
        await DispatchService(team.smithy).dispatch_batch(ids, "only", branch="both")
    sent = await DispatchService(team.smithy).dispatch_batch(ids, "only", priority=1)
    assert [each.task.priority for each in sent] == [1, 1]
    await team.run()

    service, folder = WorkerTaskService(team.smithy), team.quarry.workspace.worktrees_dir
    assert all((folder / id).exists() for id in ids)
    assert await service.cleanup_task(ids[0])
    assert await service.cleanup_task(ids[1], delete_branch=True)
    assert not any((folder / id).exists() for id in ids)
    kept = team.git("branch", "--list", "--format=%(refname:short)", "agent/*")
    assert kept == (await team.job(ids[0])).branch


async def test_completing_can_test_first_and_says_who_did_it(team):
    await team.configure(merge={"test_command": "cat work.txt; grep -q finish work.txt"})
    reviewer = (await team.call("entity.register", name="reviewer", type="human")).id
    id = await team.add("Too hard", "echo start > work.txt; gate never")
    async with team.running():
        await team.reached("never")
        opened = json.loads((await team.sf("task", "open", id, "--json")).stdout)["data"]
        early = await team.sf("task", "complete", id, "--run-tests")
        assert early.returncode and "start" in early.stderr
        assert (await team.job(id)).report is None
        write_files(Path(opened["worktree"]), {"work.txt": "finish\n"})
        done = await team.sf("task", "complete", id, "--run-tests", "--actor", "reviewer")
        assert done.returncode == 0, done.stderr
        await team.landed(id)
    assert (await team.quarry.get(id)).metadata["orchestrator"]["completedBy"] == reviewer


async def test_the_human_takes_over_finishes_and_queues_the_result(team):
    id = await team.add("Too hard", "echo start > work.txt; gate never")
    async with team.running():
        await team.reached("never")
        opened = json.loads((await team.sf("task", "open", id, "--json")).stdout)["data"]
        assert (await team.job(id)).claim is None
        with open(f"{opened['worktree']}/work.txt", "a") as file:
            file.write("finish\n")
        with pytest.raises(StoneforgeError, match="not abc"):
            await team.call("task.complete", id=id, commitHash="abc")
        await team.choose(await team.needs("held"))
        await team.landed(id)
    assert team.git("show", "main:work.txt") == "start\nfinish"
    assert len(team.launches(id)) == 1


async def test_the_notify_command_runs_once_and_text_stays_text(team):
    calls = team.scratch / "calls"
    await team.configure(
        dispatch={"max_attempts": 1},
        notify={"command": f'printf "%s %s\\n" "$SF_KIND" "$SF_TITLE" >> {calls}'},
    )
    title = "`touch pwned` $(touch pwned)"
    await team.add(title, "exit 1")
    async with team.running():
        await until(calls.exists)
    async with team.running():
        await team.add("Second", "exit 1")
        await until(lambda: "Second" in calls.read_text())
    assert calls.read_text() == f"attempts {title}\nattempts Second\n"
    assert not (team.repo / "pwned").exists()


async def test_status_sums_up_what_landed_since_the_last_look(team):
    await team.add("While you were out")
    await team.run()
    first, second = [(await team.sf("status")).stdout for _ in range(2)]
    assert "Landed since you last looked (1)" in first and "While you were out" in first
    assert "While you were out" not in second and "Nothing needs you" in second


async def test_a_prompt_override_is_told_the_tools_for_the_commands_it_names(team):
    text = "\ufeffWork on {{baseBranch}}.\r\nThen run `sf task complete <id>`, and sf merge.\r\n"
    write_files(team.repo, {".stoneforge/prompts/worker.md": text})
    agent = await registry.new_worker(team.quarry)

    prompt = role_prompt(team.quarry.workspace, agent, "trunk", ["task_complete"])

    assert prompt.startswith("Work on trunk.\nThen")
    assert "`sf task complete`: `task_complete`" in prompt and "`sf merge`: not yours" in prompt
