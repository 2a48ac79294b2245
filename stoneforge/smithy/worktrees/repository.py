"""Facts about the user's repository, and the names we give to things in it."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy.worktrees import remotes
from stoneforge.storage.git import Git

if TYPE_CHECKING:
    from stoneforge.core.elements import Task
    from stoneforge.quarry.config import Config
    from stoneforge.smithy.api import Smithy
    from stoneforge.storage.workspace import Workspace

TRAILER = "Stoneforge-Task"
NO_REPOSITORY = "Agents work in a git repository. Run `git init` here, and commit first."
COMMIT_FIRST = "This repository has no commit yet. Commit first, so that agents can branch from it."

LITTER = frozenset(
    {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", "node_modules", ".venv"}
    | {".DS_Store"}
)
"""What running a project leaves behind, where the project forgot to ignore it."""

_held: dict[tuple[Path, str], tuple[str, bool]] = {}
"""For each repository and landed commit: the tip last asked about, and the answer."""


def top_of(workspace: Workspace) -> Path:
    """The user's checkout, to which every path in a commit is relative."""
    if workspace.checkout is None:
        raise StoneforgeError("GIT_ERROR", NO_REPOSITORY)
    return workspace.checkout


def common_dir(workspace: Workspace) -> Path:
    if workspace.git_common_dir is None:
        raise StoneforgeError("GIT_ERROR", NO_REPOSITORY)
    return workspace.git_common_dir


def git_for(workspace: Workspace) -> Git:
    return Git(top_of(workspace))


async def warm(root: Path) -> None:
    """Pay for importing GitPython now, rather than when the first task starts."""
    await Git(root)("version")


async def current_branch(root: Path) -> str | None:
    ref = (await Git(root)("symbolic-ref -q HEAD", check=False)).text
    return ref.removeprefix("refs/heads/") or None


async def default_target(root: Path, config: Config) -> str:
    """The branch on which a task accepted now will land."""
    head = await Git(root)("rev-parse --verify -q HEAD", check=False)
    if "not a git repository" in head.errors:
        raise StoneforgeError("GIT_ERROR", NO_REPOSITORY)
    if not head.ok:
        raise StoneforgeError("GIT_ERROR", head.complaint or COMMIT_FIRST)
    target = config.merge.target_branch or await current_branch(root)
    if target is None:
        raise StoneforgeError(
            "GIT_ERROR",
            "No branch is checked out, so there is nowhere to land. "
            "Check one out, or set merge.target_branch.",
        )
    return target


async def hooks_folder(root: Path) -> Path:
    return root / (await Git(root)("rev-parse --git-path hooks")).text


async def is_dirty(root: Path, path: str | Path) -> bool:
    """Whether the file is untracked, or has a staged or unstaged change."""
    return bool((await Git(root)("status --porcelain -uall", paths=[str(path)])).data)


async def commit_file(root: Path, path: str | Path, message: str) -> None:
    """Commit this file alone. Whatever else is staged stays staged."""
    git, paths = Git(root), [str(path)]
    untracked = not (await git("ls-files -z", paths=paths)).data
    if untracked:
        await git("add --intent-to-add", paths=paths)
    try:
        await git("commit -q --only --cleanup=whitespace -F -", paths=paths, stdin=message)
    except StoneforgeError:
        if untracked:
            await git("rm -q --cached", paths=paths, check=False)
        raise


def branch_name(config: Config, task: Task) -> str:
    """A valid branch name that no other task has, whatever the title and the template."""
    letters = unicodedata.normalize("NFKD", task.title).lower()
    letters = "".join(letter for letter in letters if not unicodedata.combining(letter))
    slug = "-".join(re.findall(r"[a-z0-9]+", letters))[:30]
    template = config.merge.branch_template
    if "{id}" not in template:
        template += "-{id}"
    name = template.replace("{id}", task.id).replace("{slug}", slug)
    name = re.sub(r"[^\w./-]+|\.{2,}", "-", name)
    parts = (re.sub(r"\.lock$", "-lock", part.strip("-._")) for part in name.split("/"))
    return "/".join(filter(None, parts))


async def holds(smithy: Smithy, target: str, task_id: str, commit: str) -> bool:
    """Whether work that starts from `target` now has a task's landed change in its base."""
    git = git_for(smithy.workspace)
    tip = await git.commit_id(await remotes.known_base(git, await smithy.config(), target))
    if tip is None:
        return False
    key = (git.directory, commit)
    if _held.get(key, ("", False))[0] != tip:
        found = await git.contains(tip, commit) or await landed_as(git, tip, task_id) is not None
        _held[key] = (tip, found)
    return _held[key][1]


async def landed_as(git: Git, revisions: str, task_id: str) -> str | None:
    """The newest commit with the task's trailer, which outlives a rebase of the target."""
    pattern = f"^{TRAILER}: {task_id.replace('.', '[.]')}$"
    found = await git("rev-list -1 -E", revisions, options={"--grep": pattern}, paths=())
    return found.text or None


def ref_paths(workspace: Workspace, targets: Iterable[str] = ()) -> list[Path]:
    """What to watch, without recursion, to see these branches move, or by default any."""
    common = workspace.git_common_dir
    if common is None:
        return []
    folders = [common / "refs" / "heads", *common.glob("refs/remotes/*")]
    loose = [folder / target for target in targets for folder in folders]
    if not loose:
        loose = [Path(found) for folder in folders for found, _, _ in os.walk(folder)]
    return [*loose, common / "packed-refs", common / "reftable" / "tables.list"]
