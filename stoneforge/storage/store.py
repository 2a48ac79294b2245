"""The journal, cache and sync files, kept in step under the write lock.

All of it runs on the writing connection's thread. The journal is the truth: the cache is rebuilt
from it, and the sync files are refilled from it.
"""

import logging
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgspec

from stoneforge.core.errors import StoneforgeError
from stoneforge.core.lines import Line
from stoneforge.storage.cache import Cache, Database, bulk
from stoneforge.storage.checkout import Home, operation_in, wait_until_still
from stoneforge.storage.first_load import FirstLoad
from stoneforge.storage.importing import Import
from stoneforge.storage.journal import Journal, Origin
from stoneforge.storage.layout import hide_private_files
from stoneforge.storage.lock import WriteLock
from stoneforge.storage.policy import Policy, Progress
from stoneforge.storage.projection import Projection
from stoneforge.storage.syncfiles import SyncFiles
from stoneforge.storage.workspace import Workspace, outside_git, read_pointer

log = logging.getLogger(__name__)


class Store:
    journal: Journal
    """Open only between `enter` and `leave`."""

    def __init__(
        self, workspace: Workspace, policy: Callable[[], Policy], progress: Progress | None
    ) -> None:
        self.workspace = workspace
        self.policy = policy
        self.progress = progress
        self.cache = Cache(workspace.cache_file)
        self.files = SyncFiles(workspace)
        self.home = Home(workspace)
        self.last_created = ""
        self._lock = WriteLock(workspace.private_dir / "journal.lock")
        self._journal_name = str(workspace.journal_file)
        self._upstream_marker = workspace.private_dir / "upstream-read"

    @property
    def db(self) -> Database:
        return self.cache.db

    def is_current(self, db: Database) -> bool:
        """Whether a reader may go ahead without the lock. Any thread may ask."""
        row = db.execute("SELECT journal, cursor, files, offered FROM state").fetchone()
        journal, cursor, files, offered = row
        try:
            status = os.stat(self._journal_name)
        except OSError:
            return False
        if not journal.endswith(f":{status.st_ino}") or status.st_size != cursor:
            return False
        return not self._files_are_due(files, offered)

    def enter(self, abandoned: Callable[[], bool]) -> None:
        self._lock.acquire(abandoned)
        if not self.workspace.journal_file.exists():
            hide_private_files(self.workspace)
            self.home.forget()
            if checkout := self.workspace.checkout:
                (self.workspace.private_dir / "checkout").write_bytes(os.fsencode(checkout))
            self._upstream_marker.unlink(missing_ok=True)
            Journal.create(self.workspace.journal_file)
        self.journal = Journal(self.workspace.journal_file)

    def leave(self) -> None:
        try:
            self.db.rollback()
        finally:
            if hasattr(self, "journal"):
                self.journal.close()
            self._lock.release()

    def catch_up(self, rebuild: bool = False) -> None:
        """Bring the cache level with the journal, and the journal with the sync files."""
        journal = self.journal
        name, size = f"{journal.clone}:{journal.inode}", journal.size
        usable = not rebuild and self.cache.attach()
        known, cursor = self._state("journal, cursor") if usable else ("", 0)
        if recreated := known != name or cursor > size:
            self.cache.recreate(name, cursor := journal.start)
        if cursor < size:
            with bulk(self.db), self.transaction() as cache:
                for entry in journal.replay(cursor):
                    cache.apply(entry)
                    if self.progress and size - cursor > 4_000_000:
                        self.progress("Rebuilding the cache", entry.end - cursor, size - cursor)
        if not self.home.settled:
            self.read_files(apply=True)
            self._read_journal_from_before_git()
        elif self._files_are_due(*self._state("files, offered")):
            if recreated:
                self.cache.allow_rollback()
            self._read_changed_files()
        if self.upstream_is_unread():
            self._read_upstream()
        if recreated:
            self.cache.publish()
        self._settle_home()

    @contextmanager
    def transaction(self) -> Iterator[Projection]:
        self.db.execute("BEGIN IMMEDIATE")
        try:
            load = FirstLoad(self.db) if self.cache.is_new_and_empty() else None
            cache = Projection(self.db, self.journal, load)
            yield cache
            cache.settle()
            self.db.commit()
        finally:
            self.db.rollback()

    @contextmanager
    def recording(self) -> Iterator[Projection]:
        """A transaction that adds to the journal: both take it, or neither does."""
        start = self.journal.size
        try:
            with self.transaction() as cache:
                yield cache
                if self.journal.size > start:
                    self.journal.sync()
        except BaseException:
            # No one can have seen these bytes, because catching up takes the lock that we hold.
            self.journal.truncate(start)
            raise

    def record(self, lines: list[Line]) -> None:
        with self.recording() as cache:
            cache.apply(self.journal.append(Origin.LOCAL, lines))
        self.export_if_automatic()

    def export_if_automatic(self) -> None:
        if self.policy().auto_export and not self.export_obstacle():
            try:
                self.export()
            except (OSError, sqlite3.Error, StoneforgeError) as error:
                log.warning("Saved, but not yet in the sync files: %s", error)

    def export_obstacle(self) -> str | None:
        if operation := operation_in(self.workspace.git_dir):
            return f"a git {operation} is in progress"
        # Files that we made there would stop git from checking out the branch that tracks them.
        absent = not self.workspace.sync_dir.is_dir()
        if absent and not self.home.is_checked_out(self.policy().base_branch):
            return "this branch has no .stoneforge/sync folder"
        return None

    def export(self) -> tuple[int, int]:
        if self._state("files")[0] != self.files.fingerprint():
            self._read_changed_files()
        with self.transaction() as cache:
            return self.files.export(cache)

    def read_files(self, apply: bool, fingerprint: str | None = None) -> Import:
        """Compare the sync files with the journal, and with `apply` take in what is new."""
        fingerprint = fingerprint or self.files.fingerprint()
        with bulk(self.db), self.recording() as cache:
            found = Import(cache, Origin.SYNC, self.policy().notary, self.progress)
            self.db.execute("DELETE FROM unexported")
            found.run(self.files.readable(), apply)
            if self.files.fingerprint() != fingerprint and self.home.settled:
                raise _FilesMoved
            self.db.executemany("INSERT INTO unexported VALUES (?)", [(o,) for o in found.lacking])
            self.db.execute("DELETE FROM bad_lines")
            bad = map(msgspec.structs.astuple, found.bad)
            self.db.executemany("INSERT INTO bad_lines VALUES (?, ?, ?, ?)", bad)
            offered = 0 if apply else found.elements + found.edges
            self.db.execute("UPDATE state SET files = ?, offered = ?", (fingerprint, offered))
        return found

    def upstream_is_unread(self) -> bool:
        policy = self.policy()
        database = policy.upstream_database
        if not database.is_file() or str(database) in self._upstream_read():
            return False
        # A stranger's branch can bring a database as well as sync files.
        return policy.upstream_asked_for or not self.home.settled or self._at_home()

    def _upstream_read(self) -> list[str]:
        return read_pointer(self._upstream_marker).splitlines()

    def _read_upstream(self) -> None:
        from stoneforge.storage.upstream import read_database

        policy = self.policy()
        with bulk(self.db), self.recording() as cache:
            read_database(cache, policy.upstream_database, policy.notary)
        names = [*self._upstream_read(), str(policy.upstream_database)]
        self._upstream_marker.write_bytes(os.fsencode("\n".join(names)))

    def _read_journal_from_before_git(self) -> None:
        earlier = outside_git(self.workspace.root).journal_file
        if earlier != self.workspace.journal_file and earlier.is_file():
            with self.recording() as cache:
                Import(cache, Origin.OTHER, self.policy().notary, None).run([earlier])

    def _read_changed_files(self) -> None:
        for _ in range(5):
            fingerprint = self.files.fingerprint()
            try:
                self.read_files(self._at_home(), fingerprint)
                return
            except _FilesMoved:
                continue

    def _settle_home(self) -> None:
        """Remember a `base_branch` that the user has set, so that it holds on every branch."""
        home = self.home

        def moved() -> bool:
            named = self.policy().base_branch
            here = named not in (None, home.remembered)
            return here and (home.is_checked_out(None) or home.is_checked_out(named))

        # In the middle of a checkout, the configuration is already that of the other branch.
        if not home.remembered or (moved() and wait_until_still(self.workspace) and moved()):
            home.settle(home.branch(self.policy().base_branch))

    def _at_home(self) -> bool:
        return (
            self.home.is_checked_out(self.policy().base_branch)
            and wait_until_still(self.workspace)
            and self.home.is_checked_out(self.policy().base_branch)
            and not operation_in(self.workspace.git_dir)
        )

    def _files_are_due(self, fingerprint: str, offered: int) -> bool:
        due = fingerprint != self.files.fingerprint() or (
            offered and self.home.is_checked_out(self.policy().base_branch)
        )
        return bool(due) and not operation_in(self.workspace.git_dir)

    def _state(self, columns: str) -> tuple:  # type: ignore[type-arg]
        return tuple(self.db.execute(f"SELECT {columns} FROM state").fetchone())


class _FilesMoved(StoneforgeError):
    def __init__(self) -> None:
        super().__init__("IMPORT_FAILED", "The sync files changed while being read. Try again.")
