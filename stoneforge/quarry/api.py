"""The store's Python API: `async with Quarry.open(path) as api`."""

from __future__ import annotations

import builtins
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, overload

from stoneforge.core.codec import E
from stoneforge.core.elements import BlockedTask, Document, Element, ReadyTask, Task
from stoneforge.core.ids import OPERATOR
from stoneforge.quarry import listing, lookup
from stoneforge.quarry.config import Config
from stoneforge.quarry.listing import Counts, Filters
from stoneforge.quarry.pages import Page
from stoneforge.quarry.settings import Settings
from stoneforge.storage.engine import Engine
from stoneforge.storage.journal import Journal
from stoneforge.storage.policy import Progress
from stoneforge.storage.store import Store
from stoneforge.storage.workspace import find_workspace

# A short command pays only for the services that it uses.
if TYPE_CHECKING:
    from stoneforge.quarry.batch import Batch
    from stoneforge.quarry.changes import Changes
    from stoneforge.quarry.dependencies import Dependencies
    from stoneforge.quarry.diagnosis import Check
    from stoneforge.quarry.history import HistoryEntry
    from stoneforge.quarry.identity import Identity
    from stoneforge.quarry.inbox import Inbox
    from stoneforge.quarry.priority import Priority
    from stoneforge.quarry.purge import Purged
    from stoneforge.quarry.search import Hits
    from stoneforge.quarry.sync import Sync

_ANY: Any = Element


