"""JSON-RPC with an agent on its stdio. Codex and ACP frame it alike."""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from acp.connection import Connection

from stoneforge.smithy.processes import Tree
from stoneforge.smithy.providers.base import json_lines

Json = dict[str, Any]


class _Lines:
    """The library's own transport refuses Codex's messages, which lack the "jsonrpc" member."""

    def __init__(self, tree: Tree) -> None:
        self._tree, self._messages = tree, json_lines(tree.stdout)

    async def send(self, message: Json) -> None:
        self._tree.stdin.write(json.dumps(message).encode() + b"\n")
        await self._tree.stdin.drain()

    async def receive(self) -> Json | None:
        return await anext(self._messages, None)

    async def close(self) -> None:
        self._tree.stdin.close()


def connect(
    tree: Tree,
    on_notification: Callable[[str, Json], None],
    on_request: Callable[[str, Json], Awaitable[Json]],
) -> Connection:
    async def handle(method: str, params: Json | None, is_notification: bool) -> Json | None:
        if is_notification:
            on_notification(method, params or {})
            return None
        return await on_request(method, params or {})

    return Connection(handle, _Lines(tree))
