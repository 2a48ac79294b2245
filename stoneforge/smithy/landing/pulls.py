"""Landing by pull request: publish what passed, relay what comes back, close on the merge."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from msgspec.structs import replace

from stoneforge.smithy.jobs import Job
from stoneforge.smithy.landing import advancing, entries, github, returning, review
from stoneforge.smithy.landing.closing import close
from stoneforge.smithy.landing.entries import (
    Cause,
    Comment,
    Entry,
    FixType,
    Obstacle,
    PullRequest,
    Setback,
    Stage,
)
from stoneforge.smithy.landing.messages import with_trailer
from stoneforge.smithy.landing.obstacles import Blocked, can_run
from stoneforge.smithy.landing.stand import Unfit
from stoneforge.smithy.worktrees import remotes
from stoneforge.smithy.worktrees.repository import git_for

if TYPE_CHECKING:
    from stoneforge.quarry.config import Config
    from stoneforge.smithy.api import Smithy


def next_poll(entry: Entry, config: Config) -> float | None:
    if entry.stage is Stage.PULL_REQUEST and entry.pull:
        return entry.pull.polled_at + config.merge.poll_interval
    return None


def is_due(entry: Entry, config: Config, now: float) -> bool:
    if entry.stage is Stage.WAITING and entry.pull and entry.pull.pushed == entry.head:
        return can_run(entry, config, now)
    return (next_poll(entry, config) or now + 1) <= now


async def publish(smithy: Smithy, entry: Entry, tip: str) -> None:
    """Push the branch and open its pull request. Either may have been done before a crash."""
    config, git = await smithy.config(), git_for(smithy.workspace)
    if (found := await entries.current(smithy.records, entry)) is None:
        return
    job, known = found[0], entry.pull
    remote = await remotes.remote_for(git, config, entry.target)
    if await git.commit_id(f"refs/remotes/{remote}/{entry.target}") != tip:
        reason = f"{remote} has no branch {entry.target} to open a pull request on: push it first"
        raise Blocked(Obstacle(cause=Cause.BROKEN, reason=reason, key=reason))
    if not await git.contains(tip, entry.base):
        return await returning.for_foreign_commits(smithy, entry, tip)
    theirs = await remotes.fetch(git, remote, job.branch)
    replaced = theirs if theirs and not await git.contains(entry.head, theirs) else None
    if replaced and known and replaced != known.pushed:
        await returning.take_in(smithy, job, replaced, None)
        reason = f"Someone else has pushed to {job.branch}."
        text = f"{reason} Their commits are merged into your worktree; resolve any conflict."
        await returning.send_back(smithy, entry, Setback(type=FixType.GENERAL, reason=reason), text)
        return
    if theirs != entry.head:
        pushed = await advancing.push(
            git, config, remote, entry.head, job.branch, replaced if known else None
        )
        if not pushed.ok:
            raise advancing.refusal(remote, job.branch, pushed)
    if known:
        # If it was merged or closed in the meantime, the poll that is now due finds out.
        known = replace(known, pushed=entry.head, polled_at=0.0)
        return await entries.update(
            smithy, entry, stage=Stage.PULL_REQUEST, obstacle=None, pull=known
        )
    message = with_trailer(entry.custom_message or entry.message, entry.id)
    url = await github.open_pull(git, remote, job.branch, entry.target, message)
    pull = PullRequest(
        number=int(url.rpartition("/")[2]),
        url=url,
        pushed=entry.head,
        polled_at=time.time(),
        carried=entry.head,
    )
    await entries.note_on_task(
        smithy,
        entry.id,
        mergeStatus="awaiting_approval",
        mergeRequestUrl=url,
        mergeRequestId=pull.number,
        mergeRequestProvider="github",
    )
    await entries.update(smithy, entry, stage=Stage.PULL_REQUEST, obstacle=None, pull=pull)


async def poll(smithy: Smithy, entry: Entry) -> None:
    config, git = await smithy.config(), git_for(smithy.workspace)
    assert entry.pull
    known = replace(entry.pull, polled_at=time.time())
    pull = await github.view(git.directory, known.url)
    if pull.state == "MERGED" and pull.merge_commit:
        return await _merged(smithy, entry, pull.head_ref_oid, pull.merge_commit.oid)
    if pull.state == "CLOSED":
        reason = f"{known.url} was closed without being merged"
        raise Blocked(Obstacle(cause=Cause.CLOSED, reason=reason))

    comments = [c for c in await _comments(smithy, entry, pull) if c.id not in known.seen]
    is_current = pull.head_ref_oid == entry.head
    if is_current:
        known = replace(known, carried=entry.head)
    failed = {
        key: (name, url)
        for name, url in (pull.failed_checks() if is_current else ())
        if (key := f"check:{entry.head}:{name}:{url}") not in known.seen
    }
    conflict = f"conflict:{entry.head}"
    if comments:
        await _take_in_their_commits(smithy, entry)
        await review.return_with(
            smithy, entry, comments, pull=_seen(known, *(c.id for c in comments))
        )
    elif failed:
        await _take_in_their_commits(smithy, entry)
        await _return_for_checks(smithy, entry, list(failed.values()))
        await _remember(smithy, entry, _seen(known, *failed))
    elif is_current and pull.mergeable == "CONFLICTING" and conflict not in known.seen:
        tip = await remotes.fetched_base(git, config, entry.target)
        await returning.for_unfit(smithy, entry, Unfit(FixType.MERGE_CONFLICT), tip)
        await _remember(smithy, entry, _seen(known, conflict))
    else:
        await entries.update(smithy, entry, stage=Stage.PULL_REQUEST, obstacle=None, pull=known)


async def _merged(smithy: Smithy, entry: Entry, head: str, commit: str) -> None:
    assert entry.pull
    config, git = await smithy.config(), git_for(smithy.workspace)
    # Fetched first, so that dependants find the change in their base.
    if not await git.contains(await remotes.fetched_base(git, config, entry.target), commit):
        reason = f"{entry.pull.url} was merged, but {entry.target} does not have it yet"
        retry_at = time.time() + config.merge.poll_interval
        raise Blocked(Obstacle(cause=Cause.ASTRAY, reason=reason, retry_at=retry_at))
    if entry.head in (head, entry.pull.carried) or await git.contains(head, entry.head):
        return await close(smithy, [(entry, commit)])
    # Perhaps merged a moment before our last push. The queue finds out what is left to land.
    await entries.update(smithy, entry, stage=Stage.QUEUED, obstacle=None, pull=None)


def _seen(pull: PullRequest, *keys: str) -> PullRequest:
    return replace(pull, seen=(*pull.seen, *keys))


async def _remember(smithy: Smithy, entry: Entry, pull: PullRequest) -> None:
    await smithy.records.change(Entry, entry.id, lambda stored: replace(stored, pull=pull))


async def _comments(smithy: Smithy, entry: Entry, pull: github.Pull) -> list[Comment]:
    assert entry.pull
    blank = Comment(id="", task=entry.id, text="", author="", commit=entry.head, round=entry.round)

    def name(account: github.Account | None) -> str:
        return account.login if account else "a collaborator"

    found = [
        replace(blank, id=f"github:{said.id}", text=said.body, author=name(said.author))
        for said in (*pull.reviews, *pull.comments)
        if said.author_association in github.COLLABORATORS
        and said.body.strip()
        and not said.is_minimized
        and said.state not in ("APPROVED", "PENDING", "DISMISSED")
    ]
    if not pull.reviews:
        return found  # Each line comment belongs to a review, and GitHub counts our requests.
    return found + [
        replace(
            blank,
            id=f"github:{said.id}",
            text=said.body,
            author=name(said.user),
            path=said.path,
            line=said.line or said.original_line,
        )
        for said in await github.line_comments(smithy.workspace.root, entry.pull.url)
        if said.author_association in github.COLLABORATORS
    ]


async def _take_in_their_commits(smithy: Smithy, entry: Entry) -> None:
    """Such as a suggestion that a reviewer committed."""
    git, job = git_for(smithy.workspace), await smithy.records.get(Job, entry.id)
    assert job
    remote = await remotes.remote_for(git, await smithy.config(), entry.target)
    theirs = await remotes.fetch(git, remote, job.branch)
    if theirs and theirs != entry.head:
        await returning.take_in(smithy, job, theirs, None)


async def _return_for_checks(smithy: Smithy, entry: Entry, failed: list[tuple[str, str]]) -> None:
    parts = ["These checks failed on your pull request:"]
    for name, url in failed[:10]:
        log = await github.failed_log(smithy.workspace.root, url)
        parts += [f"- {name}: {url}", returning.quoted(log[-6000:]) if log else ""]
    reason = f"Checks failed on the pull request: {', '.join(name for name, _ in failed[:5])}."
    setback = Setback(type=FixType.TEST_FAILURE, reason=reason)
    await returning.send_back(smithy, entry, setback, "\n\n".join(filter(None, parts)))
