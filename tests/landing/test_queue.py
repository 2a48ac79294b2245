import json
import venv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stoneforge.core.elements import Entity, EntityType, Task, TaskStatus
from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy.attention.items import Notice
from stoneforge.smithy.landing import entries, guard
from stoneforge.smithy.landing.entries import TestRun
from stoneforge.smithy.landing.search import Move, next_move
from stoneforge.smithy.landing.service import MergeStewardService
from stoneforge.smithy.landing.submitting import withdraw
from stoneforge.smithy.worktrees import lifecycle
from stoneforge.storage.git import Git
from tests.support.repos import commit, git, write_files
from tests.support.waiting import until


async def test_a_task_lands_as_one_tested_commit_with_the_agents_message(forge):
    id = await forge.start("The title")
    message = "Add a\n\nBecause.\n\nCo-authored-by: A <a@example.com>\nStoneforge-Task: el-other"
    commit(forge.worktree(id), {"a.txt": "a\n"}, message)
    commit(forge.worktree(id), {"b.txt": "b\n"}, "Add b")
    await forge.finish(id, {"left.txt": "uncommitted\n"})
    await forge.drain()
    assert forge.git("log", "-1", "--format=%B") == (
        f"Add a\n\nBecause.\n\n- Add b\n\nCo-authored-by: A <a@example.com>\nStoneforge-Task: {id}"
    )
    assert forge.runs == [forge.git("rev-parse", "main^{tree}")]
    assert (forge.repo / "left.txt").exists()
    facts = (await forge.task(id)).metadata["orchestrator"]
    assert facts["mergeCommitHash"] == forge.git("rev-parse", "main")
    assert forge.git("branch", "--format=%(refname:short)") == "main"


async def test_the_merge_strategy_keeps_the_agents_commits(forge_at, repo):
    forge = await forge_at(repo, strategy="merge")
    git(repo, "config", "merge.ff", "only")
    id = await forge.submit("Add", {"a.txt": "a\n"})
    await forge.drain()
    assert forge.git("rev-parse", "main^2") == (await forge.entry(id)).head


@pytest.mark.parametrize(("culprit", "most"), [(None, 1), (10, 10)])
async def test_sixteen_tasks_share_their_test_runs(forge, culprit, most):
    texts = ["BAD\n" if n == culprit else "good\n" for n in range(16)]
    ids = [await forge.submit(f"Task {n}", {f"{n}.txt": text}) for n, text in enumerate(texts)]
    batch = await MergeStewardService(forge.smithy).process_all_pending()
    assert len(forge.runs) <= most
    assert [result.merged for result in batch.results] == [n != culprit for n in range(16)]
    assert (batch.total_processed, batch.test_failed_count) == (16, int(culprit is not None))
    trailers = forge.git("log", "--reverse", "--format=%(trailers:valueonly)").split()
    assert trailers == [id for n, id in enumerate(ids) if n != culprit]


def runs_to_sort_out(bad):
    waiting, landed, blamed, known, runs = list(range(len(bad))), [], [], {}, 0
    while waiting:
        trees = [(*landed, *waiting[:depth]) for depth in range(len(waiting) + 1)]
        move, depth = next_move([known.get(tree) for tree in trees])
        tree = trees[depth]
        if move is Move.TEST:
            assert not (tree in known and known[tree].passed)
            passed, earlier = not any(bad[n] for n in tree), known.get(tree)
            failures = (not passed) + (earlier.failures if earlier else 0)
            known[tree], runs = TestRun(id="", passed=passed, failures=failures), runs + 1
        else:
            (landed if move is Move.PASS else blamed).extend(waiting[:depth])
            del waiting[:depth]
    assert blamed == [n for n, is_bad in enumerate(bad) if is_bad]
    return runs


@given(st.lists(st.booleans(), min_size=1, max_size=40))
def test_the_search_blames_exactly_the_culprits_in_few_runs(bad):
    assert runs_to_sort_out(bad) <= 2 + sum(bad) * ((len(bad) - 1).bit_length() + 2)


