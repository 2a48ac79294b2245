"""Cost, time and first-pass rate, worked out from this clone's sessions and jobs."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta
from enum import StrEnum

from stoneforge.smithy.api import Smithy
from stoneforge.smithy.jobs import Duty, Job, Outcome, Spend, Value
from stoneforge.smithy.sessions.transcript import SessionRecord
from stoneforge.smithy.spending import day_id


class Grouping(StrEnum):
    TASK = "task"
    AGENT = "agent"
    MODEL = "model"
    PROVIDER = "provider"
    DAY = "day"


class Row(Value, frozen=True, kw_only=True):
    key: str
    label: str
    spend: Spend
    seconds: float
    """The time for which sessions ran."""
    sessions: int
    landed: int
    tried: int
    """Tasks whose first pass is over: they have landed, or failed at least once."""
    first_pass: int
    """Those of them that landed with no failed attempt and no fix."""
    first_pass_rate: float | None


class Metrics(Value, frozen=True, kw_only=True):
    group_by: Grouping
    since: float | None
    rows: tuple[Row, ...]
    """Days in order, with the idle ones; anything else costliest first."""
    total: Row


@dataclass
class _Tally:
    spend: Spend = field(default_factory=Spend)
    seconds: float = 0.0
    sessions: int = 0
    landed: int = 0
    tried: int = 0
    first_pass: int = 0

    def row(self, key: str, label: str) -> Row:
        rate = self.first_pass / self.tried if self.tried else None
        return Row(key=key, label=label, first_pass_rate=rate, **vars(self))


_KEYS: dict[Grouping, Callable[[SessionRecord, float], str]] = {
    Grouping.TASK: lambda session, _: session.job,
    Grouping.AGENT: lambda session, _: session.agent,
    Grouping.MODEL: lambda session, _: session.model or f"{session.provider} (default)",
    Grouping.PROVIDER: lambda session, _: session.provider,
    Grouping.DAY: lambda _, moment: day_id(moment),
}


async def measure(
    smithy: Smithy,
    group_by: Grouping,
    since: float | None,
    now: float,
    provider: str | None = None,
) -> Metrics:
    """A session counts when it began, a landing for the last one, a first pass for the first."""
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    total, key_of = _Tally(), _KEYS[group_by]

    def counting(session: SessionRecord, moment: float) -> tuple[_Tally, ...]:
        if moment < (since or 0) or provider not in (None, session.provider):
            return ()
        return total, tallies[key_of(session, moment)]

    # A session whose leader was killed is recorded as ending when the next leader finds it.
    longest = (await smithy.trusted_or_written()).dispatch.session_timeout
    by_job: dict[str, list[SessionRecord]] = defaultdict(list)
    for session in await smithy.records.all(SessionRecord):
        by_job[session.job].append(session)
        for tally in counting(session, session.started_at):
            tally.spend += session.spend
            tally.seconds += max(0.0, min((session.ended_at or now) - session.started_at, longest))
            tally.sessions += 1
    for job in await smithy.records.all(Job):
        own = [each for each in by_job[job.id] if each.started_at >= job.created_at]
        landed, stumbled = job.outcome is Outcome.LANDED, bool(job.last_failure or job.fixes)
        if job.duty is Duty.WORK and own and (landed or stumbled):
            moment = job.finished_at or own[-1].started_at
            for tally in counting(own[-1], moment):
                tally.landed += landed
            for tally in counting(own[0], moment):
                tally.tried += 1
                tally.first_pass += not stumbled

    if group_by is Grouping.DAY:
        first = day_id(since) if since else min(tallies, default=day_id(now))
        rows = [tallies[day].row(day, day) for day in _days(first, max([day_id(now), *tallies]))]
    else:
        named = group_by in (Grouping.TASK, Grouping.AGENT)
        elements = await smithy.quarry.get_many(tallies, deleted=True) if named else {}
        rows = [
            tally.row(key, elements[key].label if key in elements else key)
            for key, tally in tallies.items()
        ]
        rows.sort(key=lambda row: (row.spend.usd, row.spend.tokens, row.seconds), reverse=True)
    return Metrics(group_by=group_by, since=since, rows=tuple(rows), total=total.row("", "Total"))


def _days(first: str, last: str) -> Iterator[str]:
    day = date.fromisoformat(first)
    while day.isoformat() <= last:
        yield day.isoformat()
        day += timedelta(days=1)
