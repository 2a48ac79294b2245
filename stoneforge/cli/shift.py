"""A foreground run: set up, accept, follow the loop, and say how it came out."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

import click

from stoneforge.cli.consenting import may_accept, obtain_trust, tell
from stoneforge.cli.display import display
from stoneforge.cli.flags import Flags, current_flags
from stoneforge.cli.following import follow, run_loop, try_again
from stoneforge.cli.output import print_json
from stoneforge.cli.text import clean, clean_line
from stoneforge.core.elements import Task
from stoneforge.operations.context import Context, open_context
from stoneforge.operations.table import Result
from stoneforge.operations.team.status import needs_you_lines
from stoneforge.quarry.config import load_config
from stoneforge.quarry.config.providers import require_provider
from stoneforge.quarry.setup import initialize
from stoneforge.smithy import acceptance, spending, switches
from stoneforge.smithy.acceptance import Acceptance
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.attention.items import Item, Kind
from stoneforge.smithy.jobs import ACTIVE, Duty, Job, Outcome, Spend
from stoneforge.smithy.loop.intake import take_in
from stoneforge.smithy.loop.leadership import current_leader
from stoneforge.smithy.overview import SHOWN, Overview, overview
from stoneforge.smithy.settling import UNDER_WAY
from stoneforge.smithy.worktrees.repository import default_target
from stoneforge.storage.workspace import locate


def in_workspace(
    work: Callable[[Context], Awaitable[int]], *, yes: bool, path: Path | None = None
) -> int:
    """Run `work` in a trusted workspace, which is set up as a local one if there is none."""
    options = current_flags().options(path)

    async def run() -> int:
        workspace = locate(path)
        if not workspace.exists:
            await default_target(workspace.here, load_config(None))  # Else nothing could land.
            await initialize(workspace.root, local=True)
        async with open_context(options) as ctx:
            ctx.require_human("run the loop")
            config = (await ctx.smithy()).written_config()
            require_provider(config, config.provider)
            await obtain_trust(ctx, yes=yes)
            return await work(ctx)

    return asyncio.run(run())


@contextlib.asynccontextmanager
async def auto_dispatch(smithy: Smithy, *, yes: bool) -> AsyncIterator[bool]:
    """Turn it on, if the human agrees, for as long as the block lasts. Gives whether it is on."""
    await take_in(smithy)
    was_on = (await switches.daemon(smithy.records)).auto
    tasks = await acceptance.unaccepted(smithy)
    agreed = await may_accept(len(tasks), yes=yes)
    if agreed:
        await acceptance.turn_auto_on(smithy, tasks)
    try:
        yield agreed or was_on
    finally:
        if agreed and not was_on:
            await take_in(smithy)
            await acceptance.turn_auto_off(smithy, keep_accepted=True)


class Unlanded(Result, frozen=True):
    id: str
    title: str
    reason: str


class RunResult(Result, frozen=True):
    landed: list[str]
    waiting: list[Unlanded]
    needs_you: tuple[Item, ...]
    spend: Spend
    interrupted: bool


async def run_until_done(ctx: Context, only: str | None = None) -> int:
    """The exit code: 0 if `only`, or else all that was accepted, has landed."""
    smithy, flags, began = await ctx.smithy(), current_flags(), time.time()
    await try_again(smithy)
    watched = {only} if only else await _accepted(smithy)
    # A task that was closed or put off before this run is no failure of this run's.
    withdrawn = watched - {
        task.id
        for task in (await smithy.quarry.get_many(watched, Task)).values()
        if task.status in UNDER_WAY
    }

    def finished(now: Overview) -> bool:
        if not only:
            rows = (*now.working, *now.queued, *now.waiting)
            watched.update(row.id for row in rows if row.duty is Duty.WORK)
        return not now.moving

    if leader := await current_leader(smithy):
        tell(f"Following the loop in {leader.host} (pid {leader.pid}).")
    with display(flags) as screen:
        done = await run_loop(smithy, "sf run", follow(ctx, screen, finished, began))
    result = await _result(smithy, watched - withdrawn, interrupted=not done)
    leader = await current_leader(smithy)
    _report(result, flags, led=leader is not None)
    if not done:
        goes_on = (
            leader and f"The work goes on in {leader.host}. To stop it: sf daemon stop --force"
        )
        tell(goes_on or "Stopped. All work is kept; `sf run` resumes it.")
        return 130
    failed_step = not only and any(item.kind is Kind.WORKFLOW for item in result.needs_you)
    return 1 if result.waiting or failed_step else 0


async def _accepted(smithy: Smithy) -> set[str]:
    jobs = await smithy.records.all(Job, ACTIVE)
    return {
        *(job.id for job in jobs if job.duty is Duty.WORK),
        *await smithy.records.ids(Acceptance),
    }


async def _result(smithy: Smithy, watched: set[str], *, interrupted: bool) -> RunResult:
    now = await overview(smithy)
    jobs = await smithy.records.many(Job, watched)
    good = (Outcome.LANDED, Outcome.NO_CHANGE)
    reasons = {row.id: row.detail for row in (*now.working, *now.queued, *now.waiting)}
    landed = [id for id, job in jobs.items() if job.outcome in good and id not in reasons]
    tasks = await smithy.quarry.get_many(watched.difference(landed), Task, deleted=True)
    waiting = [
        Unlanded(id, task.title, reasons.get(id) or f"It is {task.status}, and has not landed")
        for id, task in sorted(tasks.items(), key=lambda each: each[1].created_at)
    ]
    spend = sum((job.spend for job in jobs.values()), Spend())
    return RunResult(landed, waiting, now.needs_you, spend, interrupted)


def _report(result: RunResult, flags: Flags, *, led: bool) -> None:
    if flags.json:
        print_json({"success": not result.waiting, "data": result})
        return
    if flags.quiet:
        click.echo("\n".join(result.landed), nl=bool(result.landed))
        return
    total = len(result.landed) + len(result.waiting)
    if total == 0 and not result.needs_you:
        click.echo('Nothing to do. Give the agents a task: sf run "what to do"')
        return
    spent = f" Spent {text}." if (text := spending.describe(result.spend)) else ""
    click.echo(
        f"\nLanded {len(result.landed)} of {total} {'task' if total == 1 else 'tasks'}.{spent}"
    )
    listed = {item.task for item in result.needs_you}
    others = (
        [] if result.interrupted else [each for each in result.waiting if each.id not in listed]
    )
    for each in others[:SHOWN]:
        click.echo(clean_line(f"  {each.id} {each.title}: {each.reason}"))
    if len(others) > SHOWN:
        click.echo(f"  and {len(others) - SHOWN} more")
    if result.needs_you:
        click.echo("Needs you:")
        click.echo(clean("\n".join(needs_you_lines(result.needs_you, led=led))))
