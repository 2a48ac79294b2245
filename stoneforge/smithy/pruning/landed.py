"""Finding the saved refs and worktrees that hold nothing but what has landed."""

from collections import defaultdict
from collections.abc import Sequence

from stoneforge.smithy.api import Smithy
from stoneforge.smithy.jobs import Job, Outcome
from stoneforge.smithy.landing.entries import Entry
from stoneforge.smithy.worktrees import remotes
from stoneforge.smithy.worktrees.checkouts import Checkout, checkout_of, is_whole, path_of
from stoneforge.smithy.worktrees.repository import git_for
from stoneforge.smithy.worktrees.work import leftovers, saved_ref
from stoneforge.storage.git import Git


async def saved_work(smithy: Smithy) -> dict[str, tuple[str, str]]:
    """The commit and the tree of each saved ref, by job."""
    prefix = saved_ref("")
    listed = await git_for(smithy.workspace)(
        "for-each-ref --format=%(refname)%09%(objectname)%09%(tree)", prefix
    )
    rows = (line.split("\t") for line in listed.text.splitlines())
    return {name.removeprefix(prefix): (commit, tree) for name, commit, tree in rows}


async def branches(smithy: Smithy) -> set[str]:
    listed = await git_for(smithy.workspace)("for-each-ref --format=%(refname)", "refs/heads/")
    return {name.removeprefix("refs/heads/") for name in listed.text.splitlines()}


async def delivered_trees(smithy: Smithy, jobs: Sequence[Job]) -> dict[str, str]:
    """The tree that each job handed in, for those whose change the target still holds.

    Files that differ from it were changed afterwards, and are work like any other.
    """
    entries = await smithy.records.many(Entry, (job.id for job in jobs))
    checkouts = await smithy.records.many(Checkout, (job.id for job in jobs))
    heads = {id: entries[id].head for id in await _still_held(smithy, jobs) if id in entries}
    for job in jobs:
        if job.outcome is Outcome.NO_CHANGE and job.id in checkouts:
            heads[job.id] = checkouts[job.id].base or "none"
    asked = "".join(f"{head}^{{tree}}\n" for head in heads.values())
    trees = await git_for(smithy.workspace)("cat-file --batch-check=%(objectname)", stdin=asked)
    return dict(zip(heads, trees.text.splitlines(), strict=True))


async def _still_held(smithy: Smithy, jobs: Sequence[Job]) -> list[str]:
    """After a reset of the target, the saved ref may be the only copy of a landed change."""
    git, config = git_for(smithy.workspace), await smithy.trusted_or_written()
    by_target: dict[str, list[Job]] = defaultdict(list)
    for job in jobs:
        if job.outcome is Outcome.LANDED:
            by_target[job.target].append(job)
    held = []
    for target, landed in by_target.items():
        # A feature branch that is gone has usually been merged into the one checked out.
        tip = await git.commit_id(await remotes.known_base(git, config, target))
        log = await git(
            "log --no-show-signature --format=%H%n%(trailers:key=Stoneforge-Task,valueonly)",
            tip or "HEAD",
            options={"--max-age": str(int(min(job.created_at for job in landed)) - 86_400)},
            paths=(),
            check=False,
        )
        words = set(log.text.split())
        held += [job.id for job in landed if job.id in words or job.commit in words]
    return held


async def holds_only(smithy: Smithy, job: Job, tree: str) -> bool:
    """Whether the job's worktree has just that tree, and no repository of its own inside."""
    path = path_of(smithy.workspace, job.id)
    if not is_whole(path) or (path / ".gitmodules").exists():
        return False
    git = Git.confined(path)
    left = await leftovers(git, await checkout_of(smithy, job.id))
    head = await git("rev-parse HEAD^{tree}", check=False)
    return not (left.paths or left.nested) and head.text == tree
