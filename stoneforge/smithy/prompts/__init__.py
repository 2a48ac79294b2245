"""Role prompts. A file of the same name in `.stoneforge/prompts/` takes the place of one here."""

import re
from collections.abc import Iterable
from importlib import resources

from stoneforge.quarry.config.layers import read_text
from stoneforge.smithy.roles import Agent, AgentRole, StewardFocus, WorkerMode
from stoneforge.storage.workspace import Workspace

_COMMAND = re.compile(r"\bsf ([a-z][a-z-]*)(?: ([a-z][a-z-]*))?")
# Commands that upstream's prompts name, whose work is done here by a tool of another name.
_RENAMED = {
    **dict.fromkeys(("task get", "task show", "task describe", "document show"), "show"),
    **dict.fromkeys(("todo", "ready", "task ready"), "task_list"),
    **dict.fromkeys(("message reply", "msg send", "msg reply"), "message_send"),
    "task close": "task_complete",
    "task update": "update",
    "task merge": "review_endorse",
    "task reject": "review_request_changes",
    "plan add-task": "task_create",
    "dep add": "dependency_add",
    "document search": "search",
    "inbox": "inbox_list",
}


def prompt(workspace: Workspace, name: str) -> str:
    override = read_text(workspace.directory / "prompts" / f"{name}.md").strip()
    return override or resources.files(__name__).joinpath(f"{name}.md").read_text("utf-8").strip()


def triage_prompt(workspace: Workspace, messages: str) -> str:
    text = prompt(workspace, "message-triage")
    if "{{MESSAGES}}" not in text:  # They are marked as read, so they must be in it.
        return f"{text}\n\n{messages}"
    return text.replace("{{MESSAGES}}", messages)


def role_prompt(workspace: Workspace, agent: Agent, target: str, tools: Iterable[str]) -> str:
    if agent.agent_role is AgentRole.STEWARD:
        focus = agent.steward_focus or StewardFocus.CUSTOM
        parts = [prompt(workspace, "steward-base")]
        if focus is not StewardFocus.CUSTOM:
            parts.append(prompt(workspace, f"steward-{focus}"))
    elif agent.worker_mode is WorkerMode.PERSISTENT:
        parts = [prompt(workspace, "persistent-worker")]
    else:
        parts = [prompt(workspace, agent.agent_role)]
    text = "\n\n".join(parts).replace("{{baseBranch}}", target or "the main branch")
    read = f"{text}\n{prompt(workspace, 'message-triage')}"
    return "\n\n".join(filter(None, (text, _tools_for_commands(read, set(tools)))))


def _tools_for_commands(text: str, tools: set[str]) -> str:
    """A sandboxed shell cannot write to the store, so the commands of an override would fail."""
    lines = {}
    for noun, verb in _COMMAND.findall(text):
        both = f"{noun} {verb}".strip()
        names = [
            (name, tool)
            for name in (both, noun)
            for tool in (re.sub("[ -]", "_", name), _RENAMED.get(name))
        ]
        command, tool = next(((name, tool) for name, tool in names if tool in tools), (both, None))
        lines[command] = f"- `sf {command}`: " + (
            f"`{tool}`" if tool else "not yours to do; skip it"
        )
    if not lines or not tools:
        return ""
    heading = "The `sf` program does not work in your shell. Call these tools in its place:"
    return "\n".join((heading, *lines.values()))
