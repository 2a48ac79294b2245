"""What the agents have cost, and how well they have done."""

import re
import time
from datetime import date, datetime, timedelta
from typing import Annotated

from stoneforge.core.errors import StoneforgeError
from stoneforge.core.wording import one_line
from stoneforge.operations.context import Context
from stoneforge.operations.fields import about
from stoneforge.operations.table import Params, operation
from stoneforge.smithy.metrics import Grouping, Metrics, Row, measure

LISTED = 40


class Measure(Params, frozen=True):
    range: Annotated[str, about("How far back: 12h, 7d (today and six more), 4w, or all.")] = "7d"
    group_by: Annotated[Grouping, about("What each row is.")] = Grouping.MODEL
    provider: Annotated[str | None, about("Only sessions of this provider.")] = None


def _start(text: str, now: float) -> float | None:
    text = text.strip().lower()
    if text == "all":
        return None
    found = re.fullmatch(r"([1-9]\d{0,2})\s*(h|hours?|d|days?|w|weeks?|)", text)
    if not found:
        message = f"{text[:40]!r} is no range. Write 12h, 7d, 4w (up to 999 of each), or all."
        raise StoneforgeError("INVALID_INPUT", message)
    number, unit = int(found[1]), found[2][:1]
    if unit == "h":
        return now - number * 3600
    first = date.fromtimestamp(now) - timedelta(days=number * (7 if unit == "w" else 1) - 1)
    return datetime(first.year, first.month, first.day).timestamp()


def _cells(row: Row) -> list[str]:
    spend, (minutes, seconds) = row.spend, divmod(round(row.seconds), 60)
    cost = f"{'~' * bool(spend.estimated_usd)}${spend.usd:,.2f}{'+' * bool(spend.unpriced_tokens)}"
    rate = row.first_pass_rate
    return [
        cost if spend.usd else "-",
        f"{spend.tokens:,}",
        f"{minutes // 60}:{minutes % 60:02}:{seconds:02}",
        str(row.sessions),
        str(row.landed),
        "-" if rate is None else f"{rate:.0%} of {row.tried}",
    ]


def _readable(metrics: Metrics) -> str:
    total, since = metrics.total, metrics.since
    period = f" since {datetime.fromtimestamp(since):%Y-%m-%d %H:%M}" if since else ""
    if not (total.sessions or total.landed or total.tried):
        return f"No agent has worked here{period}."
    by_task = metrics.group_by is Grouping.TASK
    rows = metrics.rows[:LISTED] if by_task else metrics.rows
    # The name is last, since it alone may hold wide characters.
    table = [["COST", "TOKENS", "TIME", "SESSIONS", "LANDED", "FIRST PASS"]]
    table += map(_cells, (*rows, total))
    names = [f"{row.key} " * by_task + one_line(row.label, 60) for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [
        "  ".join([*map(str.rjust, cells, widths), name])
        for cells, name in zip(
            table, [metrics.group_by.upper(), *names, f"Total{period}"], strict=True
        )
    ]
    notes = {
        f"These are the costliest {LISTED} of {len(metrics.rows):,}; --json has them all.": (
            len(rows) < len(metrics.rows)
        ),
        f"~ ${total.spend.estimated_usd:,.2f} is an estimate, which a subscription covers.": (
            total.spend.estimated_usd
        ),
        "Some tokens came with no price (+ or -), and are not in the cost.": (
            total.spend.unpriced_tokens
        ),
    }
    return "\n".join([*lines, *(note for note, applies in notes.items() if applies)])


@operation("metrics", flags={"range": "-r", "group_by": "--by -g"}, say=_readable)
async def metrics(ctx: Context, params: Measure) -> Metrics:
    """Show cost, tokens, time and first-pass rate by task, agent, model, provider or day."""
    now = time.time()
    since = _start(params.range, now)
    return await measure(await ctx.smithy(), params.group_by, since, now, params.provider)
