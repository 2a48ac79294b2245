"""What goes into an agent's session, what comes out of it, and how to start one.

Work ends in exactly one `TurnEnded` or `Failed`. After `Failed` the session is of no more use:
close it, and resume the conversation in a new one. Only `Usage` is emitted while it closes, and
nothing once `close` has returned.
"""

import asyncio
import importlib
import os
from enum import StrEnum
from typing import Any, Protocol, cast

from msgspec import Struct


class ProviderKind(StrEnum):
    CLAUDE_CODE = "claude-code"
    CODEX = "codex"
    ACP = "acp"
    COMMAND = "command"


class Provider(Struct, frozen=True, rename="camel"):
    """`argv` is the whole command. Claude Code and Codex take just an executable, or find one."""

    name: str
    kind: ProviderKind
    argv: tuple[str, ...] = ()

    @property
    def converses(self) -> bool:
        """Whether it takes messages, calls tools and can resume a conversation."""
        return self.kind is not ProviderKind.COMMAND

    @property
    def has_sandbox(self) -> bool:
        return self.kind in (ProviderKind.CLAUDE_CODE, ProviderKind.CODEX)

    def with_executable(self, path: str) -> "Provider":
        return Provider(self.name, self.kind, (path, *self.argv[1:]))


BUILT_IN = {
    "claude-code": Provider("claude-code", ProviderKind.CLAUDE_CODE),
    "codex": Provider("codex", ProviderKind.CODEX),
    "opencode": Provider("opencode", ProviderKind.ACP, ("opencode", "acp")),
}


class ToolSpec(Struct, frozen=True, rename="camel"):
    name: str
    description: str
    schema: dict[str, Any]


class Confinement(Struct, frozen=True, kw_only=True, rename="camel"):
    """Paths are absolute. Package caches and the temporary directory are always writable."""

    git_common_dir: str | None = None
    denied: tuple[str, ...] = ()  # Neither read nor written, and never asked about.
    writable: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()
    sandbox: bool = True  # Without it, shell commands ask.
    unrestricted: bool = False  # No sandbox and no questions.
    allowed_rules: tuple[str, ...] = ()  # `PermissionRequest.rule`s that need no asking.
    allowed_commands: tuple[str, ...] = ()  # Their first words. Only where there is no sandbox.


class SessionSpec(Struct, frozen=True, kw_only=True, rename="camel"):
    provider: Provider
    cwd: str
    prompt: str = ""  # The first message; with none, the session waits for `send`.
    instructions: str = ""  # The role. Give it again on resume.
    model: str | None = None
    resume: str | None = None  # `Started.conversation_id` of an earlier session in this `cwd`.
    env: dict[str, str] = {}  # Added to our own environment.
    marker: str | None = None  # Store it first: `processes.end_tree(marker)` ends any strays.
    tools: tuple[ToolSpec, ...] = ()
    mcp_argv: tuple[str, ...] = ()  # Serves `tools` on stdio, given `env`, to an ACP agent.
    read_only: bool = False
    confinement: Confinement = Confinement()
    max_usd: float | None = None  # What this session may still spend.

    @property
    def sandboxed(self) -> bool:
        lifted = self.confinement.unrestricted and not self.read_only
        return self.provider.has_sandbox and self.confinement.sandbox and not lifted


class _Event(Struct, frozen=True, rename="camel", omit_defaults=True, tag_field="type"):
    pass


class Started(_Event, frozen=True, tag="started"):
    conversation_id: str | None = None  # None where there is no resuming.
    model: str | None = None


class Text(_Event, frozen=True, tag="text"):
    """A whole passage of the agent's prose, or some lines of a command's output."""

    text: str


class ToolUse(_Event, frozen=True, tag="toolUse"):
    id: str
    name: str
    summary: str  # One line: the command, the path.
    detail: str = ""


class ToolResult(_Event, frozen=True, tag="toolResult"):
    id: str
    text: str
    is_error: bool = False


