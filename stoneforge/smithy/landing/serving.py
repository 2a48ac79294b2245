"""The leader's background task: works the queue when something changes, and only then."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from stoneforge.smithy.jobs import Job, Phase
from stoneforge.smithy.landing import pulls, queue, tracking
from stoneforge.smithy.landing.entries import IN_QUEUE, Entry, Stage, in_queue
from stoneforge.smithy.landing.overlap import Footprint, footprints
from stoneforge.storage.watch import Watcher

if TYPE_CHECKING:
    from stoneforge.smithy.api import Smithy


async def serve(smithy: Smithy) -> None:
    """Run until cancelled. Whatever an earlier leader left half done is ordinary work."""
    async with asyncio.TaskGroup() as group:
        group.create_task(_work_queue(smithy))
        group.create_task(tracking.track(smithy))


async def _work_queue(smithy: Smithy) -> None:
    await _forget_ended(smithy)
    task = asyncio.current_task()
    watched: set[str] = set()
    watching: asyncio.Task[None] | None = None
    try:
        with smithy.subscribe() as changed:
            # A step that fails while it is being cancelled records the failure and returns.
            while not (task and task.cancelling()):
                changed.clear()
                delay = None
                waiting = await in_queue(smithy.records)
                if waiting and (config := await smithy.trusted()):
                    if await queue.step(smithy, config):
                        continue
                    times = [pulls.next_poll(entry, config) for entry in waiting]
                    times += [entry.obstacle.retry_at for entry in waiting if entry.obstacle]
                    if due := min(filter(None, times), default=None):
                        delay = max(due - time.time(), 0.05)
                paths = {path for e in waiting if e.obstacle for path in e.obstacle.watched}
                if paths != watched:
                    if watching:
                        watching.cancel()
                    watched = paths
                    watching = asyncio.create_task(_watch(paths, changed)) if paths else None
                with suppress(TimeoutError):
                    async with asyncio.timeout(delay):
                        await changed.wait()
                if not waiting:
                    continue
                # Let a git command of the user's finish, and a burst of writes count as one.
                await asyncio.sleep(0.03)
    finally:
        if watching:
            watching.cancel()
            await asyncio.wait([watching])


async def _watch(paths: set[str], changed: asyncio.Event) -> None:
    async with Watcher(map(Path, paths)) as watcher:
        while True:
            changed.set()
            await watcher.wait()


async def _forget_ended(smithy: Smithy) -> None:
    """Take the records of dropped jobs out of the scopes that are read on every change."""
    async with smithy.records.write() as tx:
        open_entries = [*await tx.all(Entry, IN_QUEUE), *await tx.all(Entry, Stage.RETURNED)]
        owners = await tx.many(Job, (entry.id for entry in open_entries))
        for entry in open_entries:
            if entry.id not in owners or owners[entry.id].phase is Phase.DONE:
                await tx.put(replace(entry, stage=Stage.WITHDRAWN, obstacle=None))
        live = {footprint.id for footprint in await footprints(tx)}
        await tx.delete(Footprint, *{each.id for each in await tx.all(Footprint)} - live)
