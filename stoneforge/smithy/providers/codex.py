"""Codex, through `codex app-server`."""

import asyncio
import contextlib
import shlex
from importlib.metadata import version
from pathlib import Path

from acp.connection import Connection
from acp.exceptions import RequestError

from stoneforge.core.wording import clip
from stoneforge.smithy.processes import Tree
from stoneforge.smithy.providers import permissions, rpc
from stoneforge.smithy.providers.base import program_path, tool_use
from stoneforge.smithy.providers.codex_sandbox import PROFILE, thread_settings
from stoneforge.smithy.providers.confinement import sandbox_problem
from stoneforge.smithy.providers.conversation import Conversation, Message, failure_for, lost
from stoneforge.smithy.providers.rpc import Json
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
    Usage,
)

INSTALL = "npm install -g @openai/codex"
LOGIN = "Run `codex login`."
WARN_AT_PERCENT = 90
# With the service down, Codex retries without end.
MOST_RETRIES = 12
STATUS_OF = {
    "unauthorized": 401,
    "apiKeySpendLimitExceeded": 402,
    "projectSpendLimitExceeded": 402,
    "organizationSpendLimitExceeded": 402,
    "modelNotFound": 404,
    "usageLimitExceeded": 429,
    "rateLimitExceeded": 429,
    "internalServerError": 500,
    "serverOverloaded": 503,
    "flexUnavailable": 503,
    "policyCapacityUnavailable": 503,
}


def _program(provider: Provider) -> str:
    return provider.argv[0] if provider.argv else "codex"


async def _ready_argv(spec: SessionSpec) -> list[str]:
    path = program_path(_program(spec.provider), spec, INSTALL)
    # Codex brings a bubblewrap of its own.
    if spec.sandboxed and (problem := await sandbox_problem(spec)):
        raise SessionFailure(problem)
    return [path, *spec.provider.argv[1:], "app-server"]


async def _sign_in(connection: Connection) -> bool:
    """Return whether the login is a subscription."""
    client = {"name": "stoneforge", "version": version("stoneforge-lsp")}
    hello = {"clientInfo": client, "capabilities": {"experimentalApi": True}}
    await connection.send_request("initialize", hello)
    await connection.send_notification("initialized", {})
    found = await connection.send_request("account/read", {})
    account = found.get("account") or {}
    if found["requiresOpenaiAuth"] and not account:
        raise SessionFailure(Failed(FailureKind.AUTH, f"Codex is not logged in. {LOGIN}"))
    return bool(account.get("type") == "chatgpt")


async def _unknown(method: str, params: Json) -> Json:
    raise RequestError.method_not_found(method)


async def preflight(spec: SessionSpec) -> None:
    # `codex login status` would fail a user whose model provider needs no login.
    # Of any other trouble the session will tell, in Codex's own words.
    with contextlib.suppress(OSError, RequestError):
        tree = await Tree.start(await _ready_argv(spec), str(Path.home()), spec.env)
        try:
            async with rpc.connect(tree, lambda method, params: None, _unknown) as connection:
                async with asyncio.timeout(30):
                    await _sign_in(connection)
        finally:
            await tree.end()


def interactive_argv(provider: Provider, conversation_id: str) -> list[str] | None:
    return [_program(provider), *provider.argv[1:], "resume", conversation_id]


def open_session(spec: SessionSpec, host: Host) -> "CodexSession":
    return CodexSession(spec, host)


def _script(command: str) -> str:
    """What the model wrote, without the shell that Codex wraps it in."""
    with contextlib.suppress(ValueError):
        match shlex.split(command):
            case [shell, "-lc" | "-c", script] if shell.startswith(("/bin/", "/usr/bin/")):
                return script if shell.endswith("sh") else command
    return command


def _status(error: Json) -> int | None:
    info = error.get("codexErrorInfo")
    if isinstance(info, dict):
        for name, detail in info.items():
            if name.startswith(("http", "response")):  # With no status, there was no answer.
                return detail.get("httpStatusCode") or 503
        return None
    return STATUS_OF.get(info or "")


def _changed_paths(item: Json) -> list[str]:
    changes = item.get("changes", ())
    return [path for c in changes for path in (c["path"], c["kind"].get("move_path")) if path]


