"""What we remember about a worktree, and making and unmaking the directory itself."""

from __future__ import annotations

import asyncio
import shutil
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from stoneforge.smithy.attention.items import Notice
from stoneforge.smithy.worktrees.editables import python_path
from stoneforge.smithy.worktrees.furnishing import free_port
from stoneforge.smithy.worktrees.repository import git_for, top_of
from stoneforge.storage.records import Record
from stoneforge.storage.workspace import git_dir_of

if TYPE_CHECKING:
    from stoneforge.smithy.api import Smithy
    from stoneforge.storage.workspace import Workspace

LIVE = "live"


class Checkout(Record, frozen=True, kw_only=True):
    """The id is the job's."""

    port: int = 0
    """Zero once the worktree is gone."""
    base: str | None = None
    """The commit of the target that the branch last started from or took in."""
    target_tip: str | None = None
    """Where the local target was when the latest session began."""
    included: tuple[str, ...] = ()
    generated: dict[str, int] = {}  # noqa: RUF012
    """Files that setup left changed, each with its time. Untouched, they are nobody's work."""
    furnished: bool = False
    conflicted: tuple[str, ...] = ()
    """Files in which our last merge left conflict markers."""
    delivered: str | None = None
    """The commit that was last submitted."""
    landed: bool = False
    """What is on the branch has landed, so a reopened task starts afresh."""

    @property
    def scope(self) -> str:
        return LIVE if self.port else ""


def path_of(workspace: Workspace, job_id: str) -> Path:
    return workspace.placed_worktree(job_id) or workspace.worktrees_dir / job_id


def copy_path_of(workspace: Workspace, job_id: str) -> Path:
    """A worktree for one session that is only to read. Nothing in it is kept."""
    return path_of(workspace, f"_{job_id}")


def environment(workspace: Workspace, checkout: Checkout) -> dict[str, str]:
    own = python_path(top_of(workspace), path_of(workspace, checkout.id))
    return {"SF_PORT": str(checkout.port), "STONEFORGE_ROOT": str(workspace.root), **own}


async def checkout_of(smithy: Smithy, job_id: str) -> Checkout:
    return await smithy.records.get(Checkout, job_id) or Checkout(id=job_id)


async def record(smithy: Smithy, checkout: Checkout) -> Checkout:
    """Store it, with a port that no other worktree has."""
    async with smithy.records.write() as tx:
        if not checkout.port:
            taken = {other.port for other in await tx.all(Checkout, LIVE)}
            checkout = replace(checkout, port=free_port(taken))
        await tx.put(checkout)
    return checkout


def is_whole(path: Path) -> bool:
    """Whether git finished making this worktree, and still knows it."""
    git_dir = git_dir_of(path)
    return git_dir is not None and (git_dir / "index").exists()


async def recover(smithy: Smithy, path: Path) -> bool:
    """Whether a usable worktree is at `path`. If not, the path is left free for a new one."""
    if not path.exists():
        return False
    if git_dir_of(path) is None:
        # The repository may have been moved, and its worktrees with it.
        await git_for(smithy.workspace)("worktree repair", path, check=False)
    if is_whole(path):
        return True
    if any(child.name != ".git" for child in path.iterdir()):
        names = (path.with_name(f"{path.name}.stray-{n}") for n in count(1))
        aside = path.rename(next(name for name in names if not name.exists()))
        if (aside / ".git").is_file():
            (aside / ".git").unlink()
        await smithy.records.put(
            Notice(
                id=f"stray:{aside.name}",
                title=f"Files were found where the worktree of {path.name} belongs",
                why="Git did not know them as a worktree, so they were moved aside, not deleted.",
                todo=f"Take what you need from {aside}, then delete it.",
            )
        )
    await delete(smithy.workspace, path)
    return False


async def make_copy(workspace: Workspace, job_id: str) -> Path:
    path = copy_path_of(workspace, job_id)
    await delete(workspace, path)
    await git_for(workspace)("worktree add -q --detach", path, "HEAD")
    return path


async def delete(workspace: Workspace, path: Path) -> None:
    """Delete the directory and git's note of it. `worktree prune` would reach the user's too."""
    await erase(path)
    await git_for(workspace)("worktree remove -f -f", path, check=False)


async def erase(path: Path) -> None:
    if path.exists():
        await asyncio.to_thread(shutil.rmtree, path, ignore_errors=True)
