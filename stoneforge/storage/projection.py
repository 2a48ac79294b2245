"""Journal records into cache rows. Writes, imports and rebuilds all come this one way."""

from typing import Any

import msgspec

from stoneforge.core.edges import BLOCKING, Edge, opens_at
from stoneforge.core.elements import Document, Element, Task
from stoneforge.core.fold import fold
from stoneforge.core.lines import PURGED, Line, parse_line
from stoneforge.core.rules import DONE
from stoneforge.storage.cache import Database, Insert, json_list
from stoneforge.storage.derived import Reach, derive
from stoneforge.storage.first_load import FirstLoad
from stoneforge.storage.journal import Entry, Journal, Origin

Row = tuple[Any, ...]
Projected = tuple[Element | Edge, bytes, str]
"""A value, its JSON, and the hashes of its heads."""

# The columns that derived state depends on come first.
_DECISIVE = ["id", "type", "status", "priority", "deleted", "done", "scheduled", "ephemeral"]
_COLUMNS = [
    *_DECISIVE,
    *("name", "created_at", "updated_at", "created_by", "assignee", "task_type", "tags"),
    *("ref", "source", "heads", "body"),
]
# Rows hold "" for null: sqlite3 binds a string several times faster than None.
_NULLABLE = ("status", "priority", "assignee", "task_type", "ref", "source")
_AS_IN_ROWS = ", ".join(f"coalesce({name}, '')" for name in _DECISIVE)
_REF = _COLUMNS.index("ref")
_EDGES = Insert("OR REPLACE INTO edges", "?, ?, ?, ?, ?, nullif(?, ''), nullif(?, '')")
_PLAIN_LINES = Insert("INTO lines (offset, length, subject, type, digest)", "?, ?, ?, ?, ?")
_REVISIONS = Insert(
    "INTO lines",
    "?, ?, ?, ?, ?, ?, nullif(?, ''), nullif(?, ''), ?, ?, ?, nullif(?, ''), nullif(?, '')",
)
_ELEMENTS = Insert(
    f"INTO elements ({', '.join(_COLUMNS)}, effective)",
    ", ".join("nullif(?, '')" if name in _NULLABLE else "?" for name in (*_COLUMNS, "priority")),
    "ON CONFLICT (id) DO UPDATE SET " + ", ".join(f"{c} = excluded.{c}" for c in _COLUMNS[1:]),
)
_FORGET_DERIVED = """
UPDATE elements SET effective = priority, blocked_until = '', ready_at = '~', in_ephemeral = 0
WHERE id = ? AND (effective, blocked_until, ready_at, in_ephemeral) IS NOT (priority, '', '~', 0)
"""


