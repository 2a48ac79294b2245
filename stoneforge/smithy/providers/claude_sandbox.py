"""Claude Code's settings for a confined session, and the litter that its sandbox leaves."""

import contextlib
import os
import re
import stat
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from stoneforge.smithy.providers.confinement import Paths, inside
from stoneforge.smithy.providers.session import SessionSpec

# On Linux the sandbox guards these names by mounting over them, and creates those that are missing.
PLACEHOLDERS = [
    *[".bash_profile", ".bashrc", ".gitconfig", ".gitmodules", ".idea", ".mcp.json", ".profile"],
    *[".ripgreprc", ".vscode", ".zprofile", ".zshrc"],
]

# A real folder, such as a tracked .vscode, gets no placeholder: new files in it must show.
MOUNTED = [
    *(line for name in [*PLACEHOLDERS, ".claude/*"] for line in (f"/{name}", f"!/{name}/")),
    "/.claude/.cc-writes/",
]

# These wait for someone at a terminal, or would move or outlive the session.
UNATTENDED = [
    *["AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "EnterWorktree", "ExitWorktree"],
    *["CronCreate", "CronDelete", "CronList", "ScheduleWakeup"],
]
EDITING_TOOLS = ["Edit", "Write", "NotebookEdit"]


def _rule(tool: str, path: str) -> str:
    """A path in a rule is a gitignore pattern between parentheses, and // is the root."""
    pattern = re.sub(r"[*?\[]", r"[\g<0>]", Path(path).as_posix().lstrip("/"))
    return tool + "(//" + re.sub(r"[()]", r"\\\g<0>", pattern) + "/**)"


def settings_for(spec: SessionSpec, paths: Paths) -> dict[str, Any]:
    """Laid over the user's own settings, whose lists are kept."""
    allow = [f"mcp__sf__{tool.name}" for tool in spec.tools]
    deny = UNATTENDED + [_rule(tool, path) for path in paths.denied for tool in ("Read", "Edit")]
    if spec.read_only:
        deny += EDITING_TOOLS
    sandbox: dict[str, Any] = {"enabled": False}
    if spec.sandboxed:
        sandbox = {
            "enabled": True,
            "failIfUnavailable": True,
            "autoAllowBashIfSandboxed": True,
            "allowUnsandboxedCommands": not spec.read_only,
            "network": {"allowedDomains": spec.confinement.domains, "allowLocalBinding": True},
            "filesystem": {
                "disabled": False,
                "allowWrite": paths.writable,
                "denyWrite": paths.read_only + paths.denied,
                "denyRead": paths.denied,
            },
        }
    return {"permissions": {"allow": allow, "deny": deny}, "sandbox": sandbox}


def ruling(
    spec: SessionSpec, settings: dict[str, Any], tool: str, given: dict[str, Any]
) -> Literal["allow", "ask"] | None:
    """What no rule in the settings can say. With None, Claude Code decides as it usually does."""
    if tool in EDITING_TOOLS:
        # Many users allow these tools outright, which would hold outside the worktree too.
        path = os.path.join(spec.cwd, os.path.expanduser(path_in(given) or ""))
        home = {**os.environ, **spec.env}.get("CLAUDE_CONFIG_DIR") or "~/.claude"
        own_notes = re.match(r"(/private)?/tmp/claude-\d+/", os.path.realpath(path))
        return None if own_notes or inside(path, [spec.cwd, f"{home}/projects"]) else "ask"
    sandbox = settings.get("sandbox", {})  # An administrator's settings outrank ours.
    if not spec.sandboxed or not sandbox.get("enabled"):
        return None
    if given.get("dangerouslyDisableSandbox"):
        return "ask"
    # Loops and heredocs would ask even in the sandbox. But a rule that allowed all of Bash would
    # also let the commands that the user has excluded from the sandbox run unasked.
    words = re.split(r"[\s;&|()`]+", re.sub(r"[\"'\\]", "", given.get("command", "")))
    for pattern in sandbox.get("excludedCommands", ()):
        program = re.split(r"[\s:]", pattern.strip())[0]
        if any(fnmatchcase(word, program) for word in words):
            return None
    return "allow"


def path_in(given: dict[str, Any]) -> str | None:
    return given.get("file_path") or given.get("notebook_path") or given.get("path")


def remove_placeholders(cwd: str, git_common_dir: str | None) -> None:
    """Clean up after a sandbox that was killed. Its `config.lock` would block `git config`.

    A placeholder is an empty file that nobody may write, which neither git nor an editor makes.
    """
    root = Path(cwd)
    candidates = [*(root / name for name in PLACEHOLDERS), *root.glob(".claude/*")]
    if git_common_dir:
        candidates.append(Path(git_common_dir, "config.lock"))
    for path in candidates:
        with contextlib.suppress(OSError):
            status = path.lstat()
            if stat.S_ISREG(status.st_mode) and not status.st_size and not status.st_mode & 0o222:
                path.unlink()
