import asyncio
import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from stoneforge.core.elements import Task
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.config import Config
from stoneforge.quarry.config.schema import MergeConfig
from stoneforge.smithy import jobs, settling
from stoneforge.smithy.attention.items import Notice
from stoneforge.smithy.jobs import Outcome
from stoneforge.smithy.worktrees import lifecycle, repository, work
from stoneforge.storage.git import Git
from stoneforge.storage.workspace import git_dir_of
from tests.landing.forge import hook
from tests.support.repos import commit, git, make_repo, write_files


async def drop(forge, id):
    await forge.smithy.records.put(jobs.finished(await forge.job(id), Outcome.DROPPED, 0))
    await settling.settle(forge.smithy, id)


async def test_uncommitted_and_new_files_are_restored_after_cleanup(forge):
    id = await forge.start()
    worktree = forge.worktree(id)
    head = commit(worktree, {"done.txt": "committed\n", "gone.txt": "x\n"})
    write_files(worktree, {"README.md": "edited\n", "new/*.txt": "new\n"})
    (worktree / "gone.txt").unlink()
    before = git(worktree, "status", "--porcelain")
    (git_dir_of(worktree) / "index.lock").touch()  # As a killed git leaves it.

    await drop(forge, id)
    await lifecycle.remove(forge.smithy, await forge.job(id))
    assert not worktree.exists()
    assert forge.git("branch", "--format=%(refname:short)") == "main"
    forge.git("reflog", "expire", "--expire=now", "--all")
    forge.git("gc", "-q", "--prune=now")

    assert (await forge.call("task.restore", id=id)).path == str(worktree)
    assert git(worktree, "rev-parse", "HEAD") == head
    assert git(worktree, "status", "--porcelain") == before
    assert (worktree / "new/*.txt").read_text() == "new\n"


