"""The history of an element."""

from collections.abc import Mapping, Sequence

from stoneforge.core.wording import one_line
from stoneforge.operations.context import Context
from stoneforge.operations.fields import Id
from stoneforge.operations.paging import Page, Paged, page
from stoneforge.operations.roles import READERS
from stoneforge.operations.table import operation, to_json
from stoneforge.operations.wording import local_time
from stoneforge.quarry.history import HistoryEntry


def _value(value: object) -> str:
    return "nothing" if value is None else one_line(to_json(value).decode(), 60)


def _what(entry: HistoryEntry) -> str:
    if entry.edge:
        return f"{entry.edge.type} {entry.edge.blocker_id}"
    changes = [] if entry.action == "created" else entry.changes
    parts = [f"{each.field} {_value(each.old)} → {_value(each.new)}" for each in changes]
    lost = [f"CONFLICT: its {each.field} lost to a concurrent change" for each in entry.conflicts]
    return "; ".join(lost + parts)


def describe_history(entries: Sequence[HistoryEntry], names: Mapping[str, str]) -> str:
    return "\n".join(
        f"{local_time(e.at)}  {names.get(e.actor, e.actor)}  {e.action}  {_what(e)}"
        for e in entries
    )


class History(Paged, frozen=True, kw_only=True):
    id: Id


@operation(
    "history",
    roles=READERS,
    positional=("id",),
    flags={"limit": "-l"},
    columns={"when": "at", "who": "actor", "action": "action", "change": _what},
)
async def history(ctx: Context, params: History) -> Page[HistoryEntry]:
    """Show who changed an element, when and how, newest first."""
    return page((await ctx.quarry.history(params.id))[::-1], params)
