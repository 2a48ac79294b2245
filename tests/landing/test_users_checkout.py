"""Landing beside a person who is using the same repository."""

import subprocess

import pytest

from stoneforge.smithy.landing import advancing
from tests.landing.forge import CHECK, hook
from tests.support.repos import commit, git, make_repo, write_files
from tests.support.waiting import until


@pytest.fixture
def repo(tmp_path):
    text = "".join(f"{n}\n" for n in range(20))
    files = dict.fromkeys(("staged.txt", "edited.txt", "deleted.txt"), text)
    repo = make_repo(tmp_path / "project", {**files, ".gitignore": ".env\n"})
    git(repo, "config", "merge.autoStash", "true")
    return repo


def make_mess(repo):
    write_files(repo, {"staged.txt": "staged\r\n"})
    git(repo, "add", "staged.txt")
    write_files(repo, dict.fromkeys(("staged.txt", "edited.txt", "new.txt", ".env"), "mine\r\n"))
    (repo / "deleted.txt").unlink()


def mess(repo):
    names = ("staged.txt", "edited.txt", "new.txt", ".env")
    return (
        [(repo / name).read_bytes() for name in names],
        git(repo, "status", "--porcelain"),
        git(repo, "show", ":staged.txt"),
        git(repo, "stash", "list"),
    )


async def stage_is(forge, id, stage):
    found = await forge.standing(id)
    return found.stage == stage and not found.moving


async def test_local_changes_are_intact_after_a_landing(forge):
    make_mess(forge.repo)
    before = mess(forge.repo)
    id = await forge.submit("Add", {"a.txt": "a\n"})
    await forge.drain()
    assert await forge.landed(id)
    assert mess(forge.repo) == before


@pytest.mark.parametrize("name", ["staged.txt", "edited.txt", "deleted.txt", "new.txt", ".env"])
async def test_a_file_in_the_way_holds_only_its_task_until_it_clears(forge, name):
    repo = forge.repo
    make_mess(repo)
    before = mess(repo)
    id = await forge.start("Overlap", {name: "the agent's\n"})
    git(forge.worktree(id), "add", "-f", name)
    await forge.finish(id)
    other = await forge.submit("Elsewhere", {"a.txt": "a\n"})
    async with forge.serving():
        await until(lambda: forge.landed(other))
        await until(lambda: stage_is(forge, id, "waiting"))
        [item] = await forge.attention()
        assert name in item.why and item.task == id
        assert mess(repo) == before
        if name in ("new.txt", ".env"):
            (repo / name).unlink()
        else:
            await until(lambda: git(repo, "checkout", "HEAD", "--", name, check=False) == "")
        await until(lambda: forge.landed(id))
    assert (repo / name).read_text() == "the agent's\n"


async def test_saving_a_file_that_is_in_the_way_costs_no_test_run(forge):
    make_mess(forge.repo)
    await forge.submit("Overlap", {"edited.txt": "the agent's\n"})
    await forge.drain()
    commit(forge.repo, {"other.txt": "x\n"})
    write_files(forge.repo, {"edited.txt": "mine, again\n"})
    await forge.drain()
    assert len(forge.runs) == 1


async def test_a_landing_outwaits_the_users_own_git_command(forge):
    id = await forge.submit("Add", {"a.txt": "a\n"})
    (lock := forge.repo / ".git/index.lock").touch()
    async with forge.serving():
        await until(lambda: stage_is(forge, id, "waiting"))
        lock.unlink()
        await until(lambda: forge.landed(id))


async def test_a_target_checked_out_elsewhere_or_nowhere(forge, tmp_path):
    forge.git("switch", "-qc", "feature")
    await forge.submit("Nowhere", {"a.txt": "a\n"}, target="main")
    await forge.drain()
    forge.git("worktree", "add", "-q", str(tmp_path / "other"), "main")
    await forge.submit("Elsewhere", {"b.txt": "b\n"}, target="main")
    await forge.drain()
    assert {"a.txt", "b.txt"} <= forge.files()
    assert git(tmp_path / "other", "status", "--porcelain") == forge.git("status", "-s") == ""
    assert "a.txt" not in forge.files("HEAD")


async def test_a_landing_waits_for_the_end_of_a_rebase(forge):
    commit(forge.repo, {"mine.txt": "x\n"})
    id = await forge.submit("Add", {"a.txt": "a\n"})
    forge.git("rebase", "-q", "--exec", "false", "HEAD^", check=False)
    async with forge.serving():
        await until(lambda: stage_is(forge, id, "waiting"))
        assert "being rebased" in (await forge.standing(id)).reason
        write_files(forge.repo, {"mine.txt": "amended\n"})
        forge.git("commit", "-qa", "--amend", "--no-edit")
        forge.git("rebase", "--continue")
        await until(lambda: forge.landed(id))
    assert forge.git("show", "main:mine.txt") == "amended"
    assert forge.runs[-1] == forge.git("rev-parse", "main^{tree}")


