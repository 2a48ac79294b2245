"""A task's change as a reviewer reads it: its two commits, its files and its diff."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy.jobs import Job, Outcome, Phase, Value
from stoneforge.smithy.landing import entries
from stoneforge.smithy.landing.entries import Entry
from stoneforge.smithy.worktrees import work
from stoneforge.smithy.worktrees.checkouts import checkout_of
from stoneforge.smithy.worktrees.repository import git_for, top_of

if TYPE_CHECKING:
    from stoneforge.smithy.api import Smithy
    from stoneforge.storage.git import Git
    from stoneforge.storage.workspace import Workspace

LARGEST_TEXT = 8 << 20
_STATUS = {"A": "added", "D": "deleted", "R": "renamed"}


class Change(Value, frozen=True, kw_only=True):
    id: str
    title: str
    target: str
    branch: str
    base: str
    head: str
    round: int
    entry: Entry | None = None


class ChangedFile(Value, frozen=True, kw_only=True):
    path: str
    status: str
    """added, deleted, renamed or modified."""
    old_path: str | None = None
    added: int = 0
    removed: int = 0
    binary: bool = False


def in_repository(workspace: Workspace, path: str) -> str:
    """A path as git has it, given so or as a file of the checkout or of a task's worktree."""
    given = Path(path)
    if inside := workspace.in_worktree(given):
        return inside.as_posix()
    top = top_of(workspace)
    return (given.relative_to(top) if given.is_relative_to(top) else given).as_posix()


async def change_of(smithy: Smithy, task_id: str) -> Change:
    """What was submitted or landed; for work still going on, what the worktree holds now."""
    task = await entries.owner_of(smithy, task_id)
    job, entry = await smithy.records.get(Job, task.id), await smithy.records.get(Entry, task.id)
    if job and entry and (job.phase is Phase.SUBMITTED or job.outcome is Outcome.LANDED):
        base, head = entry.base, entry.head
    elif job and (ref := await work.save(smithy, job)):
        git = git_for(smithy.workspace)
        checkout = await checkout_of(smithy, job.id)
        head = (await git("rev-parse", ref)).text
        base = await work.base_now(smithy, job, checkout, f"{head}^")
    else:
        raise StoneforgeError("NOT_FOUND", f"No agent of this clone has changed {task.id} yet.")
    return Change(
        id=task.id,
        title=task.title,
        target=job.target,
        branch=job.branch,
        base=base,
        head=head,
        round=entry.round if entry else 1,
        entry=entry,
    )


async def last_reviewed(git: Git, change: Change) -> str:
    """What to compare the head with to see only what is new to the human.

    That is the commit they last judged, with whatever has come from the target since.
    """
    entry = change.entry
    earlier = entry and entry.reviewed
    if not earlier or not await git.commit_id(earlier):
        return change.base
    if await git.contains(earlier, change.base):
        return earlier
    merged = await git("merge-tree --write-tree --no-messages", earlier, change.base, check=False)
    return merged.text.partition("\n")[0] if merged.status in (0, 1) and merged.text else earlier


async def files_between(git: Git, base: str, head: str) -> list[ChangedFile]:
    listing = await git("diff-tree -r -z -M --raw --numstat", base, head)
    fields = iter(listing.data.decode(errors="replace").split("\0")[:-1])
    named: list[tuple[str, list[str]]] = []
    files: list[ChangedFile] = []
    for field in fields:
        if field.startswith(":"):
            letter = field.split()[-1][0]
            named.append((letter, [next(fields) for _ in range(1 + (letter == "R"))]))
            continue
        added, removed, path = field.split("\t", 2)
        if not path:
            next(fields), next(fields)
        letter, paths = named[len(files)]
        files.append(
            ChangedFile(
                path=paths[-1],
                status=_STATUS.get(letter, "modified"),
                old_path=paths[0] if letter == "R" else None,
                added=int(added.replace("-", "0")),
                removed=int(removed.replace("-", "0")),
                binary=added == "-",
            )
        )
    return files


async def diff_between(git: Git, base: str, head: str, paths: Sequence[str] = ()) -> str:
    """Plumbing, so that no pager, colour, external tool or prefix setting has a say."""
    data = (await git("-c core.quotePath=false diff-tree -r -p -M", base, head, paths=paths)).data
    if len(data) > LARGEST_TEXT:
        raise StoneforgeError(
            "INVALID_INPUT", f"This diff is over {LARGEST_TEXT >> 20} MB. Ask for one path of it."
        )
    return data.decode(errors="replace")


async def text_of(git: Git, revision: str, path: str) -> str | None:
    size = await git("cat-file -s", f"{revision}:{path}", check=False)
    if size.ok and int(size.text) > LARGEST_TEXT:
        raise StoneforgeError("INVALID_INPUT", f"{path} is over {LARGEST_TEXT >> 20} MB.")
    blob = await git("cat-file blob", f"{revision}:{path}", check=False)
    return blob.data.decode(errors="replace") if blob.ok else None
