"""A write in the making. Its changes show in an open cache transaction that is never committed.

On commit they go to the journal, and reach the cache from there like any other record.
"""

import msgspec
from msgspec import Struct

from stoneforge.core.codec import Record
from stoneforge.core.edges import Edge
from stoneforge.core.elements import Element
from stoneforge.core.fields import differing, pointer, split
from stoneforge.core.fold import fold, next_clock
from stoneforge.core.ids import random_token
from stoneforge.core.lines import (
    FORMAT,
    PURGED,
    Line,
    Revision,
    parse_line,
    seal,
    subject_of,
    unsealed,
)
from stoneforge.core.timestamps import now
from stoneforge.storage.cache import Database, json_list
from stoneforge.storage.policy import Notary
from stoneforge.storage.projection import Projection
from stoneforge.storage.store import Store


class Edit(Struct, frozen=True):
    value: Element | Edge
    record: Record
    actor: str
    replaces: str = ""
    """The element's `updatedAt` before this edit."""
    restate: bool = False
    """Write a line even if nothing differs: to settle a conflict, or to sign."""
    waives: tuple[str, ...] = ()


class Draft:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.edits: list[Edit] = []
        self.open = True
        self.actor = ""
        """Who began it. A write inside it is theirs too, unless it names another."""
        self._shown = 0
        self._preview: Projection | None = None

    def view(self, derived: bool = True) -> Database:
        """The cache as it would be after the edits so far."""
        db = self.store.db
        if self._shown < len(self.edits):
            if self._preview is None:
                db.execute("BEGIN IMMEDIATE")
                self._preview = Projection(db, self.store.journal)
            fresh = {subject_of(edit.value): edit for edit in self.edits[self._shown :]}
            rows = [(edit.value, msgspec.json.encode(edit.record), "") for edit in fresh.values()]
            self._preview.put(rows, list(fresh))
            self._shown = len(self.edits)
        if derived and self._preview:
            self._preview.settle()
        return db

    def undo(self, kept: int) -> None:
        del self.edits[kept:]
        if self._shown > kept:
            self.drop_preview()

    def drop_preview(self) -> None:
        self.store.db.rollback()
        self._shown, self._preview = 0, None

    def commit(self, notary: Notary | None = None) -> None:
        self.drop_preview()
        cache = Projection(self.store.db, self.store.journal)
        latest = {subject_of(edit.value): edit for edit in self.edits}
        restated = {subject_of(edit.value) for edit in self.edits if edit.restate}
        at, writer = now(), self.store.journal.clone
        drafts = []
        for subject, edit in latest.items():
            heads, before = _current(cache, subject)
            changed = differing(split(before), split(edit.record)) if heads else []
            if edit.value.type == PURGED:
                changed = []  # Even a field's name may be the secret.
                restated.add(subject)
            if not (changed or subject in restated) and (heads or _never_was(edit)):
                continue
            parents = tuple(sorted(head.hash for head in heads))
            clock, names = next_clock(heads, writer), tuple(map(pointer, changed))
            revision = Revision(
                FORMAT, edit.actor, at, writer, clock, parents, names, None, edit.waives
            )
            drafts.append((edit.record, revision))
        if len(drafts) > 1:
            batch = random_token(10)
            drafts = [
                (record, msgspec.structs.replace(revision, batch=(batch, place, len(drafts))))
                for place, (record, revision) in enumerate(drafts)
            ]
        if drafts:
            notary = notary or self.store.policy().notary
            lines = notary.seal(cache, drafts) if notary else [seal(unsealed(*d)) for d in drafts]
            self.store.record(lines)


def _never_was(edit: Edit) -> bool:
    return isinstance(edit.value, Edge) and edit.value.deleted_at is not None


def _current(cache: Projection, subject: str) -> tuple[list[Line], Record]:
    """A subject's heads and state, without reading all its history where the cache knows them."""
    row = cache.db.execute("SELECT heads, body FROM elements WHERE id = ?", (subject,)).fetchone()
    if row is None:
        state = fold(lines) if (lines := cache.lines_of(subject)) else None
        return (state.heads, state.record) if state else ([], {})
    heads = row[0].split()
    spans = cache.db.execute(
        "SELECT offset, length FROM lines WHERE subject = ? "
        "AND coalesce(hash, digest) IN (SELECT value FROM json_each(?)) ORDER BY offset DESC",
        (subject, json_list(heads)),
    )
    found: dict[str, Line] = {}
    for span in spans:
        line = parse_line(cache.journal.read(*span))
        found[line.hash] = line
        if len(found) == len(heads):
            break
    spans.close()
    return list(found.values()), msgspec.json.decode(row[1])
