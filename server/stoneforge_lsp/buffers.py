"""An open file, as a list of lines: an edit costs the same in a file of any length."""

from __future__ import annotations

import asyncio
import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from lsprotocol import types as lsp
from pygls.uris import to_fs_path

from stoneforge.operations.views.diffing import hunks, split_lines
from stoneforge_lsp import comments
from stoneforge_lsp.comments import Mention

if TYPE_CHECKING:
    from stoneforge_lsp.project import Folder, Project

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def path_of(uri: str) -> Path | None:
    name = to_fs_path(uri) if uri.startswith("file:") else None
    return Path(os.path.realpath(name)) if name and "\0" not in name else None


class Buffer:
    def __init__(
        self, uri: str, path: Path, folder: Folder, text: str, version: int | None, encoding: str
    ) -> None:
        self.uri, self.path, self.folder, self.version = uri, path, folder, version
        self.lines = split_lines(text)
        self.newline = "\r\n" if "\r\n" in text[:10_000] else "\n"
        self.anchors: dict[str, int] = {}
        """The line of each task's place, which moves with the edits."""
        self.lost: set[str] = set()
        """The tasks whose place is not in the text as it is now."""
        self.edited = asyncio.Event()
        self._codec, self._unit = _CODECS[encoding]

    @property
    def project(self) -> Project | None:
        return self.folder.project

    @cached_property
    def top(self) -> Path:
        """The checkout that it is in: the user's, or a task's worktree."""
        tops = (folder for folder in self.path.parents if (folder / ".git").exists())
        return next(tops, self.folder.workspace.root)

    @cached_property
    def name(self) -> str:
        """As git would name it."""
        inside = self.path.is_relative_to(self.top)
        return self.path.relative_to(self.top).as_posix() if inside else self.path.name

    @cached_property
    def links(self) -> list[Mention]:
        """Each id in a `TODO(...)`. An edit reads only its own lines again."""
        return comments.links_in(self.lines)

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    @property
    def is_markdown(self) -> bool:
        return self.path.suffix.lower() in (".md", ".markdown")

    def line(self, number: int) -> str:
        return self.lines[number] if 0 <= number < len(self.lines) else ""

    def column(self, at: lsp.Position) -> int:
        line = self.line(at.line)
        if line.isascii():
            return min(at.character, len(line))
        units = line.encode(self._codec, "replace")[: at.character * self._unit]
        return len(units.decode(self._codec, "ignore"))

    def position(self, line: int, column: int | None = None) -> lsp.Position:
        """With no column, the end of the line."""
        before = self.line(line)[:column].encode(self._codec, "replace")
        return lsp.Position(line=line, character=len(before) // self._unit)

    def range(self, line: int, start: int = 0, end: int | None = None) -> lsp.Range:
        return lsp.Range(start=self.position(line, start), end=self.position(line, end))

    def apply(self, change: lsp.TextDocumentContentChangeEvent) -> None:
        self.lost.clear()
        self.edited.set()
        if not isinstance(change, lsp.TextDocumentContentChangePartial):
            self.lines = split_lines(change.text)
            self.anchors.clear()
            vars(self).pop("links", None)
            return
        (first, start), (last, end) = self._at(change.range.start), self._at(change.range.end)
        head, tail = self.lines[first][:start], self.lines[last][end:]
        self.lines[first : last + 1] = new = split_lines(head + change.text + tail)
        shift = len(new) - (last - first + 1)
        if "links" in vars(self):
            before = [each for each in self.links if each.line < first]
            after = [e._replace(line=e.line + shift) for e in self.links if e.line > last]
            self.links = before + comments.links_in(new, first) + after
        for id, line in list(self.anchors.items()):
            if line > last or (
                line == last and tail.strip() and (first < last or not head.strip())
            ):
                self.anchors[id] = line + shift
            elif line > first or (line == first and not head.strip()):
                del self.anchors[id]

    def _at(self, position: lsp.Position) -> tuple[int, int]:
        if position.line >= len(self.lines):
            return len(self.lines) - 1, len(self.lines[-1])
        return position.line, self.column(position)

    def edits_to(self, lines: list[str]) -> list[lsp.TextEdit]:
        """Only the lines that differ, so that the cursor and the folds stay where they are."""
        edits = []
        for hunk in hunks(self.lines, lines):
            new = lines[hunk.new_start : hunk.new_end]
            start, end = self.position(hunk.start, 0), self.position(hunk.end, 0)
            if hunk.end < len(self.lines):
                new.append("")
            else:  # No newline follows the last line, so the one before these is taken instead.
                end = self.position(len(self.lines) - 1)
                if hunk.start:
                    start, new = self.position(hunk.start - 1), ["", *new]
            edits.append(lsp.TextEdit(lsp.Range(start, end), self.newline.join(new)))
        return edits
