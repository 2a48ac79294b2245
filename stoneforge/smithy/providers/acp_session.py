"""A session over the Agent Client Protocol.

The agent has no sandbox of ours, so what confines it is the answers to its permission requests.
"""

import asyncio
import shlex
from typing import ClassVar
from urllib.parse import urlsplit

from acp.exceptions import RequestError

from stoneforge.core.wording import clip
from stoneforge.smithy.providers import permissions, rpc
from stoneforge.smithy.providers.base import program_path, tool_use
from stoneforge.smithy.providers.conversation import Conversation, Message, failure_for, lost
from stoneforge.smithy.providers.rpc import Json
from stoneforge.smithy.providers.session import (
    Failed,
    FailureKind,
    Host,
    PermissionAnswer,
    SessionFailure,
    SessionSpec,
    Started,
    Text,
    ToolResult,
    Usage,
)

VERSION = 1
AUTH_REQUIRED = -32000
LONGEST_PASSAGE = 16_000
VERBS = {"edit": "write", "delete": "write", "move": "write", "read": "read", "search": "read"}


def _paths_in(call: Json) -> list[str]:
    places = [*(call.get("locations") or ()), *(call.get("content") or ())]
    return [place["path"] for place in places if place.get("path")]


class AcpSession(Conversation):
    install: ClassVar[str | None] = None
    # The protocol allows one prompt at a time, so by default a message waits for the turn's end.
    steerable: ClassVar[bool] = False

    def __init__(self, spec: SessionSpec, host: Host) -> None:
        super().__init__(spec, host)
        self.session_id = ""
        self.model = spec.model
        self.login = f"Start `{spec.provider.argv[0]}` in a terminal and log in."
        self.preamble = "" if spec.resume else spec.instructions
        self._prompts: dict[str, asyncio.Task[None]] = {}
        self._calls: dict[str, Json] = {}
        self._announced: set[str] = set()
        self._passage = self._last_words = ""
        self._cost: float | None = None if spec.resume else 0.0
        self._cancelled = False

    def launch(self) -> tuple[list[str], dict[str, str]]:
        """More arguments, and more environment. Runs on a thread."""
        return [], {}

    async def run(self) -> None:
        program, *arguments = self.spec.provider.argv
        path = program_path(program, self.spec, self.install)
        more, env = await asyncio.to_thread(self.launch)
        tree = await self.spawn([path, *arguments, *more], env)
        self._rpc = rpc.connect(tree, self._on_notification, self._on_request)
        async with self._rpc:
            await self.converse(self._rpc.main_loop(), self.open())

    async def open(self) -> None:
        spec, call = self.spec, self._rpc.send_request
        hello = await call("initialize", {"protocolVersion": VERSION, "clientCapabilities": {}})
        if (theirs := hello.get("protocolVersion")) != VERSION:
            message = (
                f"{spec.provider.name} speaks version {theirs} of ACP, and we speak {VERSION}."
            )
            raise SessionFailure(Failed(FailureKind.SETUP, message))
        able = hello.get("agentCapabilities") or {}
        resume = "session/load" if able.get("loadSession") else None
        if (able.get("sessionCapabilities") or {}).get("resume") is not None:
            resume = "session/resume"
        params: Json = {"cwd": spec.cwd, "mcpServers": []}
        if spec.mcp_argv:
            env = [{"name": name, "value": value} for name, value in spec.env.items()]
            command, *args = spec.mcp_argv
            params["mcpServers"] = [{"name": "sf", "command": command, "args": args, "env": env}]
        try:
            if not spec.resume:
                opened = await call("session/new", params)
            elif resume:
                opened = await call(resume, {**params, "sessionId": spec.resume}) or {}
            else:
                raise SessionFailure(lost(spec, "It does not keep conversations."))
        except RequestError as error:
            gone = spec.resume and error.code != AUTH_REQUIRED
            raise SessionFailure(lost(spec, str(error)) if gone else self.failure(error)) from None
        session_id = spec.resume or opened["sessionId"]
        await self._choose_model(session_id, opened.get("configOptions") or [])
        self.session_id = session_id  # Only now: `session/load` replays the history as updates.
        self.emit(Started(session_id if resume else None, self.model))

    async def _choose_model(self, session_id: str, options: list[Json]) -> None:
        option = next((each for each in options if each.get("category") == "model"), {})
        self.model = self.model or option.get("currentValue")
        if self.model == option.get("currentValue"):
            return
        method, params = "session/set_model", {"modelId": self.model}
        if option:
            method = "session/set_config_option"
            params = {"configId": option["id"], "value": self.model}
        try:
            await self._rpc.send_request(method, {"sessionId": session_id, **params})
        except RequestError as error:
            said = f"If it belongs to an account that is not logged in: {self.login}\n{error}"
            raise SessionFailure(failure_for(self.spec.provider, 404, said, "")) from None

    def failure(self, error: RequestError) -> Failed:
        status = 401 if error.code == AUTH_REQUIRED else None
        details = error.data.get("details", "") if isinstance(error.data, dict) else ""
        return failure_for(self.spec.provider, status, f"{error}\n{details}", self.login)

    async def deliver(self, message: Message) -> None:
        if self._prompts and not self.steerable:
            await asyncio.wait(self._prompts.values())
        self._cancelled = False
        self._prompts[message.key] = self.in_background(self._prompt(message))

    async def _prompt(self, message: Message) -> None:
        text, self.preamble = f"{self.preamble}\n\n{message.text}".lstrip(), ""
        if text.startswith("/"):  # Or the agent would run it as one of its commands.
            text = f"Message: {text}"
        params = {"sessionId": self.session_id, "prompt": [{"type": "text", "text": text}]}
        try:
            reply = await self._rpc.send_request("session/prompt", params)
        except RequestError as error:
            await self.settle({})
            self._flush()
            self.fail(self.failure(error))
            return
        await self.settle(reply)
        self._flush()
        self.consumed(message.key)
        del self._prompts[message.key]
        if not self._prompts:
            interrupted = self._cancelled or reply.get("stopReason") == "cancelled"
            last_words, self._last_words = self._last_words, ""
            self.idle(last_words, interrupted=interrupted)

    async def settle(self, reply: Json) -> None:
        """Account for a prompt that has been answered."""
        if usage := reply.get("usage"):
            names = ("inputTokens", "outputTokens", "cachedReadTokens", "cachedWriteTokens")
            a, b, c, d = (usage.get(name) or 0 for name in names)
            self.emit(Usage(a, b, c, d, model=self.model))

    def count_cost(self, total: float) -> None:
        """A resumed conversation's first total holds earlier sessions too, so it is skipped."""
        before, self._cost = self._cost, total
        if before is not None and total > before:
            self.emit(Usage(cost_usd=total - before, model=self.model))

    async def stop_turn(self) -> None:
        self._cancelled = True
        await self._rpc.send_notification("session/cancel", {"sessionId": self.session_id})

    def _on_notification(self, method: str, params: Json) -> None:
        if method != "session/update":
            return
        update = params["update"]
        kind = update["sessionUpdate"]
        if kind == "usage_update" and (update.get("cost") or {}).get("currency") == "USD":
            self.count_cost(update["cost"]["amount"])
        if not self.session_id:
            return
        if kind in ("agent_message_chunk", "agent_thought_chunk", "tool_call"):
            for key in self._prompts:
                self.consumed(key)
        if kind == "agent_message_chunk":
            self._passage += update["content"].get("text", "")
            if len(self._passage) > LONGEST_PASSAGE:
                self._flush()
        elif kind in ("tool_call", "tool_call_update"):
            self._flush()
            self._on_call(update)

    def _flush(self) -> None:
        passage, self._passage = self._passage.strip(), ""
        if passage:
            self._last_words = passage
            self.emit(Text(passage))

    def _on_call(self, update: Json) -> None:
        call_id = update["toolCallId"]
        first = {"firstTitle": update.get("title") or "tool", "firstKind": update.get("kind")}
        call = self._calls.setdefault(call_id, first)
        call.update({key: value for key, value in update.items() if value is not None})
        status = call.get("status", "pending")
        # While it is pending, its input may be incomplete.
        if status != "pending" and call_id not in self._announced:
            self._announced.add(call_id)
            name = call["firstTitle"].removeprefix("sf_")
            self.emit(tool_use(call_id, name, call.get("rawInput")))
        if status in ("completed", "failed"):
            parts = [part["content"] for part in call.get("content", ()) if "content" in part]
            text = "\n".join(part.get("text", "") for part in parts)
            self.emit(ToolResult(call_id, clip(text), status == "failed"))
            del self._calls[call_id]
            self._announced.discard(call_id)

    async def _on_request(self, method: str, params: Json) -> Json:
        if method != "session/request_permission":
            raise RequestError.method_not_found(method)
        self._flush()
        asked = {key: value for key, value in params["toolCall"].items() if value}
        earlier = self._calls.get(asked["toolCallId"], {})
        if all(isinstance(each.get("rawInput"), dict) for each in (earlier, asked)):
            asked["rawInput"] = earlier["rawInput"] | asked["rawInput"]
        answer = await self.judge(earlier | asked)
        self.explain(answer)
        # Never "always": the agent would widen it to a pattern, and stop asking us.
        wanted = "allow_once" if answer.allow else "reject_once"
        for option in params["options"]:
            if option["kind"] == wanted:
                return {"outcome": {"outcome": "selected", "optionId": option["optionId"]}}
        return {"outcome": {"outcome": "cancelled"}}

    async def judge(self, call: Json) -> PermissionAnswer:
        kind, title = call.get("kind"), call.get("title") or "tool"
        given = call["rawInput"] if isinstance(call.get("rawInput"), dict) else {}
        if kind == "execute":
            command = given.get("command") or title
            command = command if isinstance(command, str) else shlex.join(command)
            folder = given.get("workdir") or given.get("cwd")
            command = permissions.run_from(folder, command, self.spec.cwd)
            return await self.may_run(command, given.get("description") or "")
        if kind in VERBS and (paths := _paths_in(call)):
            change = "\n".join(part.get("newText", "") for part in call.get("content", ()))
            return await self.may_touch(VERBS[kind], paths, change)
        if kind == "fetch" and (host := urlsplit(given.get("url", "")).hostname):
            return await self.may_reach(host, given["url"])
        name = title.partition(" ")[0].removeprefix("mcp__sf__").removeprefix("sf_")
        if kind in (None, "other") and any(tool.name == name for tool in self.spec.tools):
            return PermissionAnswer(True)
        return await self.ask(permissions.to_use(title, given))
