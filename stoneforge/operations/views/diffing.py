"""Comparing and merging texts by line."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

OURS, THEIRS = "<<<<<<< yours", ">>>>>>> theirs"


class Hunk(NamedTuple):
    """`old[start:end]` became `new[new_start:new_end]`."""

    start: int
    end: int
    new_start: int
    new_end: int


def split_lines(text: str) -> list[str]:
    """As editors count them: a form feed ends no line, and a final newline begins one."""
    return re.split(r"\r\n|\r|\n", text) if "\r" in text else text.split("\n")


def typed_lines(text: str) -> list[str]:
    return split_lines(text.removeprefix("\ufeff"))


def trimmed(lines: Sequence[str]) -> str:
    """The text without the blank lines at its ends."""
    filled = [number for number, line in enumerate(lines) if line.strip()]
    return "\n".join(lines[filled[0] : filled[-1] + 1]) if filled else ""


def hunks(old: Sequence[str], new: Sequence[str]) -> list[Hunk]:
    if old == new:
        return []
    most = min(len(old), len(new))
    head = next((n for n in range(most) if old[n] != new[n]), most)
    tail = next((n for n in range(most - head) if old[-1 - n] != new[-1 - n]), most - head)
    matcher = SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
    return [
        Hunk(*(head + at for at in places))
        for kind, *places in matcher.get_opcodes()
        if kind != "equal"
    ]


def moved(line: int, changes: Sequence[Hunk]) -> int:
    """Where a line of the old text is in the new one; if it was replaced, where that begins."""
    shift = 0
    for hunk in changes:
        if line < hunk.start:
            break
        if line < hunk.end:
            return hunk.new_start
        shift = hunk.new_end - hunk.end
    return line + shift


def merge(base: str, ours: str, theirs: str) -> str:
    """Both sides' changes. Where they rewrote the same lines, both versions, between markers."""
    old, sides = base.split("\n") if base else [], [ours.split("\n"), theirs.split("\n")]
    if base in (ours, theirs) or ours == theirs:
        return theirs if ours == base else ours
    pending = sorted((hunk, side) for side in (0, 1) for hunk in hunks(old, sides[side]))
    result: list[str] = []
    done = 0
    while pending:
        group = [pending.pop(0)]
        start, end = group[0][0][:2]
        while pending and (pending[0][0].start < end or pending[0][0][:2] == (start, end)):
            group.append(pending.pop(0))
            end = max(end, group[-1][0].end)
        versions = []
        for side in (0, 1):
            if own := [hunk for hunk, whose in group if whose == side]:
                first, last = own[0], own[-1]
                span = slice(first.new_start - first.start + start, last.new_end + end - last.end)
                versions.append(sides[side][span])
        result += old[done:start]
        if versions[0] == versions[-1]:
            result += versions[0]
        elif start == end:
            result += versions[1] + versions[0]
        else:
            result += [OURS, *versions[0], "=======", *versions[1], THEIRS]
        done = end
    return "\n".join(result + old[done:])