async def test_a_later_save_keeps_an_earlier_one_and_needs_no_identity(forge, home):
    id = await forge.start(files={"idea.txt": "first\n"})
    (home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n[commit]\ngpgsign = true\n")
    ref = await work.save(forge.smithy, await forge.job(id))
    first = forge.git("rev-parse", ref)
    (forge.worktree(id) / "idea.txt").unlink()
    await work.save(forge.smithy, await forge.job(id))
    assert "idea.txt" not in forge.files(ref)
    assert first in forge.git("rev-list", ref)


async def test_a_deleted_worktree_is_made_again_from_its_branch(forge):
    id = await forge.start()
    head = commit(forge.worktree(id), {"a.txt": "a\n"})
    shutil.rmtree(forge.worktree(id))
    prepared = await lifecycle.prepare(forge.smithy, await forge.job(id))
    assert git(prepared.path, "rev-parse", "HEAD") == head


async def test_a_folder_that_git_has_forgotten_is_moved_aside(forge):
    id = await forge.start(files={"precious.txt": "keep\n"})
    shutil.rmtree(forge.repo / ".git/worktrees")
    await lifecycle.prepare(forge.smithy, await forge.job(id))
    [kept] = forge.worktree(id).parent.glob("*/precious.txt")
    [notice] = await forge.smithy.records.all(Notice)
    assert str(kept.parent) in notice.todo


async def test_work_in_a_nested_repository_keeps_the_worktree(forge):
    id = await forge.start()
    make_repo(forge.worktree(id) / "library")
    assert "library" in (await forge.finish(id)).reason
    await drop(forge, id)
    assert (forge.worktree(id) / "library/README.md").exists()


async def test_a_reopened_task_starts_from_the_target_not_from_what_landed(forge_at, repo):
    forge = await forge_at(repo, auto_cleanup=False, delete_branch=False)
    id = await forge.submit("Add", {"a.txt": "a\n"})
    await forge.drain()
    assert forge.worktree(id).exists()
    tip = commit(repo, {"a.txt": "the user's\n"})
    job = await forge.job(id)
    prepared = await lifecycle.prepare(
        forge.smithy, jobs.Job(id=id, target="main", branch=job.branch)
    )
    assert git(prepared.path, "rev-parse", "HEAD") == tip
    assert git(prepared.path, "status", "--porcelain") == ""


async def test_workers_and_the_queue_each_get_local_files_packages_and_a_port(forge_at, tmp_path):
    repo = make_repo(
        tmp_path / "app",
        {".gitignore": ".env\npackages/\n", ".worktreeinclude": ".env\r\ncerts/\r\n"},
    )
    write_files(repo, {".env": "KEY=1\n", "api/.env": "KEY=2\n", "certs/a.pem": "pem\n"})
    write_files(repo, {"node_modules/lib/.env": "theirs\n", "node_modules/lib/index.js": ""})
    ports = tmp_path / "ports"
    forge = await forge_at(
        repo,
        setup="mkdir -p packages; echo x >> packages/installed; echo generated > setup.lock",
        check=f"test -f .env -a -f api/.env -a -f packages/installed && echo $SF_PORT >> {ports}",
    )
    one = await forge.start(files={"api/one.py": "1\n", "__pycache__/one.pyc": "", ".bashrc": ""})
    first = forge.prepared
    two = await forge.start(files={"certs/a.pem": "changed\n"})
    assert await lifecycle.prepare(forge.smithy, await forge.job(one)) == first
    assert (first.path / "packages/installed").read_text() == "x\n"
    assert (first.path / "api/.env").read_text() == "KEY=2\n"

    assert not (first.path / "node_modules").exists()
    assert (await forge.finish(two)).kind == "empty"
    assert await forge.finish(one) is None
    await forge.drain()
    assert forge.files() == {".gitignore", ".worktreeinclude", "api/one.py"}
    assert (
        len({first.env["SF_PORT"], forge.prepared.env["SF_PORT"], ports.read_text().strip()}) == 3
    )
    assert (repo / "certs/a.pem").read_text() == "pem\n"


async def test_secrets_and_sync_files_that_an_agent_commits_leave_its_history(forge_at, tmp_path):
    repo = make_repo(tmp_path / "app", {".gitignore": ".env\n", ".worktreeinclude": ".env\n"})
    write_files(repo, {".env": "KEY=1\n"})
    forge = await forge_at(repo, strategy="merge")
    id = await forge.start(files={"a.txt": "a\n", ".stoneforge/sync/elements.jsonl": "{}\n"})
    git(forge.worktree(id), "add", "-f", ".")
    git(forge.worktree(id), "commit", "-qm", "Add a")
    assert await forge.finish(id) is None
    await forge.drain()
    history = forge.git("log", "--format=", "--name-only", "main").split()
    assert set(history) == {".gitignore", ".worktreeinclude", "a.txt"}
    assert forge.git("log", "-1", "--format=%s") == "Add a"


async def test_a_secret_that_enters_by_a_merge_commit_does_not_land(forge):
    commit(forge.repo, {".worktreeinclude": ".env\n"})
    write_files(forge.repo, {".env": "KEY=1\n"})
    id = await forge.start()
    commit(forge.worktree(id), {"README.md": "Mine.\n"})
    commit(forge.repo, {"README.md": "Theirs.\n"})
    await forge.call("task.sync", id=id)
    write_files(forge.worktree(id), {"README.md": "Both.\n"})
    git(forge.worktree(id), "add", "-A")
    git(forge.worktree(id), "commit", "-qm", "Resolve")
    await forge.finish(id)
    await forge.drain()
    assert await forge.landed(id) and ".env" not in forge.files()


async def test_a_failed_setup_says_why_and_runs_again(forge_at, repo, tmp_path):
    forge = await forge_at(repo, setup=f"cat {tmp_path}/registry > got")
    with pytest.raises(StoneforgeError, match=r"(?s)worktree.setup exited with 1.*registry"):
        await forge.start()
    (tmp_path / "registry").write_text("up")
    [job] = await forge.smithy.records.all(jobs.Job)
    assert ((await lifecycle.prepare(forge.smithy, job)).path / "got").read_text() == "up"


async def test_thirty_worktrees_start_at_once_while_the_configuration_is_locked(forge):
    (forge.repo / ".git/config.lock").touch()
    wanted = [jobs.Job(id=f"el-a{n:03}", target="main", branch=f"agent/{n}") for n in range(30)]
    made = await asyncio.gather(*(lifecycle.prepare(forge.smithy, job) for job in wanted))
    assert all((each.path / "README.md").exists() for each in made)
    assert len({each.env["SF_PORT"] for each in made}) == 30


async def test_submodules_are_checked_out_without_their_remote(forge_at, tmp_path):
    library = make_repo(tmp_path / "library", {"lib.txt": "lib\n"})
    repo = make_repo(tmp_path / "app", branch="trunk")
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "lib")
    git(repo, "commit", "-qm", "Add the library")
    shutil.rmtree(library)
    forge = await forge_at(repo, check="test -f lib/lib.txt")
    id = await forge.start(files={"a.txt": "a\n"})
    assert (forge.worktree(id) / "lib/lib.txt").exists()
    write_files(forge.worktree(id), {"lib/new.txt": "work\n", "lib/__pycache__/a.pyc": ""})
    assert "submodule cannot land: lib" in (await forge.finish(id)).reason
    (forge.worktree(id) / "lib/new.txt").unlink()
    assert await forge.finish(id) is None
    await forge.drain()
    assert await forge.landed(id)
    assert not forge.worktree(id).exists()
    assert forge.git("status", "--porcelain") == ""
    assert git(repo / "lib", "status", "--porcelain") == ""


async def test_a_submodule_that_the_user_does_without_stops_nothing(forge):
    commit(forge.repo, {".gitmodules": '[submodule "lib"]\npath = lib\nurl = ../private\n'})
    (forge.repo / "lib").mkdir()
    forge.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    forge.git("commit", "-qm", "Add the library")
    settings = forge.git("config", "--list", "--local")
    id = await forge.submit("Add", {"a.txt": "a\n"})
    await forge.drain()
    assert await forge.landed(id)
    assert forge.git("config", "--list", "--local") == settings