def test_one_culprit_among_sixteen_costs_at_most_eight_runs_wherever_it_is():
    assert max(runs_to_sort_out([n == at for n in range(16)]) for at in range(16)) == 8


async def test_two_that_pass_alone_and_fail_together(forge):
    first = await forge.submit("First", {"a.txt": "CLASH\n"})
    second = await forge.submit("Second", {"b.txt": "CLASH\n"})
    await forge.drain()
    assert await forge.landed(first)
    assert "b.txt" not in forge.files()
    job = await forge.job(second)
    fix = await forge.task(*job.fixes)
    assert (job.phase, job.failures) == ("pending", 1)
    assert set(fix.tags) == {"fix", "test_failure", "auto-created"}
    assert fix.metadata["originalTaskId"] == second
    assert (forge.worktree(second) / "a.txt").exists(), "the author sees what the queue saw"

    await forge.finish(second, {"b.txt": "peace\n"})
    await forge.drain()
    assert await forge.landed(second)
    assert (await forge.task(fix.id)).status == "closed"
    assert forge.git("log", "-1", "--format=%s") == "Second"


async def test_a_failure_reaches_the_author_and_the_editor_but_not_the_shared_store(forge_at, repo):
    forge = await forge_at(repo, check='! grep -Hn BAD "$PWD"/* | sed "s/BAD/ secret/" | grep .')
    id = await forge.submit("Add", {"a.txt": "fine\nBAD\n"})
    await forge.drain()
    assert "\na.txt:2: secret" in await forge.note(id)
    [found] = (await forge.call("review.findings")).items
    assert (found.kind, found.path, found.line, found.message) == ("failure", "a.txt", 2, "secret")
    journal = forge.smithy.workspace.journal_file.read_text()
    assert "secret" not in journal and str(repo) not in journal


async def test_a_conflict_is_left_in_the_authors_worktree_and_markers_never_land(forge):
    first = await forge.submit("First", {"README.md": "One.\n"})
    second = await forge.submit("Second", {"README.md": "Two.\n"})
    third = await forge.submit("Third", {"c.txt": "c\n"})
    await forge.drain()
    assert await forge.landed(first) and await forge.landed(third)
    assert len(forge.runs) == 1
    assert (await forge.call("task.merge-status", id=second)).status == "conflict"
    assert "README.md" in await forge.note(second)
    assert "markers" in (await forge.finish(second)).reason
    git(forge.worktree(second), "commit", "-qam", "Resolve")
    assert "markers" in (await forge.finish(second)).reason
    assert await forge.finish(second, {"README.md": "One and two.\n"}) is None
    await forge.drain()
    assert (forge.repo / "README.md").read_text() == "One and two.\n"


async def test_a_red_target_is_reported_once_blames_nobody_and_can_be_mended(forge):
    commit(forge.repo, {"broken.txt": "BAD\n"})
    ids = [await forge.submit(f"Task {n}", {f"{n}.txt": "good\n"}) for n in range(3)]
    await forge.drain()
    [item] = await forge.attention()
    assert "already fail on main" in item.why and "broken.txt:1" in item.detail
    assert [(await forge.job(id)).failures for id in ids] == [0, 0, 0]
    assert not (await forge.standing(ids[0])).moving

    mender = await forge.submit("Mend", {"broken.txt": "mended\n"})
    await forge.drain()
    assert all([await forge.landed(id) for id in (*ids, mender)])
    assert await forge.attention() == []


async def test_tests_that_failed_for_an_outside_reason_are_retried_on_request(forge_at, repo):
    forge = await forge_at(repo, check=f"test -e {repo.parent}/database")
    id = await forge.submit("Add", {"a.txt": "a\n"})
    await forge.drain()
    (repo.parent / "database").touch()
    assert (await forge.call("queue.retry")).ids == [id]
    await forge.drain()
    assert await forge.landed(id)


