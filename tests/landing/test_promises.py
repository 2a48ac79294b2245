"""The target never fails, and each task lands once: over random work, and over crashes."""

import asyncio
import itertools
import signal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stoneforge.smithy import settling
from stoneforge.smithy.landing import advancing
from stoneforge.storage.git import Git
from stoneforge.storage.records import Records
from tests.landing.forge import CHECK, add_remote, hook, open_forge
from tests.support.repos import git, make_repo
from tests.support.waiting import until

KINDS = ["good", "good", "culprit", "clash", "conflict", "good"]


@settings(max_examples=6)
@given(st.lists(st.tuples(st.sampled_from(KINDS), st.integers(0, 2)), min_size=4, max_size=7))
def test_the_target_always_passes_and_every_innocent_task_lands(tmp_path_factory, arrivals):
    async def scenario(repo):
        async with open_forge(repo) as forge:
            tasks = []
            for n, (kind, _) in enumerate(arrivals):
                name = "README.md" if kind == "conflict" else f"{n}.txt"
                text = {"culprit": "BAD", "clash": "CLASH"}.get(kind, str(n))
                tasks.append(await forge.start(f"Task {n}", {name: f"{text}\n"}))
            for id, (_, steps) in zip(tasks, arrivals, strict=True):
                await forge.finish(id)
                for _ in range(steps):
                    await forge.step()
            await forge.drain()

            kinds = [kind for kind, _ in arrivals]
            for n, (id, kind) in enumerate(zip(tasks, kinds, strict=True)):
                innocent = kind == "good" or (kind != "culprit" and kinds.index(kind) == n)
                assert await forge.landed(id) == innocent
                assert len((await forge.job(id)).fixes) == (not innocent)
            for commit in forge.git("reflog", "--format=%H", "main").split()[:-1]:
                assert forge.git("rev-parse", f"{commit}^{{tree}}") in forge.runs
                assert forge.git("grep", "BAD", commit, check=False) == ""
                assert len(forge.git("grep", "-l", "CLASH", commit, check=False).split()) < 2

    asyncio.run(scenario(make_repo(tmp_path_factory.mktemp("random") / "project")))


class Killed(BaseException):
    pass


WRITES = ("worktree", "checkout", "cherry-pick", "commit", "merge", "update-ref", "branch")


async def test_a_death_after_any_step_of_a_landing_lands_each_task_once(forge, monkeypatch):
    """Every git command that writes, and every commit of ours, is in turn the last that happens."""
    left = None
    run_git, ring = Git.__call__, Records.ring

    def step():
        nonlocal left
        if left is not None and (left := left - 1) <= 0:
            raise Killed

    async def dying_git(self, command, *args, **options):
        output = await run_git(self, command, *args, **options)
        if set(command.split()) & set(WRITES) and not command.startswith("worktree list"):
            step()
        return output

    monkeypatch.setattr(Git, "__call__", dying_git)
    monkeypatch.setattr(Records, "ring", lambda self: (ring(self), step()))
    landed = []
    for life in itertools.count(1):
        ids = [await forge.submit(f"Task {life}{n}", {f"{life}{n}": "x\n"}) for n in "ab"]
        left = life
        try:
            await forge.drain()
            survived = True
        except Killed:
            survived = False
        left = None
        await forge.drain()
        for id in ids:
            await settling.settle(forge.smithy, id)  # As the next leader's loop does.
            assert await forge.landed(id) and not forge.worktree(id).exists()
            assert (await forge.task(id)).close_reason == "Landed on main"
        landed += ids
        assert forge.git("log", "--reverse", "--format=%(trailers:valueonly)").split() == landed
        assert forge.git("rev-parse", "main^{tree}") in forge.runs
        assert forge.git("status", "--porcelain") == ""
        if survived:
            break
    assert life > 12


async def test_a_death_just_after_the_push_lands_once(forge_at, repo, monkeypatch):
    async def dying_push(*args):
        await push(*args)
        raise Killed

    bare, push = add_remote(repo), advancing.push
    forge = await forge_at(repo, push=True)
    id = await forge.submit("Add", {"a.txt": "a\n"})
    monkeypatch.setattr(advancing, "push", dying_push)
    with pytest.raises(Killed):
        await forge.drain()
    await forge.drain()
    assert (await forge.job(id)).commit == git(bare, "rev-parse", "main")
    assert (await forge.task(id)).close_reason == "Landed on main"
    assert forge.git("rev-list", "--count", "main") == "2"


async def test_a_leader_killed_in_the_tests_and_again_as_the_target_moves(team):
    def pause(name):
        return f"if mkdir {team.scratch}/at-{name}; then sleep 5; fi"

    await team.configure(merge={"test_command": f"{pause('tests')}; {CHECK}"})
    hook(team.repo, "post-merge", f"{pause('moved')} >/dev/null 2>&1")
    id = await team.add("Add")
    for moment in ("tests", "moved"):
        leader = team.spawn("serve", "--yes")
        await team.reached(moment)
        leader.send_signal(signal.SIGKILL)
        await until(lambda: leader.poll() is not None)  # noqa: B023
    assert (await team.task(id)).status == "review"
    await team.run()
    assert (await team.landed(id)).commit == team.git("rev-parse", "main")
    assert team.git("rev-list", "--count", "main") == "2"
    assert len(team.launches(id)) == 1
