"""Which changes in a worktree are the agent's work, and saving that work under a ref."""

from __future__ import annotations

import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy.worktrees import remotes
from stoneforge.smithy.worktrees.checkouts import Checkout, is_whole, path_of
from stoneforge.smithy.worktrees.repository import git_dir_of, git_for
from stoneforge.storage.git import Git
from stoneforge.storage.workspace import read_pointer

if TYPE_CHECKING:
    from stoneforge.quarry.config import Config
    from stoneforge.smithy.api import Smithy
    from stoneforge.smithy.jobs import Job

LITTER = frozenset(
    {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", "node_modules", ".venv"}
    | {".DS_Store"}
)
"""What running a project leaves behind, where the project forgot to ignore it."""
_PLACEHOLDERS = frozenset(
    {".bash_profile", ".bashrc", ".claude", ".gitconfig", ".gitmodules", ".idea", ".mcp.json"}
    | {".profile", ".ripgreprc", ".vscode", ".zprofile", ".zshrc", ".codex", ".agents"}
)
"""A sandbox mounts over these names, and leaves empty files where there were none."""


@dataclass(frozen=True)
class Leftovers:
    paths: list[str]
    """Changed, added or deleted, and not committed."""
    nested: list[str]
    """Submodules with changes, and other repositories: their files do not fit in our commit."""


def saved_ref(job_id: str) -> str:
    return f"refs/stoneforge/saved/{job_id}"


def never_committed(checkout: Checkout, path: str) -> bool:
    return "/.stoneforge/sync/" in f"/{path}" or any(
        f"{path}/".startswith(f"{name}/") for name in checkout.included
    )


def modified_at(path: Path) -> int:
    try:
        return path.lstat().st_mtime_ns
    except OSError:
        return 0


def is_work(checkout: Checkout, worktree: Path, path: str, *, untracked: bool) -> bool:
    if never_committed(checkout, path):
        return False
    if path in checkout.generated and checkout.generated[path] == modified_at(worktree / path):
        return False
    if not untracked:
        return True
    parts, file = PurePosixPath(path).parts, worktree / path
    is_placeholder = parts[0] in _PLACEHOLDERS and file.is_file() and not file.stat().st_size
    return LITTER.isdisjoint(parts) and not is_placeholder


async def base_of(git: Git, config: Config, job: Job, head: str, started: str | None) -> str:
    """The newest commit of the target, present or past, that the branch holds."""
    known = [name for name in (await remotes.known_base(git, config, job.target), started) if name]
    # Either may be gone: the branch deleted, or the commit dropped and collected.
    for names in (known, known[:1], known[1:]):
        if (found := await git("merge-base", head, *names, check=False)).ok:
            return found.text
    raise StoneforgeError("GIT_ERROR", f"{job.branch} shares no history with {job.target}.")


async def base_now(smithy: Smithy, job: Job, checkout: Checkout, head: str) -> str:
    """The base of the worktree's files, which halfway through a merge is not that of its HEAD."""
    path = path_of(smithy.workspace, job.id)
    git_dir = git_dir_of(path)
    if git_dir and checkout.base and read_pointer(git_dir / "MERGE_HEAD") == checkout.base:
        return checkout.base
    git = Git.confined(path) if git_dir else git_for(smithy.workspace)
    config = await smithy.trusted() or smithy.quarry.config
    return await base_of(git, config, job, head, checkout.base)


async def leftovers(git: Git, checkout: Checkout) -> Leftovers:
    found = Leftovers([], [])
    status = await git("status --porcelain=v2 -z -uall --no-renames --ignore-submodules=none")
    for entry in status.names:
        fields = entry.split(" ", {"?": 1, "1": 8, "u": 10}.get(entry[0], 0))
        path, untracked = fields[-1], entry[0] == "?"
        if len(fields) == 1 or not is_work(checkout, git.directory, path, untracked=untracked):
            continue
        if path.endswith("/") or (not untracked and fields[2].startswith(("SCM", "S.M"))):
            found.nested.append(path.rstrip("/"))
        else:
            found.paths.append(path)
    return found


async def stage(git: Git, paths: list[str]) -> None:
    if paths:
        # Deletions first, so that a folder can take the place of a file.
        paths = sorted(paths, key=lambda path: (git.directory / path).is_file())
        await git("update-index --add --remove --replace -z --stdin", stdin=paths)


async def save(smithy: Smithy, job: Job) -> str | None:
    """Keep everything the job has, committed or not, and return the ref. None if it has nothing.

    The saved commit's tree is the worktree's files, and its first parent is what was committed.
    It also descends from every earlier save, so a later one loses nothing.
    """
    repository, ref = git_for(smithy.workspace), saved_ref(job.id)
    path = path_of(smithy.workspace, job.id)
    earlier = await repository.commit_id(ref)
    tip = await repository.commit_id(f"refs/heads/{job.branch}") if job.branch else None
    head, tree = tip, None
    if is_whole(path):
        git = Git.confined(path)
        checkout = await smithy.records.get(Checkout, job.id) or Checkout(id=job.id)
        head = await git.commit_id("HEAD") or tip
        tree = await _tree_of_files(git, checkout)
    if head is None:
        return ref if earlier else None
    if earlier:
        was = (await repository("rev-parse", f"{earlier}^", f"{earlier}^{{tree}}")).text.split()
        if head == tip and was == [head, tree or was[1]]:
            return ref
    commit = await join(repository, tree or f"{head}^{{tree}}", head, tip, earlier)
    await repository("update-ref", ref, commit)
    return ref


async def join(git: Git, tree: str, *parents: str | None) -> str:
    """A bookkeeping commit: made without hooks, signer or identity, and never landed."""
    lines = [f"tree {(await git('rev-parse', tree)).text}"]
    lines += [f"parent {parent}" for parent in dict.fromkeys(parents) if parent]
    author = f"Stoneforge <stoneforge@localhost> {int(time.time())} +0000"
    lines += [f"author {author}", f"committer {author}", "", "Work saved by Stoneforge", ""]
    return (await git("hash-object -t commit -w --stdin", stdin="\n".join(lines))).text


async def _tree_of_files(git: Git, checkout: Checkout) -> str:
    """On a copy of the index, so that an agent at work notices nothing."""
    git_dir = git_dir_of(git.directory)
    assert git_dir is not None
    with tempfile.TemporaryDirectory() as scratch:
        git = git.with_env(GIT_INDEX_FILE=str(shutil.copy2(git_dir / "index", scratch)))
        unmerged = (await git("diff-files -z --name-only --diff-filter=U")).names
        await stage(git, [*{*(await leftovers(git, checkout)).paths, *unmerged}])
        return (await git("write-tree")).text