async def test_a_flaky_failure_is_named_and_blames_nobody(forge_at, repo):
    forge = await forge_at(repo, check=f"! mkdir {repo.parent}/failed-once")
    id = await forge.submit("Add", {"a.txt": "a\n"})
    await forge.drain()
    assert await forge.landed(id) and (await forge.job(id)).failures == 0
    assert (await forge.call("review.show", id=id)).tests.flaky
    assert ["flaky" in notice.title for notice in await forge.smithy.records.all(Notice)] == [True]
    [notice] = await forge.smithy.records.all(Notice)
    await forge.call("attention.dismiss", id=notice.id)
    assert (await forge.call("attention.list")).total == 0


async def test_tests_that_hang_are_stopped_and_not_repeated(forge_at, repo):
    forge = await forge_at(repo, check="test ! -e hang || sleep 600", test_timeout="2s")
    id = await forge.submit("Hang", {"hang": ""})
    await forge.drain()
    assert "timed out" in await forge.note(id)
    assert len(forge.runs) == 2


async def test_nothing_that_one_run_leaves_helps_the_next(forge_at, repo):
    commit(repo, {".gitignore": "built\n"})
    forge = await forge_at(repo, check="test ! -e built -a ! -e stray && touch built stray")
    for name in "ab":
        id = await forge.submit(name, {name: "x\n"})
        await forge.drain()
        assert await forge.landed(id)


async def test_the_same_change_twice_lands_once(forge):
    ids = [await forge.submit(title, {"a.txt": "a\n"}) for title in ("One", "Two")]
    await forge.drain()
    assert forge.git("rev-list", "--count", "main") == "2"
    assert len(forge.runs) == 1
    assert "already had" in (await forge.task(ids[1])).close_reason
    with pytest.raises(StoneforgeError, match="no commit of"):
        await forge.call("task.revert", id=ids[1])


async def test_work_withdrawn_during_its_tests_does_not_land(forge):
    ids = [await forge.submit(name, {name: "x\n"}) for name in "ab"]
    await forge.step()
    assert await withdraw(forge.smithy, ids[0])
    await forge.drain()
    assert forge.files() == {"README.md", "b"}


async def test_a_task_that_the_human_closed_does_not_land_though_no_loop_runs(forge):
    ids = [await forge.submit(name, {name: "x\n"}) for name in "ab"]
    await forge.step()
    await forge.smithy.quarry.update(ids[0], status=TaskStatus.CLOSED)
    await forge.drain()
    assert forge.files() == {"README.md", "b"}


async def test_a_setup_that_fails_on_the_target_too_blames_nobody(forge_at, repo):
    forge = await forge_at(repo, setup=f"test ! -e {repo}-offline")
    await forge.submit("Passes", {"a.txt": "a\n"})
    await forge.drain()
    id = await forge.submit("Unlucky", {"b.txt": "b\n"})
    (offline := repo.with_name(f"{repo.name}-offline")).touch()
    await forge.drain()
    assert "setup fails on main" in (await forge.standing(id)).reason
    offline.unlink()
    assert (await forge.call("task.merge", id=id)).merged


async def test_an_editable_install_does_not_put_the_users_code_under_test(forge_at, repo):
    commit(repo, {"src/app/__init__.py": "WORKS = True\n", ".gitignore": ".venv\n"})
    venv.create(repo / ".venv", symlinks=True)
    origin = json.dumps({"url": repo.as_uri(), "dir_info": {"editable": True}})
    [site] = repo.glob(".venv/lib/*/site-packages")
    write_files(site, {"app.pth": str(repo / "src"), "app-1.dist-info/direct_url.json": origin})
    forge = await forge_at(
        repo, check=f"{repo}/.venv/bin/python -Bc 'import app; assert app.WORKS'"
    )
    id = await forge.submit("Break", {"src/app/__init__.py": "WORKS = False\n"})
    assert (await forge.call("task.merge", id=id)).status == "test_failed"


