"""A view's text, with what can be done on each of its lines."""

import re
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from stoneforge.core.wording import one_line
from stoneforge.smithy.attention.items import Choice

_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Row(Struct, frozen=True):
    """Lines count from 0, and `end` is excluded. Rows may lie inside others."""

    line: int
    end: int
    id: str | None
    choices: tuple[Choice, ...]
    lens: bool = True
    """Whether the choices are worth showing before they are asked for."""


class View(Struct, frozen=True):
    text: str
    rows: tuple[Row, ...] = ()


class Fault(Struct, frozen=True):
    """Something wrong on a line of a typed file. An error keeps the file from being applied."""

    line: int
    message: str
    severity: Literal["error", "warning"] = "error"


def choice(
    title: str, operation: str, ask: str | None = None, **params: str | bool | tuple[str, ...]
) -> Choice:
    return Choice(title=title, operation=operation, params=params, ask=ask)


def printable(text: str) -> str:
    return _CONTROL.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))


def short(text: str, most: int = 120) -> str:
    return one_line(printable(text[: most * 4]), most)


def excerpt(text: str, most: int, prefix: str = "") -> list[str]:
    """The first lines of someone's text, saying how many are left out."""
    lines = printable(text).strip("\n").split("\n") if text.strip() else []
    if len(lines) > most + 1:
        lines[most:] = [f"… and {len(lines) - most:,} more lines"]
    return [f"{prefix}{line}".rstrip() for line in lines]


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    return f"{fence}{language}\n{text}\n{fence}"


class Sheet:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._rows: list[Row] = []

    def add(self, *lines: str) -> None:
        self.lines += [part for line in lines for part in line.split("\n")]

    def heading(self, text: str) -> None:
        self.gap()
        self.add(f"## {text}", "")

    def gap(self) -> None:
        if self.lines[-1]:
            self.add("")

    def row(
        self, id: str | None, choices: Iterable[Choice], *lines: str, lens: bool = True
    ) -> None:
        start = len(self.lines)
        self.add(*lines)
        self._rows.append(Row(start, len(self.lines), id, tuple(choices), lens))

    def view(self, id: str | None = None, choices: Iterable[Choice] = ()) -> View:
        """`choices` hold on every line."""
        whole = Row(0, len(self.lines) + 1, id, tuple(choices))
        return View("\n".join(self.lines) + "\n", (*self._rows, whole))
