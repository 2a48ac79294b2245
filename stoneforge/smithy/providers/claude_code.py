"""Claude Code, through the Agent SDK."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import claude_agent_sdk as sdk

from stoneforge.core.wording import clip
from stoneforge.smithy.providers import claude_program, claude_sandbox, permissions
from stoneforge.smithy.providers.base import first_of, tool_use
from stoneforge.smithy.providers.claude_transport import TreeTransport
from stoneforge.smithy.providers.confinement import hiding_from_git, inside
from stoneforge.smithy.providers.conversation import Conversation, Message, failure_for, lost
from stoneforge.smithy.providers.session import (
    Failed,
    FailureKind,
    Host,
    PermissionAnswer,
    Provider,
    QuotaWarning,
    SessionFailure,
    SessionSpec,
    Started,
    Text,
    ToolResult,
    ToolSpec,
    Usage,
)

COUNTS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
# Claude Code would retry these for three minutes, with nothing to show the human. After the first
# 401 it renews an expired token.
MOST_TRIES = {401: 2, 429: 3}
STATUS_OF = {
    "authentication_failed": 401,
    "billing_error": 402,
    "rate_limit": 429,
    "server_error": 500,
}


async def preflight(spec: SessionSpec) -> None:
    if await claude_program.logged_out(spec, await claude_program.ready_program(spec)):
        raise SessionFailure(failure_for(spec.provider, 401, "", _login(spec)))


def _login(spec: SessionSpec) -> str:
    return claude_program.how_to_log_in(spec.provider)


def interactive_argv(provider: Provider, conversation_id: str) -> list[str] | None:
    return [claude_program.for_the_human(provider), f"--resume={conversation_id}"]


def open_session(spec: SessionSpec, host: Host) -> "ClaudeSession":
    return ClaudeSession(spec, host)


class ClaudeSession(Conversation):
    def __init__(self, spec: SessionSpec, host: Host) -> None:
        super().__init__(spec, host)
        self._announced = self._subscription = self._busy = False
        self._totals: dict[str, dict[str, float]] | None = None
        self._has_baseline = asyncio.Event()
        self._settings: dict[str, Any] = {}
        self._has_settings = asyncio.Event()
        self._result: sdk.ResultMessage | None = None
        self._error: str | None = None
        self._resets_at: float | None = None

    def _prepare(self) -> tuple[list[str], dict[str, str]]:
        spec = self.spec
        self.tidy()
        instructions = self.scratch / "instructions.md"
        instructions.write_text(spec.instructions, "utf-8")
        tools = {"type": "sdk", "name": "sf", "alwaysLoad": True}
        flags = {
            "input-format": "stream-json",
            "output-format": "stream-json",
            "append-system-prompt-file": instructions,
            "setting-sources": "user,project,local",
            "settings": json.dumps(claude_sandbox.settings_for(spec, self.paths)),
            "permission-mode": "default" if spec.read_only else "acceptEdits",
            "permission-prompt-tool": "stdio",
            "mcp-config": json.dumps({"mcpServers": {"sf": tools}}),
            "model": spec.model,
            "resume": spec.resume,
        }
        arguments = ["--verbose", "--include-partial-messages", "--replay-user-messages"]
        arguments += [f"--{name}={value}" for name, value in flags.items() if value]
        env = {
            "CLAUDECODE": "",  # Set if we were started from Claude Code, which would not nest.
            "CLAUDE_CODE_ENTRYPOINT": "sdk-py",
            "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS": "1",
        }
        if spec.sandboxed:
            env |= hiding_from_git(spec, self.scratch, claude_sandbox.MOUNTED)
        return arguments, env

    async def run(self) -> None:
        program = await claude_program.ready_program(self.spec)
        arguments, env = await asyncio.to_thread(self._prepare)
        self._transport = TreeTransport(await self.spawn([program, *arguments], env))
        server = sdk.create_sdk_mcp_server("sf", tools=list(map(self._tool, self.spec.tools)))
        judged = "|".join(["Bash", *claude_sandbox.EDITING_TOOLS])
        options = sdk.ClaudeAgentOptions(
            mcp_servers={"sf": server},
            can_use_tool=self._may_use,
            hooks={"PreToolUse": [sdk.HookMatcher(judged, [self._before_use])]},
            # Or a task's text could run a /command, or read a file by @mention.
            verbatim_prompts=True,
        )
        self._client = sdk.ClaudeSDKClient(options, self._transport)
        try:
            await self.converse(self._read(), self._has_baseline.wait())
        finally:
            await self._client.disconnect()

    async def _connect(self) -> None:
        """The SDK would wait a minute for a process that has exited."""
        connecting = asyncio.create_task(self._client.connect())
        await first_of(connecting, self._transport.ended.wait())
        if connecting.cancelled():
            result = self._transport.last_result
            if not result:
                raise ConnectionError
            said = "; ".join(result.get("errors", ()))
            reason = result.get("startup_failure_reason", "resume")  # Older versions give none.
            if self.spec.resume and reason.startswith("resume"):
                raise SessionFailure(lost(self.spec, said))
            raise SessionFailure(Failed(FailureKind.SETUP, f"Claude Code cannot start: {said}"))

    async def _read(self) -> None:
        await self._connect()
        account = (await self._client.get_server_info() or {}).get("account", {})
        self._subscription = "apiKeySource" not in account and (
            account.get("apiProvider") == "firstParty"
        )
        self._transport.ask_for_settings()
        # Totals include the earlier sessions of a resumed conversation.
        self._transport.ask_for_usage()
        async for message in self._client.receive_messages():
            self._on_message(message)

    async def deliver(self, message: Message) -> None:
        async def only() -> AsyncIterator[dict[str, Any]]:
            content = {"role": "user", "content": message.text}
            yield {"type": "user", "uuid": message.key, "message": content}

        self._result = None
        await self._client.query(only())

    async def stop_turn(self) -> None:
        await self._client.interrupt()

    def tidy(self) -> None:
        spec = self.spec
        if not spec.read_only:  # That session gets none, and is in the user's own checkout.
            claude_sandbox.remove_placeholders(spec.cwd, spec.confinement.git_common_dir)
        with contextlib.suppress(OSError):
            Path(spec.cwd, ".claude/.cc-writes").rmdir()
            Path(spec.cwd, ".claude").rmdir()

    def _tool(self, tool: ToolSpec) -> sdk.SdkMcpTool[Any]:
        async def call(arguments: dict[str, Any]) -> dict[str, Any]:
            reply = await self.host.call_tool(tool.name, arguments)
            return {"content": [{"type": "text", "text": reply.text}], "is_error": reply.is_error}

        return sdk.SdkMcpTool(tool.name, tool.description, tool.schema, call)

    async def _before_use(
        self, use: sdk.HookInput, call_id: str | None, context: sdk.HookContext
    ) -> sdk.HookJSONOutput:
        assert use["hook_event_name"] == "PreToolUse"
        await self._has_settings.wait()
        name, given = use["tool_name"], use["tool_input"]
        if not (ruling := claude_sandbox.ruling(self.spec, self._settings, name, given)):
            return {}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": ruling}}

    async def _judge(self, tool: str, given: dict[str, Any]) -> PermissionAnswer:
        path = claude_sandbox.path_in(given)
        if tool == "Bash":
            return await self.may_run(given.get("command", ""), given.get("description", ""))
        if tool in claude_sandbox.EDITING_TOOLS and path:
            change = given.get("content") or given.get("new_string") or ""
            if not inside(str(Path(self.spec.cwd, path)), [self.spec.cwd]):
                return await self.may_touch("write", [path], change)
            # In the worktree, Claude Code asks only about a file that it has reason to guard.
            return await self.ask(permissions.to_touch("write", [path], self.spec.cwd, change))
        if tool in ("Read", "Grep", "Glob") and path:
            return await self.may_touch("read", [path])
        if tool in ("WebFetch", "SandboxNetworkAccess"):
            url = given.get("url", "")
            return await self.may_reach(given.get("host") or urlsplit(url).hostname or url, url)
        return await self.ask(permissions.to_use(tool, given))

    async def _may_use(
        self, tool: str, given: dict[str, Any], context: sdk.ToolPermissionContext
    ) -> sdk.PermissionResult:
        if (answer := await self._judge(tool, given)).allow:
            return sdk.PermissionResultAllow()
        return sdk.PermissionResultDeny(message=permissions.refusal(answer.reason))

    def _on_message(self, message: sdk.Message) -> None:
        match message:
            case sdk.SystemMessage(subtype=subtype, data=data):
                self._on_system(subtype, data)
            case sdk.AssistantMessage(error=str(error)):
                self._error = error
            case sdk.AssistantMessage(content=blocks):
                for block in blocks:
                    if isinstance(block, sdk.TextBlock) and not message.parent_tool_use_id:
                        self.emit(Text(block.text))
                    elif isinstance(block, sdk.ToolUseBlock):
                        name = block.name.removeprefix("mcp__sf__")
                        self.emit(tool_use(block.id, name, block.input))
            case sdk.UserMessage(content=content):
                self.consumed(message.uuid)
                for each in content if isinstance(content, list) else ():
                    if isinstance(each, sdk.ToolResultBlock):
                        text = each.content or ""
                        if not isinstance(text, str):
                            text = "\n".join(part.get("text", "") for part in text)
                        self.emit(ToolResult(each.tool_use_id, clip(text), bool(each.is_error)))
            case sdk.RateLimitEvent(rate_limit_info=limit):
                self._resets_at = limit.resets_at if limit.status == "rejected" else None
                if limit.status == "allowed_warning":
                    warning = "The Claude plan is close to its usage limit."
                    self.emit(QuotaWarning(warning, limit.resets_at))
            case sdk.ResultMessage():
                self._on_result(message)

    def _on_system(self, subtype: str, data: dict[str, Any]) -> None:
        if subtype == "init" and not self._announced:
            self._announced = True
            self.emit(Started(data["session_id"], data.get("model")))
        elif subtype == "settings":
            self._settings = data["settings"]
            self._has_settings.set()
        elif subtype == "usage":
            self._count(data["totals"])
        elif subtype == "session_state_changed":
            # A result is not the end while a subagent is at work in the background.
            self._busy = data["state"] != "idle"
            self._maybe_end_turn()
        elif subtype == "command_lifecycle" and data["state"] not in ("queued", "started"):
            self.dropped(data["command_uuid"])
            self._maybe_end_turn()
        elif subtype == "api_retry":
            status = data.get("error_status")
            if status in MOST_TRIES and data["attempt"] >= MOST_TRIES[status]:
                self._fail_with(status, "")

    def _count(self, totals: dict[str, Any]) -> None:
        if self._totals is None:
            self._totals = totals
            self._has_baseline.set()
            return
        for model, now in totals.items():
            before = self._totals.setdefault(model, {})
            grown = {
                key: max(0, now.get(key, 0) - before.get(key, 0)) for key in (*COUNTS, "costUSD")
            }
            before.update({key: before.get(key, 0) + more for key, more in grown.items()})
            if any(grown[key] for key in COUNTS):
                a, b, c, d = (int(grown[key]) for key in COUNTS)
                self.emit(Usage(a, b, c, d, grown["costUSD"], self._subscription, model))

    def _on_result(self, result: sdk.ResultMessage) -> None:
        self._count(result.model_usage or {})
        for key in result.user_message_uuids or ():
            self.consumed(key)
        error, self._error = self._error, None
        if result.is_error and not (result.terminal_reason or "").startswith("aborted"):
            status = STATUS_OF.get(error or "") or result.api_error_status
            self._fail_with(status, result.result or "; ".join(result.errors or ()))
        self._result = result
        self._maybe_end_turn()

    def _fail_with(self, status: int | None, said: str) -> None:
        provider = self.spec.provider
        self.fail(failure_for(provider, status, said, _login(self.spec), self._resets_at))

    def _maybe_end_turn(self) -> None:
        if not self._busy:
            # There is no result if an interrupt came before the turn began.
            result = self._result
            self.idle((result and result.result) or "", interrupted=not result or result.is_error)
