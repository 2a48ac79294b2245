import pytest

from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy.attention.items import Notice
from tests.landing.forge import add_remote, clone
from tests.support.repos import commit, git
from tests.support.waiting import until


@pytest.fixture
def bare(repo):
    return add_remote(repo, "company")


async def test_nothing_is_pushed_unasked(forge, bare):
    before = git(bare, "for-each-ref")
    id = await forge.submit("Add", {"a.txt": "a\n"})
    await forge.drain()
    assert await forge.landed(id) and git(bare, "for-each-ref") == before


async def test_work_starts_and_lands_on_the_remote_as_it_is_now(forge_at, repo, bare):
    teammate = clone(bare)
    commit(teammate, {"before.txt": "x\n"})
    git(teammate, "push", "-q")
    commit(teammate, {"during.txt": "x\n"})
    forge = await forge_at(repo, push=True, check=f"git -C {teammate} push -q || true")
    id = await forge.submit("Add", {"a.txt": "a\n"})
    assert (forge.worktree(id) / "before.txt").exists()
    await forge.drain()
    assert git(bare, "rev-parse", "main") == forge.git("rev-parse", "main")
    assert {"before.txt", "during.txt", "a.txt"} <= forge.files()
    assert forge.runs[-1] == git(bare, "rev-parse", "main^{tree}")


async def test_the_users_unpushed_commits_stay_unpushed(forge_at, repo, bare):
    mine = commit(repo, {"private.txt": "x\n"})
    forge = await forge_at(repo, push=True)
    await forge.submit("Add", {"a.txt": "a\n"})
    await forge.drain()
    assert git(bare, "ls-tree", "--name-only", "main").split() == ["README.md", "a.txt"]
    assert forge.git("rev-parse", "main") == mine
    assert ["behind" in notice.title for notice in await forge.smithy.records.all(Notice)] == [True]


async def test_a_refused_push_is_not_a_landing(forge_at, repo, bare):
    guard = bare / "hooks/pre-receive"
    guard.write_text("#!/bin/sh\necho protected branch; exit 1\n")
    guard.chmod(0o755)
    forge = await forge_at(repo, push=True)
    id = await forge.submit("Add", {"a.txt": "a\n"})
    await forge.drain()
    [item] = await forge.attention()
    assert "refused" in item.why and "protected branch" in item.detail
    assert "a.txt" not in forge.files() and not await forge.landed(id)
    guard.unlink()
    assert (await forge.call("merge.all")).merged_count == 1


async def test_a_remote_that_was_away_is_tried_again_unasked(forge_at, repo, bare):
    forge = await forge_at(repo, push=True, poll_interval="1s")
    id = await forge.submit("Add", {"a.txt": "a\n"})
    away = bare.rename(bare.with_name("away"))
    async with forge.serving():
        [item] = await until(forge.attention)
        assert "could not be fetched from company" in item.why
        away.rename(bare)
        await until(lambda: forge.landed(id))


async def test_pushing_with_no_remote_is_explained(forge_at, repo):
    forge = await forge_at(repo, push=True)
    with pytest.raises(StoneforgeError, match="it has no remote"):
        await forge.start()


async def test_unpushed_commits_that_an_agent_merged_stay_unpushed(forge_at, repo, bare):
    forge = await forge_at(repo, push=True)
    id = await forge.start()
    commit(forge.worktree(id), {"a.txt": "a\n"})
    commit(repo, {"private.txt": "x\n"})
    git(forge.worktree(id), "merge", "-q", "main")
    await forge.finish(id)
    await forge.drain()
    assert git(bare, "ls-tree", "--name-only", "main").split() == ["README.md", "a.txt"]


async def test_one_commit_that_the_remote_refuses_holds_up_no_other(forge_at, repo, bare):
    guard = bare / "hooks/pre-receive"
    guard.write_text("#!/bin/sh\nread old new ref; ! git cat-file -e $new:key.pem\n")
    guard.chmod(0o755)
    forge = await forge_at(repo, push=True)
    refused, sound = [await forge.submit(name, {name: "x\n"}) for name in ("key.pem", "a.txt")]
    await forge.drain()
    assert await forge.landed(sound)
    assert [item.task for item in await forge.attention()] == [refused]
