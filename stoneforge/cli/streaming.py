"""Printing a transcript as it grows."""

import asyncio
from collections.abc import Mapping
from typing import Any

import click

from stoneforge.cli.consenting import can_ask, tell
from stoneforge.cli.flags import current_flags
from stoneforge.cli.following import put_to_human, run_loop, try_again
from stoneforge.cli.text import clean
from stoneforge.operations.context import Context
from stoneforge.operations.table import invoke, to_json
from stoneforge.operations.team.status import item_lines
from stoneforge.smithy import registry
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.attention.items import Kind
from stoneforge.smithy.jobs import Job, Phase
from stoneforge.smithy.loop.leadership import current_leader, ensure_leader
from stoneforge.smithy.overview import overview
from stoneforge.smithy.sessions.transcript import (
    Said,
    SessionRecord,
    plain_text,
    read_transcript,
    transcript_path,
)
from stoneforge.storage.watch import Watcher


async def stream(
    smithy: Smithy, session: str, *, as_json: bool = False, replies_only: bool = False
) -> None:
    """Until the session has ended, or there is no leader to run it."""
    path = transcript_path(smithy.workspace.private_dir, session)
    offset = 0 if replies_only else None
    async with Watcher([path, smithy.records.bell]) as watcher:
        while True:
            record = await smithy.records.get(SessionRecord, session)
            live = record and record.ended_at is None and await current_leader(smithy)
            part = read_transcript(path, offset)
            for entry in part.entries:
                text = to_json(entry).decode() if as_json else plain_text(entry.event)
                if text and not (replies_only and isinstance(entry.event, Said)):
                    click.echo(clean(text))
            offset = part.end
            if part.start == part.end:
                if not live:
                    return
                await watcher.wait()


async def converse(ctx: Context, operation: str, params: Mapping[str, str]) -> tuple[Any, int]:
    """Speak to the director through an operation, and show the answer. Gives an exit code too."""
    smithy, flags = await ctx.smithy(), current_flags()
    director = (await registry.director(ctx.quarry)).id
    await try_again(smithy)
    results, answered = [], []

    async def talk() -> None:
        results.append(await invoke(ctx, operation, params))
        answered.append(await _until_answered(ctx, director, silent=flags.json or flags.quiet))

    if not await run_loop(smithy, f"sf {operation.replace('.', ' ')}", talk()):
        raise click.Abort
    if (await overview(smithy)).moving:
        await ensure_leader(smithy)  # We led for a while, and other work was resumed with us.
    return results[0], 0 if answered[0] else 1


async def _until_answered(ctx: Context, agent: str, *, silent: bool) -> bool:
    smithy, shown = await ctx.smithy(), set[str]()
    async with asyncio.TaskGroup() as streams:
        with smithy.subscribe() as changed:
            while (job := await smithy.records.get(Job, agent)) and job.phase is not Phase.DONE:
                changed.clear()
                if job.claim and job.claim.session not in shown and not silent:
                    shown.add(job.claim.session)
                    streams.create_task(stream(smithy, job.claim.session, replies_only=True))
                now = await overview(smithy)
                stuck = [row for row in now.waiting if row.id == agent and not row.moving]
                if stuck:
                    tell(f"The director cannot go on: {stuck[0].detail}")
                    return False
                for item in now.needs_you:
                    if item.kind is Kind.PERMISSION and item.id not in shown:
                        shown.add(item.id)
                        if can_ask():
                            await put_to_human(ctx, item)
                        else:
                            tell("\n".join(item_lines(item)))
                await changed.wait()
    return True
