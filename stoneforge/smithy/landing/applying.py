"""Laying a change on a worktree, finding its conflicts, and committing it."""

import re

from stoneforge.smithy.landing.entries import Place
from stoneforge.smithy.worktrees.work import join
from stoneforge.storage.git import Git, GitError


async def apply_change(git: Git, base: str, head: str) -> bool:
    """Stage `base..head` on top of HEAD, whether or not HEAD holds `base`. False on conflict."""
    change = await join(git, f"{head}^{{tree}}", base)
    done = await git("cherry-pick --no-commit --no-rerere-autoupdate", change, check=False)
    if done.status not in (0, 1):
        raise GitError("cherry-pick", done)
    return done.ok


async def conflicts_in(git: Git) -> tuple[Place, ...]:
    places = []
    for name in dict.fromkeys((await git("diff-files -z --name-only --diff-filter=U")).names):
        file = git.directory / name
        line = conflict_line(file.read_bytes()) if file.is_file() else None
        places.append(Place(path=name, line=line or 1, message="Conflicts with the target."))
    return tuple(places)


def conflict_line(text: bytes) -> int | None:
    """The line of the first conflict marker."""
    match = re.search(rb"(?m)^<{7} (?s:.*?)^>{7} ", text)
    return match and text.count(b"\n", 0, match.start()) + 1


async def commit_staged(git: Git, message: str, timeout: float) -> str | None:
    """Commit with the user's hooks and signer. Gives the complaint of a hook that rejects it."""
    done = await git(
        "-c maintenance.auto=false commit -q --cleanup=whitespace -F -",
        stdin=message.replace("\0", ""),
        timeout=timeout,
        check=False,
    )
    if done.status not in (0, 1):
        raise GitError("commit", done)
    return None if done.ok else done.complaint
