"""Tasks that work in a folder of the human's choice, or in a worktree that they lend."""

import shutil

import pytest

from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy.acceptance import Acceptance
from stoneforge.smithy.delegating import delegate
from stoneforge.smithy.jobs import Job
from stoneforge.smithy.services import DispatchService, WorkerTaskService
from stoneforge.smithy.worktrees.checkouts import Checkout
from tests.support.repos import git, write_files

WHERE = 'pwd -P > "$SCRATCH/where"; echo done > "$SF_TASK_ID.txt"'


@pytest.fixture(autouse=True)
async def builder(team):
    await team.call("agent.register", name="builder", role="worker")


@pytest.fixture
def mine(team, tmp_path):
    """The user's own worktree, with a commit and an ignored file."""
    path = tmp_path.resolve() / "mine"
    team.git("worktree", "add", "-q", "-b", "feature", str(path))
    write_files(path, {".gitignore": ".env\n", ".env": "mine", "begun.txt": "begun"})
    git(path, "add", "-A")
    git(path, "commit", "-qm", "Begin")
    return path


def where(team):
    return (team.scratch / "where").read_text().strip()


async def test_a_worktree_is_made_in_the_named_folder_and_removed_alone(team, tmp_path):
    place = tmp_path.resolve() / "far away" / "work"
    write_files(place.parent, {"work.removed/notes": "mine"})
    says = f'{WHERE}; gate go; sf task complete --summary "See $PWD/README.md"'
    id = await team.add("Placed", says, accept=False)
    async with team.running():
        flags = ("--task", id, "--worktree-path", "work")
        started = await team.sf("agent", "start", "builder", *flags, cwd=team.repo / ".stoneforge")
        assert "among the files of git or Stoneforge" in started.stderr
        started = await WorkerTaskService(team.smithy).start_worker_on_task(
            id, "builder", worktree_path=place
        )
        await team.reached("go")
        assert started.worktree == where(team) == str(place)
        change = await team.call("review.show", id=id)
        assert [file.path for file in change.files] == [f"{id}.txt"]
        team.open("go")
        await team.landed(id)
    assert team.git("show", f"main:{id}.txt") == "done"
    assert [each.name for each in place.parent.iterdir()] == ["work.removed"]
    assert (await team.task(id)).metadata["orchestrator"]["completionSummary"] == "See README.md"

    write_files(place, {"later.txt": "mine"})
    restored = await team.call("task.restore", id=id)
    assert restored.path != str(place) and (place / "later.txt").exists()


async def test_a_lent_worktree_does_the_work_through_a_fix_and_stays(team, mine):
    write_files(team.repo, {".worktreeinclude": ".env\n", ".gitignore": ".env\n", ".env": "main"})
    team.git("add", "-A")
    team.git("commit", "-qm", "Include")
    await team.configure(
        merge={"test_command": "test ! -e begun.txt || test -e mended"},
        worktree={"setup": "touch set-up.txt"},
    )
    id = await team.add("Lent", f"{WHERE}; [ $LAUNCH = 1 ] || touch mended", accept=False)
    async with team.running():
        flags = ("--task", id, "--skip-worktree", "--base-branch", "main")
        started = await team.sf("agent", "start", "builder", *flags, cwd=mine)
        assert "on feature" in started.stdout, started.stderr
        job = await team.landed(id)

    assert (where(team), len(job.fixes)) == (str(mine), 1)
    assert team.git("show", "main:begun.txt") == "begun"
    assert git(mine, "branch", "--show-current") == "feature"
    assert (mine / ".env").read_text() == "mine" and not (mine / "set-up.txt").exists()
    await team.call("gc", age=0)
    assert await WorkerTaskService(team.smithy).cleanup_task(id, delete_branch=True)
    assert (mine / "mended").exists() and team.git("branch", "--list", "feature")


