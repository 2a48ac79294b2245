"""`sf run`, `sf serve` and `sf daemon`, as real processes."""

import json
import signal
import subprocess

import psutil

from stoneforge.smithy.loop.leadership import current_leader
from tests.support.repos import git, make_repo
from tests.support.team import SF, open_team, script
from tests.support.waiting import until


async def test_three_tasks_land_on_trunk_around_uncommitted_edits(tmp_path):
    repo = make_repo(tmp_path / "project", {"notes.txt": "one\n", "staged.txt": "a\n"}, "trunk")
    (repo / "notes.txt").write_text("one\nunstaged\n")
    (repo / "staged.txt").write_text("a\nstaged\n")
    (repo / "untracked.txt").write_text("mine\n")
    git(repo, "add", "staged.txt")
    before = git(repo, "status", "--porcelain")
    async with open_team(repo, tmp_path / "scratch", trust=False) as team:
        first = await team.add("First", "echo base > base.txt", accept=False)
        await team.add("Apart", "echo apart > apart.txt", accept=False)
        await team.add("Builds on it", "cp base.txt copy.txt", after=[first], accept=False)

        done = await team.sf("run", "--yes")

        assert done.returncode == 0, done.stdout + done.stderr
        assert "Handing 3 open tasks to agents" in done.stderr
        assert "Landed 3 of 3 tasks" in done.stdout
        assert not (await team.call("daemon.status")).auto
    assert git(repo, "show", "trunk:copy.txt") == "base"
    assert git(repo, "show", "trunk:apart.txt") == "apart"
    assert git(repo, "log", "--format=%(trailers:only)", "trunk").count("Stoneforge-Task") == 3
    assert git(repo, "status", "--porcelain") == before
    assert (repo / "notes.txt").read_text() == "one\nunstaged\n"
    assert git(repo, "show", ":staged.txt") == "a\nstaged"
    assert git(repo, "branch", "--format=%(refname:short)") == "trunk"
    assert "el-" not in git(repo, "worktree", "list")


async def test_a_title_accepts_that_task_and_no_other(team):
    other = await team.add("Not asked for", accept=False)

    done = await team.sf("run", "Asked for", "-d", script("touch asked.txt"), "--json")

    assert done.returncode == 0, done.stderr
    (landed,) = json.loads(done.stdout)["data"]["landed"]
    assert (await team.task(landed)).title == "Asked for"
    assert team.launches(other) == []


async def test_without_a_terminal_or_yes_nothing_runs(repo, tmp_path):
    async with open_team(repo, tmp_path / "scratch", trust=False) as team:
        id = await team.add("Waiting", accept=False)

        done = await team.sf("run")

        assert done.returncode == 1
        assert "agent.sh" in done.stderr and "--yes" in done.stderr
        assert team.launches(id) == []


async def test_a_run_says_what_waits_and_why(team):
    await team.configure(dispatch={"max_attempts": 1})
    broken = await team.add("Broken", "echo no such library; exit 7")
    behind = await team.add("Behind", after=[broken])

    done = await team.sf("run", "--resume")

    assert done.returncode == 1
    summary = done.stdout.partition("Landed 0 of 2 tasks")[2]
    assert "Gave up after 1 attempt" in summary and f"sf task retry {broken}" in summary
    assert f"{behind} Behind: Waits for {broken}" in summary

    await team.call("task.close", id=broken)
    done = await team.sf("run", "--resume")
    assert done.returncode == 0 and "Landed 1 of 1 task" in done.stdout


async def test_ctrl_c_stops_the_agent_and_the_next_run_resumes_its_work(team):
    id = await team.add(
        "Slow", "if [ $LAUNCH = 1 ]; then echo half > half.txt; gate slow; fi; cp half.txt rest.txt"
    )
    run = team.spawn("run", "--resume")
    await team.reached("slow")

    run.send_signal(signal.SIGINT)
    await until(lambda: run.poll() is not None)

    assert run.returncode == 130 and "All work is kept" in run.log.read_text()
    assert not psutil.pid_exists(team.launches(id)[0])
    assert (await team.sf("run", "--yes")).returncode == 0
    assert team.git("show", "main:rest.txt") == "half"
    assert (await team.job(id)).failures == 0