class Quarry:
    """An open workspace. Tasks may share one, and every read sees other processes' writes."""

    def __init__(self, engine: Engine, settings: Settings, actor: str) -> None:
        self.engine = engine
        self.settings = settings
        self.workspace = engine.store.workspace
        self.actor = actor

    @classmethod
    @asynccontextmanager
    async def open(
        cls,
        path: Path | str | None = None,
        *,
        actor: str | None = None,
        config: Config | None = None,
        database: Path | str | None = None,
        sign_key: str | None = None,
        progress: Progress | None = None,
    ) -> AsyncIterator[Quarry]:
        """Open the workspace at or above `path`.

        `actor` is an entity's id or name. `config` stands in for the workspace's configuration,
        `database` for upstream's `stoneforge.db`, and `sign_key` for the stored private keys.
        """
        workspace = find_workspace(path)
        settings = Settings(workspace, config, database, sign_key)
        engine = Engine(Store(workspace, settings.policy, progress))
        try:
            await engine.start()
            if name := actor or settings.config.actor:
                name = await engine.read(lambda db: lookup.actor_id(db, name or ""))
            yield cls(engine, settings, name or OPERATOR)
        finally:
            await engine.close()

    @property
    def config(self) -> Config:
        return self.settings.config

    @cached_property
    def clone_id(self) -> str:
        """Names this clone, and no other."""
        with closing(Journal(self.workspace.journal_file)) as journal:
            return journal.clone

    # Reading

    async def get(self, id: str, kind: type[E] = _ANY, *, deleted: bool = False) -> E:
        """The element with this id or unique id prefix, or an error."""
        return await self.engine.read(lambda db: lookup.get(db, id, kind, deleted))

    async def find(self, id: str, kind: type[E] = _ANY, *, deleted: bool = False) -> E | None:
        """The element with exactly this id, if it is of this kind."""
        return await self.engine.read(lambda db: lookup.find(db, id, kind, deleted))

    async def get_many(
        self, ids: Iterable[str], kind: type[E] = _ANY, *, deleted: bool = False
    ) -> dict[str, E]:
        """Those that exist, by id, in the order asked for."""
        wanted = tuple(ids)
        return await self.engine.read(lambda db: lookup.find_many(db, wanted, kind, deleted))

    async def named(self, kind: type[E], name: str) -> builtins.list[E]:
        """Those with this name or title in any case, oldest first."""
        return await self.engine.read(lambda db: lookup.named(db, kind, name))

    async def description(self, element: Element) -> str:
        """The text of an element's description, or of a message."""
        return await self.engine.read(lambda db: lookup.description(db, element))

    async def complete(self, fragment: str, limit: int = 50) -> builtins.list[Element]:
        """Elements whose id starts with the fragment or whose title holds its words."""
        return await self.engine.read(lambda db: lookup.complete(db, fragment, limit))

    async def list(self, kind: type[E] = _ANY, **filters: Unpack[Filters]) -> Page[E]:
        """Elements of one kind, newest first."""
        return await self.engine.read(lambda db: listing.elements(db, kind, filters))

    async def ready(self, **filters: Unpack[Filters]) -> Page[ReadyTask]:
        """Tasks that can be worked on now: by effective priority, own priority, then newest."""
        return await self.engine.read(lambda db: listing.ready(db, filters))

    async def blocked(self, **filters: Unpack[Filters]) -> Page[BlockedTask]:
        """Unfinished tasks with an unmet dependency, newest first."""
        return await self.engine.read(lambda db: listing.blocked(db, filters))

    async def backlog(self, **filters: Unpack[Filters]) -> Page[Task]:
        """Tasks in the backlog, by priority, then oldest first."""
        return await self.engine.read(lambda db: listing.backlog(db, filters))

    async def counts(self) -> Counts:
        return await self.engine.read(listing.counts)

    async def next_wake(self) -> str | None:
        """When a timer gate or a scheduled task next falls due."""
        return await self.engine.read(listing.next_wake)

    async def cursor(self) -> int:
        """The present point in the journal. It stays valid across restarts and rebuilds."""
        from stoneforge.quarry import changes

        return await self.engine.read(changes.cursor)

    async def changes(self, since: int) -> Changes:
        from stoneforge.quarry import changes

        return await self.engine.read(lambda db: changes.since(db, since))

    async def written_here(self, id: str) -> bool:
        """Whether this clone wrote every revision of the element, so none came through git."""
        from stoneforge.quarry import changes

        return await self.engine.read(lambda db: changes.written_here(db, id))

    async def query(self, sql: str, values: Sequence[Any] = ()) -> builtins.list[tuple[Any, ...]]:
        """Rows from the cache, whose tables are in `storage.schema`. For reading only."""
        return await self.engine.read(lambda db: db.execute(sql, values).fetchall())

    async def select(
        self,
        kind: type[E],
        where: str,
        values: Sequence[Any] = (),
        *,
        order: str = "created_at, id",
        limit: int | None = None,
        offset: int = 0,
    ) -> Page[E]:
        """Live elements of one kind that meet an SQL condition on the `elements` table."""
        paging = Filters(limit=limit, offset=offset)
        return await self.engine.read(
            lambda db: listing.select(db, kind, where, values, order, paging)
        )

    async def search(
        self,
        query: str,
        types: Iterable[str] = (),
        *,
        category: str | None = None,
        status: str | None = None,
        limit: int | None = 20,
        offset: int = 0,
    ) -> Hits:
        """Ranked full-text search. Every word must occur; "quoted words" must occur together."""
        from stoneforge.quarry.search import Search, search

        return await search(
            self.engine, Search(query, tuple(types), category, status, limit, offset)
        )

    async def history(self, id: str) -> builtins.list[HistoryEntry]:
        """Every revision of an element and its edges, oldest first."""
        from stoneforge.quarry.history import history

        return await self.engine.read(lambda db: history(db, self.workspace, id))

    async def versions(self, id: str) -> builtins.list[Document]:
        """Every version of a document, oldest first."""
        from stoneforge.quarry.history import versions

        return await self.engine.read(lambda db: versions(db, self.workspace, id))

    # Writing

    @asynccontextmanager
    async def write(self, actor: str | None = None) -> AsyncIterator[Batch]:
        """One atomic write, stored when the block ends. It holds the workspace's write lock.

        Reads inside the block see its changes. A write inside another becomes part of it, and is
        by the same actor unless it names one.
        """
        from stoneforge.quarry.batch import Batch

        async with self.engine.writing() as draft:
            draft.actor = draft.actor or actor or self.actor
            yield Batch(self.engine, draft, actor or draft.actor)

    async def create(self, element: E, *, actor: str | None = None) -> E:
        async with self.write(actor) as batch:
            return await batch.create(element)

    async def create_task(
        self,
        task: Task,
        description: str | None = None,
        *,
        blocked_by: Iterable[str] = (),
        parent: str | None = None,
        actor: str | None = None,
    ) -> Task:
        async with self.write(actor) as batch:
            return await batch.create_task(task, description, blocked_by=blocked_by, parent=parent)

    @overload
    async def update(self, target: E, /, *, actor: str | None = None, **changes: Any) -> E: ...
    @overload
    async def update(
        self, target: str, /, *, actor: str | None = None, **changes: Any
    ) -> Element: ...
    async def update(self, target: Any, /, *, actor: str | None = None, **changes: Any) -> Any:
        """See `Batch.update`."""
        async with self.write(actor) as batch:
            return await batch.update(target, **changes)

    async def delete(
        self, target: Element | str, reason: str | None = None, *, actor: str | None = None
    ) -> Element:
        async with self.write(actor) as batch:
            return await batch.delete(target, reason)

    # Upkeep

    async def purge(self, id: str, *, actor: str | None = None) -> Purged:
        """Erase an element and its text from the journal, cache and sync files, for good."""
        from stoneforge.quarry.purge import purge

        return await self.engine.exclusively(lambda store: purge(store, id, actor or self.actor))

    async def rebuild(self) -> None:
        """Make the cache again from the journal."""
        await self.engine.exclusively(lambda store: None, rebuild=True)

    async def diagnose(self, fix: bool = False) -> builtins.list[Check]:
        """Check the store's health, and with `fix` mend what can be mended without a choice."""
        from stoneforge.quarry.diagnosis import diagnose

        return await diagnose(self, fix)

    # Services

    @cached_property
    def dependencies(self) -> Dependencies:
        from stoneforge.quarry.dependencies import Dependencies

        return Dependencies(self)

    @cached_property
    def priority(self) -> Priority:
        from stoneforge.quarry.priority import Priority

        return Priority(self.engine)

    @cached_property
    def sync(self) -> Sync:
        from stoneforge.quarry.sync import Sync

        return Sync(self)

    @cached_property
    def identity(self) -> Identity:
        from stoneforge.quarry.identity import Identity

        return Identity(self)

    @cached_property
    def inbox(self) -> Inbox:
        from stoneforge.quarry.inbox import Inbox

        return Inbox(self)
