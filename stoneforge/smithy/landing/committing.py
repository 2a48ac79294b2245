"""Committing what an agent left in its worktree, so that its branch holds all of its work."""

from __future__ import annotations

from typing import TYPE_CHECKING

from stoneforge.core.wording import listed
from stoneforge.smithy.jobs import Job
from stoneforge.smithy.landing import messages
from stoneforge.smithy.landing.applying import commit_staged, conflict_line
from stoneforge.smithy.worktrees import work
from stoneforge.smithy.worktrees.checkouts import Checkout, path_of
from stoneforge.storage.checkout import operation_in
from stoneforge.storage.git import Git
from stoneforge.storage.workspace import git_dir_of

if TYPE_CHECKING:
    from stoneforge.quarry.config import Config
    from stoneforge.smithy.api import Smithy


class Fixable(Exception):
    """Its message tells the agent what to mend."""


async def commit_leftovers(
    smithy: Smithy, config: Config, job: Job, checkout: Checkout, title: str
) -> None:
    git = Git.confined(path_of(smithy.workspace, job.id))
    operation = operation_in(git_dir_of(git.directory))
    if operation == "rebase":
        raise Fixable("A rebase is unfinished in your worktree. Continue it or abort it.")
    await _return_to_branch(smithy, git, job)
    left = await work.leftovers(git, checkout)
    _require_resolved(git, {*left.unmerged, *checkout.conflicted})
    if left.nested:
        raise Fixable(
            f"Changes inside another repository or a submodule cannot land: {listed(left.nested)}. "
            "Move them into this repository, or undo them."
        )

    base = await work.base_now(smithy, job, checkout, "HEAD")
    # With -c, a merge commit counts for the files that neither of its parents had so.
    touched = await git(
        "log -c -z --format= --name-only --no-renames --no-show-signature",
        f"{base}..HEAD",
        paths=(),
    )
    if any(work.never_committed(checkout, name) for name in touched.names):
        # Deleting them in a later commit would still leave them in a history that may be pushed.
        title = await messages.describe(git, base, "HEAD", title)
        await work.save(smithy, job)
        await git("merge --quit")
        await git("reset -q --soft", base)
        operation = None
    await work.stage(git, left.paths)
    staged = (await git("diff-index --cached -z --name-only --no-renames HEAD")).names
    if barred := [name for name in staged if work.never_committed(checkout, name)]:
        # While merging the target in, its side is the right one for these.
        source = "MERGE_HEAD" if operation == "merge" else "HEAD"
        await git(
            "reset -q --pathspec-from-file=- --pathspec-file-nul",
            source,
            stdin=[f":(literal){name}" for name in barred],
        )
    if len(staged) > len(barred) or operation == "merge":
        await _commit(git, config, checkout, title)


async def _commit(git: Git, config: Config, checkout: Checkout, message: str) -> None:
    complaint = await commit_staged(git, message, config.merge.hook_timeout)
    if complaint is not None and not (await git("diff-files --quiet", check=False)).ok:
        # A hook that formats files rejects the commit once, and accepts its own result.
        await work.stage(git, (await work.leftovers(git, checkout)).paths)
        complaint = await commit_staged(git, message, config.merge.hook_timeout)
    if complaint is not None:
        raise Fixable(
            f"A git hook rejected the commit of your work:\n\n{complaint}\n\n"
            "Mend what it reports, and commit. Do not skip or change the hook."
        )


def _require_resolved(git: Git, names: set[str]) -> None:
    files = {name: git.directory / name for name in sorted(names)}
    marked = [name for name, f in files.items() if f.is_file() and conflict_line(f.read_bytes())]
    if marked:
        raise Fixable(f"Conflict markers are still in {listed(marked, 20)}. Resolve them.")


async def _return_to_branch(smithy: Smithy, git: Git, job: Job) -> None:
    """An agent may have switched branches. It is put back, if that leaves no commit behind."""
    ref = f"refs/heads/{job.branch}"
    if (await git("symbolic-ref -q HEAD", check=False)).text == ref:
        return
    await work.save(smithy, job)
    if await git.contains(ref, "HEAD"):
        await git("checkout -q", job.branch, paths=())
    elif await git.contains("HEAD", ref) or not await git.commit_id(ref):
        await git("update-ref", ref, "HEAD")
        await git("symbolic-ref HEAD", ref)
    else:
        raise Fixable(
            f"Your worktree has left {job.branch}, and each has commits that the other lacks. "
            "Put all of your work on that branch, and check it out."
        )
