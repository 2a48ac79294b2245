"""Keeping this machine's paths out of what agents write to the shared store."""

import re
from pathlib import Path
from typing import Any

from stoneforge.storage.workspace import Workspace


def without_local_paths(workspace: Workspace, value: Any) -> Any:
    """Text or JSON, with each path relative to the repository, or else to the home folder."""
    worktree = re.escape(str(workspace.worktrees_dir)) + r"[/\\][\w-]+(?:\.\d+)*"
    tops = (*workspace.placed_worktrees().values(), workspace.checkout or workspace.root)
    project = "|".join((worktree, *map(_folder, tops)))
    path = re.compile(
        rf"(?<![\w.~-])(?:file://)?(?:(?P<project>{project})|{_folder(Path.home())})"
        r"(?![\w-]|\.\w)(?P<slash>[/\\](?=\.?\w))?"
    )

    def relative(found: re.Match[str]) -> str:
        if found["project"]:
            return "" if found["slash"] else "."
        return "~" + (found["slash"] or "")

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: cleaned(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(cleaned, value))
        return path.sub(relative, value) if isinstance(value, str) else value

    return cleaned(value)


def _folder(path: Path) -> str:
    """One such as /app gives nothing away, and the same text may well be a route."""
    return re.escape(str(path)) if len(path.parts) > 2 else "(?!)"
