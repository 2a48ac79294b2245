"""Noticing a `git switch` to the target that was under way while the target moved.

Git reads the branch, writes the files, and then points HEAD at it. No lock covers all three.
A checkout that is overtaken ends up with the landed work staged for removal.
"""

import asyncio
import contextlib
import time
from pathlib import Path

from stoneforge.smithy.worktrees.repository import common_dir
from stoneforge.storage.git import Git
from stoneforge.storage.workspace import Workspace, read_pointer

_QUIET = 0.25
"""Seconds that a switch may spend before or after its lock on the index."""
_LONGEST = 60.0
"""An older lock is taken to be something else, such as a commit whose message is being typed."""


async def settle(workspace: Workspace, ref: str) -> None:
    """Wait until one of the user's checkouts is on `ref`, or none can still be on its way there."""
    common, ours = common_dir(workspace), workspace.worktrees_dir.resolve()
    git_dirs = [common] + [
        git_dir
        for git_dir in common.glob("worktrees/*")
        if not (git_dir / read_pointer(git_dir / "gitdir")).resolve().is_relative_to(ours)
    ]
    began = active = time.monotonic()
    while not any(read_pointer(git_dir / "HEAD") == f"ref: {ref}" for git_dir in git_dirs):
        now = time.monotonic()
        if any(_is_writing(git_dir) for git_dir in git_dirs):
            active = now
        if now - active > _QUIET or now - began > _LONGEST:
            return
        await asyncio.sleep(0.02)


def _is_writing(git_dir: Path) -> bool:
    with contextlib.suppress(OSError):
        return time.time() - (git_dir / "index.lock").stat().st_mtime < _LONGEST
    return False


async def was_overtaken(checkout: Path, base: str, commit: str) -> bool:
    """Whether its index still has a file as in `base` that `commit` changes."""
    git = Git(checkout)
    differing = await git("diff-index --cached -z --name-only --no-renames", base)
    return not set(await git.changed(base, commit)).issubset(differing.names)
