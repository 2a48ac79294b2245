"""What has changed since a cursor, and whether this clone wrote it."""

import msgspec
from msgspec import Struct

from stoneforge.storage.cache import Database


class Change(Struct, frozen=True, rename="camel", gc=False):
    """One line of the journal. For an edge, `id` is the blocked end and `other` the blocker."""

    id: str
    type: str
    local: bool
    actor: str | None
    """These three are known for local changes only. `fields` are top-level JSON names."""
    created: bool
    fields: tuple[str, ...]
    other: str | None

    @property
    def edge(self) -> bool:
        return self.other is not None


class Changes(Struct, frozen=True):
    cursor: int
    items: list[Change]


def cursor(db: Database) -> int:
    return int(db.execute("SELECT cursor FROM state").fetchone()[0])


def written_here(db: Database, id: str) -> bool:
    foreign = "SELECT 1 FROM lines WHERE subject = ? AND local_actor IS NULL LIMIT 1"
    return not db.execute(foreign, (id,)).fetchall()


def since(db: Database, start: int) -> Changes:
    end = cursor(db)
    rows = db.execute(
        "SELECT subject, type, local_actor, changed FROM lines WHERE offset >= ? ORDER BY offset",
        # A cursor past the end is from a journal that is gone, so everything is news.
        (start if start <= end else 0,),
    )
    items = []
    for subject, kind, actor, changed in rows:
        id, *edge = subject.split(" ")
        paths = msgspec.json.decode(changed) if changed else ()
        fields = tuple(dict.fromkeys(path.partition("/")[0] for path in paths))
        local = actor is not None
        other = edge[1] if edge else None
        items.append(Change(id, kind, local, actor, local and changed is None, fields, other))
    return Changes(end, items)