class CodexSession(Conversation):
    def __init__(self, spec: SessionSpec, host: Host) -> None:
        super().__init__(spec, host)
        self._thread = self._last_words = ""
        self._model: str | None = None
        self._turn: str | None = None
        self._our_turns: set[str] = set()
        self._steered: list[Message] = []
        self._items: dict[str, Json] = {}
        self._totals: dict[str, Json] = {}
        self._subscription = False
        self._retries = 0
        self._resets_at: float | None = None
        self._between_turns = asyncio.Lock()

    async def run(self) -> None:
        tree = await self.spawn(await _ready_argv(self.spec), {"TMPDIR": str(self.scratch)})
        self._rpc = rpc.connect(tree, self._on_notification, self._on_request)
        async with self._rpc:
            await self.converse(self._rpc.main_loop(), self._open_thread())

    async def _open_thread(self) -> None:
        spec = self.spec
        self._subscription = await _sign_in(self._rpc)
        settings = {
            "cwd": spec.cwd,
            "model": spec.model,
            "developerInstructions": spec.instructions or None,
            **await asyncio.to_thread(lambda: thread_settings(spec, self.paths, self.scratch)),
        }
        if spec.resume:
            settings |= {"threadId": spec.resume, "excludeTurns": True}
        else:
            settings["dynamicTools"] = [
                {"type": "function", "name": t.name, "description": t.description}
                | {"inputSchema": t.schema}
                for t in spec.tools
            ]
        try:
            method = "thread/resume" if spec.resume else "thread/start"
            opened = await self._rpc.send_request(method, settings)
        except RequestError as error:
            refused = Failed(FailureKind.SETUP, f"Codex cannot start: {error}")
            raise SessionFailure(lost(spec, str(error)) if spec.resume else refused) from None
        if spec.sandboxed and (opened.get("activePermissionProfile") or {}).get("id") != PROFILE:
            advice = f"Run `{INSTALL}` to update it."
            raise SessionFailure(Failed(FailureKind.SETUP, f"Codex ignored our sandbox. {advice}"))
        self._thread, self._model = opened["thread"]["id"], opened.get("model")
        self.emit(Started(self._thread, self._model))

    async def deliver(self, message: Message) -> None:
        params = {
            "threadId": self._thread,
            "clientUserMessageId": message.key,
            "input": [{"type": "text", "text": message.text}],
        }
        async with self._between_turns:
            if self._turn:
                with contextlib.suppress(RequestError):  # The turn ended first.
                    steer = {**params, "expectedTurnId": self._turn}
                    await self._rpc.send_request("turn/steer", steer)
                    self._steered.append(message)
                    return
            turn = (await self._rpc.send_request("turn/start", params))["turn"]["id"]
            if turn not in self._our_turns:
                self._turn = turn
            self.consumed(message.key)

    async def stop_turn(self) -> None:
        async with self._between_turns:
            turn = self._turn
        if turn:
            await self._rpc.send_request(
                "turn/interrupt", {"threadId": self._thread, "turnId": turn}
            )
            # An interrupt leaves the command running.
            clean = "thread/backgroundTerminals/clean"
            await self._rpc.send_request(clean, {"threadId": self._thread})

    async def _on_request(self, method: str, params: Json) -> Json:
        match method:
            case "item/tool/call":
                reply = await self.host.call_tool(params["tool"], params["arguments"] or {})
                content = [{"type": "inputText", "text": reply.text}]
                return {"success": not reply.is_error, "contentItems": content}
            case "item/commandExecution/requestApproval" | "item/fileChange/requestApproval":
                self.explain(answer := await self._judge(method, params))
                return {"decision": "accept" if answer.allow else "decline"}
            case "mcpServer/elicitation/request":
                # An approval for one of the user's MCP tools. A form with fields we cannot show.
                answer = PermissionAnswer(False)
                if params["mode"] == "form" and not params["requestedSchema"].get("properties"):
                    meta = params.get("_meta") or {}
                    tool = f"{params['serverName']}: {meta.get('tool_name') or params['message']}"
                    answer = await self.ask(permissions.to_use(tool, meta.get("tool_params", meta)))
                    self.explain(answer)
                return {"action": "accept" if answer.allow else "decline", "content": {}}
        return await _unknown(method, params)

    async def _judge(self, method: str, params: Json) -> PermissionAnswer:
        command, reason = _script(params.get("command") or ""), params.get("reason") or ""
        if "fileChange" in method:
            item = self._items.get(params["itemId"], {})
            diff = "\n".join(change["diff"] for change in item.get("changes", ()))
            return await self.may_touch("write", _changed_paths(item), diff)
        if network := params.get("networkApprovalContext"):
            return await self.may_reach(network["host"], command)
        command = permissions.run_from(params.get("cwd"), command, self.spec.cwd)
        return await self.may_run(command, reason)

    def _on_notification(self, method: str, params: Json) -> None:
        ours = params.get("threadId") == self._thread  # A subagent has a thread of its own.
        match method:
            case "turn/started":
                self._our_turns.add(params["turn"]["id"])
                if ours:
                    self._turn, self._last_words = params["turn"]["id"], ""
            case "turn/completed" if ours:
                self._on_turn_end(params["turn"])
            case "item/started":
                self._on_item_start(params["item"])
            case "item/completed":
                self._on_item_end(params["item"], ours)
            case "thread/tokenUsage/updated":
                self._count(params)
            case "account/rateLimits/updated":
                self._on_limits(params["rateLimits"])
            case "error" if params["willRetry"]:
                self._retries += 1
                if _status(params["error"]) == 401 or self._retries >= MOST_RETRIES:
                    self._fail_with(params["error"])

    def _on_turn_end(self, turn: Json) -> None:
        self._turn = None
        if turn["status"] == "failed":
            self._fail_with(turn.get("error") or {})
            return
        interrupted = turn["status"] == "interrupted"
        # An interrupt discards the messages that the turn had yet to read.
        for message in self._steered:
            self.dropped(message.key) if interrupted else self.redeliver(message)
        self._steered.clear()
        self.idle(self._last_words, interrupted=interrupted)

    def _fail_with(self, error: Json) -> None:
        said = error.get("additionalDetails") or error.get("message", "")
        # A passing 429 is over long before a nearly full week resets.
        resets_at = self._resets_at if error.get("codexErrorInfo") == "usageLimitExceeded" else None
        self.fail(failure_for(self.spec.provider, _status(error), said, LOGIN, resets_at))

    def _on_item_start(self, item: Json) -> None:
        match item["type"]:
            case "userMessage":
                return self.consumed(item.get("clientId"))
            case "commandExecution":
                name, arguments = "shell", {"command": _script(item["command"])}
            case "fileChange":
                name, arguments = "edit", {"path": ", ".join(_changed_paths(item))}
            case "dynamicToolCall" | "mcpToolCall":
                name, arguments = item["tool"], item["arguments"]
            case "webSearch":
                name, arguments = "search", {"query": item.get("query", "")}
            case _:
                return None
        self._items[item["id"]] = item
        return self.emit(tool_use(item["id"], name, arguments))

    def _on_item_end(self, item: Json, ours: bool) -> None:
        if item["type"] == "agentMessage" and ours:
            self._last_words = item["text"]
            self.emit(Text(item["text"]))
        elif self._items.pop(item["id"], None):
            parts = item.get("contentItems") or (item.get("result") or {}).get("content") or ()
            text = item.get("aggregatedOutput") or "\n".join(part.get("text", "") for part in parts)
            text = text or (item.get("error") or {}).get("message", "")
            self.emit(
                ToolResult(item["id"], clip(text), item.get("status") in ("failed", "declined"))
            )

    def _count(self, params: Json) -> None:
        """The last figures are sent again on resume, and whenever the rate limits move."""
        thread, usage = params["threadId"], params["tokenUsage"]
        before, self._totals[thread] = self._totals.get(thread), usage["total"]
        if usage["total"] == before or params["turnId"] not in self._our_turns:
            return
        self._retries = 0
        last = usage["last"]
        read, written = last["cachedInputTokens"], last.get("cacheWriteInputTokens", 0)
        fresh = max(0, last["inputTokens"] - read - written)
        output = last["outputTokens"]
        self.emit(Usage(fresh, output, read, written, None, self._subscription, self._model))

    def _on_limits(self, limits: Json) -> None:
        windows = [limits[name] for name in ("primary", "secondary") if limits.get(name)]
        near = [window for window in windows if window["usedPercent"] >= WARN_AT_PERCENT]
        ranked = [(window["usedPercent"], window.get("resetsAt") or 0) for window in near]
        resets_at = max(ranked, default=(0, 0))[1] or None
        if resets_at and resets_at != self._resets_at:
            self.emit(QuotaWarning("The Codex plan is close to its usage limit.", resets_at))
        self._resets_at = resets_at
