"""A team under seeded faults, with two editors attached. Linux only.

python -m tests.soak.run [SEED ...] [--tasks 500] [--agents 30]

The seed fixes the tasks and the order of the faults. Their timing is the machine's.
"""

import argparse
import asyncio
import os
import shutil
import tempfile
import time
from pathlib import Path
from random import Random

from stoneforge.smithy.loop.leadership import current_leader
from tests.soak import audit, work
from tests.soak.editor import Editor
from tests.soak.faults import Faults
from tests.support.repos import make_repo
from tests.support.team import open_team
from tests.support.waiting import until

ATTEMPTS = 6
STALL_SECONDS = 180
MOST_GROWTH_MB = 12


async def soak(folder, seed, tasks, agents, pace=2.0):
    """Raises if a promise is broken, and otherwise gives figures."""
    random, began = Random(seed), time.monotonic()
    repo = make_repo(folder / "project", {"README.md": "A project.\n", **work.FILES})
    async with open_team(repo, folder / "scratch", local=False, configure=False) as team:
        await team.configure(
            dispatch={"max_workers": agents, "max_attempts": ATTEMPTS},
            merge={"test_command": "sh check.sh"},
        )
        pieces = await work.add_tasks(team, random, tasks)
        team.git("add", ".stoneforge")
        team.git("commit", "-qm", "Share the tasks")
        editors = [Editor(repo, name) for name in ("first", "second")]
        faults = Faults(team, editors, pieces, random)
        try:
            for editor in editors:
                await editor.start()
            await editors[0].call("daemon/start", yes=True)
            figures = await _endure(team, editors, faults, pieces, pace)
            waiting = await audit.check_outcomes(team, pieces, ATTEMPTS, faults.kills)
            for editor in editors:
                assert not editor.errors and editor.notified
                await until(lambda e=editor: all(id in e.board.read_text() for id in _held(pieces)))
        finally:
            for editor in editors:
                await editor.quit()
        await audit.check_nothing_is_lost(team, pieces, waiting, faults)
        audit.check_nothing_is_left(team, waiting)
        log = team.quarry.workspace.private_dir / "loop.log"
        assert not log.exists() or "Traceback" not in log.read_text(), log.read_text()
        return {
            "landed": tasks - len(waiting),
            "waiting": len(waiting),
            "launches": sum(len(team.launches(piece.id)) for piece in pieces),
            "green tips": audit.check_target_was_green(team, folder / "replay"),
            **figures,
            **faults.counts,
            "seconds": round(time.monotonic() - began),
        }


def _held(pieces):
    return [piece.id for piece in pieces if piece.kind == "hopeless"]


async def _endure(team, editors, faults, pieces, pace):
    """Strike until nothing moves. In the second half one leader is spared, to weigh it."""
    ids, weights, most, done, moved_at = [piece.id for piece in pieces], [], 0, -1, 0.0
    idle = max(editor.process.num_fds() for editor in editors)
    while True:
        status = await team.call("status", peek=True)
        if not status.moving and not (await team.call("status", peek=True)).moving:
            break
        closed = (await team.quarry.list(status="closed", ids=ids, limit=1)).total
        if closed > done:
            done, moved_at = closed, time.monotonic()
        assert time.monotonic() - moved_at < STALL_SECONDS, (
            f"stalled with {done} closed, {len(status.working)} working "
            f"and {len(status.queued)} queued"
        )
        most = max(most, len(status.working))
        late = done > len(ids) / 2 and faults.counts["kill_leader"]
        await faults.strike(spare_leader=late)
        if late:
            weights.append(max(editor.process.memory_info().rss for editor in editors) / 1e6)
        await asyncio.sleep(pace)
        if (await team.call("daemon.status")).pauses:
            await team.call("daemon.wake")  # Rather than wait a minute, and then two.

    assert await current_leader(team.smithy)
    # A leader keeps a few more than a follower: its lock, its log and its watch on the target.
    await until(lambda: all(editor.process.num_fds() <= idle + 12 for editor in editors))
    figures = {"most at once": most, "descriptors": max(e.process.num_fds() for e in editors)}
    if len(weights) >= 20:
        # From after the new leader has loaded all that it uses.
        first, last = weights[len(weights) // 3], weights[-1]
        assert last - first < MOST_GROWTH_MB, [round(each) for each in weights]
        figures |= {"MB, at two thirds": round(first), "MB, at the end": round(last)}
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("seeds", type=int, nargs="*", default=[1, 2, 3, 4, 5])
    parser.add_argument("--tasks", type=int, default=500)
    parser.add_argument("--agents", type=int, default=30)
    asked, path = parser.parse_args(), os.environ["PATH"]
    for seed in asked.seeds:
        # Kept if the run fails, to be looked into.
        folder = Path(tempfile.mkdtemp(prefix=f"soak-{seed}-")).resolve()
        os.environ.clear()
        os.environ.update(PATH=path, HOME=str(folder), LANG="C.UTF-8", GIT_CONFIG_NOSYSTEM="1")
        (folder / ".gitconfig").write_text("[user]\nname = Developer\nemail = d@example.com\n")
        print(f"Seed {seed}, in {folder}")
        figures = asyncio.run(soak(folder, seed, asked.tasks, asked.agents))
        print("  passed:", ", ".join(f"{name} {value}" for name, value in figures.items()))
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
