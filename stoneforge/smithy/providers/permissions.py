"""Permission requests, worded alike for every agent.

A rule is what one "always" covers, so it is narrow: one exact command, one file, one host.
"""

import json
import os
import re
import shlex
from collections.abc import Sequence

from stoneforge.core.wording import clip, one_line
from stoneforge.smithy.providers.base import SUMMARY
from stoneforge.smithy.providers.session import PermissionRequest


def to_run(command: str, reason: str = "") -> PermissionRequest:
    # The command is never cut short: the human must see all that they allow.
    detail = f"{command}\n\n{reason}".strip()
    summary = one_line(f"Run without a sandbox: {command}", SUMMARY)
    return PermissionRequest("shell", summary, detail, f"shell({command.strip()})")


def run_from(folder: str | None, command: str, cwd: str) -> str:
    """A command that starts elsewhere is another command."""
    where = os.path.relpath(
        os.path.realpath(os.path.join(cwd, folder or "")), os.path.realpath(cwd)
    )
    return command if where == os.curdir else f"cd {shlex.quote(where)} && {command}"


def is_listed(command: str, beginnings: Sequence[str]) -> bool:
    """Whether every command in the line begins as one of these, and the shell does no more."""
    # Between single quotes nothing is special; between double quotes, only $, ` and the backslash.
    bare = re.sub(r"""'[^']*'|"[^"$`\\]*\"""", "'", command)
    if re.search(r'["$`\\<>(){}#]', bare):
        return False
    wanted = [words for each in beginnings if (words := each.split())]
    parts = [part.split() for part in re.split(r"[;&|\n]", bare) if part.strip()]
    return bool(parts) and all(any(part[: len(w)] == w for w in wanted) for part in parts)


def to_touch(verb: str, paths: Sequence[str], cwd: str, change: str = "") -> PermissionRequest:
    """A file in the worktree is named relative to it, so that the rule holds for later tasks."""
    root = os.path.realpath(cwd) + os.sep
    real = sorted({os.path.realpath(os.path.join(cwd, path)).removeprefix(root) for path in paths})
    named = ", ".join(real)
    summary = one_line(f"{verb.capitalize()} {named}", SUMMARY)
    return PermissionRequest(
        verb, summary, f"{named}\n\n{clip(change)}".strip(), f"{verb}({named})"
    )


def to_reach(host: str, detail: str = "") -> PermissionRequest:
    return PermissionRequest(
        "network", one_line(f"Connect to {host}", SUMMARY), detail, f"network({host})"
    )


def to_use(tool: str, arguments: object) -> PermissionRequest:
    detail = clip(json.dumps(arguments, ensure_ascii=False, indent=2))
    return PermissionRequest(tool, one_line(f"Use {tool}", SUMMARY), detail, f"tool({tool})")


def refusal(reason: str) -> str:
    """What the agent is told."""
    return f"Permission was denied. {reason}".strip()
