"""Reading upstream's `stoneforge.db`, which may be the only complete copy of a workspace."""

import logging
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import msgspec

from stoneforge.core.codec import Record
from stoneforge.core.errors import ErrorCode, StoneforgeError
from stoneforge.core.fields import differing, pointer, split
from stoneforge.core.fold import fold, next_clock
from stoneforge.core.lines import FORMAT, Line, Revision, parse_line, seal, unsealed
from stoneforge.storage.cache import Database
from stoneforge.storage.journal import Origin
from stoneforge.storage.policy import Notary
from stoneforge.storage.projection import Projection

log = logging.getLogger(__name__)

_ACTOR = "stoneforge.db"
_ELEMENTS = """
SELECT id, type, created_at, updated_at, created_by, deleted_at, data,
    (SELECT json_group_array(tag) FROM tags WHERE element_id = id)
FROM elements
"""
_EDGES = "SELECT blocked_id, blocker_id, type, created_at, created_by, metadata FROM dependencies"


def read_database(cache: Projection, path: Path, notary: Notary | None) -> None:
    # Even a read-only connection may write beside a database, so we open a copy.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy.db")
        for suffix in ("", "-wal", "-journal"):
            if Path(f"{path}{suffix}").exists():
                shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
        with closing(sqlite3.connect(copy)) as source:
            lines = _lines(source, cache, path)
            while chunk := list(islice(lines, 2000)):
                taken = [new for line in chunk if (new := _outranking(cache, line))]
                objections = notary.objections(cache, taken) if notary else {}
                if taken := [line for line in taken if line.digest not in objections]:
                    cache.apply(cache.journal.append(Origin.OTHER, taken))


def _lines(source: Database, cache: Projection, path: Path) -> Iterator[Line]:
    try:
        for record in _records(source, cache):
            try:
                yield parse_line(msgspec.json.encode(record))
            except StoneforgeError as error:
                log.warning("%s: %s was not read. %s", path, record.get("id", "An edge"), error)
    except (sqlite3.Error, msgspec.DecodeError) as error:
        raise StoneforgeError(
            ErrorCode.IMPORT_FAILED,
            f"{path} cannot be read ({error}). Repair it, or move it away to go on without it.",
        ) from None


def _records(source: Database, cache: Projection) -> Iterator[Record]:
    tables = {name for (name,) in source.execute("SELECT name FROM sqlite_master")}
    if not tables:
        return
    beneath = dict(source.execute("SELECT element_id, previous_status FROM blocked_cache"))
    for id, kind, created, updated, creator, deleted, data, tags in source.execute(_ELEMENTS):
        common = {"id": id, "type": kind, "createdAt": created, "updatedAt": updated}
        record: Record = common | {"createdBy": creator, "tags": [], "metadata": {}}
        record |= msgspec.json.decode(data, type=Record)
        if set(record["tags"]) != set(tagged := msgspec.json.decode(tags)):
            record["tags"] = tagged
        if deleted:
            record.setdefault("deletedAt", deleted)
        if record.get("status") == "blocked":
            record["status"] = beneath.get(id) or "open"
        yield record
    live = set()
    for *edge, metadata in source.execute(_EDGES):
        live.add(tuple(edge[:3]))
        yield _edge(*edge) | (
            {"metadata": m} if (m := msgspec.json.decode(metadata or "{}")) else {}
        )
    # Absence is never deletion, but upstream's event log says what was removed since the export.
    removals = "SELECT element_id, old_value, created_at FROM events WHERE event_type = ?"
    for id, old, at in source.execute(removals, ("dependency_removed",)):
        was = msgspec.json.decode(old or "{}", type=Record)
        exported = cache.db.execute(
            "SELECT blocked, blocker, type, created_at, created_by FROM edges "
            "WHERE (blocked, type, blocker) = (?, ?, ?) AND created_at <= ?",
            (id, was.get("type"), was.get("blockerId"), at),
        ).fetchone()
        if exported and exported[:3] not in live:
            yield _edge(*exported) | {"deletedAt": at}


def _edge(*values: str) -> Record:
    return dict(
        zip(("blockedId", "blockerId", "type", "createdAt", "createdBy"), values, strict=True)
    )


def _outranking(cache: Projection, line: Line) -> Line | None:
    """The line in a form that beats upstream's own export, and nothing that we wrote since."""
    known = cache.lines_of(line.subject)
    if any(other.digest == line.digest for other in known) and len(known) == 1:
        return None
    if not (plain := [other for other in known if not other.rev]):
        return None if known else line
    exported = fold(plain)
    if not (changed := differing(split(exported.record), split(line.record))):
        return None
    writer, parents = line.digest[:8], tuple(head.hash for head in exported.heads)
    clock, names = next_clock(exported.heads, writer), tuple(map(pointer, changed))
    revised = seal(
        unsealed(line.record, Revision(FORMAT, _ACTOR, line.at, writer, clock, parents, names))
    )
    return None if any(other.hash == revised.hash for other in known) else revised
