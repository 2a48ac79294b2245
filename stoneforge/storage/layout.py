"""The small files that tell git what to make of `.stoneforge/`."""

import re
from pathlib import Path

from stoneforge.storage.workspace import DIRECTORY, Workspace

_PRIVATE = (
    *("*.db", "*.db-journal", "*.db-wal", "*.db-shm"),
    *("config.local.yaml", "views/", ".worktrees/", "private/"),
)
_ATTRIBUTES = ("sync/*.jsonl merge=union text eol=lf",)


def is_local(workspace: Workspace) -> bool:
    """Whether the whole workspace is hidden from git."""
    exclude = _exclude_file(workspace)
    return exclude is not None and _pattern(workspace).encode() in _lines(exclude)


def set_local(workspace: Workspace, local: bool) -> None:
    if not (exclude := _exclude_file(workspace)):
        return
    if local:
        _ensure_lines(exclude, (_pattern(workspace),))
    elif is_local(workspace):
        kept = [line for line in _lines(exclude) if line != _pattern(workspace).encode()]
        exclude.write_bytes(b"".join(line + b"\n" for line in kept))


def hide_private_files(workspace: Workspace) -> None:
    """Through git's own exclude file, which holds on branches that have no `.stoneforge/`."""
    if exclude := _exclude_file(workspace):
        _ensure_lines(exclude, tuple(_pattern(workspace) + name for name in _PRIVATE))


def write_git_files(workspace: Workspace) -> None:
    _ensure_lines(workspace.directory / ".gitignore", _PRIVATE)
    write_attributes(workspace)


def write_attributes(workspace: Workspace) -> None:
    _ensure_lines(workspace.directory / ".gitattributes", _ATTRIBUTES)


def merges_by_union(workspace: Workspace) -> bool:
    return any(b"merge=union" in line for line in _lines(workspace.directory / ".gitattributes"))


def _exclude_file(workspace: Workspace) -> Path | None:
    return workspace.git_common_dir and workspace.git_common_dir / "info" / "exclude"


def _pattern(workspace: Workspace) -> str:
    inside = (workspace.root / DIRECTORY).relative_to(workspace.checkout or workspace.root)
    return "/" + re.sub(r"[\\*?\[]", r"\\\g<0>", inside.as_posix()) + "/"


def _lines(path: Path) -> list[bytes]:
    return path.read_bytes().splitlines() if path.is_file() else []


def _ensure_lines(path: Path, wanted: tuple[str, ...]) -> None:
    present = _lines(path)
    missing = [line.encode() for line in wanted if line.encode() not in present]
    if missing and not path.is_symlink():
        path.parent.mkdir(parents=True, exist_ok=True)
        unended = present and not path.read_bytes().endswith(b"\n")
        with path.open("ab") as file:
            file.write(b"\n".join([b""] * bool(unended) + missing) + b"\n")
