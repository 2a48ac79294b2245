"""The store's part of `sf doctor`."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from stoneforge.core.edges import EdgeType
from stoneforge.core.elements import ELEMENT_TYPES, Element
from stoneforge.core.wording import listed
from stoneforge.quarry import lookup
from stoneforge.quarry.editing import Editor
from stoneforge.storage import layout
from stoneforge.storage.cache import Database
from stoneforge.storage.draft import Draft
from stoneforge.storage.store import Store
from stoneforge.storage.syncfiles import HOSTED_BYTES

if TYPE_CHECKING:
    from stoneforge.quarry.api import Quarry

_DANGLING = """
SELECT blocked FROM edges WHERE blocked NOT IN (SELECT id FROM elements)
UNION SELECT blocker FROM edges WHERE type != 'awaits' AND blocker NOT IN (SELECT id FROM elements)
UNION SELECT ref FROM elements WHERE ref IS NOT NULL AND ref NOT IN (SELECT id FROM elements)
"""
_SAME_NAMES = """
SELECT name || ' (' || group_concat(id, ', ') || ')' FROM elements
WHERE type = 'entity' AND deleted = 0 GROUP BY name HAVING count(*) > 1
"""


class Check(Struct, frozen=True):
    name: str
    status: Literal["ok", "warning", "error"]
    message: str


async def diagnose(quarry: Quarry, fix: bool) -> list[Check]:
    if fix:
        await quarry.engine.exclusively(lambda store: _mend(store, quarry.actor), rebuild=True)
    checks = await quarry.engine.exclusively(lambda store: list(_local_checks(store)))
    status = await quarry.sync.status(ask_git=False)
    if status.unexported and quarry.config.sync.auto_export:
        remedy = f"They wait because {status.waiting}" if status.waiting else "Run `sf sync`"
        message = f"The sync files lack {status.unexported:,} of this clone's lines. {remedy}."
        checks.append(Check("export", "warning", message))
    if status.offered:
        message = (
            f"This branch has {status.offered:,} new lines, and only {status.home_branch} is "
            "imported unasked. Run `sf import` to take them."
        )
        checks.append(Check("import", "warning", message))
    problems = await quarry.sync.problems()
    for problem in problems:
        place = f"{problem.file}:{problem.line}: " if problem.file else ""
        grave = problem.kind in ("bad-line", "cycle", "purged")
        checks.append(Check(problem.kind, "error" if grave else "warning", place + problem.message))
    if not problems:
        checks.append(Check("sync", "ok", "No bad lines, conflicts or cycles."))
    return checks


def _local_checks(store: Store) -> Iterator[Check]:
    db, workspace = store.db, store.workspace
    if _column(db, "PRAGMA quick_check") != ["ok"]:
        store.catch_up(rebuild=True)
        db = store.db
        yield Check("cache", "warning", "The cache was damaged, and has been rebuilt.")
    else:
        count = db.execute("SELECT count(*) FROM elements WHERE NOT deleted").fetchone()[0]
        yield Check("cache", "ok", f"{count:,} elements, on SQLite {sqlite3.sqlite_version}.")
    size = store.journal.size / 1e6
    yield Check("journal", "ok", f"{size:,.1f} MB in {workspace.journal_file}.")
    if workspace.git_dir and workspace.sync_dir.is_dir() and not layout.merges_by_union(workspace):
        message = "Merges of the sync files may conflict: .gitattributes lacks merge=union."
        yield Check("merging", "warning", f"{message} Run `sf doctor --fix`.")
    if not layout.is_local(workspace) and (large := store.files.larger_than(HOSTED_BYTES // 2)):
        message = f"{large}. GitHub refuses a file over 100 MiB; `sf sync` stops there too."
        yield Check("size", "warning", message)
    if missing := _column(db, _DANGLING):
        message = f"Referred to but not in the store, so blocking nothing: {listed(missing)}."
        yield Check("references", "warning", message)
    if unknown := sorted(set(_column(db, "SELECT DISTINCT type FROM edges")) - set(EdgeType)):
        yield Check(
            "edges", "warning", f"Dependency types that block nothing here: {listed(unknown)}."
        )
    types = _column(db, "SELECT DISTINCT type FROM elements WHERE deleted = 0")
    if unknown := sorted(set(types) - set(ELEMENT_TYPES)):
        yield Check(
            "types", "warning", f"Element types that are kept but not used: {listed(unknown)}."
        )
    if names := _column(db, _SAME_NAMES):
        yield Check("names", "warning", f"Entities share a name; use their ids: {listed(names)}.")
    if store.policy().notary:
        from stoneforge.quarry.identity import unsigned

        if subjects := unsigned(store):
            message = f"{len(subjects):,} elements and edges are unsigned, so a fresh clone"
            remedy = "in cryptographic mode would refuse them. Run `sf identity endorse`."
            yield Check("identity", "warning", f"{message} {remedy}")


def _mend(store: Store, actor: str) -> None:
    if store.workspace.sync_dir.is_dir():
        layout.write_git_files(store.workspace)
    draft = Draft(store)
    held = store.db.execute("SELECT id, group_concat(batch, ' ') FROM held GROUP BY id").fetchall()
    for id, batches in held:
        if element := lookup.find(store.db, id, Element):
            Editor(draft, actor).restate(element, waives=tuple(batches.split()))
    draft.commit()
    store.export_if_automatic()


def _column(db: Database, sql: str) -> list[str]:
    return [value for (value,) in db.execute(sql)]