async def test_work_on_a_branch_of_the_agents_own_lands(forge):
    id = await forge.start()
    git(forge.worktree(id), "switch", "-qc", "mine")
    commit(forge.worktree(id), {"a.txt": "a\n"})
    assert await forge.finish(id, {"b.txt": "b\n"}) is None
    await forge.drain()
    assert forge.files() == {"README.md", "a.txt", "b.txt"}


async def test_an_idle_queue_runs_no_git_and_wakes_for_a_submission(forge, monkeypatch):
    waiting = await forge.submit("Settings", {".mcp.json": "{}\n"})
    async with forge.serving():
        id = await forge.submit("Add", {"a.txt": "a\n"})
        await until(lambda: forge.landed(id))
    await forge.drain()
    assert (await forge.standing(waiting)).stage == "review"
    monkeypatch.setattr(Git, "__call__", None)
    assert not await forge.step()


@pytest.mark.parametrize("how", ["update-ref", "push", "commit in the checkout", "rewind"])
async def test_an_agent_that_moves_the_target_is_noticed(forge, how):
    commit(forge.repo, {"earlier.txt": "x\n"})
    id = await forge.start(files={"a.txt": "a\n"})
    agent = Git(forge.worktree(id), forge.prepared.env)
    in_checkout = Git(forge.repo, forge.prepared.env)
    await agent("add -A")
    await agent("commit -m Mine")
    if how == "update-ref":
        await agent("update-ref refs/heads/main HEAD")
    elif how == "push":
        forge.git("switch", "-q", "--detach")
        await agent("push . HEAD:main")
    elif how == "rewind":
        await in_checkout("reset --hard HEAD^")
    else:
        await in_checkout("commit --allow-empty -m Mine")
    assert "none of it is tested" in await guard.moved_target(forge.smithy, await forge.job(id))


async def test_the_users_commits_and_our_landings_are_not_blamed_on_an_agent(forge):
    id = await forge.start(files={"a.txt": "a\n"})
    agent = Git(forge.worktree(id), forge.prepared.env)
    commit(forge.repo, {"mine.txt": "x\n"})
    await agent("merge main")
    await forge.submit("Other", {"b.txt": "b\n"})
    await forge.drain()
    await agent("add -A")
    await agent("commit -m Mine")
    await agent("rebase main")
    assert await guard.moved_target(forge.smithy, await forge.job(id)) is None


async def test_only_a_human_skips_the_tests_and_the_task_says_so(forge):
    id = await forge.submit("Add", {"a.txt": "BAD\n"})
    service = MergeStewardService(forge.smithy)
    agent = await forge.smithy.quarry.create(Entity(name="bot", entity_type=EntityType.AGENT))
    with pytest.raises(StoneforgeError, match="Only a human"):
        await service.process_task(id, skip_tests=True, performed_by=agent.id)
    result = await service.process_task(id, skip_tests=True, merge_commit_message="Hotfix")
    assert result.merged and forge.runs == []
    task = await forge.task(id)
    assert "untested" in task.close_reason and task.metadata["orchestrator"]["testsSkippedBy"]
    assert forge.git("log", "-1", "--format=%s") == "Hotfix"
    assert (await service.process_task(id)).merge_commit_hash == result.merge_commit_hash


async def test_the_service_tests_without_landing_and_makes_fix_tasks(forge):
    service = MergeStewardService(forge.smithy)
    id = await forge.start(files={"a.txt": "BAD\n"})
    assert (await service.process_task(id)).status == "skipped"
    assert [place.path for place in (await service.run_tests(id)).places] == ["a.txt"]
    await forge.finish(id, {"a.txt": "good\n"})
    assert (await service.run_tests(id)).passed
    assert [task.id for task in await service.get_tasks_awaiting_merge()] == [id]
    fix = await service.create_fix_task(id, "general", "Too slow.", ["a.txt"])
    assert await service.create_fix_task(id, "general", "Too long.") == fix
    assert "Too slow." in await forge.note(id) and "Too long." in await forge.note(id)
    assert forge.files() == {"README.md"}


