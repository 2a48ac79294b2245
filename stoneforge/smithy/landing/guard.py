"""Noticing that an agent moved the target itself, which no sandbox prevents."""

from __future__ import annotations

from typing import TYPE_CHECKING

from stoneforge.smithy.worktrees.checkouts import Checkout, is_whole, path_of
from stoneforge.smithy.worktrees.lifecycle import reflog_mark
from stoneforge.smithy.worktrees.repository import git_for
from stoneforge.storage.git import Git

if TYPE_CHECKING:
    from stoneforge.smithy.api import Smithy
    from stoneforge.smithy.jobs import Job


async def moved_target(smithy: Smithy, job: Job) -> str | None:
    """What to tell the human, if the session since `prepare` moved the target.

    The target also moves by our landings and the user's commits, so it takes evidence: a commit on
    it that was made in this worktree, or a move that git logged as this agent's.
    """
    checkout = await smithy.records.get(Checkout, job.id)
    before = checkout and checkout.target_tip
    git, ref = git_for(smithy.workspace), f"refs/heads/{job.target}"
    if not before or (tip := await git.commit_id(ref)) in (before, None):
        return None
    logged = False
    for commit, action, _ in await _reflog(git, ref):
        if commit == before:
            break
        logged |= action.partition(":")[0] == reflog_mark(job.id)
    path = path_of(smithy.workspace, job.id)
    history = await _reflog(Git.confined(path), "HEAD") if is_whole(path) else []
    made = {commit for commit, action, subject in history if action.endswith(f": {subject}")}
    gained = (await git("rev-list", f"{before}..{tip}", paths=(), check=False)).text.split()
    if not logged and made.isdisjoint(gained):
        return None
    return (
        f"{job.target} moved from {before[:10]} to {str(tip)[:10]} with this agent's work, without "
        f"going through the queue, so none of it is tested. Look at `git reflog {job.target}`."
    )


async def _reflog(git: Git, ref: str) -> list[list[str]]:
    found = await git(
        "log -g -1000 --no-show-signature --format=%H%x00%gs%x00%s", ref, paths=(), check=False
    )
    return [fields for line in found.text.split("\n") if len(fields := line.split("\0")) == 3]
