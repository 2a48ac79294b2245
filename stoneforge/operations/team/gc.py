"""Freeing disk space."""

from typing import Annotated

from msgspec import Meta

from stoneforge.operations.context import Context
from stoneforge.operations.fields import DryRun, about
from stoneforge.operations.table import Params, operation
from stoneforge.smithy.pruning.sweep import AGE_DAYS, HISTORY_DAYS, Swept, sweep

LISTED = 20
Days = Annotated[int, Meta(ge=0, le=10_000)]


class Collect(Params, frozen=True):
    age: Annotated[Days, about("Days for which to keep logs, views and copies.")] = AGE_DAYS
    history: Annotated[Days, about("Days for which to keep what `sf metrics` reads.")] = (
        HISTORY_DAYS
    )
    dry_run: DryRun = False


def _readable(swept: Swept) -> str:
    lines = ["Nothing to remove."]
    if swept.removed:
        lines = ["Would remove:" if swept.dry_run else "Removed:"]
    for each in swept.removed:
        size = f" ({each.bytes / 1e6:,.1f} MB)" if each.bytes >= 50_000 else ""
        lines.append(f"  {each.what}: {each.count:,}{size}")
    if swept.kept:
        lines += [
            "Kept, as it may not have landed:",
            *(f"  {each}" for each in swept.kept[:LISTED]),
        ]
    if more := swept.kept[LISTED:]:
        lines.append(f"  and {len(more):,} more, which --json lists")
    return "\n".join(lines)


@operation("gc", flags={"dry_run": "-n"}, say=_readable)
async def gc(ctx: Context, params: Collect) -> Swept:
    """Remove old transcripts, logs, views and copies of landed work, and no other work."""
    return await sweep(
        await ctx.smithy(), age_days=params.age, history_days=params.history, dry_run=params.dry_run
    )
