"""Moving the target, from the tested base only, and never over anything of the user's."""

from __future__ import annotations

import contextlib
import time
from pathlib import Path
from typing import TYPE_CHECKING

from stoneforge.core.wording import listed
from stoneforge.smithy.attention.items import Notice
from stoneforge.smithy.landing import switching
from stoneforge.smithy.landing.entries import Cause, Obstacle
from stoneforge.smithy.landing.obstacles import Blocked
from stoneforge.smithy.worktrees import remotes
from stoneforge.smithy.worktrees.repository import common_dir, git_for
from stoneforge.storage.checkout import operation_in
from stoneforge.storage.git import Git, GitError, Output
from stoneforge.storage.workspace import Workspace, git_dir_of, read_pointer

if TYPE_CHECKING:
    from stoneforge.quarry.config import Config
    from stoneforge.smithy.api import Smithy

_STATE = ("HEAD", "index", "rebase-merge", "rebase-apply", "MERGE_HEAD")
_TO_FINISH = 60.0
"""Seconds that we wait on exit: a merge cut short leaves the user's files half updated."""


async def advance(smithy: Smithy, config: Config, target: str, base: str, commit: str) -> bool:
    """False if the target is no longer at `base`. Raises Blocked if it cannot move now."""
    if not config.merge.push:
        return await _advance_here(smithy.workspace, config, target, base, commit)
    git = git_for(smithy.workspace)
    remote = await remotes.remote_for(git, config, target)
    pushed = await push(git, config, remote, commit, target)
    if pushed.ok:
        return True
    # A lost reply looks like a refusal too, so the remote has the last word.
    if await remotes.fetch(git, remote, target) not in (base, None):
        return False
    raise refusal(remote, target, pushed)


async def push(
    git: Git, config: Config, remote: str, commit: str, branch: str, replacing: str | None = None
) -> Output:
    """Only a task's own branch is ever replaced, and only while it is what we pushed there."""
    ref = f"refs/heads/{branch}"
    return await git(
        "push -q --no-follow-tags",
        remote,
        f"{commit}:{ref}",
        options={"--force-with-lease": f"{ref}:{replacing}"} if replacing else None,
        timeout=remotes.NETWORK_TIMEOUT + config.merge.hook_timeout,
        check=False,
    )


def refusal(remote: str, branch: str, pushed: Output) -> Blocked:
    reason = f"the push of {branch} to {remote} was refused"
    return Blocked(
        Obstacle(cause=Cause.REFUSED, reason=reason, detail=pushed.complaint, key=branch)
    )


async def follow(smithy: Smithy, config: Config, target: str, commit: str) -> None:
    """After a push, bring the local branch along where that takes nothing but a fast-forward."""
    git = git_for(smithy.workspace)
    tip = await git.commit_id(f"refs/heads/{target}")
    if tip is None or await git.contains(tip, commit):
        return
    why = "It has commits that the remote lacks, and we push none of yours."
    if await git.contains(commit, tip):
        try:
            if await _advance_here(smithy.workspace, config, target, tip, commit):
                await smithy.records.delete(Notice, f"behind:{target}")
                return
        except (Blocked, GitError) as error:
            why = f"It could not be moved: {error}."
    title = f"Work has landed on the remote, and your own {target} is behind it"
    await smithy.records.put(
        Notice(id=f"behind:{target}", title=title, why=why, todo="git pull --rebase")
    )


