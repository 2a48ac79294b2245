"""A task's worktree in a folder that the human chose, or in a worktree that they lend.

A place is checked when it is asked for, and again when it is taken, which may be much later.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy.jobs import Job, Placement
from stoneforge.smithy.worktrees.checkouts import path_of
from stoneforge.smithy.worktrees.repository import common_dir, current_branch, git_for, top_of
from stoneforge.storage.git import Git
from stoneforge.storage.workspace import user_state_dir

if TYPE_CHECKING:
    from stoneforge.storage.workspace import Workspace

_LENT = "stoneforge-lent"
"""A file in the git directory of a worktree that we must never remove, whatever our records say."""


def place_at(workspace: Workspace, given: str | Path, *, lent: bool | None = None) -> Placement:
    """Unless `lent` says, a worktree that is there already is taken as lent."""
    try:
        path = (workspace.root / os.path.expanduser(str(given).strip())).resolve()
        present = (path / ".git").exists()
    except (OSError, ValueError, RuntimeError) as error:
        _refuse(Path(repr(str(given)[:200])), getattr(error, "strerror", None) or str(error))
    return Placement(path=str(path), lent=present if lent is None else lent)


async def require_usable(
    workspace: Workspace, id: str, place: Placement, target: str
) -> str | None:
    """Gives the branch that a lent worktree is on."""
    path = Path(place.path)
    if (own := path_of(workspace, id)).exists():
        _refuse(path, f"{id} already has the worktree {own}")
    if any(
        map(path.is_relative_to, (workspace.directory, common_dir(workspace), user_state_dir()))
    ):
        _refuse(path, "it is among the files of git or Stoneforge")
    branch = await _lent_branch(workspace, path, target) if place.lent else None
    if not place.lent:
        await _require_vacant(workspace, path)
    for other, taken in workspace.placed_worktrees().items():
        if other != id and (path.is_relative_to(taken) or taken.is_relative_to(path)):
            _refuse(path, f"{other} works in {taken}")
    return branch


async def _require_vacant(workspace: Workspace, path: Path) -> None:
    """The folder is deleted with the worktree, so nothing of the user's may be in it."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        _refuse(path, "it is not empty. Name a new folder")
    if path.is_relative_to(top := top_of(workspace)):
        name = f"./{path.relative_to(top).as_posix()}/"
        if not (await git_for(workspace)("check-ignore -z --stdin", stdin=[name], check=False)).ok:
            _refuse(path, "it is in your checkout, and git does not ignore it")


async def _lent_branch(workspace: Workspace, path: Path, target: str) -> str:
    if path == top_of(workspace) or workspace.tenant_mark(path) is None:
        _refuse(path, "it is not a linked worktree of this repository. See `git worktree add`")
    branch = await current_branch(path)
    if branch in (None, target):
        _refuse(path, f"it must be on a branch other than {target}, which takes only tested work")
    if (await Git(path)("status --porcelain -unormal")).data:
        _refuse(path, "it has changes that are not committed. Commit or stash them")
    return str(branch)


def _refuse(path: Path, why: str) -> NoReturn:
    raise StoneforgeError("INVALID_INPUT", f"An agent cannot work in {path}: {why}.")


async def take(workspace: Workspace, job: Job) -> None:
    """Afterwards `path_of` gives the job's place, if it has one."""
    if not job.lent and is_lent(workspace, path_of(workspace, job.id)):
        give_up(workspace, job.id)  # It was lent to earlier work, whose record is lost.
    if job.place is None:
        return
    path = Path(job.place.path)
    if path_of(workspace, job.id) != path:
        await require_usable(workspace, job.id, job.place, job.target)
        workspace.places_dir.mkdir(exist_ok=True)
        (workspace.places_dir / job.id).write_bytes(os.fsencode(path))
        if file := workspace.tenant_mark(path):
            file.with_name(_LENT).touch()
        mark(workspace, job.id, path)
    if job.place.lent and path.exists() and await current_branch(path) != job.branch:
        _refuse(path, f"it has left {job.branch}. Switch it back")


def mark(workspace: Workspace, id: str, path: Path) -> None:
    if file := workspace.tenant_mark(path):
        file.write_text(id)


def is_lent(workspace: Workspace, path: Path) -> bool:
    file = workspace.tenant_mark(path)
    return file is not None and file.with_name(_LENT).exists()


def give_up(workspace: Workspace, id: str) -> None:
    (workspace.places_dir / id).unlink(missing_ok=True)
