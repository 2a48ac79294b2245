"""A connection to the cache, which may be deleted, replaced or damaged at any moment."""

import gc
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar, cast

import aiosqlite
import msgspec

from stoneforge.storage.schema import SCHEMA, VERSION

T = TypeVar("T")
Database = sqlite3.Connection

_USUAL_SIZE = "PRAGMA cache_size = -6000"
"""6 MB of pages. More would only copy what the system caches, into a server that is mostly idle."""
_ROWS = 40
_DAMAGE = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CANTOPEN}
_DAMAGE_IN_DETAIL = {sqlite3.SQLITE_IOERR_SHORT_READ, sqlite3.SQLITE_READONLY_DBMOVED}


class Cache(aiosqlite.Connection):
    """Runs whole functions on aiosqlite's thread: one hop, however many statements they make.

    Everything but `run` and `close` is for those functions to call.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(lambda: sqlite3.connect(":memory:"), 64)
        self._path = path
        self._files = (str(path), f"{path}-wal")
        self._inodes: list[int] | None = None

    async def run(self, work: Callable[[], T]) -> T:
        return cast(T, await self._execute(work))  # type: ignore[no-untyped-call]

    @property
    def db(self) -> Database:
        return self._conn

    @property
    def attached(self) -> bool:
        return self._inodes == self._identify()

    @property
    def lost_its_log(self) -> bool:
        """The file that we have open is still there, but its write-ahead log was deleted."""
        database, log = self._identify()
        return self._inodes is not None and self._inodes[0] == database and self._inodes[1] != log

    def attach(self) -> bool:
        """Connect to the file now at the path, if there is one and it has our tables."""
        inodes = self._identify()
        if inodes == self._inodes:
            return True
        if not inodes[0] or self.lost_its_log or self._path.is_symlink():
            return False
        self._open("rw")
        if self.db.execute("PRAGMA user_version").fetchone()[0] != VERSION:
            return False
        self._inodes = self._identify()
        return True

    def recreate(self, journal: str, cursor: int) -> None:
        """Start from an empty cache. Only the holder of the write lock may.

        Nothing can be rolled back in it yet. After a failure it is unpublished, so is made again.
        """
        self._path.parent.mkdir(exist_ok=True)
        self._discard()
        self._open("rwc")
        self.db.executescript(
            "PRAGMA page_size = 8192; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
            f"PRAGMA temp_store = FILE; BEGIN; {SCHEMA}"
        )
        self.db.execute("INSERT INTO state (journal, cursor) VALUES (?, ?)", (journal, cursor))
        self.db.commit()

    def is_new_and_empty(self) -> bool:
        return not (self._inodes or self.db.execute("SELECT 1 FROM lines LIMIT 1").fetchall())

    def scrub(self) -> None:
        """Move to a copy that has no trace of deleted rows. Only the lock's holder may."""
        copy = self._path.with_suffix(".copy.db")
        _delete(copy)
        try:
            self.db.execute("VACUUM INTO CAST(? AS TEXT)", (os.fsencode(copy),))
            with closing(sqlite3.connect(copy)) as unpublished:
                unpublished.execute("PRAGMA user_version = 0")
            self._discard()
            copy.replace(self._path)
        finally:
            _delete(copy)
        self._open("rw")
        self.publish()

    def allow_rollback(self) -> None:
        self.db.execute("PRAGMA journal_mode = MEMORY").fetchall()

    def publish(self) -> None:
        """Let others use a recreated cache. Until now it had no log, which halves the writing."""
        self.db.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY; PRAGMA journal_mode = WAL;"
            f"PRAGMA user_version = {VERSION}"
        )
        self._inodes = self._identify()

    def _discard(self) -> None:
        self._swap(sqlite3.connect(":memory:"))
        _delete(self._path)

    def _open(self, mode: str) -> None:
        address = f"{self._path.as_uri()}?mode={mode}"
        self._swap(sqlite3.connect(address, uri=True, timeout=60, isolation_level=None))
        self.db.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY;"
            f"{_USUAL_SIZE}; PRAGMA journal_size_limit = 16000000"
        )

    def _swap(self, connection: Database) -> None:
        self._conn.close()
        self._connection, self._inodes = connection, None

    def _identify(self) -> list[int]:
        return [inode(name) for name in self._files]


class Insert(msgspec.Struct, frozen=True):
    """An INSERT that takes many rows to a statement, which `executemany` does not."""

    target: str
    row: str
    ending: str = ""

    def __call__(self, db: Database, rows: list[tuple[Any, ...]]) -> None:
        whole = len(rows) - len(rows) % _ROWS
        if whole:
            groups = (list(chain(*rows[n : n + _ROWS])) for n in range(0, whole, _ROWS))
            db.executemany(self._sql(_ROWS), groups)
        if rest := rows[whole:]:
            db.executemany(self._sql(1), rest)

    def _sql(self, count: int) -> str:
        return f"INSERT {self.target} VALUES {', '.join([f'({self.row})'] * count)} {self.ending}"


@contextmanager
def page_cache(db: Database, megabytes: int) -> Iterator[None]:
    (before,) = db.execute("PRAGMA cache_size").fetchone()
    db.execute(f"PRAGMA cache_size = -{megabytes}000")
    try:
        yield
    finally:
        db.execute(f"PRAGMA cache_size = {before}")


@contextmanager
def bulk(db: Database) -> Iterator[None]:
    """Room for indexes to stay in memory, and no collector passes over short-lived rows."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        with page_cache(db, 32):
            yield
    finally:
        if collecting:
            gc.enable()


def _delete(database: Path) -> None:
    for suffix in ("", "-wal", "-shm", "-journal"):
        Path(f"{database}{suffix}").unlink(missing_ok=True)


def inode(path: str | Path) -> int:
    try:
        return os.stat(path).st_ino
    except OSError:
        return 0


def is_damage(error: BaseException) -> bool:
    code = getattr(error, "sqlite_errorcode", 0)
    garbled = isinstance(error, sqlite3.OperationalError) and "decode to UTF-8" in str(error)
    return garbled or code & 0xFF in _DAMAGE or code in _DAMAGE_IN_DETAIL


def json_list(values: Iterable[object]) -> str:
    """Any number of values as one parameter, for `IN (SELECT value FROM json_each(?))`."""
    return msgspec.json.encode(list(values)).decode()
