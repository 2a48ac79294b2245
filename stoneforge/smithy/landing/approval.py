"""Who has to agree before a change may land."""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from stoneforge.smithy.landing.entries import Entry, Stage

if TYPE_CHECKING:
    from stoneforge.quarry.config import Config
    from stoneforge.storage.git import Git

PROTECTED = (
    *(".stoneforge", ".worktreeinclude"),
    *(".githooks", ".husky", ".huskyrc*", ".pre-commit-config.y*ml", ".overcommit.yml"),
    *("lefthook*.y*ml", "lefthook*.toml", "lefthook*.json", ".lefthook*"),
    *(".claude", ".mcp.json", ".codex", ".opencode", "opencode.json*", ".gemini", ".cursor"),
)
"""What decides which programs run, and with what rights."""


def matches(pattern: str, path: str) -> bool:
    """As in .gitignore, a bare name matches at any depth. Case is ignored, as some disks do."""
    pattern, path = pattern.lower().rstrip("/").removeprefix("./"), path.lower()
    if "/" not in pattern:
        return any(fnmatchcase(part, pattern) for part in path.split("/"))
    pattern = pattern.lstrip("/")
    forms = {pattern, pattern.replace("**/", "")}
    return any(fnmatchcase(path, form) or fnmatchcase(path, f"{form}/*") for form in forms)


async def protected_among(git: Git, config: Config, paths: list[str]) -> tuple[str, ...]:
    # Hooks may live in any tracked folder, or be links to tracked scripts.
    hooks = git.directory / (await git("rev-parse --git-path hooks")).text
    places = [place.resolve() for place in (hooks, *hooks.glob("*"))]
    own = [
        f"/{place.relative_to(git.directory).as_posix()}"
        for place in places
        if git.directory in place.parents and place.suffix != ".sample"
    ]
    patterns = (*PROTECTED, *config.merge.protected_paths, *own)
    return tuple(path for path in paths if any(matches(pattern, path) for pattern in patterns))


def why_approval(entry: Entry, config: Config) -> str | None:
    """Why a human has to approve this change, if one has to."""
    merge = config.merge
    if entry.protected:
        return f"it changes {listed(entry.protected)}, which always needs approval"
    if merge.require_approval:
        return "you review each change"
    if entry.unanswered and merge.reviewer:
        return f"the steward {merge.reviewer} gave no verdict"
    if merge.mode == "pr":
        return None
    if not merge.test_command:
        return "there is no test command"
    return None if merge.auto_merge else "merge.auto_merge is off"


def gate(entry: Entry, config: Config) -> Stage | None:
    """Where the entry has to wait once its tests pass, if anywhere."""
    if entry.approved == entry.head:
        return None
    if config.merge.reviewer and entry.endorsed != entry.head and not entry.unanswered:
        return Stage.INSPECTION
    return Stage.REVIEW if why_approval(entry, config) else None


def listed(names: tuple[str, ...] | list[str], most: int = 5) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
