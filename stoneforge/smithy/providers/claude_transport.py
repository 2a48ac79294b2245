"""Carries the Agent SDK's messages over a process tree of our own.

The SDK's transport would leave Claude Code in our process group, and running after our death.
"""

import asyncio
import json
from collections.abc import AsyncIterator
from typing import Any

from claude_agent_sdk import Transport

from stoneforge.smithy.processes import Tree
from stoneforge.smithy.providers.base import json_lines

_USAGE, _SETTINGS = "stoneforge-usage", "stoneforge-settings"


class TreeTransport(Transport):
    """Also asks what the SDK cannot: the settings in force, and the cost after each model call.

    Those answers, and the fate of queued messages, are passed on as system messages.
    """

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._asking = self._ask_again = False
        self.ended = asyncio.Event()
        self.last_result: dict[str, Any] = {}

    async def connect(self) -> None:
        """The process is running already."""

    async def write(self, data: str) -> None:
        self._tree.stdin.write(data.encode())
        await self._tree.stdin.drain()

    def ask_for_usage(self) -> None:
        self._asking, self._ask_again = True, self._asking
        if not self._ask_again:
            self._request(_USAGE, subtype="get_usage", skip_behaviors=True)

    def ask_for_settings(self) -> None:
        self._request(_SETTINGS, subtype="get_settings")

    def _request(self, request_id: str, **request: object) -> None:
        message = {"type": "control_request", "request_id": request_id, "request": request}
        self._tree.stdin.write(json.dumps(message).encode() + b"\n")

    async def read_messages(self) -> AsyncIterator[dict[str, Any]]:
        async for message in json_lines(self._tree.stdout):
            match message:
                case {"type": "stream_event", "event": {"type": kind}}:
                    if kind == "message_stop":
                        self.ask_for_usage()
                case {"type": "control_response", "response": r} if r["request_id"] == _USAGE:
                    self._asking = False
                    if self._ask_again:
                        self.ask_for_usage()
                    totals = r.get("response", {}).get("session", {}).get("model_usage", {})
                    yield {"type": "system", "subtype": "usage", "totals": totals}
                case {"type": "control_response", "response": r} if r["request_id"] == _SETTINGS:
                    settings = r["response"]["effective"]
                    yield {"type": "system", "subtype": "settings", "settings": settings}
                case {"type": "command_lifecycle"}:
                    yield {**message, "type": "system", "subtype": "command_lifecycle"}
                case {"type": "assistant", "parent_tool_use_id": str()}:
                    self.ask_for_usage()  # A subagent's calls are not streamed.
                    yield message
                case {"type": "result"}:
                    self.last_result = message
                    yield message
                case _:
                    yield message
        self.ended.set()

    async def close(self) -> None:
        self._tree.stdin.close()

    async def end_input(self) -> None:
        self._tree.stdin.close()

    def is_ready(self) -> bool:
        return not self._tree.stdin.is_closing()
