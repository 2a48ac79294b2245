"""What git is doing in the workspace's checkout, read from its files so that it costs nothing."""

import os
import time
from pathlib import Path

from stoneforge.storage.workspace import Workspace, read_pointer

_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
_QUIET = 1.0
"""Seconds within which git, having written the index, is taken to go on to move HEAD."""
_PATIENCE = 3.0


def operation_in(git_dir: Path | None) -> str | None:
    """The git command that is waiting to be continued or aborted there."""
    if git_dir is None:
        return None
    return next((name for file, name in _OPERATIONS.items() if (git_dir / file).exists()), None)


def current_branch(workspace: Workspace) -> str | None:
    head = read_pointer(workspace.git_dir / "HEAD") if workspace.git_dir else ""
    branch = head.removeprefix("ref: refs/heads/")
    # A repository that keeps its refs in a reftable has this stand-in for HEAD.
    return None if branch in (head, ".invalid") else branch


def wait_until_still(workspace: Workspace) -> bool:
    """Let a checkout finish: git writes the files first and says which branch they are last."""
    if (git_dir := workspace.git_dir) is None:
        return True
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        locked, written = _modified(git_dir / "index.lock"), _modified(git_dir / "index")
        announced = _head_moved(git_dir)
        # An index locked since the files were written is not what wrote them, and a lock ten
        # minutes old was left by a git that died.
        ours = (*workspace.sync_files, workspace.config_file)
        busy = time.time() - 600 < locked <= max(map(_modified, ours))
        latest = max(locked, written, _modified(git_dir / "HEAD.lock"))
        if not busy and (announced > latest or not 0 <= time.time() - latest < _QUIET):
            return True
        time.sleep(0.01)
    return False


class Home:
    """The branch whose sync files are imported unasked."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._file = workspace.private_dir / "home-branch"

    @property
    def settled(self) -> bool:
        """Whether the first import, which happens on any branch, is done."""
        return self._file.exists()

    @property
    def remembered(self) -> str:
        return read_pointer(self._file)

    def forget(self) -> None:
        self._file.unlink(missing_ok=True)

    def settle(self, branch: str | None) -> None:
        if not self.settled or self.remembered != (branch or ""):
            self._file.write_bytes(os.fsencode(branch or ""))

    def branch(self, configured: str | None) -> str | None:
        workspace = self._workspace
        remembered, current = self.remembered, current_branch(workspace)
        if remembered and configured == current != remembered and self._config_came_with_checkout():
            configured = None  # A branch cannot make itself home.
        return configured or self._remote_default() or remembered or current

    def is_checked_out(self, configured: str | None) -> bool:
        if self._workspace.git_dir is None:
            return True
        current = current_branch(self._workspace)
        return current is not None and current == self.branch(configured)

    def _config_came_with_checkout(self) -> bool:
        git_dir, config = self._workspace.git_dir, self._workspace.config_file
        return git_dir is not None and _modified(config) <= _head_moved(git_dir)

    def _remote_default(self) -> str | None:
        if self._workspace.git_common_dir is None:
            return None
        heads = (self._workspace.git_common_dir / "refs" / "remotes").glob("*/HEAD")
        for head in sorted(heads, key=lambda path: (path.parent.name != "origin", path)):
            prefix = f"ref: refs/remotes/{head.parent.name}/"
            if (target := read_pointer(head)).startswith(prefix):
                return target.removeprefix(prefix)
        return None


def _head_moved(git_dir: Path) -> float:
    return max(_modified(git_dir / "HEAD"), _modified(git_dir / "logs" / "HEAD"))


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0.0
