"""Showing the loop's progress: a live table on a terminal, plain lines in a pipe."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from stoneforge.cli.flags import Flags
from stoneforge.cli.text import clean, clean_line
from stoneforge.operations.team.status import item_lines
from stoneforge.smithy import spending
from stoneforge.smithy.overview import Activity, Overview, Stage

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

_COLUMNS = {"Task": None, "Title": 3, "State": None, "Time": None, "Now": 4}
_STYLES = {
    Stage.STARTING: "cyan",
    Stage.WORKING: "cyan",
    Stage.QUEUED: "blue",
    Stage.WAITING: "dim",
    Stage.HELD: "yellow",
    Stage.LANDED: "green",
}


def _first_line(text: str) -> str:
    return clean_line(text.strip().partition("\n")[0])


class Lines:
    """One line for each thing that happens."""

    def __init__(self, *, silent: bool = False) -> None:
        self._silent = silent
        self._shown: dict[str, str] = {}
        self._failures: set[tuple[str, int, str]] = set()
        self._items: set[str] = set()

    def show(self, overview: Overview, landed: list[Activity]) -> None:
        for row in landed:
            self._shown.pop(row.id, None)
            self._event(row, "landed", f"on {row.target} as {(row.commit or '')[:10]}", "green")
        for row in (*overview.queued, *overview.working, *overview.waiting):
            if (
                row.last_failure
                and (key := (row.id, row.failures, row.last_failure)) not in self._failures
            ):
                self._failures.add(key)
                self._event(row, "failed", _first_line(row.last_failure), "red")
            self._progress(row)
        for item in overview.needs_you:
            if item.id not in self._items:
                self._print("\n".join(["Needs you:", *map(clean, item_lines(item))]), "yellow")
        self._items = {item.id for item in overview.needs_you}

    def _progress(self, row: Activity) -> None:
        if row.stage in (Stage.STARTING, Stage.HELD) or (
            row.stage is Stage.WAITING and not row.moving
        ):
            return
        detail = _first_line(row.detail)
        if row.stage is Stage.WORKING and row.provider:  # A workflow's step has none.
            detail = f"{row.agent or 'agent'}, {row.provider}, attempt {row.failures + 1}"
        if self._shown.get(row.id) != detail and (row.stage is not Stage.QUEUED or row.queue_stage):
            self._shown[row.id] = detail
            self._event(row, row.stage, detail, _STYLES[row.stage])

    def _event(self, row: Activity, word: str, detail: str, style: str) -> None:
        title = clean_line(row.title)
        self._print(f"{time.strftime('%H:%M:%S')} {word:<8}{row.id} {title}: {detail}", style)

    def _print(self, text: str, style: str) -> None:
        if not self._silent:
            click.echo(text)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        yield


class Table(Lines):
    """What is under way, redrawn in place. Landings and failures scroll away above it."""

    def __init__(self, live: "Live") -> None:
        super().__init__()
        self._live = live

    def show(self, overview: Overview, landed: list[Activity]) -> None:
        self._live.update(self._table(overview))
        super().show(overview, landed)
        self._live.refresh()

    def _progress(self, row: Activity) -> None:
        """The table has it."""

    def _print(self, text: str, style: str) -> None:
        from rich.text import Text

        self._live.console.print(Text(text, style), soft_wrap=True)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self._live.update("")  # Or, on starting again, it erases as many lines as it last drew.
        self._live.stop()
        try:
            yield
        finally:
            self._live.start()

    def _table(self, overview: Overview) -> "RenderableType":
        from rich import table
        from rich.console import Group
        from rich.text import Text

        grid = table.Table(box=None, expand=True, pad_edge=False, header_style="bold")
        for heading, ratio in _COLUMNS.items():
            grid.add_column(heading, ratio=ratio, no_wrap=True, overflow="ellipsis")
        rows = (*overview.working, *overview.queued, *overview.waiting)
        room = max(self._live.console.height - 6, 3)
        for row in rows[:room]:
            running = row.stage is Stage.WORKING and row.since
            elapsed = (
                "{}:{:02}".format(*divmod(int(time.time() - row.since), 60))
                if running and row.since
                else ""
            )
            state = row.stage + (f" (try {row.failures + 1})" if running and row.failures else "")
            cells = (row.id, clean_line(row.title), state, elapsed, _first_line(row.detail))
            styles = ("dim", "", _STYLES[row.stage], "dim", "dim")
            grid.add_row(*map(Text, cells, styles))
        facts = [
            f"{len(rows) - room} more" if len(rows) > room else "",
            f"{len(overview.needs_you)} need you" if overview.needs_you else "",
            f"spent today {spent}" if (spent := spending.describe(overview.today)) else "",
            "Ctrl-C stops, and keeps the work",
        ]
        footer = Text(" · ".join(filter(None, facts)), "dim")
        return Group("", grid, footer) if rows else Group(Text("Waiting for work", "dim"), footer)


@contextlib.contextmanager
def display(flags: Flags) -> Iterator[Lines]:
    if flags.json or flags.quiet or not sys.stdout.isatty():
        yield Lines(silent=flags.json or flags.quiet)
        return
    from rich.live import Live

    with Live(auto_refresh=False, transient=True) as live:
        yield Table(live)
