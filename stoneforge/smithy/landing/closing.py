"""Recording that work is on the target."""

from __future__ import annotations

import logging
import time
from typing import TYPE_CHECKING

from msgspec.structs import replace

from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy import jobs, settling
from stoneforge.smithy.jobs import Outcome
from stoneforge.smithy.landing import entries
from stoneforge.smithy.landing.entries import Entry, Stage

if TYPE_CHECKING:
    from stoneforge.smithy.api import Smithy

log = logging.getLogger(__name__)


async def close(smithy: Smithy, landed: list[tuple[Entry, str]]) -> None:
    """End each job with the commit that carries it."""
    async with smithy.records.write() as tx:
        for entry, commit in landed:
            if found := await entries.current(tx, entry):
                job, stored = found
                reason = _reason(stored)
                await tx.put(
                    jobs.finished(job, Outcome.LANDED, time.time(), commit=commit, reason=reason),
                    replace(stored, stage=Stage.LANDED, obstacle=None, landing=commit),
                )
    for entry, _ in landed:
        try:
            if entry.round > 1:
                await entries.note_on_task(smithy, entry.id, mergeFailureReason=None)
            # Deleting a large worktree takes seconds. Where a loop runs, the queue need not wait.
            if not smithy.hosted:
                await settling.settle(smithy, entry.id)
        except (StoneforgeError, OSError):
            log.exception("%s has landed, and the loop will finish closing it", entry.id)


def _reason(entry: Entry) -> str:
    if entry.was_there:
        reason = f"{entry.target} already had this change"
    elif entry.pull:
        reason = f"Merged into {entry.target} by pull request #{entry.pull.number}"
    else:
        reason = f"Landed on {entry.target}"
    if entry.skip_tests_by:
        return f"{reason}, untested: {entry.skip_tests_by} skipped the tests"
    return reason if entry.test_run else f"{reason}, untested: there is no test command"
