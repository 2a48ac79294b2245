"""The store under what people do with git."""

import asyncio
import random
import shutil
from contextlib import AsyncExitStack, suppress

import pytest
from msgspec.structs import replace

from stoneforge.core.elements import Task
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.api import Quarry
from stoneforge.quarry.setup import initialize, is_local
from stoneforge.smithy.acceptance import turn_auto_on
from stoneforge.storage.watch import Watcher, store_paths
from stoneforge.storage.workspace import find_workspace
from tests.store.workspaces import (
    add,
    append,
    clone,
    contents,
    edges_file,
    elements_file,
    plain,
    pull,
    share,
    titles,
)
from tests.support.repos import commit, git
from tests.support.team import open_team


def exchange(api, other):
    ours, theirs = api.workspace.root, other.workspace.root
    share(ours), share(theirs, "Share the teammate's tasks")
    pull(ours, theirs), pull(theirs, ours)


async def test_an_older_copy_of_the_sync_files_rolls_nothing_back(api, repo):
    a, b = await add(api, "A"), await add(api, "B")
    older = elements_file(repo).read_bytes()
    await api.update(a, status="closed")
    await api.delete(b)
    newer = elements_file(repo).read_bytes()
    elements_file(repo).write_bytes(older)
    assert [(t.title, t.status) for t in await api.list(Task)] == [("A", "closed")]
    assert elements_file(repo).read_bytes() == older
    assert (await api.sync.status()).unexported == 2
    await api.sync.export()
    assert elements_file(repo).read_bytes() == newer


@pytest.mark.parametrize("local", [False, True])
async def test_no_git_command_loses_a_task(repo, local):
    git(repo, "branch", "from-before")
    await initialize(repo, local=local)
    if not local:
        share(repo)
    commands = (
        "stash -u",
        "checkout -q from-before",
        "checkout -q main",
        "reset --hard",
        "clean -xfd",
    )
    async with Quarry.open(repo) as running:
        for count, command in enumerate(commands, 1):
            await add(running, command, "Text")
            git(repo, *command.split())
            if command.startswith("stash"):
                await running.sync.commit() if not local else None
            async with Quarry.open(repo) as fresh:
                assert (await fresh.ready()).total == (await running.ready()).total == count
            if command.startswith("stash"):
                (repo / ".stoneforge/config.local.yaml").write_text("sync: {auto_export: false}")
            elif command == "checkout -q from-before":
                (repo / ".stoneforge/config.local.yaml").unlink()
        await add(running, "Last")
    assert elements_file(repo).read_text().count('"type":"task"') == 6
    assert git(repo, "status", "--porcelain") == (
        "" if local else "M .stoneforge/sync/elements.jsonl"
    )


@pytest.mark.parametrize("how", ["--no-rebase", "--rebase", "--squash"])
async def test_offline_clones_keep_all_four_changes(api, other, repo, how):
    parent = await add(api, "Parent")
    exchange(api, other)
    await add(api, "Our subtask", parent=parent.id)
    await api.update(parent.id, title="Renamed")
    await add(other, "Their subtask", parent=parent.id)
    await other.update(parent.id, priority=1)
    await api.sync.commit(), await other.sync.commit()
    pull(repo, other.workspace.root, *dict.fromkeys(["--no-rebase", how]))
    share(repo)
    pull(other.workspace.root, repo)
    merged = await api.get(parent.id)
    assert (merged.title, merged.priority) == ("Renamed", 1)
    assert (await api.list(Task, parent=parent.id)).total == 2
    assert await contents(api) == await contents(other)
    assert await api.sync.problems() == []


async def test_removals_and_a_reopen_survive_a_merge(api, other):
    blocker = await add(api, "Blocker")
    task = await add(api, tags=("old",), blocked_by=[blocker.id], status="closed")
    exchange(api, other)
    await other.update(task.id, tags=["old", "new"], title="Edited meanwhile")
    await api.update(task.id, tags=[], status="open")
    await api.dependencies.remove(task.id, blocker.id)
    exchange(api, other)
    for each in (api, other):
        merged = await each.get(task.id)
        assert (merged.tags, merged.status, merged.title) == (("new",), "open", "Edited meanwhile")
        assert await each.dependencies.of(task.id) == []