async def test_the_daemon_detaches_takes_new_tasks_and_leaves_when_stopped(team):
    present = await team.add("Present", accept=False)
    assert (await team.sf("daemon", "start")).returncode == 1  # It may not accept unasked.
    try:
        assert (await team.sf("daemon", "start", "--yes")).returncode == 0
        await team.landed(present)
        await team.landed(await team.add("Written later", accept=False))
        assert "background" in (await team.sf("daemon", "status")).stdout
    finally:
        await team.call("daemon.stop")

    async def gone():
        return await current_leader(team.smithy) is None

    await until(gone)


def test_a_repository_with_no_commit_is_told_to_commit_first(tmp_path):
    git(tmp_path, "init", "-q")
    done = subprocess.run([*SF, "run", "--yes", "X"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "Commit first" in done.stderr
    assert not (tmp_path / ".stoneforge").exists()


async def test_an_id_runs_that_task_and_makes_no_other(team):
    id = await team.add("Written earlier", accept=False)

    done = await team.sf("run", id, "--json")

    assert json.loads(done.stdout)["data"]["landed"] == [id]
    plan = await team.call("plan.create", title="Later")
    assert f"sf plan start {plan.id}" in (await team.sf("run", plan.id)).stderr
    assert (await team.sf("run", "el-zzzzzzzz")).returncode == 3
    assert (await team.call("task.list")).total == 1


async def test_a_misspelt_provider_is_refused_before_a_task_is_made(team):
    done = await team.sf("--provider", "clade", "run", "Add a flag", "--yes")

    assert done.returncode == 4 and "Did you mean claude-code?" in done.stderr
    assert (await team.call("task.list")).total == 0


async def test_a_failing_target_shows_its_output_and_is_not_announced_once_mended(team):
    await team.configure(merge={"test_command": "pytets"})
    id = await team.add("Innocent")

    done = await team.sf("run", "--resume")

    report = done.stdout.partition("Landed 0 of 1 task")[2]
    assert f"[landing] {id} cannot land" in report
    assert "pytets" in report and "not found" in report
    assert "afterwards: sf run --resume" in report

    await team.configure(merge={"test_command": "true"})
    done = await team.sf("run", "--resume")
    assert done.returncode == 0 and "Needs you" not in done.stdout


async def test_what_needs_you_is_announced_while_other_work_goes_on(team):
    await team.configure(dispatch={"max_attempts": 1})
    broken = await team.add("Broken", "exit 7")
    await team.add("Slow", "gate slow; touch slow.txt")

    run = team.spawn("run", "--resume")

    await until(lambda: f"sf task retry {broken}" in run.log.read_text())
    assert run.poll() is None
    team.open("slow")
    await until(lambda: run.poll() is not None)


async def test_an_empty_draft_is_not_offered_for_starting(team):
    done = await team.sf("plan", "draft", "Import CSV files")

    assert "has put no task" in done.stdout and "sf plan start" not in done.stdout


async def test_a_long_failure_is_quoted_from_its_end(team):
    await team.configure(worktree={"setup": "seq 30; echo no lock file; exit 1"})
    await team.add("Needs packages")

    done = await team.sf("run", "--resume")

    assert "exited with 1" in done.stdout and "no lock file" in done.stdout


async def test_work_from_a_linked_worktree_lands_on_its_branch(team, tmp_path):
    linked, before = tmp_path / "linked", team.git("rev-parse", "main")
    team.git("worktree", "add", "-b", "feature", str(linked))
    await team.sf("task", "delegate", await team.add("One", "touch 1", accept=False), cwd=linked)
    done = await team.sf("run", "Two", "-d", script("touch 2"), "--yes", cwd=linked)
    assert done.returncode == 0, done.stderr

    await until(lambda: _has_no_leader(team))
    async with team.running():  # From the main checkout.
        await until(lambda: current_leader(team.smithy))
        await team.sf("daemon", "start", "--yes", cwd=linked)
        await team.landed(await team.add("Three", "touch 3", accept=False))

    assert all((linked / name).exists() for name in "123")
    assert team.git("rev-parse", "main") == before


async def _has_no_leader(team):
    return await current_leader(team.smithy) is None
