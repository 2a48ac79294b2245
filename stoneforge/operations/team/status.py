import textwrap
import time
from collections.abc import Iterator, Sequence
from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.table import Params, operation
from stoneforge.smithy import spending
from stoneforge.smithy.acceptance import current_target
from stoneforge.smithy.attention.items import Item, Kind
from stoneforge.smithy.overview import Activity, Overview, Stage, landed, overview
from stoneforge.storage.records import Record

LISTED = 10
QUOTED = 8


class Looked(Record, frozen=True, kw_only=True):
    """When the human last asked."""

    id: str = "status"
    at: float


class Status(Overview, frozen=True, kw_only=True):
    target: str | None
    """Where a task accepted now would land."""
    landed_since_last_look: tuple[Activity, ...]
    ready: int
    blocked: int
    unshared: str | None
    """What of the store other clones cannot see yet."""


class ShowStatus(Params, frozen=True):
    peek: Annotated[bool, Meta(description="Do not count this as having looked.")] = False


def item_lines(item: Item) -> Iterator[str]:
    task = "" if not item.task or item.task in item.title else f"{item.task} "
    yield f"  [{item.kind}] {task}{item.title}"
    why = item.why.strip().splitlines()
    if len(why) > QUOTED and item.kind in (Kind.ATTEMPTS, Kind.HELD):
        why[1 : -QUOTED + 1] = ["…"]  # A program's output follows, and that ends with the cause.
    elif len(why) > QUOTED:
        why[QUOTED:] = ["…"]
    yield textwrap.indent("\n".join(why), " " * 6)
    if item.kind is Kind.LANDING and (output := item.detail.strip().splitlines()):
        last = ["…"] * (len(output) > QUOTED) + output[-QUOTED:]
        yield textwrap.indent("\n".join(last), " " * 8)
    yield f"      → {item.todo}"


def needs_you_lines(items: Sequence[Item], *, led: bool) -> Iterator[str]:
    for item in items:
        yield from item_lines(item)
    # The advice on these counts on a loop that notices when the cause is gone.
    if not led and any(item.kind in (Kind.LANDING, Kind.LOGIN) for item in items):
        yield "  No loop is running, so afterwards: sf run --resume"


def _section(heading: str, rows: tuple[Activity, ...], total: int | None = None) -> Iterator[str]:
    if rows:
        total = total or len(rows)
        yield f"\n{heading} ({total})"
        for row in rows[:LISTED] if heading != "Working" else rows:
            agent = row.agent if row.stage is Stage.WORKING else None
            about = ", ".join(filter(None, (agent, spending.describe(row.spend))))
            title = f"  {row.id} {' '.join(row.title.split())}" + (f" ({about})" if about else "")
            yield f"{title}\n      {row.detail.partition(chr(10))[0]}"
        if total > LISTED and heading != "Working":
            yield f"  and {total - min(LISTED, len(rows))} more"


def _readable(status: Status) -> str:
    loop = f"The loop runs in {status.leader.host}" if status.leader else "No loop is running"
    if not status.leader and status.moving:
        loop += " (sf run --resume goes on with the work)"
    lines = [f"{loop}. Auto-dispatch is {'on' if status.auto else 'off'}."]
    lines.append(
        f"\nNeeds you ({len(status.needs_you)})" if status.needs_you else "\nNothing needs you."
    )
    lines += needs_you_lines(status.needs_you, led=status.leader is not None)
    listed = {item.task for item in status.needs_you}
    waiting = tuple(row for row in status.waiting if row.id not in listed)
    unlisted = status.not_begun - sum(row.branch is None for row in status.waiting)
    lines += _section("Working", status.working)
    lines += _section("In the merge queue", tuple(r for r in status.queued if r.id not in listed))
    lines += _section("Waiting", waiting, len(waiting) + max(unlisted, 0))
    lines += _section("Landed since you last looked", status.landed_since_last_look)
    today = spending.describe(status.today) or "$0.00"
    lines.append(
        f"\n{status.ready:,} ready, {status.blocked:,} blocked. "
        f"Spent today: {today} of ${status.day_budget_usd:,.0f}."
    )
    return "\n".join([*lines, *filter(None, [status.unshared])])


@operation("status", say=_readable)
async def status(ctx: Context, params: ShowStatus) -> Status:
    """Show what needs you, what is working, what has landed, and what is not yet shared."""
    smithy, now = await ctx.smithy(), time.time()
    found = await overview(smithy)
    looked = await smithy.records.get(Looked, "status")
    since = looked.at if looked else 0.0
    fresh = any((row.since or 0) > since for row in found.landed)
    news = await landed(smithy, 1000, since) if fresh else []
    if news and not params.peek:
        await smithy.records.put(Looked(at=now))
    try:
        target = await current_target(smithy)
    except StoneforgeError:
        target = None
    counts = await ctx.quarry.counts()
    return Status(
        **asdict(found),
        target=target,
        landed_since_last_look=tuple(news),
        ready=counts.ready,
        blocked=counts.blocked,
        unshared=None if params.peek else await _unshared(ctx),
    )


async def _unshared(ctx: Context) -> str | None:
    sync = await ctx.quarry.sync.status()
    if not sync.shared:
        return "Tasks stay in this clone. `sf init` shares them through git."
    if sync.unexported and sync.waiting:
        return f"Changes to tasks are not yet shared: {sync.waiting}."
    if sync.unexported or sync.uncommitted:
        return "Changes to tasks are not yet shared. `sf sync` commits them."
    return None
