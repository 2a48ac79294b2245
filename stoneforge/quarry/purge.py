"""Erasing an element for good. It is the one thing that rewrites the journal and the sync files."""

import os
import re
import shutil
from pathlib import Path

from msgspec import Struct

from stoneforge.core.codec import to_element
from stoneforge.core.elements import Element
from stoneforge.core.errors import ErrorCode, StoneforgeError
from stoneforge.core.lines import PURGED, parse_line
from stoneforge.core.timestamps import now
from stoneforge.quarry import lookup, search
from stoneforge.quarry.editing import Editor
from stoneforge.storage.checkout import operation_in
from stoneforge.storage.draft import Draft, Edit
from stoneforge.storage.importing import BOM
from stoneforge.storage.projection import lines_of
from stoneforge.storage.store import Store


class Purged(Struct, frozen=True):
    ids: list[str]
    """The element, and the documents that held its text."""
    lines: int


def purge(store: Store, id: str, actor: str) -> Purged:
    if operation := operation_in(store.workspace.git_dir):
        raise StoneforgeError(ErrorCode.SYNC_CONFLICT, f"Finish the git {operation}, then purge.")
    ids = _with_documents(store, lookup.get(store.db, id, Element, deleted=True).id)
    # The markers come first: if we are cut short, purging again finds them and finishes.
    _mark(store, ids, actor)
    spans = [
        span
        for id in ids
        for span in store.db.execute(
            "SELECT offset, length FROM lines WHERE subject = ? AND type != ?", (id, PURGED)
        )
    ]
    for file in store.files.readable():
        store.files.check_writable(file)
        _erase_from(file, ids)
    store.journal.erase(spans)
    shutil.rmtree(store.workspace.views_dir, ignore_errors=True)
    _erase_from_cache(store, [offset for offset, _ in spans])
    store.catch_up()
    return Purged(ids, len(spans))


def _with_documents(store: Store, id: str) -> list[str]:
    ids = {id: None}
    for line in lines_of(store.db, store.journal, id):
        erased = line.record.get("documents") if line.value.type == PURGED else None
        for reference in erased if isinstance(erased, list) else [lookup.text_id(line.value)]:
            if not isinstance(reference, str):
                continue
            others = "SELECT 1 FROM elements WHERE ref = ? AND id != ? AND NOT deleted"
            shared = store.db.execute(others, (reference, id)).fetchall()
            if not shared and lookup.find(store.db, reference, Element, deleted=True):
                ids[reference] = None
    return list(ids)


def _mark(store: Store, ids: list[str], actor: str) -> None:
    draft, at = Draft(store), now()
    for id in ids:
        lines = lines_of(store.db, store.journal, id)
        # The writes that these lines were part of can never be whole again.
        revisions = [line.rev for line in lines if line.rev and line.value.type != PURGED]
        batches = {rev.batch[0] for rev in revisions if rev.batch}
        markers = [line for line in lines if line.value.type == PURGED]
        if markers and batches <= {b for line in markers if line.rev for b in line.rev.waives}:
            continue
        Editor(draft, actor).remove_edges(id)
        marker = {"id": id, "type": PURGED, "createdAt": at, "updatedAt": at, "createdBy": actor}
        record = marker | {"deletedAt": at} | ({"documents": ids[1:]} if id == ids[0] else {})
        draft.edits.append(Edit(to_element(record), record, actor, waives=tuple(sorted(batches))))
    draft.commit()


def _erase_from_cache(store: Store, offsets: list[int]) -> None:
    """The elements' own rows already hold nothing but their markers."""
    with store.transaction():
        for table in ("lines", "unexported"):
            store.db.executemany(f"DELETE FROM {table} WHERE offset = ?", zip(offsets))
        store.db.execute("DELETE FROM bad_lines")
        store.db.execute("UPDATE state SET files = ''")
        search.forget_index(store.db)
    store.cache.scrub()


def _erase_from(file: Path, ids: list[str]) -> None:
    names = b"|".join(re.escape(id.encode()) for id in ids)
    mentions = re.compile(rb'"id"\s*:\s*"(?:%s)"' % names, re.IGNORECASE).search
    rewritten = file.with_suffix(".purging")
    try:
        with file.open("rb") as source, rewritten.open("wb") as target:
            target.writelines(raw for raw in source if not (mentions(raw) and _is_about(raw, ids)))
            target.flush()
            os.fsync(target.fileno())
        rewritten.replace(file)
    finally:
        rewritten.unlink(missing_ok=True)


def _is_about(raw: bytes, ids: list[str]) -> bool:
    try:
        line = parse_line(raw.removeprefix(BOM).strip())
    except StoneforgeError:
        return True  # A torn or mistyped copy holds the secret just as well.
    return line.subject in ids and line.value.type != PURGED
