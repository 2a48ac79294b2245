"""A job's worktree, from its first session to its removal and back."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy.attention.items import Notice
from stoneforge.smithy.jobs import Job, Outcome, Phase
from stoneforge.smithy.worktrees import checkouts, furnishing, places, remotes
from stoneforge.smithy.worktrees.checkouts import Checkout, checkout_of, path_of
from stoneforge.smithy.worktrees.repository import git_for, top_of
from stoneforge.smithy.worktrees.work import (
    Saved,
    leftovers,
    modified_at,
    saved_ref,
    snapshot,
)
from stoneforge.storage.git import Git
from stoneforge.storage.workspace import git_dir_of

if TYPE_CHECKING:
    from stoneforge.smithy.api import Smithy


@dataclass(frozen=True)
class Prepared:
    path: Path
    env: dict[str, str]


def reflog_mark(job_id: str) -> str:
    """What git writes in the log of any branch that the job's agent moves."""
    return f"stoneforge {job_id}"


async def prepare(smithy: Smithy, job: Job) -> Prepared:
    """Make the worktree ready for a session, with whatever earlier sessions left in it."""
    config, workspace = await smithy.config(), smithy.workspace
    checkout = await smithy.records.get(Checkout, job.id)
    if checkout and checkout.landed:
        await _clear(smithy, job, worktree=True, branch=True)
        checkout = Checkout(id=job.id, landed=True)
    await places.take(workspace, job)
    path = path_of(workspace, job.id)
    was_there = path.exists()
    checkout, included = await asyncio.gather(
        _check_out(smithy, job, checkout or Checkout(id=job.id)),
        furnishing.included_paths(top_of(workspace)),
    )
    checkout = replace(checkout, included=tuple(sorted({*checkout.included, *included})))
    has_setup = not job.lent and (config.worktree.setup or (path / ".gitmodules").exists())
    checkout = replace(checkout, furnished=checkout.furnished or not has_setup)
    # Recorded before they are copied: a file we forgot about could be committed.
    checkout = await checkouts.record(smithy, checkout)
    if not job.lent:
        await furnishing.copy_included(top_of(workspace), path, included)
    env = checkouts.environment(workspace, checkout)
    if not checkout.furnished:
        if was_there:
            await furnishing.end_strays(path)
        await _furnish(smithy, checkout, env)
    return Prepared(path, {**env, "GIT_REFLOG_ACTION": reflog_mark(job.id)})


async def _furnish(smithy: Smithy, checkout: Checkout, env: dict[str, str]) -> None:
    path = path_of(smithy.workspace, checkout.id)
    git = Git.confined(path)
    before = (await leftovers(git, checkout)).paths
    await furnishing.update_submodules(top_of(smithy.workspace), path)
    result = await furnishing.run_setup(smithy.workspace, await smithy.config(), path, env)
    made = set((await leftovers(git, checkout)).paths).difference(before)
    generated = checkout.generated | {name: modified_at(path / name) for name in made}
    ok = result is None or result.ok
    await smithy.records.put(replace(checkout, generated=generated, furnished=ok))
    if result and not ok:
        how = "timed out" if result.timed_out else f"exited with {result.exit_code}"
        raise StoneforgeError(
            "GIT_ERROR", f"worktree.setup {how}:\n{result.output[-2000:].strip()}"
        )


async def _check_out(smithy: Smithy, job: Job, checkout: Checkout) -> Checkout:
    """Reuse the worktree, else make it from the branch, else the saved work, else the target."""
    workspace = smithy.workspace
    git, path = git_for(workspace), path_of(workspace, job.id)
    branch, target, saved = (
        f"refs/heads/{job.branch}",
        f"refs/heads/{job.target}",
        saved_ref(job.id),
    )
    listed = await git(
        "for-each-ref --format=%(refname)%09%(objectname)%09%(parent)", branch, target, saved
    )
    refs = {name: rest for name, *rest in map(str.split, listed.text.splitlines())}
    if checkout.landed:
        refs.pop(saved, None)
    tip = refs[target][0] if target in refs else None
    checkout = replace(checkout, target_tip=tip, landed=False)

    if await checkouts.recover(smithy, path):
        if not job.lent and (git_dir := git_dir_of(path)):
            # No session runs now, so a lock is what a killed one left.
            (git_dir / "index.lock").unlink(missing_ok=True)
        return checkout

    if branch in refs or saved in refs:
        await checkouts.delete(workspace, path)
        head = refs[branch][0] if branch in refs else refs[saved][1]
    else:
        config = await smithy.config()
        local = None if remotes.uses_remote(config) else tip
        head = local or await remotes.fetched_base(git, config, job.target)
        checkout = replace(checkout, base=head)
    if branch not in refs:
        # `git branch` may write to the configuration, which a sandboxed command keeps locked.
        await git("update-ref", branch, head, "")
    await git("worktree add -q", path, job.branch)
    places.mark(workspace, job.id, path)
    if saved in refs and refs[saved][1] == head:
        await Git.confined(path)("read-tree -u --reset", saved)
        await Git.confined(path)("reset -q")
    return replace(checkout, furnished=False, generated={})