async def test_a_conflict_is_shown_until_settled_and_stays_in_history(api, other):
    task = await add(api)
    exchange(api, other)
    await api.update(task.id, title="Ours")
    read_before_the_merge = await other.update(task.id, title="Theirs")
    exchange(api, other)
    [problem] = await api.sync.problems()
    assert (problem.kind, problem.ids) == ("conflict", (task.id,))
    assert 'kept "Theirs", not "Ours"' in problem.message
    with pytest.raises(StoneforgeError, match="changed since"):
        await other.update(read_before_the_merge, priority=1)
    await api.update(task.id, title="Theirs")
    assert await api.sync.problems() == []
    lost = [(entry.actor, c.lost) for entry in await api.history(task.id) for c in entry.conflicts]
    assert lost == [("el-0000", "Ours")]


async def test_approvals_given_in_two_clones_add_up(api, other):
    task, gate = await add(api), await add(api, status="backlog")
    approval = {"gateType": "approval", "requiredApprovers": ["el-0000", "teammate"]}
    await api.dependencies.add(task.id, gate.id, "awaits", approval)
    exchange(api, other)
    for each in (api, other):
        await each.dependencies.approve(task.id, gate.id)
    exchange(api, other)
    assert ((await api.ready()).total, await api.sync.problems()) == (1, [])


async def test_edges_that_form_a_cycle_only_together_load_and_are_reported(api, other):
    a, b, c = [(await add(api, priority=n)).id for n in (1, 3, 3)]
    exchange(api, other)
    await api.dependencies.add(a, b), await api.dependencies.add(b, c)
    await other.dependencies.add(c, a)
    exchange(api, other)
    [problem] = await other.sync.problems()
    assert problem.kind == "cycle"
    assert problem.ids in ((a, b, c, a), (b, c, a, b), (c, a, b, c))
    assert "closes a cycle" in (await api.dependencies.why_blocked(a))[-1].reason
    await other.update(a, priority=5)
    assert (await other.priority.effective(b)).effective_priority == 3
    await other.dependencies.remove(c, a)
    assert await other.sync.problems() == []


async def test_a_strangers_branch_changes_nothing_until_it_is_imported(api, other, repo):
    task = await add(api, "Mine")
    exchange(api, other)
    await other.delete(task.id)
    await add(other, "Planted")
    other.workspace.config_file.write_text("base_branch: stranger\n")
    share(other.workspace.root)
    git(repo, "fetch", "-q", str(other.workspace.root), "main:stranger")
    before = await contents(api)

    async def watch():
        async with Watcher(store_paths(api.workspace)) as watcher:
            watching.set()
            while await watcher.wait():
                await api.cursor()

    watching = asyncio.Event()
    host = asyncio.create_task(watch())
    await watching.wait()
    for branch in ("stranger", "main", "stranger"):
        await asyncio.to_thread(git, repo, "checkout", "-q", branch)
        assert await contents(api) == before
        assert (await api.sync.status(ask_git=False)).offered == (0 if branch == "main" else 2)
    host.cancel()
    await asyncio.wait([host])
    assert (await api.sync.import_(dry_run=True)).elements_imported == 2
    await api.rebuild()
    assert await contents(api) == before
    await api.sync.import_()
    assert titles(await api.ready()) == ["Planted"]


async def test_a_strangers_branch_starts_no_agent(repo, tmp_path):
    async with open_team(repo, tmp_path / "scratch", local=False) as team:
        share(repo)
        async with Quarry.open(clone(repo, tmp_path / "stranger")) as stranger:
            planted = await add(stranger, "Planted")
        share(stranger.workspace.root)
        git(repo, "fetch", "-q", str(stranger.workspace.root), "main:stranger")
        await turn_auto_on(team.smithy, [])
        async with team.running():
            for branch in ("stranger", "main"):
                await asyncio.to_thread(git, repo, "checkout", "-q", branch)
                await team.at_rest()
            await team.landed(await team.add("The loop was awake", accept=False))
        assert (team.launches(planted.id), await team.quarry.find(planted.id)) == ([], None)


