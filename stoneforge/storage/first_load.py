"""Filling an empty cache, which need not look anything up until it is full."""

from collections.abc import Iterable, Iterator

from stoneforge.storage.cache import Database, json_list, page_cache

# Their keys come in no order, or change with each revision, so sorting them once is far cheaper.
_POSTPONED = (
    "lines_by_subject",
    "lines_by_batch",
    "edges_by_blocker",
    "by_age",
    "by_status",
    "by_ref",
)
_AT_ONCE = 2000


class FirstLoad:
    """Lives inside one transaction, so no one else sees the cache without its indexes."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._met: set[int] = set()
        self.unfolded: set[str] = set()
        """Subjects whose state takes all their lines to tell. Those cannot be looked up yet."""
        self._indexes = db.execute(
            "SELECT name, sql FROM sqlite_master WHERE name IN (SELECT value FROM json_each(?))",
            (json_list(_POSTPONED),),
        ).fetchall()
        for name, _ in self._indexes:
            db.execute(f"DROP INDEX {name}")

    def meet(self, subjects: Iterable[str]) -> None:
        self._met.update(map(hash, subjects))

    def met_among(self, subjects: list[str]) -> list[str]:
        """A chance match of hashes only sends a subject the careful way."""
        return [subject for subject in subjects if hash(subject) in self._met]

    def make_indexes(self) -> None:
        # SQLite sorts this much at a time and merges the runs, if it may keep them in a file.
        # Runs that fit the processor's cache take half the time of one long one.
        with page_cache(self._db, 2):
            for _, sql in self._indexes:
                self._db.execute(sql)

    def to_fold(self) -> Iterator[list[str]]:
        subjects = sorted(self.unfolded)
        return (subjects[n : n + _AT_ONCE] for n in range(0, len(subjects), _AT_ONCE))
