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
import sys
import time

import httpx2
from acp.exceptions import RequestError

from stoneforge.smithy.providers.acp_session import AcpSession
from stoneforge.smithy.providers.conversation import Message, failure_for
from stoneforge.smithy.providers.opencode_rules import ShellGate, session_rules
from stoneforge.smithy.providers.rpc import Json
from stoneforge.smithy.providers.session import (
    Failed,
    FailureKind,
    Host,
    PermissionAnswer,
    SessionFailure,
    SessionSpec,
    Usage,
)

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
        self._gate: ShellGate | None = None
        self._streaming, self._quiet = asyncio.Event(), asyncio.Event()
        self._error: Json = {}

    def launch(self) -> tuple[list[str], dict[str, str]]:
        spec = self.spec
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        # Made here because it imports much. It speaks plain HTTP, and past any proxy.
        self._http = httpx2.AsyncClient(
            base_url=f"http://127.0.0.1:{port}",
            auth=("opencode", self._password),
            trust_env=False,
            verify=False,
            timeout=None,
        )
        instructions = self.scratch / "instructions.md"
        instructions.write_text(spec.instructions, "utf-8")
        config = json.loads({**os.environ, **spec.env}.get("OPENCODE_CONFIG_CONTENT") or "{}")
        config["instructions"] = [*config.get("instructions", ()), str(instructions)]
        config.setdefault("experimental", {})["continue_loop_on_deny"] = True
        if sys.platform != "win32" and (spec.read_only or not spec.confinement.unrestricted):
            self._gate = ShellGate(self.scratch)
            config["shell"] = str(self._gate.program)
        return [f"--port={port}", "--hostname=127.0.0.1"], {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            # Without one, any process on this machine could drive the agent.
            "OPENCODE_SERVER_PASSWORD": self._password,
            "OPENCODE_SERVER_USERNAME": "opencode",
        }

    async def open(self) -> None:
        await super().open()
        self.in_background(self._follow())
        await self._streaming.wait()
        await self._confine()

    async def _confine(self) -> None:
        """By rules on the session: no setting outranks the permissions of the user's agent."""
        default, *_ = (await self._http.get("/agent")).raise_for_status().json()
        rules = session_rules(self.spec, default["permission"], self.paths.denied)
        reply = await self._http.patch(f"/session/{self.session_id}", json={"permission": rules})
        if reply.is_error or reply.json().get("permission", [])[-len(rules) :] != rules:
            message = f"OpenCode ignored our permission rules. Run `{self.install}` to update it."
            raise SessionFailure(Failed(FailureKind.SETUP, message))

    async def _follow(self) -> None:
        try:
            async with self._http, self._http.stream("GET", "/event") as response:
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
            async with asyncio.timeout(3):
                await self._quiet.wait()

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
            answer = await super().judge(call)
            if answer.allow and self._gate and call.get("kind") == "execute":
                self._gate.allow_once(given["command"])
            return answer
        if call.get("firstKind") in ("edit", "execute"):
            return PermissionAnswer(True)  # The edit or the command is asked about next.
        return await self.may_touch("read", given.get("directories") or [given["filepath"]])
