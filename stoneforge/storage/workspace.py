"""Where a workspace's files are. Found by reading git's own files, so git is never started."""

import os
import zlib
from pathlib import Path

from msgspec import Struct

from stoneforge.core.errors import StoneforgeError

DIRECTORY = ".stoneforge"


class Workspace(Struct, frozen=True):
    """`root` holds `.stoneforge/`. The git paths are None outside a repository."""

    root: Path
    private_dir: Path
    checkout: Path | None = None
    git_dir: Path | None = None
    git_common_dir: Path | None = None
    linked: Path | None = None
    """The user's own linked worktree, if the workspace was reached from one."""

    @property
    def directory(self) -> Path:
        return self.root / DIRECTORY

    @property
    def here(self) -> Path:
        """A folder of the checkout that the user is in."""
        return self.linked or self.root

    @property
    def config_file(self) -> Path:
        return self.directory / "config.yaml"

    @property
    def local_config_file(self) -> Path:
        return self.directory / "config.local.yaml"

    @property
    def sync_dir(self) -> Path:
        return self.directory / "sync"

    @property
    def sync_files(self) -> tuple[Path, Path]:
        return self.sync_dir / "elements.jsonl", self.sync_dir / "dependencies.jsonl"

    @property
    def cache_file(self) -> Path:
        return self.directory / "cache.db"

    @property
    def views_dir(self) -> Path:
        return self.directory / "views"

    @property
    def worktrees_dir(self) -> Path:
        return self.directory / ".worktrees"

    @property
    def places_dir(self) -> Path:
        """For each task whose worktree is not in `worktrees_dir`, a file that holds its path."""
        return self.private_dir / "places"

    def placed_worktree(self, id: str) -> Path | None:
        """None also if something else has since been put there, which is not ours to touch."""
        if not (stored := read_pointer(self.places_dir / id)):
            return None
        path = Path(stored)
        vacant = not path.exists() or (path.is_dir() and not any(path.iterdir()))
        mark = self.tenant_mark(path)
        return path if vacant or (mark and read_pointer(mark) == id) else None

    def tenant_mark(self, path: Path) -> Path | None:
        """For a linked worktree of this repository, the file that names the task working in it."""
        git_dir = git_dir_of(path)
        if git_dir is None or git_dir.parent.parent != self.git_common_dir:
            return None
        return git_dir / "stoneforge-task"

    def placed_worktrees(self) -> dict[str, Path]:
        ids = (file.name for file in self.places_dir.glob("*"))
        return {id: path for id in ids if (path := self.placed_worktree(id))}

    def in_worktree(self, path: Path) -> Path | None:
        """For a file in a task's worktree, its path from the top of that."""
        if path.is_relative_to(self.worktrees_dir):
            return Path(*path.relative_to(self.worktrees_dir).parts[1:])
        tops = filter(path.is_relative_to, self.placed_worktrees().values())
        return next(map(path.relative_to, tops), None)

    @property
    def journal_file(self) -> Path:
        return self.private_dir / "journal.jsonl"

    @property
    def exists(self) -> bool:
        """True once set up, even if `git clean` has since removed `.stoneforge/`."""
        if self.root == Path.home().resolve():
            # Upstream keeps its user-wide configuration in a directory of the same name.
            return self.journal_file.exists() or self.sync_dir.is_dir()
        return self.directory.is_dir() or self.journal_file.exists()


def user_state_dir() -> Path:
    """Private keys and trusted configuration: outside every repository."""
    import platformdirs

    return platformdirs.user_state_path("stoneforge", appauthor=False)


def locate(start: Path | str | None = None) -> Workspace:
    """The workspace for `start`, or where a new one would go; `exists` tells which.

    With no `start`, that is $STONEFORGE_ROOT, else the working directory.
    """
    origin = Path(start or os.environ.get("STONEFORGE_ROOT") or ".").resolve()
    if not origin.exists():
        raise StoneforgeError("WORKSPACE_NOT_FOUND", f"There is no folder {origin}.")
    if not origin.is_dir():
        origin = origin.parent
    folders = (origin, *origin.parents)
    for top in folders:
        if git_dir := git_dir_of(top):
            return _in_repository(origin.relative_to(top), top, git_dir)
    candidates = [outside_git(folder) for folder in folders]
    return next((found for found in candidates if found.exists), candidates[0])


def outside_git(root: Path) -> Workspace:
    return Workspace(root, root / DIRECTORY / "private")


def find_workspace(start: Path | str | None = None) -> Workspace:
    workspace = locate(start)
    if not workspace.exists:
        raise StoneforgeError(
            "WORKSPACE_NOT_FOUND",
            f"There is no Stoneforge workspace in {workspace.root}. Run `sf init` to make one.",
        )
    return workspace


def read_pointer(path: Path) -> str:
    """The one line of a small file such as git's HEAD, or nothing if there is no such file."""
    try:
        return os.fsdecode(path.read_bytes()).strip()
    except (FileNotFoundError, NotADirectoryError):
        return ""


def git_dir_of(top: Path) -> Path | None:
    """The directory with a checkout's HEAD and index, if the checkout is sound."""
    entry = top / ".git"
    if entry.is_file():
        entry = (top / read_pointer(entry).removeprefix("gitdir: ")).resolve()
    return entry if (entry / "HEAD").is_file() else None


def _in_repository(inside: Path, top: Path, git_dir: Path) -> Workspace:
    common = (git_dir / read_pointer(git_dir / "commondir")).resolve()
    entered = top
    if common != git_dir.resolve():
        # A linked worktree. A submodule or a bare repository does not say where its main
        # checkout is, so there it is the one in which the workspace was first opened.
        first = read_pointer(common / "stoneforge" / "checkout")
        main = common.parent if common.name == ".git" else Path(first or top)
        if main_git_dir := git_dir_of(main):
            top, git_dir = main, main_git_dir
    for folder in (inside, *inside.parents):
        suffix = f"-{zlib.crc32(os.fsencode(folder.as_posix())):08x}" if folder.parts else ""
        root = top / folder
        linked = None if entered == top or entered.is_relative_to(root / DIRECTORY) else entered
        found = Workspace(root, common / f"stoneforge{suffix}", top, git_dir, common, linked)
        if found.exists:
            break
    return found
