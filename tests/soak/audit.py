"""What must hold when a soak is over."""

import contextlib
import subprocess
from collections import Counter

import psutil

from stoneforge.core.elements import Task
from tests.support.repos import git


async def check_outcomes(team, pieces, attempts, kills):
    """Every task has landed exactly once, or waits for a true reason. Gives those that wait."""
    trailers = team.git("log", "--format=%(trailers:key=Stoneforge-Task,valueonly)", "main")
    landings = Counter(trailers.split())
    tasks = await team.quarry.get_many([piece.id for piece in pieces], Task)
    needs = {item.task: item for item in (await team.call("attention.list", limit=1000)).items}
    blocked = {task.id: task.block_reason for task in await team.quarry.blocked()}
    waiting = set()
    for piece in pieces:
        closed = tasks[piece.id].status == "closed"
        assert landings.pop(piece.id, 0) == closed, f"{piece} is {tasks[piece.id].status}"
        if closed:
            assert piece.kind != "hopeless" and not waiting.intersection(piece.blockers), piece
            continue
        if causes := waiting.intersection(piece.blockers):
            assert any(id in blocked[piece.id] for id in causes), (piece, blocked[piece.id])
            assert team.launches(piece.id) == [], piece
        else:
            item = needs.pop(piece.id, None)
            assert item and item.kind == "attempts", (piece, item)
            assert len(team.launches(piece.id)) >= attempts, (piece, item)
            killed = kills[piece.id] and "signal 9" in item.why
            assert piece.kind == "hopeless" or killed or "conflicts" in item.why, (piece, item)
        waiting.add(piece.id)
    assert not landings and not needs, (landings, needs)
    return waiting


def check_target_was_green(team, folder):
    """Run the project's tests on each commit that the target has pointed at, and count them."""
    commits = set(team.git("reflog", "--format=%H", "main").split())
    git(team.repo.parent, "clone", "-q", "--shared", "--no-checkout", str(team.repo), str(folder))
    for commit in commits:
        git(folder, "checkout", "-q", commit)
        done = subprocess.run(["sh", "check.sh"], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, f"{commit}: {done.stdout}"
    return len(commits)


async def check_nothing_is_lost(team, pieces, waiting, faults):
    on_target = set(team.git("ls-tree", "-r", "--name-only", "main").split())
    for piece in pieces:
        said = team.scratch / f"wrote-{piece.id}"
        launches = said.read_text().split() if said.exists() else []
        written = {f"work/{piece.id}/{launch}" for launch in launches}
        if piece.id in waiting and written:
            worktree = team.quarry.workspace.worktrees_dir / piece.id
            assert all((worktree / name).exists() for name in written), piece
        else:
            assert written <= on_target, (piece, written - on_target)
    assert on_target >= set(faults.commits)
    assert not any(name.startswith("side/") for name in on_target)
    titles = Counter(task.title for task in await team.quarry.list(Task, status="backlog"))
    assert titles == Counter(faults.acknowledged)
    assert (team.repo / "README.md").read_text() == faults.draft
    changed = team.git("status", "--porcelain", "--", ".", ":!.stoneforge/sync")
    assert changed == "M README.md", changed
    violations = team.scratch / "violations"
    assert not violations.exists(), violations.read_text()


def check_nothing_is_left(team, waiting):
    folder = team.quarry.workspace.worktrees_dir
    kept = waiting | {"_queue"}
    assert {path.name for path in folder.iterdir() if path.is_dir()} <= kept
    listed = team.git("worktree", "list", "--porcelain").splitlines()
    assert {line.rpartition("/")[2] for line in listed[1:] if line.startswith("worktree ")} <= kept
    branches = team.git("branch", "--list", "--format=%(refname:short)", "agent/*").split()
    assert all(any(id in branch for id in waiting) for branch in branches), branches
    strays = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get("STONEFORGE_ROOT") == str(team.repo):
                strays.append(process.cmdline())
    assert not strays