async def test_files_that_git_has_written_before_moving_head_are_not_imported(api, repo):
    git(repo, "branch", "stranger")
    (repo / ".git/index.lock").touch()
    append(elements_file(repo), plain("el-aaa"))
    reading = asyncio.create_task(api.ready())
    await asyncio.wait([reading], timeout=0.1)
    git(repo, "symbolic-ref", "HEAD", "refs/heads/stranger")
    (repo / ".git/index.lock").unlink()
    assert (await reading).total == 0


async def test_a_branch_cannot_name_itself_home_in_the_middle_of_its_checkout(api, repo):
    git(repo, "branch", "stranger")
    (repo / ".git/index.lock").touch()
    api.workspace.config_file.write_text("base_branch: stranger\n")
    await api.sync.export()
    git(repo, "symbolic-ref", "HEAD", "refs/heads/stranger")
    (repo / ".git/index.lock").unlink()
    append(elements_file(repo), plain("el-aaa"))
    assert (await api.ready()).total == 0


async def test_a_branch_cannot_name_itself_home_by_a_later_pull(api, other, repo):
    git(repo, "checkout", "-qb", "stranger")
    await add(other, "Planted")
    other.workspace.config_file.write_text("base_branch: stranger\n")
    share(other.workspace.root)
    pull(repo, other.workspace.root)
    assert (await api.ready()).total == 0


async def test_base_branch_set_by_the_user_becomes_home(api, repo):
    git(repo, "checkout", "-qb", "develop")
    append(elements_file(repo), plain("el-aaa"))
    assert (await api.ready()).total == 0
    api.workspace.config_file.write_text("base_branch: develop\n")
    assert (await api.ready()).total == 1
    share(repo)
    append(elements_file(repo), plain("el-bbb"))
    assert (await api.ready()).total == 2


async def test_sync_waits_while_git_is_mid_merge(api, other, repo):
    await add(other, "Theirs")
    share(other.workspace.root)
    commit(other.workspace.root, {"README.md": "Theirs\n"})
    commit(repo, {"README.md": "Ours\n"})
    git(repo, "pull", "--no-rebase", str(other.workspace.root), "main", check=False)
    mid_merge = elements_file(repo).read_bytes()
    await add(api, "Ours")
    assert elements_file(repo).read_bytes() == mid_merge
    assert (await api.sync.status()).waiting == "a git merge is in progress"
    git(repo, "merge", "--abort")
    assert titles(await api.ready()) == ["Ours"]
    assert (await api.sync.export()).elements_exported == 1


async def test_a_task_that_arrives_without_its_edge_is_held_back(api, other, repo):
    first = await add(other, "First")
    second = await add(other, "Second", blocked_by=[first.id])
    await other.update(second, priority=1)
    shutil.copy(elements_file(other.workspace.root), elements_file(repo))
    assert titles(await api.ready()) == ["First"]
    assert [(p.kind, p.ids) for p in await api.sync.problems()] == [("incomplete", (second.id,))]
    shutil.copy(edges_file(other.workspace.root), edges_file(repo))
    await api.update(first.id, status="closed")
    assert (titles(await api.ready()), await api.sync.problems()) == (["Second"], [])


async def test_the_doctor_releases_a_task_whose_edge_will_never_come(api, other, repo):
    await add(other, "Second", blocked_by=[(await add(other, "First")).id])
    shutil.copy(elements_file(other.workspace.root), elements_file(repo))
    assert "incomplete" in [check.name for check in await api.diagnose()]
    assert {check.status for check in await api.diagnose(fix=True)} == {"ok"}
    assert (await api.ready()).total == 2


async def test_sync_commits_its_files_alone(api, repo):
    (repo / "staged.txt").write_text("Mine\n")
    git(repo, "add", "staged.txt")
    await add(api)
    assert (await api.sync.status()).uncommitted
    assert (await api.sync.commit()).commit == git(repo, "rev-parse", "HEAD")
    assert git(repo, "status", "--porcelain") == "A  staged.txt"
    assert (await api.sync.commit()).commit is None


