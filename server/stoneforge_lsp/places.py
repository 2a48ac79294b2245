"""From a TODO comment, a selection or another tool's diagnostic to the words of a task."""

import re
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from stoneforge.operations.views.sheet import fenced, short
from stoneforge.smithy.delegating import title_for
from stoneforge.storage.git import Git
from stoneforge_lsp import anchors, comments
from stoneforge_lsp.anchors import Source
from stoneforge_lsp.buffers import Buffer

AROUND = 8
MOST_LINES = 200
Count = Annotated[int, Meta(ge=0)]


class Position(Struct, frozen=True):
    line: Count
    character: Count = 0


class Range(Struct, frozen=True):
    start: Position
    end: Position


class Diagnostic(Struct, frozen=True):
    message: str
    range: Range | None = None
    source: str | None = None
    code: str | int | None = None


class Place(Struct, frozen=True):
    uri: str
    range: Range | None = None
    diagnostic: Diagnostic | None = None


class Spot(NamedTuple):
    buffer: Buffer
    kind: Literal["comment", "diagnostic", "selection", "file"]
    first: int
    last: int
    words: str
    """What the comment or the diagnostic says."""


def lines_of(range: Range) -> tuple[int, int]:
    """A selection that ends at the start of a line does not hold that line."""
    first, end = range.start.line, range.end
    return first, max(first, end.line - (end.character == 0))


def spot_of(buffer: Buffer, place: Place) -> Spot:
    said = place.diagnostic
    range = (said.range if said else None) or place.range
    first, last = (min(n, len(buffer.lines) - 1) for n in (lines_of(range) if range else (0, 0)))
    if said:
        tool = " ".join(str(each) for each in (said.source, said.code) if each)
        # The journal is shared, and holds no path of this machine.
        message = said.message[:10_000].replace(f"{buffer.top}/", "")
        return Spot(buffer, "diagnostic", first, last, f"{message} ({tool})" if tool else message)
    if range and (todo := comments.todo_in(buffer.line(first))):
        more = comments.continuation(buffer.lines, first, todo)
        words = " ".join([todo.text, *more]).strip()
        return Spot(buffer, "comment", first, max(last, first + len(more)), words)
    return Spot(buffer, "selection" if range else "file", first, last, "")


def where(spot: Spot) -> str:
    if spot.kind == "file":
        return spot.buffer.name
    return f"{spot.buffer.name}:{spot.first + 1}" + f"-{spot.last + 1}" * (spot.last > spot.first)


def title(spot: Spot) -> str:
    if spot.kind == "diagnostic":
        return title_for(f"Fix {spot.buffer.path.name}: {short(spot.words, 300)}")
    sentence = re.split(r"(?<=\w\w\w)\.\s+(?=[A-Z])", spot.words)[0].removesuffix(".")
    return title_for(short(sentence, 300) or f"Look at {where(spot)}")


async def describe(spot: Spot, *, to_do: bool = True) -> tuple[str, Source]:
    """The place in words, with the lines as the buffer has them, and how to find it again."""
    buffer = spot.buffer
    # An ignored file may hold secrets, so nothing but what was pointed at leaves it.
    shared = not (buffer.folder.workspace.checkout and await _is_ignored(buffer))
    around = AROUND * (shared and spot.kind != "selection")
    start = max(0, spot.first - around)
    lines = buffer.lines[start : min(spot.last + 1, spot.first + MOST_LINES) + around]
    text = "\n".join(line[: comments.LONGEST] for line in lines).strip("\n")
    excerpt = fenced(text, re.sub(r"\W", "", buffer.path.suffix))
    intro = {
        "comment": f"This comes from the comment at {where(spot)}. Remove that comment once it "
        "is done. If your copy lacks it, it was not committed yet.",
        "diagnostic": f"The editor reports this at {where(spot)}.",
        "selection": f"This is about {where(spot)}.",
        "file": f"This is about {where(spot)}.",
    }[spot.kind if to_do or spot.kind != "comment" else "selection"]
    parts = (spot.words, intro, excerpt * (spot.kind != "file"))
    source = anchors.remember(buffer, spot.first, neighbours=shared)
    return "\n\n".join(filter(None, parts)), Source(buffer.name) if spot.kind == "file" else source


async def _is_ignored(buffer: Buffer) -> bool:
    git = Git(buffer.top)
    return (await git("check-ignore -z --stdin", stdin=[f"./{buffer.name}"], check=False)).ok
