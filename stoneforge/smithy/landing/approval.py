"""Who has to agree before a change may land."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import translate
from glob import escape
from typing import TYPE_CHECKING

from stoneforge.core.wording import listed
from stoneforge.smithy.landing.entries import Entry, Stage
from stoneforge.smithy.worktrees.repository import hooks_folder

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


async def protected_patterns(git: Git, config: Config) -> tuple[str, ...]:
    # Hooks may live in any tracked folder, or be links to tracked scripts.
    hooks = await hooks_folder(git.directory)
    places = [place.resolve() for place in (hooks, *hooks.glob("*"))]
    own = [
        f"/{escape(place.relative_to(git.directory).as_posix())}"
        for place in places
        if git.directory in place.parents and place.suffix != ".sample"
    ]
    return (*PROTECTED, *config.merge.protected_paths, *own)


def matching(patterns: Iterable[str], paths: Iterable[str]) -> tuple[str, ...]:
    """As in .gitignore, a bare name matches at any depth. Case is ignored, as some disks do."""
    names, anchored = ["(?!)"], ["(?!)"]
    for pattern in (pattern.rstrip("/").removeprefix("./") for pattern in patterns):
        if "/" not in pattern:
            names.append(translate(pattern))
            continue
        forms = (form.lstrip("/") for form in (pattern, pattern.replace("**/", "")))
        anchored += [translate(form + end) for form in forms for end in ("", "/*")]
    name, whole = (re.compile("|".join(each), re.IGNORECASE).match for each in (names, anchored))
    return tuple(path for path in paths if whole(path) or any(map(name, path.split("/"))))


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