async def test_a_local_workspace_leaves_no_trace_until_it_is_shared(repo):
    workspace = await initialize(repo, local=True)
    async with Quarry.open(repo) as api:
        await add(api)
        assert git(repo, "status", "--porcelain") == ""
        with pytest.raises(StoneforgeError, match="sf init"):
            await api.sync.commit()
    await initialize(repo)
    await initialize(repo, local=True)
    assert not is_local(workspace)
    assert git(repo, "ls-files", "-o", "--exclude-standard").split() == [
        ".stoneforge/.gitattributes",
        ".stoneforge/.gitignore",
        ".stoneforge/sync/dependencies.jsonl",
        ".stoneforge/sync/elements.jsonl",
    ]


async def test_a_worktree_a_subfolder_and_a_symlink_find_the_one_workspace(api, repo, tmp_path):
    git(repo, "worktree", "add", "-q", str(tmp_path / "linked"))
    (repo / "a/b").mkdir(parents=True)
    (tmp_path / "link").symlink_to(repo / "a")
    for start in (tmp_path / "linked/.stoneforge/sync", repo / "a/b", tmp_path / "link"):
        assert replace(find_workspace(start), linked=None) == api.workspace


async def test_a_workspace_made_before_git_init_keeps_its_journal(tmp_path):
    await initialize(tmp_path)
    (tmp_path / ".stoneforge/config.yaml").write_text("sync: {auto_export: false}\n")
    async with Quarry.open(tmp_path) as api:
        await add(api, "Early")
    git(tmp_path, "init", "-q")
    async with Quarry.open(tmp_path) as api:
        assert titles(await api.ready()) == ["Early"]


async def test_the_watcher_outlives_the_removal_of_its_folders(api, repo):
    async with Watcher(store_paths(api.workspace)) as watcher:
        git(repo, "rm", "-rq", ".stoneforge")
        shutil.rmtree(repo / ".stoneforge")
        await watcher.wait()
        git(repo, "reset", "-q", "--hard")
        for id in ("el-aaa", "el-bbb"):
            append(elements_file(repo), plain(id))
            while not (await watcher.wait() and await api.find(id)):
                pass
    assert (await api.ready()).total == 2


@pytest.mark.parametrize("seed", range(3))
async def test_three_clones_converge_under_random_edits_and_merges(api, repo, tmp_path, seed):
    rng = random.Random(seed)
    ids = [(await add(api)).id for _ in range(5)]
    share(repo)
    async with AsyncExitStack() as stack:
        roots = [repo, clone(repo, tmp_path / "b"), clone(repo, tmp_path / "c")]
        clones = [await stack.enter_async_context(Quarry.open(root)) for root in roots]
        for step in range(72):
            here, there = rng.sample(clones, 2)
            one, other = rng.sample(ids, 2)
            changes = {
                "title": f"Title {step}",
                "priority": rng.randint(1, 5),
                "status": rng.choice(["open", "closed", "deferred"]),
                "tags": rng.sample("abcd", 2),
                "merge_metadata": {rng.choice("xy"): rng.choice([None, step, {"z": step}])},
            }
            with suppress(StoneforgeError):
                match rng.choices(range(5), [12, 4, 3, 1, 0.2])[0]:
                    case 0:
                        await here.update(
                            one, force=True, **dict(rng.sample([*changes.items()], 2))
                        )
                    case 1:
                        await here.dependencies.add(one, other)
                    case 2:
                        await here.dependencies.remove(one, other)
                    case 3:
                        ids.append((await add(here, "New", "Text", blocked_by=[one])).id)
                    case 4:
                        await here.delete(one)
            if step % 8 == 7:
                share(here.workspace.root), share(there.workspace.root)
                pull(
                    here.workspace.root,
                    there.workspace.root,
                    rng.choice(["--rebase", "--no-rebase"]),
                )
        for each in clones[1:] + clones[1:2]:
            await each.sync.export()
            exchange(api, each)
        fresh = await stack.enter_async_context(Quarry.open(clone(repo, tmp_path / "fresh")))
        state = await contents(fresh)
        assert state[2], "the edits should have been close enough to conflict"
        for each in clones:
            assert await contents(each) == state