async def test_a_workspace_in_a_subfolder_runs_its_commands_there(forge_at, tmp_path):
    repo = make_repo(tmp_path / "mono", {"app/marker": "x\n"})
    (repo / "app/.stoneforge").mkdir()
    forge = await forge_at(repo / "app", check="test -f marker")
    id = await forge.submit("Add", {"app/a.txt": "a\n"})
    await forge.drain()
    assert await forge.landed(id)
    assert (repo / "app/a.txt").exists()


async def test_the_target_is_the_checked_out_branch_whatever_its_name(forge_at, tmp_path):
    repo = make_repo(tmp_path / "app", branch="trunk")
    git(repo, "switch", "-qc", "feature")
    git(repo, "tag", "feature")
    forge = await forge_at(repo)
    await forge.submit("Add", {"a.txt": "a\n"})
    await forge.drain()
    assert "a.txt" in forge.files("refs/heads/feature") - forge.files("trunk")
    assert await forge.attention() == await forge.smithy.records.all(Notice) == []


async def test_no_commit_no_branch_and_no_repository_are_each_explained(tmp_path, repo):
    (empty := tmp_path / "empty").mkdir()
    with pytest.raises(StoneforgeError, match="git init"):
        await repository.default_target(empty, Config())
    git(empty, "init", "-q")
    with pytest.raises(StoneforgeError, match="Commit first"):
        await repository.default_target(empty, Config())
    git(repo, "switch", "-q", "--detach")
    with pytest.raises(StoneforgeError, match=r"merge\.target_branch"):
        await repository.default_target(repo, Config())


async def test_hostile_titles_get_distinct_branches_and_land_unchanged(forge):
    titles = ["修复登录错误", "🔥", "../a:b", "--force", "`touch pwned` $(touch pwned)", "# 1"]
    ids = [await forge.submit(title, {f"{n}.txt": "x\n"}) for n, title in enumerate(titles)]
    assert len({(await forge.job(id)).branch for id in ids}) == len(titles)
    await forge.drain()
    assert forge.git("log", "--reverse", "--format=%s").splitlines()[1:] == titles
    assert not list(forge.repo.parent.rglob("pwned"))


@settings(max_examples=40)
@given(st.text(), st.sampled_from(["agent/{id}-{slug}", "{slug}/{id}", "a b/../{slug}.lock/@{x}"]))
@example("x.lock", "{id}.{slug}")
def test_any_title_and_template_make_a_valid_branch(title, template):
    config = Config(merge=MergeConfig(branch_template=template))
    name = repository.branch_name(config, Task(id="el-abc.1", title=title))
    git("/", "check-ref-format", f"refs/heads/{name}")
    assert "el-abc.1" in name and not name.startswith("-")


async def test_committing_one_file_leaves_the_rest_of_the_index_alone(repo):
    write_files(repo, {"[a].py": "# TODO\n", "a.py": "staged\n"})
    git(repo, "add", "a.py")
    assert await repository.is_dirty(repo, repo / "[a].py")
    await repository.commit_file(repo, repo / "[a].py", "--amend")
    assert not await repository.is_dirty(repo, "[a].py")
    assert git(repo, "status", "--porcelain") == "A  a.py"
    assert git(repo, "log", "-1", "--format=%s") == "--amend"


async def test_a_landed_change_is_found_by_its_trailer_after_a_rewrite(forge):
    id = await forge.submit("Add", {"a.txt": "a\n"})
    await forge.drain()
    landed = (await forge.job(id)).commit
    assert await repository.holds(forge.smithy, "main", id, landed)
    forge.git("commit", "-q", "--amend", "--no-edit", "--date=2001-01-01T00:00:00")
    assert await repository.holds(forge.smithy, "main", id, landed)
    forge.git("reset", "-q", "--hard", "HEAD^")
    assert not await repository.holds(forge.smithy, "main", id, landed)


async def test_a_value_is_never_an_option_and_a_broken_worktree_never_the_checkout(repo):
    with pytest.raises(StoneforgeError, match="not a name"):
        await Git(repo)("log", "--output=written")
    (repo / "broken").mkdir()
    assert not (await Git.confined(repo / "broken")("status", check=False)).ok


@pytest.mark.parametrize(
    ("version", "said"), [("2.25.1", "Install 2.31 or later"), ("2.39.3 (Apple Git-146)", "?? [a]")]
)
def test_a_new_process_refuses_an_old_git_and_inherits_no_hooks_variables(
    repo, tmp_path, version, said
):
    real = shutil.which("git")
    wrapper = f'case "$*" in *version) echo "git version {version}";; *) exec {real} "$@";; esac'
    env = {"GIT_LITERAL_PATHSPECS": "1", "GIT_DIR": str(tmp_path)}
    env["PATH"] = f"{hook(repo, 'git', wrapper).parent}{os.pathsep}{os.environ['PATH']}"
    (repo / "[a]").touch()
    code = (
        "import asyncio; from stoneforge.storage.git import Git;"
        "print(asyncio.run(Git('.')('status -s', paths=['[a]'])).text)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=repo, env=env, capture_output=True, text=True
    )
    assert said in done.stdout + done.stderr