async def test_a_task_that_upstream_left_in_review_is_taken_into_the_queue(forge):
    forge.git("branch", "idle")
    forge.git("switch", "-qc", "theirs")
    commit(forge.repo, {"a.txt": "a\n"})
    forge.git("switch", "-q", "main")
    found = {}
    for branch in ("idle", "theirs", None):
        facts = {"orchestrator": {"branch": branch}}
        task = Task(title="Old", status=TaskStatus.REVIEW, metadata=facts)
        id = (await forge.smithy.quarry.create_task(task)).id
        found[branch] = (await forge.call("task.merge", id=id)).status
    assert found == {"theirs": "merged", "idle": "not_applicable", None: "failed"}
    assert "a.txt" in forge.files()


async def test_a_revert_goes_through_the_queue(forge):
    id = await forge.submit("Add", {"a.txt": "a\n"})
    await forge.drain()
    commit(forge.repo, {"later.txt": "x\n"})
    assert (await forge.call("task.revert", id=id, reason="It was wrong.")).merged
    assert forge.files() == {"README.md", "later.txt"}
    assert forge.runs[-1] == forge.git("rev-parse", "main^{tree}")
    assert "It was wrong." in forge.git("log", "-1", "--format=%b")
    with pytest.raises(StoneforgeError, match="already reverts"):
        await forge.call("task.revert", id=id)


async def test_a_revert_that_conflicts_goes_to_an_agent(forge):
    id = await forge.submit("Edit", {"README.md": "Two.\n"})
    await forge.drain()
    commit(forge.repo, {"README.md": "Three.\n"})
    result = await forge.call("task.revert", id=id)
    assert result.status == "conflict"
    prepared = await lifecycle.prepare(forge.smithy, await forge.job(result.task_id))
    assert "<<<<<<<" in (prepared.path / "README.md").read_text()


async def test_sync_merges_the_target_and_lists_conflicts(forge):
    id = await forge.start()
    commit(forge.worktree(id), {"README.md": "Mine.\n"})
    write_files(forge.worktree(id), {"draft.txt": "draft\n"})
    commit(forge.repo, {"README.md": "Theirs.\n"})
    assert (await forge.call("task.sync", id=id)).conflicts == ["README.md"]
    assert (forge.worktree(id) / "draft.txt").exists()
    git(forge.worktree(id), "commit", "-qam", "Resolve")
    assert "markers" in (await forge.finish(id)).reason


async def test_commits_are_not_left_behind_by_an_agent_that_wandered_off_its_branch(forge):
    id = await forge.start()
    commit(forge.worktree(id), {"a.txt": "a\n"})
    git(forge.worktree(id), "switch", "-q", "--detach", commit(forge.repo, {"mine.txt": "x\n"}))
    assert "has left" in (await forge.finish(id, {"b.txt": "b\n"})).reason
    git(forge.worktree(id), "switch", "-q", (await forge.job(id)).branch)
    await forge.finish(id)
    await forge.drain()
    assert {"a.txt", "b.txt"} <= forge.files()


async def test_a_change_that_git_cannot_apply_holds_up_no_other(forge):
    broken, sound = [await forge.submit(name, {name: "x\n"}) for name in "ab"]
    await entries.update(forge.smithy, await forge.entry(broken), head="1" * 40)
    await forge.drain()
    assert await forge.landed(sound)
    assert [item.task for item in await forge.attention()] == [broken]


async def test_a_mistyped_target_is_refused_and_changes_nothing(forge):
    id = await forge.submit("Add", {"a.txt": "a\n"})
    with pytest.raises(StoneforgeError, match="mian does not exist"):
        await forge.call("task.merge", id=id, into="mian")
    assert (await forge.call("task.merge", id=id)).merged
