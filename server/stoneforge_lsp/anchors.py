"""Which tasks belong to which lines: by an id in the text, or by the place that a task remembers.

A place is remembered by its text and its neighbours, so it is found again after edits that no
editor told us of. While the file is open, it simply moves with each edit.
"""

from difflib import SequenceMatcher

import msgspec
from lsprotocol import types as lsp
from msgspec import Struct

from stoneforge.core.elements import Element, Task, TaskStatus
from stoneforge_lsp import comments
from stoneforge_lsp.buffers import Buffer
from stoneforge_lsp.comments import Mention
from stoneforge_lsp.project import Project

MOST = 500
"""Of one file's linked comments, and of its tasks, this many are shown."""
_KEPT = 200
_UNFINISHED = [str(each) for each in TaskStatus if each not in ("closed", "tombstone")]


class Source(Struct, frozen=True, omit_defaults=True):
    """A task's `metadata.source`. The path is as git names it, and the line counts from 1."""

    path: str
    line: int = 1
    text: str = ""
    before: str = ""
    after: str = ""


def source_of(task: Element) -> Source | None:
    try:
        return msgspec.convert(task.metadata.get("source"), Source)
    except msgspec.ValidationError:
        return None


def _key(lines: list[str], number: int) -> str:
    return lines[number].strip()[:_KEPT] if 0 <= number < len(lines) else ""


def remember(buffer: Buffer, line: int, *, neighbours: bool = True) -> Source:
    before, after = (_key(buffer.lines, n) * neighbours for n in (line - 1, line + 1))
    return Source(buffer.name, line + 1, _key(buffer.lines, line), before, after)


def find(source: Source, lines: list[str]) -> int | None:
    was = source.line - 1
    if not source.text:
        return was if 0 <= was < len(lines) else None

    def holding(text: str) -> list[int]:
        found = (n for n, line in enumerate(lines) if text in line and _key(lines, n) == text)
        return list(found) if text else []

    def fit(n: int) -> tuple[int, int]:
        same = (_key(lines, n - 1) == source.before) + (_key(lines, n + 1) == source.after)
        return same, -abs(n - was)

    if _key(lines, was) == source.text and fit(was)[0] == 2:
        return was
    if same := holding(source.text):
        return max(same, key=fit)
    near = {n + 1 for n in holding(source.before)} | {n - 1 for n in holding(source.after)}
    for n in sorted(near, key=fit, reverse=True)[:10]:
        if SequenceMatcher(None, source.text, _key(lines, n)).ratio() > 0.7:
            return n
    return None


def line_of(task: Element, buffer: Buffer) -> int | None:
    if task.id not in buffer.anchors and task.id not in buffer.lost:
        source = source_of(task)
        if source and (line := find(source, buffer.lines)) is not None:
            buffer.anchors[task.id] = line
        else:
            buffer.lost.add(task.id)
    return buffer.anchors.get(task.id)


async def placed(project: Project, buffer: Buffer) -> list[tuple[int, Task]]:
    """The unfinished tasks that were made in this file, each at the line where it now is."""
    tasks = await project.quarry.list(Task, source_path=buffer.name, status=_UNFINISHED, limit=MOST)
    return [(line, task) for task in tasks if (line := line_of(task, buffer)) is not None]


def links(buffer: Buffer) -> list[Mention]:
    return buffer.links[:MOST]


async def on_line(project: Project, buffer: Buffer, line: int) -> list[Element]:
    """What the line names, and the tasks that were made of it."""
    ids = [each.id for each in comments.mentions(buffer.line(line), line)]
    found: dict[str, Element] = await project.quarry.get_many(ids) if ids else {}
    found |= {task.id: task for at, task in await placed(project, buffer) if at == line}
    return list(found.values())


async def under(
    project: Project, buffer: Buffer, at: lsp.Position
) -> tuple[Element, lsp.Range] | None:
    """The element whose id is at the position, or else the task of the comment there."""
    line, column = buffer.line(at.line), buffer.column(at)
    for each in comments.mentions(line, at.line):
        if each.start <= column <= each.end and (element := await project.quarry.find(each.id)):
            return element, buffer.range(at.line, each.start, each.end)
    if (todo := comments.todo_in(line)) and column >= todo.start:
        for element in await on_line(project, buffer, at.line):
            return element, buffer.range(at.line, todo.start, todo.end)
    return None
