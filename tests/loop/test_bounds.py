"""Attempts, time and silence, and what becomes of an agent's processes and work."""

import asyncio
import signal
import time

import psutil
import pytest

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.roles import Caller, Role
from stoneforge.operations.table import invoke
from stoneforge.smithy.loop.decide import decide
from stoneforge.smithy.loop.observe import observe
from stoneforge.smithy.overview import overview
from tests.support.waiting import until

STUBBORN = """\
setsid sh -c 'trap "" TERM; echo $$ > "$SCRATCH/grandchild"; while :; do sleep 1; done' &
"""


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def grandchild(team):
    file = team.scratch / "grandchild"
    return int(await until(lambda: file.exists() and file.read_text().strip()))


@pytest.fixture
async def bystander():
    process = await asyncio.create_subprocess_exec("sleep", "600")
    yield process
    process.kill()
    await process.wait()


async def test_stopping_a_task_ends_its_whole_tree_and_nothing_else(team, bystander):
    id = await team.add("Stubborn", f"{STUBBORN}echo kept > kept.txt; gate never")
    async with team.running():
        pid = await grandchild(team)
        await team.reached("never")
        await team.call("session.stop", id=id)
        await team.at_rest()

    assert not alive(pid) and not alive(team.launches(id)[0])
    assert alive(bystander.pid)
    assert (await team.needs("held")).why == "You stopped it"
    assert (await team.job(id)).failures == 0


async def test_after_a_killed_leader_strays_end_before_the_task_restarts(team, bystander):
    id = await team.add(
        "Stubborn",
        f"""if [ $LAUNCH = 1 ]; then {STUBBORN} echo first > work.txt; gate never; fi
        state=$(ps -o stat= -p "$(cat "$SCRATCH/grandchild")" || true)
        case "$state" in ""|Z*) echo gone > stray.txt;; *) echo alive > stray.txt;; esac""",
    )
    leader = team.spawn("run", "--resume")
    await grandchild(team)
    await team.reached("never")

    async with team.running():
        leader.send_signal(signal.SIGKILL)
        job = await team.landed(id)

    assert team.git("show", "main:stray.txt") == "gone"
    assert team.git("show", "main:work.txt") == "first"
    assert job.failures == 0 and alive(bystander.pid)


async def test_launches_stop_at_max_attempts_across_a_restart(team):
    id = await team.add("Hopeless", "echo it cannot be done; exit 1")
    leader = team.spawn("run", "--resume")

    async def between_attempts():
        job = await team.job(id)
        return job and job.failures == 1 and job.claim is None

    await until(between_attempts)
    leader.send_signal(signal.SIGKILL)
    await team.run()
    await team.run()

    assert len(team.launches(id)) == 3
    item = await team.needs("attempts")
    assert "Gave up after 3 attempts" in item.why and "it cannot be done" in item.why
    assert (await team.task(id)).status != "closed"


async def test_a_retry_brings_fresh_attempts_and_the_humans_advice(team):
    await team.configure(dispatch={"max_attempts": 1})
    id = await team.add("Needs a hint", 'grep -q "use the [s]tairs" "$PROMPT"; touch out.txt')
    async with team.running():
        await team.choose(await team.needs("attempts"), 1, "use the stairs")
        await team.landed(id)
    assert len(team.launches(id)) == 2


async def test_a_day_with_no_work_starts_nothing_and_sets_no_timer(team):
    await team.add("Done long ago")
    await team.run()
    await team.add("In the backlog", accept=False, status="backlog")
    for hour in range(25):
        now = time.time() + hour * 3600
        decision = decide((await observe(team.smithy, now, frozenset())).state, now)
        assert decision.actions == () and decision.wake_at is None


async def test_a_silent_agent_loses_its_claim_and_its_late_word_is_refused(team):
    await team.configure(dispatch={"silence_timeout": "1s", "max_attempts": 1})
    id = await team.add("Quiet", "echo draft > draft.txt; gate never")
    async with team.running():
        await team.reached("never")
        first = await team.job(id)
        token = first.claim.token
        item = await team.needs("attempts")
    late = Context(team.quarry, Caller(Role.WORKER, first.agent, id, token), smithy=team.smithy)

    with pytest.raises(StoneforgeError, match="holds no task"):
        await invoke(late, "task.complete", {"summary": "All done"})

    assert "Silent for 1 second" in item.why
    assert not alive(team.launches(id)[0])
    assert (await team.job(id)).report is None
    assert "draft.txt" not in team.git("ls-tree", "--name-only", "main")
    saved = team.git("for-each-ref", "--format=%(refname)", "refs/stoneforge").splitlines()
    assert any(team.git("show", f"{ref}:draft.txt", check=False) == "draft" for ref in saved)


async def test_a_chatty_agent_is_stopped_by_the_clock(team):
    await team.configure(dispatch={"session_timeout": "1s", "max_attempts": 1})
    await team.add("Endless", "while :; do echo busy; sleep 0.1; done")
    await team.run()
    assert "Ran for over 1 second" in (await team.needs("attempts")).why


async def test_uncommitted_files_land_and_an_empty_result_never_does(team):
    await team.configure(dispatch={"max_attempts": 2})
    loose = await team.add("Forgets to commit", "mkdir new; echo x > new/file.txt")
    empty = await team.add("Does nothing", "true")

    overview = await team.run()

    assert team.git("show", "main:new/file.txt") == "x"
    assert [row.id for row in overview.landed] == [loose]
    assert (await team.task(empty)).status != "closed"
    assert "changed nothing" in (await team.needs("attempts")).why
    assert len(team.launches(empty)) == 2


async def test_no_more_than_max_workers_run_at_once(team):
    await team.configure(dispatch={"max_workers": 2})
    ids = [await team.add(f"Task {n}", 'gate go; touch "$SF_TASK_ID"') for n in range(4)]
    async with team.running():
        await until(lambda: sum(bool(team.launches(id)) for id in ids) == 2)
        status = await team.call("status")
        assert len(status.working) == 2
        assert {row.detail for row in status.waiting} == {"Waiting for a free worker"}
        team.open("go")
        for id in ids:
            await team.landed(id)
    assert len({(await team.job(id)).agent for id in ids}) == 2


async def test_closing_a_running_task_stops_it_and_says_it_did_not_land(team):
    id = await team.add("Unwanted", "echo x > unwanted.txt; gate never")
    async with team.running():
        await team.reached("never")
        await team.call("task.close", id=id)
        overview = await team.at_rest()

    assert not alive(team.launches(id)[0])
    assert (await team.job(id)).outcome == "dropped" and overview.landed == ()
    assert "unwanted.txt" not in team.git("ls-tree", "--name-only", "main")
    await team.call("task.restore", id=id)
    assert (team.quarry.workspace.worktrees_dir / id / "unwanted.txt").read_text() == "x\n"


async def test_a_command_that_exits_75_pauses_its_provider_and_spends_no_attempt(team):
    id = await team.add("Throttled", "[ $LAUNCH = 2 ] || { echo Slow down; exit 75; }; touch a")

    async def waiting():
        return [row for row in (await overview(team.smithy)).waiting if "Resumes" in row.detail]

    async with team.running():
        (row,) = await until(waiting)
        assert row.detail.startswith("Slow down.") and len(team.launches(id)) == 1
        await team.call("daemon.wake")
        assert (await team.landed(id)).failures == 0