class Usage(_Event, frozen=True, tag="usage"):
    """An increment, sent as each model call ends. The four counts do not overlap."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = None  # None where the agent reports no cost.
    subscription: bool = False  # The login is a plan, so a cost is an estimate and not a bill.
    model: str | None = None


class QuotaWarning(_Event, frozen=True, tag="quotaWarning"):
    message: str
    resets_at: float | None = None  # Seconds since the epoch.


class Consumed(_Event, frozen=True, tag="consumed"):
    """The message given to `send` under this id is now part of the conversation."""

    message_id: str


class TurnEnded(_Event, frozen=True, tag="turnEnded"):
    """The agent is idle and no message is waiting for it. For a command: it exited with 0."""

    text: str = ""  # Its last words.
    interrupted: bool = False


class FailureKind(StrEnum):
    AUTH = "auth"  # No login, or the service refused it.
    RATE_LIMIT = "rate_limit"
    SETUP = "setup"  # A program or the sandbox is missing.
    RESUME_LOST = "resume_lost"
    OVERLOADED = "overloaded"  # The service is down or busy.
    BUDGET = "budget"  # `max_usd` was reached.
    CRASH = "crash"


class Failed(_Event, frozen=True, tag="failed"):
    kind: FailureKind
    message: str  # For the human; says what to run where something can be run.
    resets_at: float | None = None  # Seconds since the epoch, where a rate limit names a time.


class SessionFailure(Exception):
    """Raised inside a session to end it with this event."""

    def __init__(self, failed: Failed) -> None:
        self.failed = failed


Event = Started | Text | ToolUse | ToolResult | Usage | QuotaWarning | Consumed | TurnEnded | Failed


class ToolReply(Struct, frozen=True, rename="camel"):
    text: str
    is_error: bool = False


class PermissionRequest(Struct, frozen=True, rename="camel"):
    tool: str
    summary: str
    detail: str
    rule: str  # Equal for requests that one "always" should cover, and readable by the human.


class PermissionAnswer(Struct, frozen=True, rename="camel"):
    allow: bool
    reason: str = ""


class Host(Protocol):
    """The two async calls may wait for long, and are cancelled when the session closes.

    They must not await `Session.close` themselves.
    """

    def emit(self, event: Event) -> None: ...

    async def call_tool(self, name: str, arguments: dict[str, Any]) -> ToolReply: ...

    async def ask_permission(self, request: PermissionRequest) -> PermissionAnswer: ...


class Session(Protocol):
    async def send(self, text: str, message_id: str | None = None) -> None:
        """Steer the running turn, or start one. A command takes no messages and consumes none."""

    async def interrupt(self) -> None:
        """Stop the work in hand, which ends as `TurnEnded(interrupted=True)`.

        A message that was waiting may be left unconsumed.
        """

    async def close(self) -> None:
        """End the agent and every process it started. Safe to repeat, and to cancel."""


class _Driver(Protocol):
    """What the module for each kind of provider offers."""

    async def preflight(self, spec: SessionSpec) -> None:
        """Raise `SessionFailure` for what is missing."""

    def open_session(self, spec: SessionSpec, host: Host) -> Session: ...

    def interactive_argv(self, provider: Provider, conversation_id: str) -> list[str] | None: ...


async def _driver(provider: Provider) -> _Driver:
    # An agent's SDK takes a second to import, which a server's event loop cannot spare.
    name = f"{__package__}.{provider.kind.name.lower()}"
    return cast(_Driver, await asyncio.to_thread(importlib.import_module, name))


async def preflight(spec: SessionSpec) -> Failed | None:
    """Say what to run if a program, the sandbox or a login is missing. Calls no model.

    A session would say the same, but only once its worktree has been set up.
    """
    program = os.path.expanduser(spec.provider.argv[0]) if spec.provider.argv else ""
    if os.path.dirname(program) and not os.path.isabs(program):
        return None  # It is the worktree's, and the set-up may make it.
    try:
        await (await _driver(spec.provider)).preflight(spec)
    except SessionFailure as failure:
        return failure.failed
    return None


async def start_session(spec: SessionSpec, host: Host) -> Session:
    """Return while the agent is still starting. Every failure comes as a `Failed` event."""
    return (await _driver(spec.provider)).open_session(spec, host)


async def clean_up_after(cwd: str, git_common_dir: str | None) -> None:
    """Remove what a sandbox left in a worktree, where its session was killed and never closed."""
    from stoneforge.smithy.providers.claude_sandbox import remove_placeholders

    await asyncio.to_thread(remove_placeholders, cwd, git_common_dir)


async def interactive_argv(provider: Provider, conversation_id: str) -> list[str] | None:
    """The command that continues a conversation in the agent's own CLI, if it has one."""
    return (await _driver(provider)).interactive_argv(provider, conversation_id)
