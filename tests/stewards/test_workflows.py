import os
import signal
import subprocess

import psutil
import pytest
import yaml

from stoneforge.core.elements import Workflow
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.workflows import FunctionStep
from stoneforge.smithy.overview import overview
from stoneforge.smithy.workflows import scripts
from tests.support.repos import git, write_files
from tests.support.team import open_team, script
from tests.support.waiting import until

# Steps run in the project, which is beside the scratch folder.
LOG = "../scratch/log"
HANG = "echo $$ > ../scratch/pid; touch ../scratch/at-step; exec sleep 600"


def shell(id, command, **more):
    return {"id": id, "step_type": "function", "runtime": "shell", "command": command} | more


def task(id, does):
    return {"id": id, "description": script(does)}


async def workflow(team, *steps, trust=True, note="none"):
    """Each step depends on the one before."""
    chained = [
        {"title": step["id"].title(), "depends_on": [each["id"] for each in steps[:n][-1:]]} | step
        for n, step in enumerate(steps)
    ]
    playbook = {"name": "ship", "title": "Ship", "variables": [{"name": "note"}], "steps": chained}
    write_files(team.repo, {".stoneforge/playbooks/ship.playbook.yaml": yaml.safe_dump(playbook)})
    made = await team.call("workflow.create", playbook="ship", var=[f"note={note}"])
    if trust:
        await team.call("trust", yes=True)
    return made.id


async def finish(team, id, verb="start", **params):
    async with team.running():
        await team.call(f"workflow.{verb}", id=id, **params)
        now = await team.at_rest()
    return (await team.quarry.get(id, Workflow)).status, now.needs_you


def log(team):
    path = team.scratch / "log"
    return path.read_text().splitlines() if path.exists() else []


def step_is_alive(team):
    try:
        return psutil.Process(int((team.scratch / "pid").read_text())).status() != "zombie"
    except psutil.NoSuchProcess:
        return False


async def test_it_resumes_at_the_failed_step_and_repeats_nothing(team):
    id = await workflow(
        team,
        shell("prepare", f"echo prepare >> {LOG}"),
        task("build", 'echo build >> "$SCRATCH/log"; echo built > built.txt'),
        shell("deploy", f"cat built.txt >> {LOG}; cat ../scratch/key"),
        task("announce", 'echo announce >> "$SCRATCH/log"; echo new > news.txt'),
    )

    status, [item] = await finish(team, id)
    assert status == "failed" and log(team) == ["prepare", "build", "built"]
    assert "Step deploy exited with 1" in item.why and "key: No such file" in item.why
    assert [row.detail for row in (await overview(team.smithy)).waiting] == [
        "Waits for step deploy"
    ]
    assert "No such file" not in (team.repo / ".stoneforge/sync/elements.jsonl").read_text()

    (team.scratch / "key").touch()
    assert await finish(team, id, "resume") == ("completed", ())
    assert log(team) == ["prepare", "build", "built", "built", "announce"]
    assert (await team.quarry.get(id, Workflow)).failure_reason is None


async def test_a_step_is_stopped_at_its_limit_and_can_be_skipped(team):
    id = await workflow(
        team, shell("wait", "sleep 600", timeout=50), shell("go", f"echo go >{LOG}")
    )

    _, [item] = await finish(team, id)
    assert "stopped after 0.05 s" in item.why and log(team) == []

    assert await finish(team, id, "resume", skip=True) == ("completed", ())
    assert log(team) == ["go"]


async def test_a_run_lasts_until_the_last_step_and_fails_with_it(team):
    await workflow(team, task("build", "echo b > b.txt"), shell("ship", "echo No key; exit 2"))

    done = await team.sf("run", "--yes")

    assert done.returncode == 1 and "Step ship exited with 2" in done.stdout


async def test_resume_retries_a_task_that_ran_out_of_attempts(team):
    await team.configure(dispatch={"max_attempts": 1})
    id = await workflow(team, task("build", '[ "$LAUNCH" = 2 ]; echo built > built.txt'))
    with pytest.raises(StoneforgeError, match=r"Nothing in .* has failed"):
        await team.call("workflow.resume", id=id)

    assert [item.kind for item in (await finish(team, id))[1]] == ["attempts"]
    assert await finish(team, id, "resume") == ("completed", ())


