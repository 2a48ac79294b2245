"""What came in through git and needs a person: bad lines, conflicts, cycles and partial writes."""

from typing import Any

import msgspec
from msgspec import Struct

from stoneforge.core.edges import read_gate
from stoneforge.core.errors import StoneforgeError
from stoneforge.core.fold import Conflict
from stoneforge.quarry import graph
from stoneforge.storage.cache import Database, json_list
from stoneforge.storage.store import Store


class Problem(Struct, frozen=True, omit_defaults=True):
    kind: str
    """bad-line, rejected, purged, conflict, cycle, gate or incomplete."""
    message: str
    file: str | None = None
    line: int | None = None
    """Counted from 1."""
    ids: tuple[str, ...] = ()


def problems(db: Database) -> list[Problem] | None:
    """None if edges have arrived since `find_cycles` last ran."""
    (cycles,) = db.execute("SELECT cycles FROM state").fetchone()
    return None if cycles is None else with_cycles(db, msgspec.json.decode(cycles))


def find_cycles(store: Store) -> list[Problem]:
    cycles = graph.cycles(store.db)
    store.db.execute("UPDATE state SET cycles = ?", (json_list(cycles),))
    return with_cycles(store.db, cycles)


def with_cycles(db: Database, cycles: list[list[str]]) -> list[Problem]:
    found = [Problem(*row) for row in db.execute("SELECT * FROM bad_lines")]
    for cycle in cycles:
        message = (
            f"These wait for each other: {' -> '.join(cycle)}. Remove one of the dependencies."
        )
        found.append(Problem("cycle", message, ids=tuple(cycle)))
    waiting = db.execute(
        "SELECT DISTINCT id FROM held CROSS JOIN elements USING (id) "
        "WHERE type = 'task' AND NOT done"
    )
    for (id,) in waiting.fetchall():
        message = (
            f"{id} is held back, because only part of the write that made it has arrived. Pull "
            "both sync files, or run `sf doctor --fix` to take it as it is."
        )
        found.append(Problem("incomplete", message, ids=(id,)))
    return found + _unreadable_gates(db) + conflicts(db)


def _unreadable_gates(db: Database) -> list[Problem]:
    found = []
    for edge in graph.edges(db, "until IS NOT NULL AND until = '~'"):
        try:
            read_gate(edge.metadata)
        except StoneforgeError as error:
            found.append(
                Problem("gate", f"{edge.blocked_id} stays blocked. {error}", ids=(edge.blocked_id,))
            )
    return found


def conflicts(db: Database) -> list[Problem]:
    rows = db.execute(
        "SELECT subject, fields FROM conflicts "
        "WHERE NOT EXISTS (SELECT 1 FROM elements WHERE id = subject AND deleted)"
    )
    return [
        conflict_problem(subject, conflict)
        for subject, fields in rows
        for conflict in msgspec.json.decode(fields, type=list[Conflict])
    ]


def conflict_problem(subject: str, conflict: Conflict) -> Problem:
    message = (
        f"{conflict.field} of {subject} was changed in two places: kept {_brief(conflict.kept)}, "
        f"not {_brief(conflict.lost)}."
    )
    return Problem("conflict", message, ids=tuple(subject.split(" ")[::2]))


def _brief(value: Any) -> str:
    text = "nothing" if value is None else msgspec.json.encode(value).decode()
    return text if len(text) <= 80 else text[:79] + "…"
