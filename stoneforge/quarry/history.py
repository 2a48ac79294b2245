"""Who changed what and when, read from an element's revisions."""

from contextlib import closing
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from stoneforge.core.edges import Edge
from stoneforge.core.elements import Document, Element
from stoneforge.core.fields import ABSENT, differing, pointer, shown, split
from stoneforge.core.fold import Ancestry, Conflict, State, surviving
from stoneforge.core.lines import PURGED, Line
from stoneforge.quarry import lookup
from stoneforge.storage.cache import Database
from stoneforge.storage.journal import Journal
from stoneforge.storage.projection import lines_of
from stoneforge.storage.workspace import Workspace


class FieldChange(Struct, frozen=True):
    field: str
    old: Any
    new: Any


class HistoryEntry(Struct, frozen=True):
    revision: str
    at: str
    actor: str
    action: str
    """created, updated, closed, reopened, deleted, purged, or dependency added/updated/removed."""
    changes: list[FieldChange]
    conflicts: list[Conflict]
    """The fields on which this revision lost to a concurrent one."""
    edge: Edge | None = None


def history(db: Database, workspace: Workspace, id: str) -> list[HistoryEntry]:
    element = lookup.get(db, id, Element, deleted=True)
    id, description = element.id, getattr(element, "description_ref", None)
    edges = db.execute(
        "SELECT DISTINCT subject FROM lines WHERE subject > ?1 || ' ' AND subject < ?1 || '!'",
        (id,),
    )
    entries: list[tuple[str, int, HistoryEntry]] = []
    with closing(Journal(workspace.journal_file)) as journal:
        for subject in (id, *(subject for (subject,) in edges.fetchall())):
            at = ""
            for entry in _entries(Ancestry(surviving(lines_of(db, journal, subject)))):
                # By time, except that a slow clock cannot put a revision before its ancestors.
                at = max(at, entry.at)
                entries.append((at if entries else "", len(entries), entry))
        if description and (lines := surviving(lines_of(db, journal, description))):
            edits = map(_as_description, _entries(Ancestry(lines))[1:])
            entries += [(e.at, len(entries) + n, e) for n, e in enumerate(edits) if e.changes]
    return [entry for _, _, entry in sorted(entries, key=lambda each: each[:2])]


def versions(db: Database, workspace: Workspace, id: str) -> list[Document]:
    current = lookup.get(db, id, Document)
    with closing(Journal(workspace.journal_file)) as journal:
        lines = Ancestry(lines_of(db, journal, current.id)).lines
    # Two clones may each have made a version with one number. Both are kept.
    found: dict[tuple[int, str], Document] = {}
    for line in lines:
        if isinstance(document := line.value, Document):
            found.setdefault((document.version, document.content), document)
    found.pop((current.version, current.content), None)
    return [*sorted(found.values(), key=lambda document: document.version), current]


def _as_description(entry: HistoryEntry) -> HistoryEntry:
    """An edit of a description's document, as a change of the element that it describes."""
    changes = [replace(c, field="description") for c in entry.changes if c.field == "content"]
    conflicts = [replace(c, field="description") for c in entry.conflicts if c.field == "content"]
    return replace(entry, action="updated", changes=changes, conflicts=conflicts)


def _entries(ancestry: Ancestry) -> list[HistoryEntry]:
    befores = [ancestry.before(place) for place in range(len(ancestry.lines))]
    states = [*befores, ancestry.state(range(len(ancestry.lines)))]
    lost: dict[str, dict[bytes, Conflict]] = {}
    for conflict in (conflict for state in states if state for conflict in state.conflicts):
        lost.setdefault(conflict.lost_revision, {})[msgspec.json.encode(conflict)] = conflict
    return [
        _entry(line, before, list(lost.get(line.hash, {}).values()))
        for line, before in zip(ancestry.lines, befores, strict=True)
    ]


def _entry(line: Line, before: State | None, conflicts: list[Conflict]) -> HistoryEntry:
    changes = []
    if before:
        old, new = split(before.record), split(line.record)
        for path in differing(old, new):
            was, became = (shown(path, fields.get(path, ABSENT)) for fields in (old, new))
            if was != became and (was, became) not in ((None, {}), ({}, None)):
                changes.append(FieldChange(pointer(path), was, became))
    # Upstream's lines say who created an element, but not who changed it.
    actor = line.rev.actor if line.rev else "unknown" if before else line.value.created_by
    edge = line.value if isinstance(line.value, Edge) else None
    return HistoryEntry(line.hash, line.at, actor, _action(line, before), changes, conflicts, edge)


def _action(line: Line, before: State | None) -> str:
    if isinstance(line.value, Edge):
        if line.value.deleted_at:
            return "dependency removed"
        return (
            "dependency updated" if before and not before.value.deleted_at else "dependency added"
        )
    if line.value.deleted:
        return "purged" if line.value.type == PURGED else "deleted"
    if before is None:
        return "created"
    was, became = (getattr(each.value, "status", None) == "closed" for each in (before, line))
    return "updated" if was == became else "closed" if became else "reopened"
