"""`Quarry.sync`: sharing through git. Import and export mostly happen unasked; this is the rest."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from stoneforge.core.errors import ErrorCode, StoneforgeError
from stoneforge.core.fold import fold
from stoneforge.quarry import problems
from stoneforge.quarry.problems import Problem
from stoneforge.storage import checkout, layout
from stoneforge.storage.cache import Database
from stoneforge.storage.importing import Import
from stoneforge.storage.journal import Origin
from stoneforge.storage.projection import lines_of
from stoneforge.storage.store import Store
from stoneforge.storage.syncfiles import HOSTED_BYTES, UNEXPORTED

if TYPE_CHECKING:
    from stoneforge.quarry.api import Quarry


class SyncStatus(Struct, frozen=True, rename="camel"):
    shared: bool
    branch: str | None
    home_branch: str | None
    unexported: int
    """Lines that the sync files lack."""
    offered: int
    """Lines in this branch's sync files that wait for `sf import`."""
    waiting: str | None
    """Why nothing is exported at present."""
    uncommitted: bool | None = None
    """Whether the sync files differ from the last commit, if git was asked."""


class Exported(Struct, frozen=True, rename="camel"):
    elements_exported: int
    dependencies_exported: int
    elements_file: str
    dependencies_file: str


class Imported(Struct, frozen=True, rename="camel"):
    elements_imported: int
    dependencies_imported: int
    skipped: int
    """Lines that the store already had."""
    conflicts: list[Problem]
    errors: list[Problem]
    dry_run: bool


class Committed(Struct, frozen=True):
    exported: Exported
    commit: str | None
    """None if there was nothing new to commit."""


class Sync:
    def __init__(self, quarry: Quarry) -> None:
        self._engine = quarry.engine
        self._workspace = quarry.workspace

    async def status(self, ask_git: bool = True) -> SyncStatus:
        """Without `ask_git` this starts no process, and leaves `uncommitted` unknown."""
        status = await self._engine.read(lambda db: _status(self._engine.store, db))
        if not (ask_git and status.shared):
            return status
        return msgspec.structs.replace(status, uncommitted=await self._uncommitted())

    async def problems(self) -> list[Problem]:
        if self._engine.draft:
            return await self._engine.read(
                lambda db: problems.problems(db) or problems.with_cycles(db, [])
            )
        found = await self._engine.read(problems.problems)
        return await self._engine.exclusively(problems.find_cycles) if found is None else found

    async def export(self) -> Exported:
        """Append to the sync files whatever they lack."""

        def work(store: Store) -> tuple[int, int]:
            if obstacle := store.export_obstacle():
                raise StoneforgeError(ErrorCode.EXPORT_FAILED, f"Nothing was exported: {obstacle}.")
            return store.export()

        elements, edges = await self._engine.exclusively(work)
        return Exported(elements, edges, *map(str, self._workspace.sync_files))

    async def snapshot(self, folder: Path | str, include_ephemeral: bool = False) -> Exported:
        """Write the present state, without history, in a form that upstream imports."""
        from stoneforge.quarry.snapshot import write_snapshot

        target = Path(folder).resolve()
        if target == self._workspace.sync_dir.resolve():
            message = f"A snapshot would overwrite the history in {target}. Choose another folder."
            raise StoneforgeError(ErrorCode.INVALID_INPUT, message)
        files = [target / file.name for file in self._workspace.sync_files]

        def work(db: Database) -> tuple[int, int]:
            try:
                target.mkdir(parents=True, exist_ok=True)
                return write_snapshot(db, files, include_ephemeral)
            except OSError as error:
                message = f"Cannot write to {target}: {error.strerror}."
                raise StoneforgeError(ErrorCode.EXPORT_FAILED, message) from None

        elements, edges = await self._engine.read(work)
        return Exported(elements, edges, *map(str, files))

    async def import_(self, path: Path | str | None = None, dry_run: bool = False) -> Imported:
        """Merge in a folder or one JSONL file; with no path, this branch's sync files."""
        files = None if path is None else _files_at(Path(path).resolve())
        return await self._engine.exclusively(lambda store: _import(store, files, dry_run))

    async def commit(
        self, message: str = "Update Stoneforge tasks", force: bool = False
    ) -> Committed:
        """Export, then commit the sync files alone. Whatever else is staged stays staged.

        Without `force`, a file that would make the branch impossible to push is refused.
        """
        from stoneforge.storage.git import Git

        workspace = self._workspace
        if workspace.git_dir is None:
            raise StoneforgeError(
                ErrorCode.GIT_ERROR, f"{workspace.root} is not in a git repository."
            )
        if layout.is_local(workspace):
            message = "This workspace is local to your clone. Run `sf init` to share it."
            raise StoneforgeError(ErrorCode.EXPORT_FAILED, message)
        exported = await self.export()
        if not await self._uncommitted():
            return Committed(exported, None)
        if not force and (large := self._engine.store.files.larger_than(HOSTED_BYTES)):
            raise StoneforgeError(
                ErrorCode.EXPORT_FAILED,
                f"{large}, and GitHub refuses any push with a file over 100 MiB, so nothing was "
                "committed. If your host takes more, run `sf sync --force`.",
            )
        git = Git(workspace.root)
        await git("add", paths=self._tracked())
        await git("commit -q --only", options={"--message": message}, paths=self._tracked())
        return Committed(exported, await git.commit_id("HEAD"))

    def _tracked(self) -> list[str]:
        # Without the attributes file, the next merge of these files would conflict.
        paths = (*self._workspace.sync_files, self._workspace.directory / ".gitattributes")
        return [
            path.relative_to(self._workspace.root).as_posix() for path in paths if path.exists()
        ]

    async def _uncommitted(self) -> bool:
        from stoneforge.storage.git import Git

        paths = self._tracked()
        git = Git(self._workspace.root)
        return bool(paths and (await git("status --porcelain -uall", paths=paths)).text)


