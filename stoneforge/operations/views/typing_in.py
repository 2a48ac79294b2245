"""Text that the user has typed into a view, such as an answer below a question."""

import textwrap

from msgspec.structs import replace

from stoneforge.operations.views.diffing import Hunk, hunks, moved, trimmed, typed_lines
from stoneforge.operations.views.sheet import Row, View


def _changes(view: View, lines: list[str]) -> tuple[list[str], list[str], list[Hunk]]:
    old, new = typed_lines(view.text), [*lines, *[""] * bool(lines[-1])]
    return old, new, hunks(old, new)


def rows(view: View, lines: list[str]) -> list[Row]:
    """The view's rows at their places in `lines`. Each takes in what was typed below it."""
    _, _, changes = _changes(view, lines)
    if not changes:
        return list(view.rows)
    return [
        replace(row, line=moved(row.line, changes) if row.line else 0, end=moved(row.end, changes))
        for row in view.rows
    ]


def _within(row: Row, changes: list[Hunk]) -> list[Hunk]:
    return [hunk for hunk in changes if hunk.new_start < row.end and row.line < hunk.new_end]


def typed(view: View, lines: list[str], row: Row) -> str:
    """What was added at one of `rows`: new lines, or words at the end of an old one."""
    old, new, changes = _changes(view, lines)
    found = []
    for hunk in _within(row, changes):
        added = new[hunk.new_start : hunk.new_end]
        if hunk.start < hunk.end and added:
            added[0] = added[0].removeprefix(old[hunk.start])
        found += added
    return textwrap.dedent(trimmed(found)).strip()


def without(view: View, lines: list[str], row: Row) -> list[str]:
    """`lines` with the typing at one of `rows` undone."""
    old, new, changes = _changes(view, lines)
    used = _within(row, changes)
    blank = [h for h in changes if not "".join(new[h.new_start : h.new_end]).strip()]
    for hunk in sorted({*used, *blank}, reverse=True):
        new[hunk.new_start : hunk.new_end] = old[hunk.start : hunk.end]
    return new