@pytest.mark.parametrize("strategy", ["squash", "merge"])
@pytest.mark.parametrize("move", ["commit -qm Gain --allow-empty", "reset -q --hard HEAD^"])
async def test_the_target_moves_during_the_tests(forge_at, repo, move, strategy):
    commit(repo, {"doubtful.txt": "x\n"})
    user = f"cd {repo} && touch gained.txt && git add gained.txt && git {move}"
    forge = await forge_at(repo, check=f"! mkdir {repo}-once || ({user})", strategy=strategy)
    id = await forge.submit("Add", {"a.txt": "a\n"})
    await forge.drain()
    assert await forge.landed(id)
    assert len(forge.runs) == 2 and forge.runs[-1] == forge.git("rev-parse", "main^{tree}")
    gained = move.startswith("commit")
    assert ("gained.txt" in forge.files()) == ("doubtful.txt" in forge.files()) == gained


async def test_a_user_who_commits_faster_than_a_search_does_not_starve_the_queue(forge_at, repo):
    user = f"cd {repo} && echo more >> user.log && git add user.log && git commit -qm Mine"
    every_fourth = f"[ $(($(wc -l < {repo}-runs) % 4)) != 0 ] || ({user})"
    forge = await forge_at(repo, check=f"{every_fourth}; {CHECK}")
    culprit = await forge.submit("Bad", {"bad.txt": "BAD\n"})
    ids = [await forge.submit(f"Task {n}", {f"{n}.txt": "good\n"}) for n in range(15)]

    await forge.drain()

    assert [await forge.landed(id) for id in (culprit, *ids)] == [False] + [True] * 15
    assert len(forge.runs) < 30

    await forge.configure()
    before = len(forge.runs)
    for n in range(16):
        await forge.submit(f"Later {n}", {f"later{n}.txt": "good\n"})
    await forge.drain()
    assert len(forge.runs) == before + 1


async def test_a_fix_does_not_bring_back_a_dropped_commit(forge):
    commit(forge.repo, {"dropped.txt": "x\n"})
    id = await forge.submit("Add", {"a.txt": "BAD\n"})
    forge.git("reset", "-q", "--hard", "HEAD^")
    await forge.drain()
    assert not (forge.worktree(id) / "dropped.txt").exists()
    await forge.finish(id, {"a.txt": "good\n"})
    await forge.drain()
    assert "a.txt" in forge.files() and "dropped.txt" not in forge.files()


async def test_a_deleted_target_is_explained_and_the_work_can_land_elsewhere(forge):
    forge.git("switch", "-qc", "feature")
    id = await forge.submit("Add", {"a.txt": "a\n"})
    forge.git("switch", "-q", "main")
    forge.git("branch", "-qD", "feature")
    await forge.drain()
    assert "feature does not exist" in (await forge.standing(id)).reason
    assert (await forge.call("task.merge", id=id, into="main")).merged
    assert "a.txt" in forge.files()


async def test_a_hook_that_rejects_leftovers_is_quoted_and_the_work_kept(forge):
    script = hook(forge.repo, "pre-commit", "! git grep -n --cached print")
    before = script.read_bytes()
    id = await forge.start(files={"a.py": "print()\n"})
    refusal = await forge.finish(id)
    assert refusal.kind == "fixable" and "a.py:1:print()" in refusal.reason
    assert (forge.worktree(id) / "a.py").exists() and script.read_bytes() == before


async def test_hooks_that_an_agent_skipped_still_judge_the_landed_commit(forge):
    hook(forge.repo, "commit-msg", 'grep -q ^feat: "$1" || { echo Start with feat:; exit 1; }')
    id = await forge.start(files={"a.txt": "a\n"})
    git(forge.worktree(id), "add", ".")
    git(forge.worktree(id), "commit", "-qnm", "Sloppy")
    await forge.finish(id)
    await forge.drain()
    assert "Start with feat:" in await forge.note(id)
    git(forge.worktree(id), "commit", "-q", "--amend", "-m", "feat: a")
    await forge.finish(id)
    await forge.drain()
    assert forge.git("log", "-1", "--format=%s") == "feat: a"


