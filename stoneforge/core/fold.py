"""The state of an element or edge: a pure function of the set of its lines.

A revision beats its ancestors. Concurrent ones merge field by field, and on one field a
tombstone wins, then closed, then the newer, then the hash. Nothing here reads the clock.
"""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

from stoneforge.core.codec import Record, to_edge, to_element
from stoneforge.core.edges import Edge
from stoneforge.core.elements import Element
from stoneforge.core.errors import StoneforgeError
from stoneforge.core.fields import (
    ABSENT,
    FieldPath,
    Fields,
    differing,
    join,
    pointer,
    same,
    shown,
    split,
)
from stoneforge.core.lines import PURGED, Line
from stoneforge.core.timestamps import after


class Conflict(Struct, frozen=True, rename="camel"):
    """Two edits of one field, neither made in sight of the other."""

    field: str
    kept: Any
    lost: Any
    lost_revision: str


class State(Struct, frozen=True):
    value: Element | Edge
    body: bytes
    heads: list[Line]
    conflicts: list[Conflict] = []

    @property
    def record(self) -> Record:
        record: Record = msgspec.json.decode(self.body)
        return record


class Ancestry:
    """One subject's distinct lines, each after its ancestors, whatever order they came in."""

    def __init__(self, lines: Iterable[Line]) -> None:
        distinct = {line.hash: line for line in sorted(lines, key=lambda line: line.digest)}
        adopted = {line.rev.adopts for line in distinct.values() if line.rev}
        # Upstream's lines name no ancestors, so each is taken to follow those that it outranks.
        plain = [line for line in distinct.values() if not line.rev and line.hash not in adopted]
        revised = [line for line in distinct.values() if line.rev]
        self.lines = sorted(plain, key=_rank) + sorted(revised, key=lambda r: (_age(r), r.hash))
        self._before: list[int] = []  # for each line, a bit for each ancestor
        self._gapped: set[int] = set()
        places: dict[str, int] = {}
        for place, line in enumerate(self.lines):
            if not line.rev:
                direct = [place - 1] if place else []
            else:
                direct = [places[parent] for parent in line.rev.parents if parent in places]
                if len(direct) < len(line.rev.parents):
                    self._gapped.add(place)
                    direct += [p for p in range(place) if _clock_covers(line, self.lines[p])]
            mask = 0
            for parent in direct:
                mask |= self._before[parent] | 1 << parent
            self._before.append(mask)
            places[line.hash] = place

    def before(self, place: int) -> State | None:
        """The state that a line's author saw."""
        mask = self._before[place]
        nearest = mask.bit_length() - 1
        if mask and mask == self._before[nearest] | 1 << nearest:
            return self.state([nearest])
        return self.state(p for p in range(place) if mask >> p & 1) if mask else None

    def latest(self, places: Iterable[int]) -> list[int]:
        """Those of `places` that no other descends from, the winner first."""
        places, covered = list(places), 0
        for place in places:
            covered |= self._before[place]
        tips = [place for place in places if not covered >> place & 1]
        return sorted(tips, key=lambda place: _rank(self.lines[place]), reverse=True)

    def state(self, places: Iterable[int]) -> State:
        places = list(places)
        tips = self.latest(places)
        heads = [self.lines[place] for place in tips]
        best = heads[0]
        if len(heads) == 1 or any(head.value.type != best.value.type for head in heads):
            return State(best.value, best.body, heads, self._overruled(tips[0]))
        record, conflicts = self._merge(places, tips)
        try:
            if isinstance(best.value, Edge):
                return State(to_edge(record), msgspec.json.encode(record), heads, conflicts)
            # Later than every head, so that whoever read one of them can tell it has changed.
            record["updatedAt"] = after(max(head.at for head in heads), len(heads) - 1)
            record = {key: record[key] for key in best.record | record if key in record}
            return State(to_element(record), msgspec.json.encode(record), heads, conflicts)
        except StoneforgeError:
            return State(best.value, best.body, heads, conflicts)

    def _merge(self, places: list[int], tips: list[int]) -> tuple[Record, list[Conflict]]:
        fields = {place: split(self.lines[place].record) for place in places}
        written = {place: self._written(place, fields) for place in places}
        merged = dict(fields[tips[0]])
        disputed = [path for tip in tips[1:] for path in differing(merged, fields[tip])]
        conflicts = []
        sources: dict[FieldPath, Line] = {}
        for path in dict.fromkeys(disputed):
            name = pointer(path)
            winner, *losers = self.latest(p for p in places if name in written[p]) or tips
            merged[path] = kept = fields[winner].get(path, ABSENT)
            sources[path] = self.lines[winner]
            for loser in losers:
                conflicts += _conflict(path, kept, fields[loser], self.lines[loser])
        record, homeless = join({p: value for p, value in merged.items() if value is not ABSENT})
        for path in homeless:
            conflicts += _conflict(path, ABSENT, merged, sources.get(path, self.lines[tips[0]]))
        return record, conflicts

    def _written(self, place: int, fields: dict[int, Fields]) -> set[str]:
        """The fields that a line set. It also answers for any missing lines just before it."""
        rev = self.lines[place].rev
        stated = set(rev.changed) if rev else set()
        if rev and rev.parents and place not in self._gapped:
            return stated
        nearest = fields.get(self._before[place].bit_length() - 1, {})
        return stated | {pointer(path) for path in differing(nearest, fields[place])}

    def _overruled(self, place: int) -> list[Conflict]:
        """What one of upstream's lines overrode in another that is not older than it."""
        line, previous = self.lines[place], self.lines[place - 1]
        if line.rev or place == 0 or previous.at < line.at:
            return []
        kept, lost = split(line.record), split(previous.record)
        paths = differing(lost, kept)
        return [c for p in paths for c in _conflict(p, kept.get(p, ABSENT), lost, previous)]


def fold(lines: Iterable[Line]) -> State:
    ancestry = Ancestry(surviving(lines))
    return ancestry.state(range(len(ancestry.lines)))


def surviving(lines: Iterable[Line]) -> list[Line]:
    """All the lines, unless the element was purged: then only those that say so."""
    lines = list(lines)
    return [line for line in lines if line.value.type == PURGED] or lines


def next_clock(parents: Iterable[Line], writer: str) -> dict[str, int]:
    clock: dict[str, int] = {}
    for parent in parents:
        for name, count in parent.clock.items():
            clock[name] = max(count, clock.get(name, 0))
    return clock | {writer: clock.get(writer, 0) + 1}


def _conflict(path: FieldPath, kept: Any, fields: Fields, loser: Line) -> list[Conflict]:
    kept, lost = shown(path, kept), shown(path, fields.get(path, ABSENT))
    if path == ("createdAt",) or same(kept, lost):
        return []
    return [Conflict(pointer(path), kept, lost, loser.hash)]


def _rank(line: Line) -> tuple[bool, bool, str, str]:
    status = getattr(line.value, "status", None)
    deleted = line.value.deleted_at is not None or status == "tombstone"
    return deleted, status == "closed", line.at, line.hash


def _age(line: Line) -> int:
    return sum(line.clock.values())


def _clock_covers(later: Line, earlier: Line) -> bool:
    counts = earlier.clock.items()
    return earlier.clock != later.clock and all(later.clock.get(w, 0) >= n for w, n in counts)
