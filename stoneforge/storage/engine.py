"""The store for asyncio: reads that never wait for a writer at work, and one write at a time."""

import asyncio
import errno
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

from stoneforge.core.errors import ErrorCode, StoneforgeError
from stoneforge.storage.cache import Cache, Database, is_damage
from stoneforge.storage.draft import Draft
from stoneforge.storage.store import Store

T = TypeVar("T")

_drafts: ContextVar[tuple[Draft, ...]] = ContextVar("drafts", default=())


class _Behind(Exception):
    """The cache cannot answer until someone has taken the lock and caught it up."""

    def __init__(self, damaged: bool = False) -> None:
        self.damaged = damaged


class Engine:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._reader = Cache(store.workspace.cache_file)
        self._turn = asyncio.Lock()

    async def start(self) -> None:
        await self._reader
        await self.store.cache
        journal = self.store.workspace.journal_file
        if self.store.upstream_is_unread() or not (self.store.home.settled and journal.exists()):
            await self.exclusively(lambda store: None)

    async def close(self) -> None:
        try:
            await self._reader.close()
        finally:
            await self.store.cache.close()

    @property
    def draft(self) -> Draft | None:
        """The write that the current task is inside, if any."""
        return next((d for d in _drafts.get() if d.open and d.store is self.store), None)

    async def read(self, query: Callable[[Database], T]) -> T:
        """Run `query` on a cache that is level with the journal and shows this task's own write."""
        with _explained():
            if draft := self.draft:
                return await self.edit(draft, lambda: query(draft.view()))
            try:
                return await self._reader.run(lambda: self._read(query))
            except _Behind as behind:
                return await self.exclusively(lambda store: query(store.db), behind.damaged)

    async def exclusively(self, work: Callable[[Store], T], rebuild: bool = False) -> T:
        """Run `work` under the write lock, with everything caught up."""
        if self.draft:
            raise StoneforgeError(ErrorCode.DATABASE_BUSY, "That cannot be done inside a write.")
        async with self._locked(rebuild):
            return await self.store.cache.run(lambda: self._mending(lambda: work(self.store)))

    @asynccontextmanager
    async def writing(self) -> AsyncIterator[Draft]:
        """One atomic write. Inside another, it is part of that one."""
        if draft := self.draft:
            kept = len(draft.edits)
            try:
                yield draft
            except Exception:
                await self.store.cache.run(lambda: draft.undo(kept))
                raise
            return
        async with self._locked(False, explain=False):
            opened = Draft(self.store)
            token = _drafts.set((*_drafts.get(), opened))
            try:
                yield opened
            finally:
                opened.open = False
                _drafts.reset(token)
            with _explained():
                await self.store.cache.run(lambda: self._mending(opened.commit))

    async def edit(self, draft: Draft, work: Callable[[], T]) -> T:
        """Run one step of a write. If it fails, the write is as it was before the step."""
        if not draft.open:
            raise StoneforgeError(ErrorCode.DATABASE_ERROR, "That write has already ended.")

        def step() -> T:
            kept = len(draft.edits)
            try:
                return work()
            except BaseException as error:
                draft.undo(kept)
                if isinstance(error, sqlite3.Error):
                    draft.drop_preview()
                raise

        with _explained():
            return await self.store.cache.run(lambda: self._mending(step))

    @asynccontextmanager
    async def _locked(self, rebuild: bool, explain: bool = True) -> AsyncIterator[None]:
        store, abandoned = self.store, False

        def enter() -> None:
            store.enter(lambda: abandoned)
            self._mending(lambda: store.catch_up(rebuild))

        async with self._turn:
            try:
                with _explained():
                    await store.cache.run(enter)
                with _explained(explain):
                    yield
            finally:
                abandoned = True
                # Queued behind whatever still runs, so a cancelled caller cannot keep the lock.
                await store.cache.run(store.leave)

    def _mending(self, work: Callable[[], T]) -> T:
        try:
            return work()
        except sqlite3.Error as error:
            if not is_damage(error):
                raise
        self.store.catch_up(rebuild=True)
        return work()

    def _read(self, query: Callable[[Database], T]) -> T:
        try:
            if not self._reader.attach():
                raise _Behind(damaged=self._reader.lost_its_log)
            db = self._reader.db
            db.execute("BEGIN")
            try:
                if not self.store.is_current(db):
                    raise _Behind
                return query(db)
            finally:
                db.rollback()
        except sqlite3.Error as error:
            # What looks like damage before we are connected may be a rebuild under way.
            if is_damage(error) or not self._reader.attached:
                raise _Behind(damaged=self._reader.attached) from None
            raise


@contextmanager
def _explained(active: bool = True) -> Iterator[None]:
    try:
        yield
    except UnicodeEncodeError:
        if not active:
            raise
        raise StoneforgeError(ErrorCode.INVALID_INPUT, "That text is not valid UTF-8.") from None
    except (OSError, sqlite3.Error) as error:
        if not active:
            raise
        full = getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL
        if full or getattr(error, "errno", 0) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            message = "The disk is full, so nothing was saved. Free some space and try again."
        else:
            message = f"The store could not be used, and nothing was saved: {error}"
        raise StoneforgeError(ErrorCode.DATABASE_ERROR, message) from error