async def remove(smithy: Smithy, job: Job, *, delete_branch: bool | None = None) -> None:
    """Save the work, then delete the worktree and the branch, as far as the settings allow.

    Given `delete_branch`, a person has asked for this, and the settings do not count.
    """
    from filelock import AsyncFileLock

    merge = (await smithy.trusted_or_written()).merge
    if delete_branch is not None:
        merge = replace(merge, auto_cleanup=True, delete_branch=delete_branch)
    # The queue and the loop may both settle a job, from different processes.
    async with AsyncFileLock(smithy.workspace.private_dir / "removal.lock", run_in_executor=False):
        await _clear(smithy, job, worktree=merge.auto_cleanup, branch=merge.delete_branch)
    landed = job.outcome in (Outcome.LANDED, Outcome.NO_CHANGE)
    await smithy.records.change(
        Checkout, job.id, lambda old: replace(old, port=0, generated={}, landed=landed)
    )


async def _clear(smithy: Smithy, job: Job, *, worktree: bool, branch: bool) -> None:
    path = path_of(smithy.workspace, job.id)
    if places.is_lent(smithy.workspace, path):
        await snapshot(smithy, job)
        return places.give_up(smithy.workspace, job.id)
    present = await checkouts.recover(smithy, path)
    if (saved := await snapshot(smithy, job)) is None:
        return places.give_up(smithy.workspace, job.id)
    checkout = await checkout_of(smithy, job.id)
    if job.outcome is Outcome.LANDED and checkout.delivered:
        await _report_unlanded(smithy, job, checkout.delivered, saved)
    if not worktree:
        return
    if present and (nested := await _unsaved_repositories(path, checkout, saved)):
        await smithy.records.put(
            Notice(
                id=f"nested:{job.id}",
                title=f"The worktree of {job.id} was kept",
                why=f"It has work in other repositories, which a ref cannot save: {nested}.",
                todo=f"Take what you need from {path}, then remove it with git worktree remove.",
                task=job.id,
            )
        )
        return
    doomed = path.with_name(f"{job.id}.removed")
    if present:
        # Renamed first, in one step: half deleted, it would be saved again as the agent's work.
        await checkouts.erase(doomed)
        path.rename(doomed)
    await checkouts.delete(smithy.workspace, path)
    await checkouts.erase(doomed)
    places.give_up(smithy.workspace, job.id)
    if branch and job.branch != job.target and not job.lent:
        await git_for(smithy.workspace)("branch -q -D", job.branch, check=False)


async def _report_unlanded(smithy: Smithy, job: Job, delivered: str, saved: Saved) -> None:
    """Such as a typo that the reviewer mended in the worktree, which is about to vanish."""
    if late := await git_for(smithy.workspace).changed(delivered, saved.tree):
        await smithy.records.put(
            Notice(
                id=f"late:{job.id}",
                title=f"{job.id} has landed without later edits to {', '.join(late[:3])}",
                why="They were made in its worktree after it was submitted. They are saved.",
                todo=f"sf task restore {job.id}",
                task=job.id,
            )
        )


async def _unsaved_repositories(path: Path, checkout: Checkout, saved: Saved) -> str:
    nested = set(saved.nested)
    if checkout.base:
        # A commit made in a submodule exists only in this worktree's clone of it.
        moved = await Git.confined(path).changed(checkout.base, saved.tree)
        for name in (name for name in moved if (path / name / ".git").exists()):
            if (await Git.confined(path / name)("rev-list -1 HEAD --not --remotes")).text:
                nested.add(name)
    return ", ".join(sorted(nested))


async def restore(smithy: Smithy, job: Job) -> Path:
    """Bring the worktree back as it was saved, uncommitted files too. Nothing is run in it."""
    git, over = git_for(smithy.workspace), job.phase is Phase.DONE
    if not over:
        await places.take(smithy.workspace, job)
    path = path_of(smithy.workspace, job.id)
    if checkouts.is_whole(path):
        return path
    if over and job.place and job.lent and await git.commit_id(f"refs/heads/{job.branch}"):
        message = f"{job.id} worked in {job.place.path}, which was left as it was, on {job.branch}."
        raise StoneforgeError("INVALID_STATUS", f"{message} A copy is at {saved_ref(job.id)}.")
    if not (
        await git.commit_id(saved_ref(job.id)) or await git.commit_id(f"refs/heads/{job.branch}")
    ):
        raise StoneforgeError("NOT_FOUND", f"No work was saved for {job.id}.")
    old = await checkout_of(smithy, job.id)
    new = await _check_out(smithy, job, replace(old, landed=False))
    await checkouts.record(smithy, replace(new, landed=old.landed))
    return path
