"""A plan as text: a heading, then a Markdown checklist with nesting and `after:` references."""

import graphlib
import re
import textwrap
from collections.abc import Iterator

from msgspec import Struct

from stoneforge.core.ids import ID_PATTERN, is_id
from stoneforge.operations.views.diffing import trimmed, typed_lines
from stoneforge.operations.views.sheet import Fault

MOST_ENTRIES = 2000
ENTRY = re.compile(r"(\s*)(?:[-*+]|(\d+)[.)])\s+\[([\sxX]?)\](?:\s+|$)(.*)")
_HEADING = re.compile(r"#[ \t]+(.*)")
_NAMED = re.compile(rf"(.*)\(({ID_PATTERN})\)\s*(?:\(?after\s*:(.*))?", re.IGNORECASE)
_AFTER = re.compile(r"(.*?)[\s,;]+\(?after\s*:(.*)", re.IGNORECASE)
_LABEL = re.compile(r"\s*(?:[-*+]\s+)?(after|done when)\s*:(.*)", re.IGNORECASE)


class Entry(Struct, kw_only=True):
    """One task. `parent` and the numbers in `after` are places in `Checklist.entries`."""

    title: str
    id: str | None = None
    done: bool = False
    description: str = ""
    criteria: str = ""
    parent: int | None = None
    after: list[int | str] = []
    """A string is the id of a task that is not in the file."""
    line: int = 0
    column: int = 0
    """Where the title ends, and so where an id is to be written."""


class Checklist(Struct):
    head: Entry | None
    entries: list[Entry]
    faults: list[Fault]


def write(head: Entry, entries: list[Entry]) -> str:
    """`entries` are in the order of the page: each after its parent and its elder siblings."""
    lines = [
        f"# {_named(head)}",
        "",
        *_quoted(head.description, ""),
        *[""] * bool(head.description),
    ]
    indents: list[str] = []
    for entry in entries:
        indents.append(indent := "" if entry.parent is None else indents[entry.parent] + "  ")
        after = ", ".join(str(entries[n].id if isinstance(n, int) else n) for n in entry.after)
        box = f"{indent}- [{'x' if entry.done else ' '}] {_named(entry)}"
        lines += [
            box + f" after: {after}" * bool(after),
            *_quoted(entry.description, indent + "  "),
        ]
        if entry.criteria:
            lines += [f"{indent}  done when:", *_quoted(entry.criteria, indent + "  ")]
    return "\n".join(lines) + "\n"


def _named(entry: Entry) -> str:
    return f"{' '.join(entry.title.split())} ({entry.id})"


def _quoted(text: str, indent: str) -> list[str]:
    """Quoted, so that a checklist inside a description is not taken for tasks."""
    lines = typed_lines(text) if text else []
    return [f"{indent}> {line}" if line else f"{indent}>" for line in lines]


def _unquoted(lines: list[str]) -> str:
    quoted = [re.fullmatch(r"\s*> ?(.*)", line) for line in lines]
    if any(quoted):
        pairs = zip(quoted, lines, strict=True)
        return trimmed([match[1] if match else line.strip() for match, line in pairs])
    return textwrap.dedent(trimmed([line.expandtabs(4).rstrip() for line in lines]))


def _titled(text: str, line: int, column: int) -> tuple[Entry, str]:
    """An entry, and its `after:` text."""
    title, id, after = text.rstrip(), None, ""
    if match := _NAMED.fullmatch(title):
        title, id, after = match[1], match[2].lower(), match[3] or ""
    elif match := _AFTER.fullmatch(title):
        title, after = match[1], match[2]
    if after.count(")") > after.count("("):
        after = after.rstrip().removesuffix(")")
    end = column + len(title.rstrip())
    return Entry(title=" ".join(title.split()), id=id, line=line, column=end), after


def _outside_fences(lines: list[str]) -> Iterator[tuple[int, str, bool]]:
    fence = ""
    for number, line in enumerate(lines):
        mark = re.match(r"\s*(`{3,}|~{3,})", line)
        yield number, line, not (fence or mark)
        if mark and (not fence or mark[1].startswith(fence)):
            fence = "" if fence else mark[1]


