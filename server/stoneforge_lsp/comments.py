"""Finding TODO comments and task ids in a file of any language."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from stoneforge.core.ids import ID_PATTERN

LONGEST = 2000
"""Of a line, only this many characters are read."""
_ID = re.compile(rf"(?<![\w-]){ID_PATTERN}(?![\w-])", re.IGNORECASE)
_WORD = re.compile(r"(?i)@?\b(TODO|FIXME)\b(?:\s?\(([^()]*)\))?(?=[\s:!,.-]|\*/|$)[ \t]*[:!,.-]?")
# What begins a comment after code too, and what does so only at the start of a line.
_ANYWHERE = r"\{#|#+|//[/!]*|/\*[*!]*|<!--|\{-|(?<!\w)--+|\(\*|(?<=\s)[;%]+"
_AT_START = r"[;%!*'-]+|\"{1,3}|::|\.\.|(?i:rem|dnl)(?=\s)"
_LEADER = re.compile(rf"^\s*({_AT_START})\s*$|({_ANYWHERE})\s*$")
_OPENED = re.compile(rf"^\s*(?:{_AT_START})|{_ANYWHERE}")
_BLOCKS = ("/*", "<!--", "{-", "(*", "{#", '"""', "'''")
_CLOSER = re.compile(r"\s*(\*+/|-->|-\}|\*\)|#\}|\"\"\"|''').*")


class Todo(NamedTuple):
    """Columns count characters."""

    start: int
    """Where the comment begins, or the word if other text of the comment is before it."""
    leader: str
    word_end: int
    tag: str | None
    """What is in the brackets of `TODO(...)`."""
    text: str
    end: int


class Mention(NamedTuple):
    line: int
    start: int
    end: int
    id: str


def todo_in(line: str) -> Todo | None:
    line = line[:LONGEST]
    for word in _WORD.finditer(line):
        before, after = line[: word.start()], line[word.end() :]
        leader = _LEADER.search(before)
        mark = (leader[1] or leader[2]) if leader else ""
        labelled = ":" in word[0] or "@" in word[0] or word[2] is not None
        if not word[1].isupper():
            # Or it would be found in `todo = []` and `#todo {`.
            found = bool(mark) and (labelled or (before[-1].isspace() and mark not in "*-!"))
        elif leader:
            found = True
        elif not before.strip():
            found = not after.lstrip().startswith("=") and word[0][-1] not in ",."
        else:
            found = labelled and in_comment(before)
        if found:
            closer = _CLOSER.search(after)
            text = after[: closer.start()] if closer else after
            start = leader.start(1 if leader[1] else 2) if leader else word.start()
            end = word.end() + (closer.end(1) if closer and leader else len(text))
            return Todo(start, mark, word.end(1), word[2], text.strip(), end)
    return None


def extent(line: str, todo: Todo) -> tuple[int, int]:
    """The columns that can go with the TODO. A block comment that goes on must keep its ends."""
    closer = _CLOSER.search(line, todo.word_end)
    if todo.leader.startswith(_BLOCKS) == bool(closer):
        return todo.start, todo.end
    start = todo.start + len(todo.leader)
    return start, closer.start() if closer else todo.end


def in_comment(before: str) -> bool:
    """Whether a comment has probably begun in this start of a line."""
    return bool(_OPENED.search(before[:LONGEST].replace("://", "")))


def continuation(lines: list[str], number: int, todo: Todo) -> list[str]:
    """The further lines of a TODO that has lines to itself."""
    indent = lines[number][: todo.start]
    if indent.strip() or todo.leader in ("", "-") or _CLOSER.search(lines[number], todo.word_end):
        return []
    prefix = f"{indent} *" if todo.leader.startswith("/*") else indent + todo.leader
    found = []
    for line in lines[number + 1 : number + 21]:
        text = line[len(prefix) :].strip()
        if not line.startswith(prefix) or not text.strip("/") or todo_in(line):
            break
        found.append(_CLOSER.sub("", text))
    return found


def mentions(line: str, number: int) -> Iterator[Mention]:
    for match in _ID.finditer(line, 0, LONGEST):
        yield Mention(number, *match.span(), match[0].lower())


def linked(line: str, number: int) -> list[Mention]:
    """The ids in the brackets of a line's TODO."""
    todo = todo_in(line)
    if todo is None or not todo.tag:
        return []
    end = todo.word_end + len(todo.tag) + 2
    return [each for each in mentions(line, number) if todo.word_end < each.start < end]


def links_in(lines: list[str], first: int = 0) -> list[Mention]:
    likely = ((n, line) for n, line in enumerate(lines, first) if "el-" in line)
    return [each for n, line in likely if _WORD.search(line) for each in linked(line, n)]
