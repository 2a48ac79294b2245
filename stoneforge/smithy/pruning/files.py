"""Listing and deleting files. These block, so they are run on a thread."""

import contextlib
import filecmp
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from stoneforge.storage.workspace import Workspace


class File(NamedTuple):
    written: float
    size: int
    path: Path


def under(folder: Path) -> list[File]:
    """Oldest first. Links are not followed."""
    found = []
    for parent, _, names in () if folder.is_symlink() else os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with contextlib.suppress(OSError):
                facts = path.lstat()
                found.append(File(facts.st_mtime, facts.st_size, path))
    return sorted(found)


def delete(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)


def idle_views(workspace: Workspace, before: float) -> dict[File, Path]:
    """Each with the place of its copy in the private directory.

    An editable view differs from that copy while it holds edits that were saved but never applied.
    Such a view is left out, and so is any file that is not ours.
    """
    found = {}
    for view in under(workspace.views_dir):
        name = view.path.relative_to(workspace.views_dir)
        base = workspace.private_dir / "views" / name
        if view.written < before and (
            name.parts[0] in ("sessions", "reviews")
            or (base.is_file() and filecmp.cmp(view.path, base, shallow=False))
        ):
            found[view] = base
    return found
