"""The loop inside the server: who leads, what runs unasked, and what happens on quitting."""

import asyncio

import psutil
import pytest

from stoneforge.smithy.loop.leadership import current_leader
from tests.support.repos import git
from tests.support.team import open_team
from tests.support.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def leader_is(team, wanted):
    async def found():
        leader = await current_leader(team.smithy)
        return leader if leader and wanted(leader) else None

    return await until(found)


async def test_two_servers_start_each_task_once_and_one_outlives_the_other(launch, repo, tmp_path):
    async with open_team(repo, tmp_path / "scratch") as team:
        first = await launch(repo, handOver=False)
        await leader_is(team, lambda leader: leader.pid == first.process.pid)
        second = await launch(repo, profile="vscode", handOver=False)
        ids = [await team.add(f"Task {n}", accept=False) for n in range(4)]
        calls = [each.call("task.delegate", id=id) for id in ids for each in (first, second)]
        await asyncio.gather(*calls, return_exceptions=True)
        for id in ids:
            await team.landed(id)
        assert [len(team.launches(id)) for id in ids] == [1] * 4

        id = await team.add("Long", 'echo $LAUNCH >> log; gate "run$LAUNCH"')
        await team.reached("run1")
        first.process.kill()
        await first.process.wait()
        await leader_is(team, lambda leader: leader.pid == second.process.pid)
        await team.reached("run2")
        stray = team.launches(id)[0]
        assert not psutil.pid_exists(stray) or psutil.Process(stray).status() == "zombie"
        team.open("run2")
        assert (await team.landed(id)).failures == 0
        assert (repo / "log").read_text() == "1\n2\n"
        await second.told("Landed on main .*: Long")


async def test_opening_a_cloned_repository_runs_nothing(launch, repo, tmp_path):
    ran = tmp_path / "ran"
    async with open_team(repo, tmp_path / "scratch", local=False, trust=False) as team:
        touch = f"touch {ran}"
        await team.configure(
            trust=False,
            providers={"scripted": {"command": ["touch", str(ran)]}},
            merge={"test_command": touch},
            worktree={"setup": touch},
            notify={"command": touch},
        )
        id = await team.add("Ready", accept=False)
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Tasks")
    git(tmp_path, "clone", "-q", repo, clone := tmp_path / "clone")

    editor = await launch(clone, handOver=True)
    await until(lambda: any(change["summary"]["leader"] for change in editor.changes))
    await (await editor.view("board")).shows(f"Ready (1)\n\n- {id}")
    assert (await editor.failure("daemon.start", yes=True)).data == {"code": "NOT_TRUSTED"}
    await editor.call("task.accept", all=True)
    await editor.told("Needs you: Trust")
    assert await editor.call("task.delegate", id=id) is None  # The prompt is dismissed.
    assert touch in editor.questions[0]
    await editor.quit()

    assert not ran.exists()
    assert len(git(clone, "worktree", "list").splitlines()) == 1
    assert git(clone, "status", "--porcelain") == ""


async def test_work_goes_on_after_quitting_having_asked_once(launch, repo, tmp_path):
    async with open_team(repo, tmp_path / "scratch") as team:
        does = 'echo $LAUNCH >> "$SF_TASK_ID"; gate "$SF_TASK_ID-$LAUNCH"'
        editor = await launch(repo, handOver=False)
        id = await team.add("Long", does)
        await team.reached(f"{id}-1")
        await editor.quit()
        assert (editor.questions, editor.process.returncode) == ([], 0)
        assert await current_leader(team.smithy) is None

        editor = await launch(repo)
        editor.answers.append("Keep working")
        await team.reached(f"{id}-2")
        await until(lambda: editor.questions)
        await editor.call("stats")
        editor.process.stdin.close()  # As when an editor is killed.
        await leader_is(team, lambda leader: "sf serve" in leader.host)
        await team.reached(f"{id}-3")

        later = await launch(repo)
        await later.opened(repo)
        background = psutil.Process((await current_leader(team.smithy)).pid)
        team.open(f"{id}-3")
        assert (await team.landed(id)).failures == 0
        await until(lambda: not background.is_running() or background.status() == "zombie")
        await team.reached(f"{await team.add('Next', does)}-1")
        await until(lambda: later.changes[-1]["summary"]["working"])
        later.set(handOver=False)
        await later.quit()
        assert (len(editor.questions), later.questions) == (1, [])