def _status(store: Store, db: Database) -> SyncStatus:
    workspace = store.workspace
    return SyncStatus(
        shared=workspace.git_dir is not None and not layout.is_local(workspace),
        branch=checkout.current_branch(workspace),
        home_branch=store.home.branch(store.policy().base_branch),
        unexported=db.execute(f"SELECT count(*) {UNEXPORTED}").fetchone()[0],
        offered=db.execute("SELECT offered FROM state").fetchone()[0],
        waiting=store.export_obstacle(),
    )


def _files_at(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    for folder in (path, path / "sync", path / ".stoneforge" / "sync"):
        files = (folder / "dependencies.jsonl", folder / "elements.jsonl")
        if found := [file for file in files if file.is_file()]:
            return found
    raise StoneforgeError(
        ErrorCode.NOT_FOUND, f"{path} is neither a JSONL file nor a folder with elements.jsonl."
    )


def _import(store: Store, files: list[Path] | None, dry_run: bool) -> Imported:
    before = problems.conflicts(store.db)
    if files is None and not dry_run:
        found = store.read_files(apply=True)
        branch = checkout.current_branch(store.workspace)
        if branch and branch == store.policy().base_branch:
            store.home.settle(branch)
    else:
        with store.recording() as cache:
            origin = Origin.SYNC if files is None else Origin.OTHER
            found = Import(cache, origin, store.policy().notary, store.progress)
            found.run(files or store.files.readable(), apply=not dry_run)
    if not dry_run:
        store.export_if_automatic()
    foreseen = [
        problems.conflict_problem(subject, conflict)
        for subject, lines in found.passed_over.items()
        for conflict in fold([*lines_of(store.db, store.journal, subject), *lines]).conflicts
    ]
    known = set(before)
    conflicts = [p for p in foreseen or problems.conflicts(store.db) if p not in known]
    errors = [Problem(*msgspec.structs.astuple(bad)) for bad in found.bad]
    return Imported(found.elements, found.edges, found.skipped, conflicts, errors, dry_run)
