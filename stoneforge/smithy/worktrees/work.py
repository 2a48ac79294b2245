"""Which changes in a worktree are the agent's work, and saving that work under a ref."""

from __future__ import annotations

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy.worktrees import remotes
from stoneforge.smithy.worktrees.checkouts import Checkout, checkout_of, is_whole, path_of
from stoneforge.smithy.worktrees.repository import LITTER, git_for
from stoneforge.storage.git import Git
from stoneforge.storage.workspace import git_dir_of, read_pointer

if TYPE_CHECKING:
    from stoneforge.quarry.config import Config
    from stoneforge.smithy.api import Smithy
    from stoneforge.smithy.jobs import Job

_PLACEHOLDERS = frozenset(
    {".bash_profile", ".bashrc", ".claude", ".gitconfig", ".gitmodules", ".idea", ".mcp.json"}
    | {".profile", ".ripgreprc", ".vscode", ".zprofile", ".zshrc", ".codex", ".agents"}
)
"""A sandbox mounts over these names, and leaves empty files where there were none."""
_BOOKKEEPER = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Stoneforge"), ("EMAIL", "stoneforge@localhost"))
}


@dataclass(frozen=True)
class Leftovers:
    paths: list[str]
    """Changed, added or deleted, and not committed."""
    nested: list[str]
    """Submodules with changes, and other repositories: their files do not fit in our commit."""
    unmerged: list[str]


@dataclass(frozen=True)
class Saved:
    commit: str
    tree: str
    nested: list[str]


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
    # The local branch counts too, or commits that the user has not pushed would pass for work.
    known = await remotes.known_base(git, config, job.target)
    names = list(dict.fromkeys(filter(None, (known, f"refs/heads/{job.target}", started))))
    found = await git("merge-base", head, *names, check=False)
    if found.status == 128:  # The branch was deleted, or the commit dropped and collected.
        found = await git("merge-base", head, *filter(None, await git.resolve(*names)), check=False)
    if found.ok:
        return found.text
    raise StoneforgeError("GIT_ERROR", f"{job.branch} shares no history with {job.target}.")


async def base_now(smithy: Smithy, job: Job, checkout: Checkout, head: str) -> str:
    """The base of the worktree's files, which halfway through a merge is not that of its HEAD."""
    path = path_of(smithy.workspace, job.id)
    git_dir = git_dir_of(path)
    if git_dir and checkout.base and read_pointer(git_dir / "MERGE_HEAD") == checkout.base:
        return checkout.base
    git = Git.confined(path) if git_dir else git_for(smithy.workspace)
    config = await smithy.trusted_or_written()
    return await base_of(git, config, job, head, checkout.base)


async def leftovers(git: Git, checkout: Checkout) -> Leftovers:
    found = Leftovers([], [], [])
    status = await git("status --porcelain=v2 -z -uall --no-renames --ignore-submodules=none")
    for entry in status.names:
        fields = entry.split(" ", {"?": 1, "1": 8, "u": 10}.get(entry[0], 0))
        path, untracked = fields[-1], entry[0] == "?"
        if entry[0] == "u":
            found.unmerged.append(path)
        if len(fields) == 1 or not is_work(checkout, git.directory, path, untracked=untracked):
            continue
        if path.endswith("/") or (not untracked and await _has_work(git, path, fields[2])):
            found.nested.append(path.rstrip("/"))
        else:
            found.paths.append(path)
    return found


async def _has_work(git: Git, path: str, state: str) -> bool:
    """Whether this is a submodule with changed or new files."""
    if not state.startswith("S") or state.endswith(".."):
        return False
    inside = await leftovers(Git.confined(git.directory / path), Checkout(id=path))
    return bool(inside.paths or inside.nested)


async def stage(git: Git, paths: list[str]) -> None:
    if paths:
        # Deletions first, so that a folder can take the place of a file.
        paths = sorted(paths, key=lambda path: (git.directory / path).is_file())
        await git("update-index --add --remove --replace -z --stdin", stdin=paths)


async def save(smithy: Smithy, job: Job) -> str | None:
    """Keep everything the job has, committed or not, and return the ref. None if it has nothing."""
    return saved_ref(job.id) if await snapshot(smithy, job) else None


async def snapshot(smithy: Smithy, job: Job, tries: int = 5) -> Saved | None:
    """The saved commit's tree is the worktree's files, and its first parent is what was committed.

    It also descends from every earlier save, so a later one loses nothing.
    """
    ref, path = saved_ref(job.id), path_of(smithy.workspace, job.id)
    is_there, branch = is_whole(path), f"refs/heads/{job.branch}"
    git = Git.confined(path) if is_there else git_for(smithy.workspace)
    earlier, its_head, its_tree, tip, tree, head = await git.resolve(
        ref, f"{ref}^", f"{ref}^{{tree}}", branch, f"{branch}^{{tree}}", "HEAD"
    )
    nested: list[str] = []
    if is_there:
        checkout = await checkout_of(smithy, job.id)
        head, (tree, nested) = head or tip, await _tree_of_files(git, checkout)
    else:
        head, tree = tip, its_tree if tip in (None, its_head) else tree
    if tree is None:
        return None
    if earlier and tree == its_tree and head == tip and head in (None, its_head):
        return Saved(earlier, tree, nested)
    commit = await join(git, tree, head, tip, earlier)
    # Someone who reads a review saves too, and must not undo a later save.
    if (await git("update-ref", ref, commit, earlier or "", check=tries == 1)).ok:
        return Saved(commit, tree, nested)
    return await snapshot(smithy, job, tries - 1)


async def join(git: Git, tree: str, *parents: str | None) -> str:
    """A bookkeeping commit: made without hooks, signer or identity, and never landed."""
    made = await git.with_env(**_BOOKKEEPER)(
        "commit-tree --no-gpg-sign",
        tree,
        options={
            "-p": tuple(dict.fromkeys(filter(None, parents))),
            "-m": "Work saved by Stoneforge",
        },
    )
    return made.text


async def _tree_of_files(git: Git, checkout: Checkout) -> tuple[str, list[str]]:
    """On a copy of the index, so that an agent at work notices nothing."""
    git_dir = git_dir_of(git.directory)
    assert git_dir is not None
    left = await leftovers(git, checkout)
    with tempfile.TemporaryDirectory() as scratch:
        git = git.with_env(GIT_INDEX_FILE=str(shutil.copy2(git_dir / "index", scratch)))
        await stage(git, [*{*left.paths, *left.unmerged}])
        return (await git("write-tree")).text, left.nested