def read(text: str) -> Checklist:
    found = Checklist(None, [], [])
    entries = found.entries
    intro: list[str] = []
    texts: list[tuple[list[str], list[str]]] = []
    references: list[tuple[int, int, str]] = []
    numbers: dict[str, list[int]] = {}
    ancestors: list[tuple[int, int]] = []
    into: list[str] | None = intro
    for number, line, plain in _outside_fences(typed_lines(text)):
        if not line.lstrip().startswith(">"):  # Pasted text has these for spaces.
            line = line.replace("\xa0", " ")
        if plain and (match := ENTRY.fullmatch(line)):
            if not match[4].strip():
                continue
            if len(entries) == MOST_ENTRIES:
                message = f"A plan file holds at most {MOST_ENTRIES:,} tasks."
                return Checklist(found.head, [], [Fault(number, message)])
            entry, after = _titled(match[4], number, match.start(4))
            depth = len(match[1].expandtabs(4))
            # One stray space does not nest, in Markdown either.
            ancestors = [each for each in ancestors if each[0] + 1 < depth]
            entry.parent = ancestors[-1][1] if ancestors else None
            entry.done = match[3].lower() == "x"
            ancestors.append((depth, len(entries)))
            numbers.setdefault(match[2] or "", []).append(len(entries))
            references.append((len(entries), number, after))
            entries.append(entry)
            texts.append((into := [], []))
        elif plain and not (entries or found.head) and (match := _HEADING.fullmatch(line)):
            found.head, _ = _titled(match[1], number, match.start(1))
            intro.clear()
        elif entries and line[:1].strip() and not line.startswith(">") and not _LABEL.match(line):
            into = None
            found.faults.append(_stray(number))
        elif plain and entries and into is not None and (match := _LABEL.fullmatch(line)):
            if match[1].lower() == "after":
                references.append((len(entries) - 1, number, match[2]))
            else:
                into = texts[-1][1]
                into.append(f"> {match[2].strip()}")
        elif into is not None:
            into.append(line)
        elif line.strip():
            found.faults.append(_stray(number))
    if found.head:
        found.head.description = _unquoted(intro)
    for entry, (description, criteria) in zip(entries, texts, strict=True):
        entry.description, entry.criteria = _unquoted(description), _unquoted(criteria)
    _link(found, references, numbers)
    return found


def _stray(line: int) -> Fault:
    message = "This line is no part of the plan. Begin it with - [ ], or indent it below a task."
    return Fault(line, message, "warning")


def _link(
    found: Checklist, references: list[tuple[int, int, str]], numbers: dict[str, list[int]]
) -> None:
    entries = found.entries
    exact = {key: places for key, places in numbers.items() if key}
    for place, entry in enumerate(entries):
        exact.setdefault(entry.title.casefold(), []).append(place)
        if entry.id and exact.setdefault(entry.id, [place]) != [place]:
            message = f"{entry.id} is listed twice. Remove the id to make this a new task."
            found.faults.append(Fault(entry.line, message))
        if not entry.title:
            found.faults.append(Fault(entry.line, "A task needs a title."))
    for place, line, text in references:
        whole = " ".join(text.casefold().split())
        for part in [whole] if whole in exact else re.split("[,;]", whole):
            name = part.strip() if part.strip() in exact else part.strip(" \"'`#.")
            if not name:
                continue
            matches: list[int | str] = [*exact.get(name, [])] or [name] * is_id(name)
            matches = matches or [
                n for n, e in enumerate(entries) if n != place and name in e.title.casefold()
            ]
            if len(matches) != 1:
                how = "names more than one task" if matches else "names no task in this file"
                found.faults.append(Fault(line, f"after: {name!r} {how}. Use a title or an id."))
            elif matches[0] not in entries[place].after:
                entries[place].after.append(matches[0])
    waits = {
        place: [n for n in (*entry.after, entry.parent) if isinstance(n, int)]
        for place, entry in enumerate(entries)
    }
    try:
        graphlib.TopologicalSorter(waits).prepare()
    except graphlib.CycleError as error:
        cycle = [entries[place] for place in reversed(error.args[1])]
        path = " -> ".join(entry.title for entry in cycle)
        found.faults.append(Fault(cycle[0].line, f"That would make a cycle: {path}."))


def meaning(text: str) -> object:
    """Equal for two files that say the same, in whatever order and layout."""
    found = read(text)
    names = [entry.id or entry.title for entry in found.entries]
    said = {
        names[place]: (
            *(entry.title, entry.done, entry.description, entry.criteria),
            entry.parent is not None and names[entry.parent],
            {names[n] if isinstance(n, int) else n for n in entry.after},
        )
        for place, entry in enumerate(found.entries)
    }
    errors = [fault for fault in found.faults if fault.severity == "error"]
    return found.head and (found.head.title, found.head.description), said, errors