async def _advance_here(
    workspace: Workspace, config: Config, target: str, base: str, commit: str
) -> bool:
    git, ref = git_for(workspace), f"refs/heads/{target}"
    holder = await holder_of(workspace, target)
    if holder is not None:
        # Git would bring back, without a word, a file that the user has deleted.
        deleted = set((await Git(holder)("ls-files -z --deleted")).names)
        if clash := deleted and deleted.intersection(await git.changed(base, commit)):
            raise files_in_the_way(holder, target, sorted(clash))
    timeout = config.merge.hook_timeout
    if holder is None:
        why = {"-m": "stoneforge: land"}
        done = await git("update-ref", ref, commit, base, options=why, timeout=timeout, check=False)
        if done.ok and await _overtook_a_switch(workspace, target, base, commit):
            # Step back to where its files are, and land as in any checkout.
            why = {"-m": "stoneforge: land after a switch"}
            await git("update-ref", ref, base, commit, options=why, timeout=timeout, check=False)
            return await _advance_here(workspace, config, target, base, commit)
    else:
        # `merge` moves whichever branch is checked out, so this is the last thing we look at.
        now = await Git(holder)("rev-parse HEAD --symbolic-full-name HEAD")
        if now.text.split() != [base, ref]:
            return False
        done = await Git(holder).with_env(GIT_REFLOG_ACTION="stoneforge: land")(
            "merge -q --ff-only --no-squash --no-overwrite-ignore --no-autostash",
            commit,
            timeout=timeout,
            grace=_TO_FINISH,
            check=False,
        )
    if (tip := await git.commit_id(ref)) != base or done.ok:
        return tip is not None and await git.contains(tip, commit)
    if holder is not None and (await Git(holder)("ls-files --unmerged")).data:
        raise _busy(f"{target} has unresolved conflicts in your checkout", _state_of(holder))
    files = [line[1:] for line in done.errors.splitlines() if line.startswith("\t")]
    if holder is not None and files:
        raise files_in_the_way(holder, target, files)
    if ".lock" in done.errors:
        # By the clock: a lock that came and went leaves no trace to watch for.
        reason, soon = f"another git command has locked {target}", time.time() + 3
        raise Blocked(
            Obstacle(cause=Cause.BUSY, reason=reason, detail=done.complaint, retry_at=soon)
        )
    raise GitError("merge", done)


async def _overtook_a_switch(workspace: Workspace, target: str, base: str, commit: str) -> bool:
    await switching.settle(workspace, f"refs/heads/{target}")
    with contextlib.suppress(Blocked):
        if holder := await holder_of(workspace, target):
            return await switching.was_overtaken(holder, base, commit)
    return False


async def holder_of(workspace: Workspace, target: str) -> Path | None:
    """The worktree in which the target is checked out. Raises Blocked while git is busy with it."""
    ref, common = f"refs/heads/{target}", common_dir(workspace)
    for git_dir in (common, *common.glob("worktrees/*")):
        for state in (git_dir / "rebase-merge", git_dir / "rebase-apply"):
            if read_pointer(state / "head-name") == ref:
                raise _busy(f"{target} is being rebased", [str(state)])
    path = None
    listing = await git_for(workspace)("worktree list --porcelain")
    for line in listing.text.splitlines():
        if line.startswith("worktree "):
            path = Path(line.removeprefix("worktree "))
            # For a submodule, git names its own directory here rather than the checkout.
            path = workspace.checkout if path == common else path
        elif line == f"branch {ref}" and path and (found := git_dir_of(path)):
            if operation := operation_in(found):
                raise _busy(f"a {operation} is in progress on {target}", _state_of(path))
            return path
    return None


async def still_in_the_way(workspace: Workspace, target: str, files: tuple[str, ...]) -> bool:
    """A cheap look, so that each save of such a file does not cost a rebuild and a test run."""
    try:
        holder = await holder_of(workspace, target)
    except Blocked:
        return False
    if holder is None:
        return False
    return bool((await Git(holder)("status --porcelain --ignored", paths=files[:200])).data)


def _state_of(holder: Path) -> list[str]:
    git_dir = git_dir_of(holder)
    names = (*_STATE, "CHERRY_PICK_HEAD", "REVERT_HEAD")
    return [str(git_dir / name) for name in names] if git_dir else []


def _busy(reason: str, paths: list[str]) -> Blocked:
    watched = tuple(paths)
    return Blocked(Obstacle(cause=Cause.BUSY, reason=reason, key=reason, watched=watched))


def files_in_the_way(holder: Path, target: str, files: list[str]) -> Blocked:
    return Blocked(
        Obstacle(
            cause=Cause.FILES,
            reason=f"your local changes to {listed(files)} are in the way",
            detail=f"{target} is checked out in {holder}.",
            files=tuple(files),
            watched=(*_state_of(holder), *(str(holder / name) for name in files[:200])),
        )
    )