async def test_no_place_is_taken_that_holds_the_users_files(team, mine, tmp_path):
    write_files(tmp_path, {"full/notes": "mine"})
    id, workers = await team.add("Nowhere", accept=False), WorkerTaskService(team.smithy)

    async def refusal(**options):
        with pytest.raises(StoneforgeError) as raised:
            await workers.start_worker_on_task(id, "builder", **options)
        return str(raised.value)

    assert "not empty" in await refusal(worktree_path=tmp_path / "full")
    assert "not empty" in await refusal(worktree_path=mine)
    assert "not empty" in await refusal(worktree_path="README.md")
    assert "does not ignore" in await refusal(worktree_path="new/work")
    assert "too long" in await refusal(worktree_path="x" * 5000)
    assert "null" in await refusal(worktree_path="a\0b")
    assert "files of git" in await refusal(worktree_path=".git/work")
    assert "not a linked worktree" in await refusal(skip_worktree=True)
    assert "not a linked worktree" in await refusal(working_directory=tmp_path / "full")
    assert "other than feature" in await refusal(working_directory=mine, base_branch="feature")
    assert "is on feature" in await refusal(working_directory=mine, branch="another")
    write_files(mine, {"unsaved.txt": "mine"})
    assert "not committed" in await refusal(working_directory=mine)
    assert (await team.task(id)).assignee is None


async def test_a_place_is_checked_again_when_work_begins(team, tmp_path):
    write_files(team.repo, {".git/info/exclude": ".stoneforge/\n/trees/\n"})
    place, id = team.repo / "trees/work", await team.add("Late", WHERE, accept=False)
    await team.call("dispatch", id=id, agent="builder", worktree="trees/work")
    write_files(place, {"notes": "mine"})
    async with team.running():
        item = await team.needs("held")
        assert "not empty" in item.why and not team.launches(id)
        await team.at_rest()
        await team.call("dispatch", id=id, agent="builder", worktree=f"{tmp_path}/other ")
        await team.choose(item)
        await team.landed(id)
    assert where(team) == str(tmp_path.resolve() / "other") and (place / "notes").exists()


async def test_a_lent_worktree_serves_one_task_and_only_on_its_branch(team, mine):
    asks = f'{WHERE}; [ $LAUNCH != 1 ] || sf task ask "Now?"'
    id, other = [await team.add(title, asks, accept=False) for title in ("First", "Second")]
    await DispatchService(team.smithy).dispatch(id, "builder", worktree=mine)
    async with team.running():
        question = await team.needs("question")
        await team.at_rest()
        git(mine, "add", "-A")
        git(mine, "commit", "-qm", "So far")
        with pytest.raises(StoneforgeError, match=f"{id} works in"):
            await DispatchService(team.smithy).dispatch(other, "builder", worktree=mine)
        git(mine, "switch", "-qc", "aside")
        await team.choose(question, text="Yes")
        item = await team.needs("held")
        assert "has left feature" in item.why and len(team.launches(id)) == 1
        git(mine, "switch", "-q", "feature")
        await team.choose(item)
        await team.landed(id)


async def test_a_lent_worktree_stays_though_the_record_of_lending_is_lost(team, mine):
    id = await team.add("Forgotten", f"gate go; {WHERE}", accept=False)
    await DispatchService(team.smithy).dispatch(id, "builder", worktree=mine)
    async with team.running():
        await team.reached("go")
    for kind in (Job, Acceptance, Checkout):
        await team.smithy.records.delete(kind, id)
    team.open("go")
    await delegate(team.smithy, id)
    await team.run()
    await team.landed(id)
    assert where(team) != str(mine) and (mine / ".env").exists()


@pytest.mark.parametrize("replaced", [False, True])
async def test_a_kept_worktree_is_ours_until_the_user_makes_another_there(team, tmp_path, replaced):
    await team.configure(merge={"auto_cleanup": False})
    place, id = tmp_path / "work", await team.add("Kept", accept=False)
    await DispatchService(team.smithy).dispatch(id, "builder", worktree=place)
    await team.run()
    if replaced:
        shutil.rmtree(place)
        team.git("worktree", "add", "-qf", "-b", "hotfix", str(place))
    await team.call("gc", age=0)
    await WorkerTaskService(team.smithy).cleanup_task(id)
    assert place.exists() == replaced
