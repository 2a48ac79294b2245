"""The present state as upstream writes it: one line for each live element and edge."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from stoneforge.core.codec import decode_element, to_record
from stoneforge.core.elements import ELEMENT_TYPES
from stoneforge.core.ids import OPERATOR
from stoneforge.quarry import graph
from stoneforge.storage.cache import Database

_EPHEMERAL = """
SELECT id FROM elements WHERE type = 'workflow' AND ephemeral
UNION SELECT blocked FROM elements w CROSS JOIN edges e ON blocker = w.id
    WHERE w.type = 'workflow' AND w.ephemeral AND e.type = 'parent-child'
"""


def write_snapshot(db: Database, files: list[Path], include_ephemeral: bool) -> tuple[int, int]:
    hidden = set() if include_ephemeral else {id for (id,) in db.execute(_EPHEMERAL)}
    edges = (
        msgspec.json.encode(msgspec.structs.replace(edge, created_by=edge.created_by or OPERATOR))
        for edge in graph.edges(db, "1")
        if edge.blocked_id not in hidden and edge.blocker_id not in hidden
    )
    return _write(files[0], _elements(db, hidden)), _write(files[1], edges)


def _elements(db: Database, hidden: set[str]) -> Iterator[bytes]:
    present = [kind for (kind,) in db.execute("SELECT DISTINCT type FROM elements")]
    for kind in dict.fromkeys([*ELEMENT_TYPES, *present]):
        rows = db.execute(
            "SELECT id, created_by, CAST(body AS BLOB) FROM elements "
            "WHERE type = ? AND deleted = 0 ORDER BY created_at, id",
            (kind,),
        )
        for id, creator, body in rows:
            if id not in hidden:
                # Upstream requires what a line typed by hand may leave to our defaults.
                record = to_record(decode_element(body)) | msgspec.json.decode(body)
                yield msgspec.json.encode(record | {"createdBy": creator or OPERATOR})


def _write(path: Path, lines: Iterable[bytes]) -> int:
    count, unfinished = 0, path.with_suffix(".partial")
    try:
        with unfinished.open("wb") as file:
            for count, line in enumerate(lines, 1):  # noqa: B007
                file.write(line + b"\n")
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    return count
