"""Budgets: what has been spent, and whether more may be."""

from datetime import datetime, timedelta

from stoneforge.smithy.jobs import Job, Spend, Value
from stoneforge.storage.records import Record


class Budget(Value, frozen=True, kw_only=True):
    usd: float
    tokens: int
    """The limit for providers that report no cost."""


class Day(Record, frozen=True, kw_only=True):
    """The spend of one local calendar day, whose date is the id."""

    spend: Spend = Spend()
    allowances: int = 1


def day_id(now: float) -> str:
    return datetime.fromtimestamp(now).date().isoformat()


def next_midnight(now: float) -> float:
    tomorrow = datetime.fromtimestamp(now) + timedelta(days=1)
    return tomorrow.replace(hour=0, minute=0, second=0, microsecond=0).timestamp()


def job_overrun(job: Job, budget: Budget) -> str | None:
    return _overrun(job.spend.usd, job.spend.unpriced_tokens, budget, job.allowances)


def day_overrun(day: Day, budget: Budget) -> str | None:
    """A subscription's costs are estimates that nobody pays, so they do not count here."""
    paid = day.spend.usd - day.spend.estimated_usd
    return _overrun(paid, day.spend.unpriced_tokens, budget, day.allowances)


def _overrun(usd: float, tokens: int, budget: Budget, allowances: int) -> str | None:
    if usd >= budget.usd * allowances:
        return f"spent ${usd:,.2f} of ${budget.usd * allowances:,.2f}"
    if tokens >= budget.tokens * allowances:
        return f"used {tokens:,} of {budget.tokens * allowances:,} tokens"
    return None


def describe(spend: Spend) -> str:
    parts = []
    if spend.usd:
        parts.append(f"${spend.usd:,.2f}" + (" (estimate)" if spend.estimated_usd else ""))
    if spend.unpriced_tokens:
        parts.append(f"{spend.unpriced_tokens:,} tokens")
    return " + ".join(parts)
