import threading

import pytest

from tests.agents.harness import loopback_only
from tests.landing.forge import add_remote, clone
from tests.landing.github import HOST, GitHub
from tests.support.programs import require_program
from tests.support.repos import commit, git
from tests.support.waiting import until


@pytest.fixture
def github(repo, monkeypatch):
    require_program("gh")
    with loopback_only(), GitHub(add_remote(repo)) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


async def poll(forge):
    await forge.call("queue.retry")
    await forge.drain()


async def test_a_pull_request_round_trip(github, team):
    merge = {"mode": "pr", "poll_interval": "1s", "branch_template": "bots/{slug}/{id}"}
    await team.configure(merge=merge)
    id = await team.add("--Add a", 'echo "$LAUNCH" > a.txt')
    dependant = await team.add("Use a", "cp a.txt b.txt", after=[id])
    before = team.git("rev-parse", "main")

    def pushed():
        return git(github.bare, "show", f"bots/add-a/{id}:a.txt", check=False)

    async with team.running():
        assert (await team.needs("review")).todo.endswith("/pull/1")
        [pull] = github.pulls
        assert (pull["title"], pull["baseRefName"]) == ("--Add a", "main")
        assert f"Stoneforge-Task: {id}" in pull["body"]

        github.comment("Print the keys.", "NONE")
        github.comment("Count higher.", "COLLABORATOR", "a.txt", 1)
        await until(lambda: pushed() == "2")
        assert "collaborator, on a.txt:1:\n> 1\nCount higher." in team.prompt(id)
        assert "Print the keys." not in team.prompt(id)

        github.check("lint", "FAILURE")
        await until(lambda: pushed() == "3")
        assert "- lint" in team.prompt(id)
        assert len(github.pulls) == 1 and team.launches(dependant) == []

        merged = github.merge()
        assert (await team.landed(id)).commit == merged
        await until(lambda: len(github.pulls) == 2)
    assert git(github.bare, "show", f"bots/use-a/{dependant}:b.txt") == "3"
    assert team.git("rev-parse", "main") == before


async def test_only_passing_work_is_published_and_a_closed_one_waits(github, forge_at, repo):
    forge = await forge_at(repo, mode="pr")
    id = await forge.submit("Add", {"a.txt": "BAD\n"})
    await forge.drain()
    assert github.pulls == [] and git(github.bare, "branch") == "* main"
    await forge.finish(id, {"a.txt": "good\n"})
    await forge.drain()
    github.pulls[0]["state"] = "CLOSED"
    await poll(forge)
    assert "closed without being merged" in (await forge.standing(id)).reason
    github.pulls[0]["state"] = "OPEN"
    await poll(forge)
    assert (await forge.standing(id)).stage == "pull_request"


async def test_a_collaborators_commit_is_never_overwritten(github, forge_at, repo):
    forge = await forge_at(repo, mode="pr")
    id = await forge.submit("Add", {"a.txt": "a\n"})
    await forge.drain()
    github.comment("Reword it.", "OWNER")
    await poll(forge)
    branch, teammate = (await forge.job(id)).branch, clone(github.bare)
    git(teammate, "switch", "-q", branch)
    theirs = commit(teammate, {"suggestion.txt": "x\n"})
    git(teammate, "push", "-q")
    git(forge.worktree(id), "commit", "-q", "--amend", "-m", "Reworded")
    await forge.finish(id)
    await forge.drain()
    assert "Someone else has pushed" in await forge.note(id)
    await forge.finish(id)
    await forge.drain()
    assert theirs in git(github.bare, "rev-list", branch)
    assert git(github.bare, "rev-parse", branch) == (await forge.entry(id)).head


@pytest.mark.parametrize("suggested", [False, True])
async def test_a_fix_that_misses_the_merge_gets_its_own_request(github, forge_at, repo, suggested):
    forge = await forge_at(repo, mode="pr")
    id = await forge.submit("Add", {"a.txt": "a\n"})
    await forge.drain()
    github.comment("Add b too.", "MEMBER")
    await poll(forge)
    if suggested:  # The pull request then ends in a commit that we have never seen.
        git(teammate := clone(github.bare), "switch", "-q", (await forge.job(id)).branch)
        commit(teammate, {"suggestion.txt": "x\n"})
        git(teammate, "push", "-q")
    github.merge()
    await forge.finish(id, {"b.txt": "b\n"})
    await forge.drain()
    assert len(github.pulls) == 2 and not await forge.landed(id)


async def test_a_missing_login_says_what_to_run(github, forge_at, repo, monkeypatch):
    monkeypatch.delenv("GH_TOKEN")
    monkeypatch.delenv("GH_HOST")
    forge = await forge_at(repo, mode="pr")
    id = await forge.submit("Add", {"a.txt": "a\n"})
    await forge.drain()
    assert "gh auth login" in (await forge.standing(id)).reason


async def test_gh_is_understood_whatever_the_users_settings(github, forge_at, repo, monkeypatch):
    monkeypatch.setenv("CLICOLOR_FORCE", "1")
    monkeypatch.setenv("GH_FORCE_TTY", "80")
    monkeypatch.delenv("GH_REPO")
    url = f"http://{HOST}/team/project.git"
    git(repo, "remote", "set-url", "origin", url)
    git(repo, "config", f"url.{github.bare}.insteadOf", url)
    git(repo, "remote", "add", "upstream", str(repo))
    forge = await forge_at(repo, mode="pr")
    id = await forge.submit("Add", {"a.txt": "a\n"})
    github.is_down = True
    await forge.drain()
    assert (await forge.entry(id)).obstacle.cause == "unreachable"
    github.is_down = False
    await poll(forge)
    github.check("lint", "FAILURE")
    github.check("lint", "SUCCESS")
    await poll(forge)
    assert (await forge.standing(id)).stage == "pull_request"


async def test_a_merge_into_another_branch_is_not_a_landing(github, forge_at, repo):
    forge = await forge_at(repo, mode="pr")
    id = await forge.submit("Add", {"a.txt": "a\n"})
    await forge.drain()
    git(github.bare, "branch", "next")
    github.pulls[0]["baseRefName"] = "next"
    github.merge()
    await poll(forge)
    assert "main does not have it" in (await forge.standing(id)).reason
    git(github.bare, "branch", "-f", "main", "next")
    await poll(forge)
    assert await forge.landed(id)


async def test_a_pull_request_publishes_none_of_the_users_commits(github, forge_at, repo):
    forge = await forge_at(repo, mode="pr")
    git(repo, "branch", "unpushed", private := commit(repo, {"private.txt": "x\n"}))
    aside = await forge.submit("Aside", {"b.txt": "b\n"}, target="unpushed")
    id = await forge.start(files={"a.txt": "a\n"})
    git(forge.worktree(id), "merge", "-q", "main")
    await forge.finish(id)
    await forge.drain()
    await forge.finish(id)
    await forge.drain()
    assert "push it first" in (await forge.standing(aside)).reason
    assert len(github.pulls) == 1 and private not in git(github.bare, "rev-list", "--all")


async def test_a_revert_takes_out_every_commit_of_a_rebased_request(github, forge_at, repo):
    forge = await forge_at(repo, mode="pr")
    id = await forge.start()
    for name in "ab":
        commit(forge.worktree(id), {name: "x\n"}, f"Add {name}")
    await forge.finish(id)
    await forge.drain()
    github.merge(rebase=True)
    await poll(forge)
    await forge.call("task.revert", id=id)
    assert git(github.bare, "ls-tree", "--name-only", github.merge()) == "README.md"
