"""Which commands there are: operations, the modules of `commands/`, and aliases of both."""

import importlib
import os

import click

from stoneforge.cli.derive import command_for
from stoneforge.operations.table import all_operations, find_operation, nouns

ALIASES = {
    **{verb: f"task {verb}" for verb in ("ready", "blocked", "backlog", "close", "reopen")},
    **{verb: f"task {verb}" for verb in ("assign", "defer", "undefer", "create")},
    **dict.fromkeys(("todo", "tasks"), "task ready"),
    **dict.fromkeys(("done", "complete"), "task close"),
    **dict.fromkeys(("add", "new"), "task create"),
    **dict.fromkeys(("rm", "remove"), "delete"),
    **dict.fromkeys(("s", "get", "task show"), "show"),
    "create task": "task create",
    "ls": "list",
    "st": "status",
    "dep": "dependency",
    "msg": "message",
    "doc": "document",
    "agents": "agent list",
    "pools": "pool list",
    "export": "sync export",
    "import": "sync import",
    "whoami": "identity whoami",
    "task update": "update",
    "task delete": "delete",
    "document reindex": "doctor --fix",
    "config list": "config show",
    "gc workflows": "workflow gc",
}
# Tried where a noun has no verb of that name: `sf plan ls`.
VERB_ALIASES = {
    "ls": "list",
    "get": "show",
    "edit": "update",
    **dict.fromkeys(("add", "new"), "create"),
    **dict.fromkeys(("rm", "remove"), "delete"),
}
# What a noun does when no verb follows it: `sf inbox`, `sf inbox alice`.
DEFAULT_VERBS = {"inbox": "list", "identity": "whoami", "config": "show"}


def _own_modules() -> dict[str, str]:
    files = os.listdir(os.path.join(os.path.dirname(__file__), "commands"))
    stems = [file[:-3] for file in files if file.endswith(".py") and not file.startswith("_")]
    return {stem.replace("_", " ", 1).replace("_", "-"): stem for stem in stems}


def find_command(name: str) -> click.Command | None:
    """The command for words such as `task create`, importing only what it needs."""
    if stem := _own_modules().get(name):
        command: click.Command = importlib.import_module(f"stoneforge.cli.commands.{stem}").command
        return command
    operation = find_operation(name.replace(" ", ".")) if "." not in name else None
    return command_for(operation) if operation else None


def first_words() -> list[str]:
    return sorted(nouns() | {name.partition(" ")[0] for name in _own_modules()})


def verbs_of(noun: str) -> list[str]:
    names = {each.name.replace(".", " ") for each in all_operations(noun)} | set(_own_modules())
    names |= {name for name, meaning in ALIASES.items() if "-" not in meaning}
    return sorted(name.partition(" ")[2] for name in names if name.startswith(f"{noun} "))


def with_verb(verb: str) -> list[str]:
    """The commands that a verb might be, typed without its noun."""
    return [f"{noun} {verb}" for noun in first_words() if verb in verbs_of(noun)]


def summary(name: str) -> str:
    command = find_command(ALIASES.get(name, name))
    return ((command and command.help) or "").strip().partition("\n")[0]
