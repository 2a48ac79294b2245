"""OpenCode: the Agent Client Protocol, plus what only its own event stream tells.

Over ACP it reports cost at the end of a turn, tokens for the last call alone, and failures without
their status. The stream, which it serves on loopback in any case, has all three as they happen.
"""

import asyncio
import contextlib
import json
import os
import secrets
import socket
import time

import httpx2
from acp.exceptions import RequestError

from stoneforge.smithy.providers.acp_session import AcpSession
from stoneforge.smithy.providers.conversation import Message, failure_for
from stoneforge.smithy.providers.rpc import Json
from stoneforge.smithy.providers.session import Failed, Host, PermissionAnswer, SessionSpec, Usage

# Its own back-off is never this long: only a rate limit's Retry-After is.
LONGEST_RETRY_SECONDS = 60


class OpenCodeSession(AcpSession):
    install = "npm install -g opencode-ai"
    steerable = True

    def __init__(self, spec: SessionSpec, host: Host) -> None:
        super().__init__(spec, host)
        self.login = "Run `opencode auth login`."
        self.preamble = ""
        self._password = secrets.token_urlsafe()
        self._port = 0
        self._streaming, self._quiet = asyncio.Event(), asyncio.Event()
        self._error: Json = {}

    def launch(self) -> tuple[list[str], dict[str, str]]:
        spec = self.spec
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        # Made here because it imports much. It speaks plain HTTP, and past any proxy.
        self._http = httpx2.AsyncClient(trust_env=False, verify=False, timeout=None)
        instructions = self.scratch / "instructions.md"
        instructions.write_text(spec.instructions, "utf-8")
        # The last pattern that matches decides.
        outside = {"*": "ask", **{f"{path}/*": "deny" for path in self.paths.denied}}
        rules = {"edit": "deny" if spec.read_only else "ask", "bash": "ask", "webfetch": "ask"}
        permission = {**rules, "external_directory": outside, "question": "deny"}
        config = json.loads({**os.environ, **spec.env}.get("OPENCODE_CONFIG_CONTENT") or "{}")
        config["instructions"] = [*config.get("instructions", ()), str(instructions)]
        config.setdefault("experimental", {})["continue_loop_on_deny"] = True
        return [f"--port={self._port}", "--hostname=127.0.0.1"], {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            "OPENCODE_PERMISSION": json.dumps(permission),
            # Without one, any process on this machine could drive the agent.
            "OPENCODE_SERVER_PASSWORD": self._password,
            "OPENCODE_SERVER_USERNAME": "opencode",
        }

    async def open(self) -> None:
        await super().open()
        self.in_background(self._follow())
        await self._streaming.wait()

    async def _follow(self) -> None:
        url, login = f"http://127.0.0.1:{self._port}/event", ("opencode", self._password)
        try:
            async with self._http, self._http.stream("GET", url, auth=login) as response:
                response.raise_for_status()
                async for line in response.aiter_lines():
                    if line.startswith("data:"):
                        self._streaming.set()
                        self._on_event(json.loads(line.removeprefix("data:")))
        except httpx2.TransportError as error:
            raise ConnectionError from error

    def _on_event(self, event: Json) -> None:
        facts = event.get("properties", {})
        ours = facts.get("sessionID") == self.session_id  # A subagent has a session of its own.
        if event["type"] == "message.part.updated" and facts["part"]["type"] == "step-finish":
            tokens, cost = facts["part"]["tokens"], facts["part"]["cost"]
            output, cache = tokens["output"] + tokens["reasoning"], tokens["cache"]
            # A model without a price list is reported as free.
            counts = tokens["input"], output, cache["read"], cache["write"]
            self.emit(Usage(*counts, cost_usd=cost or None, model=self.model))
        elif event["type"] == "session.error" and ours:
            self._error = facts.get("error") or {}
        elif event["type"] == "session.status" and ours:
            status = facts["status"]
            self._quiet.set() if status["type"] == "idle" else self._quiet.clear()
            retry_at = status.get("next", 0) / 1000
            if retry_at > time.time() + LONGEST_RETRY_SECONDS:
                self.fail(failure_for(self.spec.provider, 429, status["message"], "", retry_at))

    async def settle(self, reply: Json) -> None:
        """The stream may be a moment behind the reply."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._quiet.wait(), 3)

    async def deliver(self, message: Message) -> None:
        self._quiet.clear()
        self._error = {}
        await super().deliver(message)

    def count_cost(self, total: float) -> None:
        """It has been counted from the stream."""

    def failure(self, error: RequestError) -> Failed:
        facts = self._error.get("data", {})
        status = 401 if self._error.get("name") == "ProviderAuthError" else facts.get("statusCode")
        if status is None and not facts.get("isRetryable"):
            return super().failure(error)
        return failure_for(self.spec.provider, status or 503, facts.get("message", ""), self.login)

    async def judge(self, call: Json) -> PermissionAnswer:
        """Before a tool leaves the worktree, OpenCode asks about that on its own."""
        given = call.get("rawInput", {})
        if call.get("kind") != "other" or not given.keys() & {"parentDir", "directories"}:
            return await super().judge(call)
        if call.get("firstKind") in ("edit", "execute"):
            return PermissionAnswer(True)  # The edit or the command is asked about next.
        return await self.may_touch("read", given.get("directories") or [given["filepath"]])