async def test_a_hook_that_formats_or_leaves_a_process_behind_does_not_stop_a_landing(forge):
    hook(forge.repo, "pre-commit", "grep -q tidy a.txt || { echo tidy > a.txt; exit 1; }")
    gate = forge.repo.parent / "lingering"
    gate.touch()
    hook(forge.repo, "post-merge", f"(while test -e {gate}; do sleep 0.2; done) &")
    try:
        await forge.submit("Add", {"a.txt": "messy\n"})
        await forge.drain()
    finally:
        gate.unlink()
    assert (forge.repo / "a.txt").read_text() == "tidy\n"


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("sleep 600", "stopped after 2 seconds"), ("exit 1", "sign"), (None, "email")],
    ids=["signer hangs", "signer fails", "no identity"],
)
async def test_a_commit_that_cannot_be_made_waits_for_the_human(
    forge_at, repo, home, fault, reason
):
    forge = await forge_at(repo, hook_timeout="2s")
    id = await forge.submit("Add", {"a.txt": "a\n"})
    unfinished = await forge.start(files={"b.txt": "b\n"})
    settings = home / ".gitconfig"
    sound = settings.read_text()
    if fault:
        signer = hook(repo, "signer", fault)
        settings.write_text(f"{sound}[commit]\ngpgsign = true\n[gpg]\nprogram = {signer}\n")
    else:
        settings.write_text("[user]\nuseConfigOnly = true\n")

    refusal = await forge.finish(unfinished)
    assert refusal.kind == "setup" and reason in refusal.reason
    await forge.drain()
    [item] = await forge.attention()
    assert reason in item.why
    assert (await forge.job(id)).failures == 0

    settings.write_text(sound)
    assert await forge.finish(unfinished) is None
    await forge.drain()
    assert {"a.txt", "b.txt"} <= forge.files()


@pytest.mark.parametrize(("mine", "theirs"), [("out", "out/a.txt"), ("out/a.txt", "out")])
async def test_an_ignored_file_or_folder_is_not_replaced_by_the_other_kind(forge, mine, theirs):
    write_files(forge.repo, {mine: "mine\n", ".gitignore": "out\n"})
    id = await forge.submit("Add", {theirs: "the agent's\n"})
    await forge.drain()
    assert "changes to out" in (await forge.standing(id)).reason
    assert (forge.repo / mine).read_text() == "mine\n"


async def test_a_landing_waits_out_the_conflicts_of_a_stash(forge):
    write_files(forge.repo, {"edited.txt": "stashed\n"})
    forge.git("stash", "-q")
    commit(forge.repo, {"edited.txt": "committed\n"})
    forge.git("stash", "pop", check=False)
    id = await forge.submit("Add", {"a.txt": "a\n"})
    await forge.drain()
    assert "unresolved conflicts" in (await forge.standing(id)).reason
    forge.git("add", "edited.txt")
    await forge.drain()
    assert await forge.landed(id)


async def test_a_branch_that_the_user_switches_to_at_the_last_moment_stays(forge, monkeypatch):
    id = await forge.submit("Add", {"a.txt": "a\n"})
    before, holder_of = forge.git("rev-parse", "main"), advancing.holder_of

    async def overtaken(*args):
        found = await holder_of(*args)
        forge.git("switch", "-qc", "mine", check=False)
        return found

    monkeypatch.setattr(advancing, "holder_of", overtaken)
    await forge.drain()
    assert await forge.landed(id) and "a.txt" in forge.files()
    assert forge.git("rev-parse", "mine") == before


@pytest.mark.parametrize("linked", [False, True], ids=["main worktree", "linked worktree"])
@pytest.mark.parametrize("edited", ["staged.txt", "edited.txt"], ids=["clear", "in the way"])
async def test_a_switch_to_the_target_that_is_under_way_gets_what_lands(
    forge, tmp_path, linked, edited
):
    before, begun = forge.git("rev-parse", "main"), tmp_path / "begun"
    id = await forge.submit("Add", {"a.txt": "a\n", "edited.txt": "the agent's\n"})
    forge.git("switch", "-qc", "side")
    commit(forge.repo, {"deleted.txt": "side\n"})
    checkout = tmp_path / "other" if linked else forge.repo
    if linked:
        forge.git("worktree", "add", "-q", "--detach", str(checkout))
    write_files(checkout, {edited: "mine\n"})
    # The switch stops halfway through its files, until half a second after the target has moved.
    write_files(forge.repo, {".git/info/attributes": "deleted.txt filter=slow\n"})
    wait = f"while [ $(git rev-parse main) = {before} ]; do sleep 0.05; done; sleep 0.5"
    slow = f"filter.slow.smudge=touch {begun}; {wait}; cat"
    switch = subprocess.Popen(["git", "-c", slow, "switch", "-q", "main"], cwd=checkout)
    await until(begun.exists)

    await forge.drain()

    assert switch.wait(30) == 0
    assert git(checkout, "status", "--porcelain") == f"M {edited}"
    assert (checkout / edited).read_text() == "mine\n"
    assert await forge.landed(id) == (checkout / "a.txt").exists() == (edited == "staged.txt")


async def test_hooks_in_an_untracked_folder_judge_every_worktree(forge):
    script = hook(forge.repo, "pre-commit", "! git grep -n --cached print")
    write_files(forge.repo, {".husky/_/.gitignore": "*\n"})
    script.rename(forge.repo / ".husky/_/pre-commit")
    forge.git("config", "core.hooksPath", ".husky/_")
    id = await forge.start(files={"a.py": "print()\n"})
    assert "a.py:1" in (await forge.finish(id)).reason
    git(forge.worktree(id), "commit", "-qnm", "Unchecked")
    await forge.finish(id)
    await forge.drain()
    assert "a.py:1" in await forge.note(id)
