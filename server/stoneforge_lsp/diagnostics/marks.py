"""Diagnostics, kept by source, each with the choices that mend it."""

from __future__ import annotations

import asyncio
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lsprotocol import types as lsp

from stoneforge.operations.views.sheet import printable

if TYPE_CHECKING:
    from stoneforge_lsp.buffers import Buffer
    from stoneforge_lsp.editor import Editor
    from stoneforge_lsp.offers import Offer

SOURCE = "stoneforge"


class Mark(NamedTuple):
    line: int
    message: str
    severity: lsp.DiagnosticSeverity
    code: str
    offers: Sequence[Offer] = ()
    last: int | None = None
    """The last line, if there are several."""
    columns: tuple[int, int] | None = None
    """In characters. Unset: the line without its indentation."""


def diagnostic(mark: Mark, buffer: Buffer | None) -> lsp.Diagnostic:
    first, last = max(0, mark.line), max(0, mark.line, mark.last or 0)
    if buffer is None:
        range = lsp.Range(lsp.Position(first, 0), lsp.Position(last, 1000))
    else:
        first, last = (min(n, len(buffer.lines) - 1) for n in (first, last))
        line = buffer.line(first)
        start, end = mark.columns or (len(line) - len(line.lstrip()), None)
        range = lsp.Range(buffer.position(first, start), buffer.position(last, end))
    message = printable(mark.message)[:10_000]
    return lsp.Diagnostic(range, message, mark.severity, mark.code, source=SOURCE)


class Marks:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._by_source: dict[Hashable, dict[Path, list[Mark]]] = {}
        self._published: dict[Path, tuple[str, list[lsp.Diagnostic]]] = {}
        self.stale: set[Buffer] = set()
        self.due = asyncio.Event()

    def recheck(self, buffers: Iterable[Buffer]) -> None:
        self.stale.update(buffers)
        self.due.set()

    def at(self, path: Path) -> list[Mark]:
        return [mark for marks in self._by_source.values() for mark in marks.get(path, ())]

    def set(self, source: Hashable, marks: dict[Path, list[Mark]]) -> None:
        """Replace all that one source has to say."""
        old = self._by_source.pop(source, {})
        if marks:
            self._by_source[source] = marks
        for path in old.keys() | marks.keys():
            self.publish(path)

    def publish(self, path: Path) -> None:
        editor = self._editor
        buffer = editor.buffer_at(path)
        uri, found = editor.uri_of(path), [diagnostic(mark, buffer) for mark in self.at(path)]
        before, sent = self._published.pop(path, (uri, []))
        if found:
            self._published[path] = uri, found
        if before != uri:  # The editor spells the path in its own way.
            self._send(before, [])
        if found != sent or before != uri:
            self._send(uri, found)

    def _send(self, uri: str, found: list[lsp.Diagnostic]) -> None:
        params = lsp.PublishDiagnosticsParams(uri, found)
        self._editor.notify(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)