class Projection:
    """Lives for one transaction on the cache, which `settle` must end."""

    def __init__(self, db: Database, journal: Journal, load: FirstLoad | None = None) -> None:
        self.db = db
        self.journal = journal
        self._reach = Reach()
        self._load = load

    def lines_of(self, subject: str) -> list[Line]:
        self._end_load()
        return lines_of(self.db, self.journal, subject)

    def known(self, subjects: list[str]) -> dict[str, str | None]:
        """Those that have lines already, with their heads where new lines can simply follow."""
        has_lines = "EXISTS (SELECT 1 FROM lines WHERE subject = value)"
        if self._load:
            subjects, has_lines = self._load.met_among(subjects), "1"
        rows = self.db.execute(
            "SELECT value, (SELECT heads FROM elements WHERE id = value AND type != ?) "
            f"FROM json_each(?) WHERE {has_lines}",
            (PURGED, json_list(subjects)),
        )
        return dict(rows)

    def apply(self, entry: Entry) -> None:
        groups: dict[str, list[Line]] = {}
        for line in entry.lines:
            groups.setdefault(line.subject, []).append(line)
        known = self.known(list(groups))
        self._index(entry)
        if self._load:
            self._load.meet(groups)
        self.db.executemany("DELETE FROM conflicts WHERE subject = ?", [(s,) for s in known])
        projected: list[Projected] = []
        for subject, group in groups.items():
            last = group[-1]
            if (len(group) == 1 and subject not in known) or _extends(known, group):
                projected.append((last.value, last.body, last.hash))
            elif self._load:
                self._load.unfolded.add(subject)
            else:
                projected.append(self._refold(subject))
        self.put(projected, list(known))
        self.db.execute("UPDATE state SET cursor = ?", (entry.end,))
        if any(" " in subject for subject in groups):
            # An edge made here is checked first, so it can end a cycle but never close one.
            outdated = "cycles != '[]'" if entry.origin is Origin.LOCAL else "1"
            self.db.execute(f"UPDATE state SET cycles = NULL WHERE {outdated}")

    def put(self, projected: list[Projected], existing: list[str]) -> None:
        """Store these states. `existing` names the subjects that may have a row already."""
        elements, edges, removed = [], [], []
        reach = self._reach
        tracing = not reach.everything
        for value, body, heads in projected:
            if isinstance(value, Element):
                elements.append(_element_row(value, body, heads))
                continue
            row = _edge_row(value, body)
            if value.deleted_at:
                removed.append(row[:3])
            else:
                edges.append(row)
            if tracing and value.type in BLOCKING:
                reach.blocked.add(value.blocked_id)
                if value.type == "blocks":
                    reach.blockers.add(value.blocker_id)
        before = self.db.execute(
            f"SELECT {_AS_IN_ROWS}, ref FROM elements WHERE id IN (SELECT value FROM json_each(?))",
            (json_list(existing),),
        ).fetchall()
        previous = {row[0]: row[:-1] for row in before}
        changed = [row[0] for row in elements if previous.get(row[0]) != row[: len(_DECISIVE)]]
        if tracing:
            reach.changed.update(changed)
            named = (*changed, *(row[-1] for row in before), *(row[_REF] for row in elements))
            reach.documents.update(filter(None, named))
        _ELEMENTS(self.db, elements)
        self.db.executemany(_FORGET_DERIVED, [(id,) for id in changed if id in previous])
        _EDGES(self.db, edges)
        self.db.executemany("DELETE FROM edges WHERE (blocked, type, blocker) = (?, ?, ?)", removed)

    def settle(self) -> None:
        self._end_load()
        derive(self.db, self._reach)
        self._reach = Reach()

    def _end_load(self) -> None:
        if load := self._load:
            self._load = None
            load.make_indexes()
            for subjects in load.to_fold():
                self.put([self._refold(subject) for subject in subjects], subjects)

    def _refold(self, subject: str) -> Projected:
        state = fold(self.lines_of(subject))
        if state.conflicts:
            fields = msgspec.json.encode(state.conflicts)
            self.db.execute("INSERT INTO conflicts VALUES (?, ?)", (subject, fields))
        return state.value, state.body, " ".join(head.hash for head in state.heads)

    def _index(self, entry: Entry) -> None:
        plain, revised = [], []
        local = entry.origin is Origin.LOCAL
        for offset, line in zip(entry.offsets, entry.lines, strict=True):
            row = (offset, len(line.raw), line.subject, line.value.type, line.digest)
            if not (rev := line.rev):
                plain.append(row)
                continue
            batch = rev.batch or ("", 0, 0)
            actor = rev.actor if local else ""
            changed = json_list(rev.changed) if local and rev.parents else ""
            revised.append(
                (
                    *row,
                    rev.hash,
                    rev.adopts or "",
                    *batch,
                    1 if rev.signature else 0,
                    actor,
                    changed,
                )
            )
            if rev.batch:
                self._reach.arrived(*rev.batch)
            for waived in rev.waives:
                self.db.execute("INSERT OR IGNORE INTO waived VALUES (?)", (waived,))
                self._reach.waived.add(waived)
        _PLAIN_LINES(self.db, plain)
        _REVISIONS(self.db, revised)
        if entry.origin is not Origin.SYNC:
            self.db.executemany("INSERT INTO unexported VALUES (?)", [(o,) for o in entry.offsets])


def lines_of(db: Database, journal: Journal, subject: str) -> list[Line]:
    spans = db.execute("SELECT offset, length FROM lines WHERE subject = ?", (subject,))
    return [parse_line(raw) for span in spans if (raw := journal.read(*span).strip())]


def _extends(known: dict[str, str | None], group: list[Line]) -> bool:
    """Whether each line follows on from all that came before it, so that the last is the state."""
    stored = known.get(group[0].subject, "")
    if stored is None:
        return False
    heads = set(stored.split())
    for line in group:
        if line.value.type == PURGED or (line.rev and line.rev.adopts):
            return False
        if not heads.issubset(line.rev.parents if line.rev else ()):
            return False
        heads = {line.hash}
    return True


def _element_row(element: Element, body: bytes, heads: str) -> Row:
    priority: int | str = ""
    scheduled = assignee = task_type = source = ref = ""
    if isinstance(element, Task):
        kind, status, name = "task", str(element.status), element.title
        priority, task_type = element.priority, str(element.task_type)
        scheduled, assignee = element.scheduled_for or "", element.assignee or ""
        ref = element.description_ref or ""
    elif isinstance(element, Document):
        kind, status, name = "document", str(element.status), element.title or ""
    else:
        kind, status, name = element.type, str(getattr(element, "status", "") or ""), element.label
        ref = getattr(element, "description_ref", "") or getattr(element, "content_ref", "")
    place = element.metadata.get("source")
    if isinstance(place, dict) and isinstance(place.get("path"), str):
        source = place["path"]
    deleted = element.deleted_at is not None or status == "tombstone"
    return (
        element.id,
        kind,
        status,
        priority,
        1 if deleted else 0,
        1 if deleted or status in DONE else 0,
        scheduled,
        1 if kind == "workflow" and getattr(element, "ephemeral", False) else 0,
        name.casefold(),
        element.created_at,
        element.updated_at,
        element.created_by,
        assignee,
        task_type,
        "\n".join(("", *element.tags, "")) if element.tags else "",
        ref,
        source,
        heads,
        body.decode(),
        priority,
    )


def _edge_row(edge: Edge, body: bytes) -> Row:
    blocked, blocker = edge.blocked_id, edge.blocker_id
    if edge.type == "relates-to" and blocker < blocked:
        blocked, blocker = blocker, blocked
    until = opens_at(edge.metadata) if edge.type == "awaits" else ""
    whole = body.decode() if edge.metadata or type(edge) is not Edge else ""
    return blocked, str(edge.type), blocker, edge.created_at, edge.created_by, until, whole
