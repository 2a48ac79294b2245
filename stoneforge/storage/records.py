"""This machine's runtime data: typed records in one SQLite file that every process shares."""

from __future__ import annotations

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar

import aiosqlite
import msgspec

from stoneforge.core.errors import StoneforgeError
from stoneforge.storage.cache import json_list

FORMAT = 1
BELL = "runtime.bell"
"""Written after each commit. SQLite's own files change before a commit can be read."""

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS records (
    kind TEXT NOT NULL, id TEXT NOT NULL, scope TEXT NOT NULL, data BLOB NOT NULL,
    UNIQUE (kind, id)
);
CREATE INDEX IF NOT EXISTS records_by_scope ON records (kind, scope);
CREATE INDEX IF NOT EXISTS records_by_age ON records (kind);
PRAGMA user_version = {FORMAT};
"""


class Record(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """Stored under its class name and id, so renaming a subclass changes the format."""

    id: str

    @property
    def scope(self) -> str:
        """The one indexed value by which records of this kind can be selected."""
        return ""


R = TypeVar("R", bound=Record)


@cache
def _decoder(kind: type[Record]) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind)


class Reader:
    def __init__(self, db: aiosqlite.Connection) -> None:
        self._db = db

    async def _select(self, kind: type[R], clause: str, *values: object) -> list[R]:
        rows = await self._db.execute_fetchall(
            f"SELECT data FROM records WHERE kind = ? {clause}", (kind.__name__, *values)
        )
        decode = _decoder(kind).decode
        return [decode(data) for (data,) in rows]

    async def get(self, kind: type[R], id: str) -> R | None:
        return next(iter(await self._select(kind, "AND id = ?", id)), None)

    async def many(self, kind: type[R], ids: Iterable[str]) -> dict[str, R]:
        wanted = json_list(ids)
        found = await self._select(kind, "AND id IN (SELECT value FROM json_each(?))", wanted)
        return {record.id: record for record in found}

    async def all(self, kind: type[R], scope: str | None = None, last: int = -1) -> list[R]:
        """Records in the order they were first stored; with `last`, only that many newest."""
        scoped = () if scope is None else (scope,)
        clause = "AND scope = ? " * len(scoped) + "ORDER BY rowid DESC LIMIT ?"
        return (await self._select(kind, clause, *scoped, last))[::-1]

    async def ids(self, kind: type[Record]) -> list[str]:
        sql = "SELECT id FROM records WHERE kind = ?"
        return [id for (id,) in await self._db.execute_fetchall(sql, (kind.__name__,))]

    async def count(self, kind: type[Record]) -> int:
        sql = "SELECT count(*) FROM records WHERE kind = ?"
        [(count,)] = await self._db.execute_fetchall(sql, (kind.__name__,))
        return int(count)


class Transaction(Reader):
    """Reads and writes that no other process or task can interleave with."""

    async def put(self, *records: Record) -> None:
        await self._db.executemany(
            "INSERT INTO records VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE"
            " SET scope = excluded.scope, data = excluded.data WHERE data != excluded.data",
            [(type(r).__name__, r.id, r.scope, msgspec.json.encode(r)) for r in records],
        )

    async def delete(self, kind: type[Record], *ids: str) -> None:
        await self._db.executemany(
            "DELETE FROM records WHERE kind = ? AND id = ?", [(kind.__name__, id) for id in ids]
        )


class Records(Reader):
    def __init__(self, reads: aiosqlite.Connection, writes: aiosqlite.Connection, bell: Path):
        super().__init__(reads)
        self._writes = writes
        self._turn = asyncio.Lock()
        self.bell = bell
        self.listeners: set[Callable[[], None]] = set()
        """Called after each commit made through this object."""

    @classmethod
    @asynccontextmanager
    async def open(cls, directory: Path) -> AsyncIterator[Self]:
        directory.mkdir(parents=True, exist_ok=True)
        path = directory / "runtime.db"
        async with AsyncExitStack() as stack:
            reads, writes = [
                await stack.enter_async_context(
                    aiosqlite.connect(path, timeout=120, isolation_level=None)
                )
                for _ in range(2)
            ]
            try:
                [(version,)] = await writes.execute_fetchall("PRAGMA user_version")
                if version == 0:
                    from filelock import AsyncFileLock

                    # Switching to WAL ignores the busy timeout, so first openers take turns.
                    async with AsyncFileLock(directory / "runtime.lock"):
                        await writes.executescript(_SCHEMA)
            except sqlite3.Error as error:
                raise _failure(path, error) from error
            if version > FORMAT:
                raise _failure(path, "it was written by a newer Stoneforge; upgrade this one")
            yield cls(reads, writes, directory / BELL)

    @asynccontextmanager
    async def write(self) -> AsyncIterator[Transaction]:
        """One atomic change. Keep it short, and do not nest it: other writers wait."""
        async with self._turn:
            before = self._writes.total_changes
            try:
                await self._writes.execute_fetchall("BEGIN IMMEDIATE")
                yield Transaction(self._writes)
                await self._writes.commit()
            except BaseException as error:
                await asyncio.shield(self._writes.rollback())
                if isinstance(error, sqlite3.Error):
                    raise _failure(self.bell.with_name("runtime.db"), error) from error
                raise
            finally:
                if self._writes.total_changes != before:
                    self.ring()

    def ring(self) -> None:
        """Wake every process that watches the runtime data."""
        with suppress(OSError):  # On a full disk, the truncation alone is heard.
            self.bell.write_bytes(b"\n")
        for listener in list(self.listeners):
            listener()

    async def put(self, *records: Record) -> None:
        async with self.write() as tx:
            await tx.put(*records)

    async def delete(self, kind: type[Record], *ids: str) -> None:
        async with self.write() as tx:
            await tx.delete(kind, *ids)

    async def change(self, kind: type[R], id: str, change: Callable[[R], R | None]) -> R | None:
        """Replace a record with `change(record)`. Gives None if it is missing or `change` does."""
        async with self.write() as tx:
            old = await tx.get(kind, id)
            new = None if old is None else change(old)
            if new is not None:
                await tx.put(new)
            return new


def _failure(path: Path, cause: object) -> StoneforgeError:
    return StoneforgeError("DATABASE_ERROR", f"Cannot use {path}: {cause}")