async def test_a_step_waits_for_trust_and_so_does_a_changed_one(team):
    id = await workflow(team, shell("one", f"echo {{{{note}}}} >> {LOG}"), trust=False, note="a")
    _, [item] = await finish(team, id)
    assert log(team) == [] and f"echo {{{{note}}}} >> {LOG}" in item.detail
    async with team.running():
        await team.choose(item)
        await team.at_rest()

    same = await workflow(team, shell("one", f"echo {{{{note}}}} >> {LOG}"), trust=False, note="b")
    assert await finish(team, same) == ("completed", ())
    changed = await workflow(team, shell("one", f"echo other >> {LOG}"), trust=False)
    assert (await finish(team, changed))[0] == "pending" and log(team) == ["a", "b"]


async def test_only_auto_dispatch_starts_one_unasked_and_never_one_from_git(repo, tmp_path):
    async with open_team(repo, tmp_path / "scratch", local=False) as team:
        await workflow(team, shell("one", f"basename $PWD >> {LOG}"))
        await team.run()
        team.git("add", "-A")
        team.git("commit", "-m", "Share")
        git(tmp_path, "clone", str(repo), "theirs")
        async with open_team(tmp_path / "theirs", tmp_path / "other", local=False) as theirs:
            await workflow(theirs, shell("one", f"basename $PWD >> {LOG}"))
            for each in (theirs, team):
                async with each.running():
                    await each.call("daemon.start", yes=True)
                    await each.at_rest()
        assert log(team) == ["theirs", "project"]


async def test_a_step_cut_short_by_a_killed_leader_is_ended_and_not_run_again_unasked(team):
    id = await workflow(team, shell("deploy", f"echo began >> {LOG}; {HANG}", timeout=600_000))
    leader = team.spawn("serve", "--yes")
    await team.reached("step")
    [row] = (await overview(team.smithy)).working
    assert (row.id, row.detail) == (id, "Step deploy: Deploy")
    os.kill(leader.pid, signal.SIGKILL)
    await until(lambda: leader.poll() is not None)

    [item] = (await team.run()).needs_you

    assert "was interrupted" in item.why and log(team) == ["began"] and not step_is_alive(team)


async def test_cancelling_ends_the_running_step(team):
    id = await workflow(team, shell("deploy", HANG, timeout=600_000))
    async with team.running():
        await team.call("workflow.start", id=id)
        await team.reached("step")
        await team.call("workflow.cancel", id=id)
        await until(lambda: not step_is_alive(team))
        assert (await team.at_rest()).needs_you == ()
        with pytest.raises(StoneforgeError, match="is cancelled"):
            await team.call("workflow.start", id=id)


async def test_a_step_does_not_run_on_a_checkout_that_lacks_what_landed(team):
    team.git("branch", "release")
    await team.configure(merge={"target_branch": "release"})
    id = await workflow(team, task("build", "echo b > b.txt"), shell("ship", f"echo go > {LOG}"))

    _, [item] = await finish(team, id)
    assert "Check out or pull release" in item.why and log(team) == []

    assert await finish(team, id, "resume", force=True) == ("completed", ())


async def test_a_step_that_cannot_run_is_refused_before_anything_starts(team):
    step = {"id": "js", "step_type": "function", "runtime": "typescript", "code": "1"}
    id = await workflow(team, task("build", "true"), step)
    with pytest.raises(StoneforgeError, match="only shell and python"):
        await team.call("workflow.start", id=id)
    assert not (await overview(team.smithy)).moving


TEXT = 'it\'s "$(touch ran)" `touch ran`; *  \\n\n{{v}} 世界'


@pytest.mark.parametrize(
    ("runtime", "source"),
    [
        ("shell", "printf %s {{v}}"),
        ("shell", "printf %s '{{v}}'"),
        ("shell", '# it\'s\r\nprintf %s "{{ v }}"\r\n'),
        ("shell", 'printf %s "$(printf %s "{{v}}")"'),
        ("shell", "cat <<END\n{{v}}\nEND"),
        ("python", "print({{v}})"),
        ("python", "print('{{v}}')"),
    ],
)
def test_a_variable_stays_text(tmp_path, runtime, source):
    step = FunctionStep(id="a", title="A", runtime=runtime, code=source)
    command, stdin = scripts.program(step, {"v": TEXT})
    env = os.environ | scripts.environment({"v": TEXT})
    done = subprocess.run(
        command, input=stdin, env=env, cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.rstrip("\n") == TEXT and not (tmp_path / "ran").exists()


def test_a_variable_of_a_shape_that_only_git_can_bring_stays_text_too(tmp_path):
    step = FunctionStep(id="a", title="A", runtime="shell", command='echo "{{v}}" {{n}}')
    values = {"v": ["$(touch ran)"], "n": 2}
    command, _ = scripts.program(step, values)
    printed = subprocess.check_output(command, env=scripts.environment(values), cwd=tmp_path)
    assert b"$(touch ran)" in printed and printed.endswith(b" 2\n")
