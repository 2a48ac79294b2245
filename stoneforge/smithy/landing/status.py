"""Where each submitted job stands, and what the queue needs from a human. Git is never started."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from stoneforge.core.elements import Task
from stoneforge.core.wording import listed
from stoneforge.smithy.attention.items import Choice, Item, Kind
from stoneforge.smithy.jobs import Job, Phase, Value
from stoneforge.smithy.landing.approval import gate, why_approval
from stoneforge.smithy.landing.entries import Cause, Entry, Obstacle, Stage, TestRun, in_queue
from stoneforge.smithy.landing.obstacles import can_run

if TYPE_CHECKING:
    from stoneforge.quarry.config import Config
    from stoneforge.smithy.api import Smithy

FOR_APPROVAL = "waits for your approval: "
_ADVICE = {
    Cause.FILES: "Commit, stash or undo those changes. It then lands by itself.",
    Cause.BUSY: "Finish or abort it. The work then lands by itself.",
    Cause.RED: "Mend them, or hand that to an agent. If the fault is elsewhere: sf queue retry",
    Cause.REFUSED: "For a protected branch, set merge.mode to pr. Otherwise: sf queue retry",
    Cause.UNREACHABLE: "Check the network and your login. It is tried again by itself.",
    Cause.CLOSED: "Reopen it and run sf queue retry, or drop the work with sf task close.",
    Cause.ASTRAY: "If it went into another branch, merge that one. The task then closes by itself.",
    Cause.BROKEN: "Mend the cause, then: sf queue retry",
}


class Standing(Value, frozen=True, kw_only=True):
    stage: Stage
    reason: str
    moving: bool
    """Whether it will get further with no help from a human."""


def standing(entry: Entry, config: Config | None) -> Standing:
    stage = entry.stage
    if config is None:
        return Standing(stage=stage, reason="waits for you to trust this workspace", moving=False)
    if stage is Stage.WAITING and entry.obstacle:
        reason, moving = entry.obstacle.reason, can_run(entry, config, 0.0)
    elif stage is Stage.REVIEW and gate(entry, config) is Stage.REVIEW:
        reason, moving = f"{FOR_APPROVAL}{why_approval(entry, config)}", False
    elif stage is Stage.PULL_REQUEST and entry.pull:
        reason, moving = f"waits for {entry.pull.url} to be merged", not entry.pull.polled_at
    else:
        doing = {
            Stage.TESTING: f"being tested on {entry.target}",
            Stage.LANDING: f"landing on {entry.target}",
            Stage.INSPECTION: f"being read by {config.merge.reviewer}",
        }
        reason, moving = doing.get(stage, f"queued for {entry.target}"), True
    return Standing(stage=stage, reason=reason, moving=moving)


async def standings(smithy: Smithy) -> dict[str, Standing]:
    """By job id, in the queue's order."""
    waiting = await in_queue(smithy.records)
    config = await smithy.trusted() if waiting else None
    found = {entry.id: standing(entry, config) for entry in waiting}
    stewards = await smithy.records.many(Job, {e.inspector for e in waiting if e.inspector})
    if any(job.phase is not Phase.DONE and not job.hold for job in stewards.values()):
        # Whether these move is up to the steward's job, which may itself wait for a login.
        for entry in (entry for entry in waiting if entry.stage is Stage.INSPECTION):
            found[entry.id] = replace(found[entry.id], moving=False)
    return found


async def awaiting_review(smithy: Smithy) -> int:
    waiting = await in_queue(smithy.records)
    return sum(entry.stage in (Stage.REVIEW, Stage.PULL_REQUEST) for entry in waiting)


async def reconsider(smithy: Smithy) -> list[str]:
    """Forget what failed for a reason outside git, since that may be mended. Returns who waited."""
    async with smithy.records.write() as tx:
        stuck = [e for e in await in_queue(tx) if e.stage in (Stage.WAITING, Stage.PULL_REQUEST)]
        if any(entry.obstacle and entry.obstacle.cause is Cause.RED for entry in stuck):
            await tx.delete(TestRun, *(run.id for run in await tx.all(TestRun, "failed")))
        for entry in stuck:
            obstacle = entry.obstacle and replace(entry.obstacle, signature="")
            pull = entry.pull and replace(entry.pull, polled_at=0.0)
            await tx.put(replace(entry, obstacle=obstacle, pull=pull))
    return [entry.id for entry in stuck]


async def attention(smithy: Smithy) -> list[Item]:
    waiting = await in_queue(smithy.records)
    config = await smithy.trusted() if waiting else None
    if config is None:
        return []
    tasks = await smithy.quarry.get_many([entry.id for entry in waiting], Task)
    items: list[Item] = []
    behind: dict[str, list[tuple[Entry, Obstacle]]] = {}
    for entry in waiting:
        title = tasks[entry.id].title if entry.id in tasks else entry.id
        if entry.stage is Stage.REVIEW and gate(entry, config) is Stage.REVIEW:
            items.append(_review(entry, config, title))
        elif entry.stage is Stage.PULL_REQUEST and entry.pull:
            items.append(
                Item(
                    id=f"pull:{entry.id}:{entry.head}",
                    kind=Kind.REVIEW,
                    title=f"Pull request #{entry.pull.number}: {title}",
                    why="The task closes, and those that depend on it start, once it is merged.",
                    todo=entry.pull.url,
                    task=entry.id,
                )
            )
        elif obstacle := entry.obstacle:
            key = f"{obstacle.cause}:{obstacle.key or entry.id}"
            behind.setdefault(key, []).append((entry, obstacle))
    return items + [_obstacle(key, group) for key, group in behind.items()]


def _review(entry: Entry, config: Config, title: str) -> Item:
    tests = "The tests pass. " if entry.test_run else ""
    return Item(
        id=f"review:{entry.id}:{entry.head}",
        kind=Kind.REVIEW,
        title=f"Review: {title}",
        why=f"{tests}It waits because {why_approval(entry, config)}.",
        todo=f"sf review diff {entry.id}, then sf task approve {entry.id}",
        task=entry.id,
        choices=(
            Choice(
                title="Approve",
                operation="task.approve",
                params={"id": entry.id, "commit": entry.head},
            ),
            Choice(
                title="Request changes",
                operation="review.request-changes",
                params={"id": entry.id},
                ask="message",
            ),
        ),
    )


def _obstacle(key: str, group: list[tuple[Entry, Obstacle]]) -> Item:
    entry, obstacle = group[0]
    return Item(
        id=f"landing:{key}",
        kind=Kind.LANDING,
        title=f"{listed([each.id for each, _ in group], 3)} cannot land on {entry.target} yet",
        why=f"It waits because {obstacle.reason.rstrip('.')}.",
        todo=_ADVICE[obstacle.cause],
        task=entry.id if len(group) == 1 else None,
        detail=obstacle.detail,
        choices=(Choice(title="Try again", operation="queue.retry", params={}),),
    )
