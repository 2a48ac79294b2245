"""The optional steward that reads each change first. It can reject, but never approve."""

from __future__ import annotations

from typing import TYPE_CHECKING

from stoneforge.core.elements import Task
from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy import registry, talk
from stoneforge.smithy.jobs import Job, Phase
from stoneforge.smithy.landing import entries
from stoneforge.smithy.landing.entries import Entry, Stage
from stoneforge.smithy.roles import AgentRole
from stoneforge.smithy.worktrees.checkouts import is_whole, path_of

if TYPE_CHECKING:
    from stoneforge.quarry.config import Config
    from stoneforge.smithy.api import Smithy


async def attend(smithy: Smithy, config: Config, held: list[Entry]) -> bool:
    """Give the steward the next change once it is free. True if anything was done."""
    waiting = [entry for entry in held if entry.stage is Stage.INSPECTION]
    if not waiting or not config.merge.reviewer:
        return False
    try:
        steward = await registry.find_agent(smithy.quarry, config.merge.reviewer)
    except StoneforgeError:
        steward = None
    job = steward and await smithy.records.get(Job, steward.id)
    if (
        steward is None
        or steward.disabled
        or steward.agent_role is not AgentRole.STEWARD
        or (job and job.hold)
    ):
        await entries.update(smithy, *waiting, unanswered=True)
        return True
    if job and job.phase is not Phase.DONE:
        return False
    if asked := [entry for entry in waiting if entry.inspector]:
        await entries.update(smithy, *asked, unanswered=True)
        return True

    entry = waiting[0]
    task = await smithy.quarry.get(entry.id, Task, deleted=True)
    criteria = task.acceptance_criteria and f"Acceptance criteria:\n{task.acceptance_criteria}"
    parts = (
        f"Review task {task.id}, which is to land on {entry.target}: {task.title}",
        await smithy.quarry.description(task),
        criteria,
        f"The change is {entry.base}..{entry.head}. Read it with `review_diff`.",
    )
    path = path_of(smithy.workspace, entry.id)
    directory = str(path) if is_whole(path) else None
    await talk.tell(smithy, steward.id, "\n\n".join(filter(None, parts)), directory=directory)
    await entries.update(smithy, entry, inspector=steward.id)
    return True
