"""The operations as an MCP server on stdio."""

import asyncio
import contextlib
import os
from importlib.metadata import version

import psutil
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context, Options, open_context
from stoneforge.operations.roles import Role
from stoneforge.operations.tools import ToolResult, call_tool, tools_for

IDENTITY = ("SF_ENTITY_ID", "SF_TASK_ID", "SF_CLAIM", "STONEFORGE_ROOT")
INSTRUCTIONS = (
    "Stoneforge keeps this repository's tasks, plans and messages, and runs a team of agents on "
    "them. Approving, trusting and landing are the human's, so there are no tools for them."
)


def _inherited_identity() -> dict[str, str]:
    """Codex starts the user's MCP servers with a bare environment. A worker is still a worker."""
    for process in (psutil.Process(), *psutil.Process().parents()):
        with contextlib.suppress(psutil.Error):
            if (environment := process.environ()).get("SF_ENTITY_ID"):
                return {name: environment[name] for name in IDENTITY if name in environment}
    return {}


class _Tools:
    """Opens the store on first use: a server registered for every project must start anywhere."""

    def __init__(self, options: Options, stack: contextlib.AsyncExitStack) -> None:
        self._options, self._stack = options, stack
        self._opening = asyncio.Lock()
        self._ctx: Context | None = None

    async def _context(self) -> Context:
        async with self._opening:
            if self._ctx is None:
                self._ctx = await self._stack.enter_async_context(open_context(self._options))
            return self._ctx

    async def list(self, _request: object, _params: object) -> types.ListToolsResult:
        role = Role.HUMAN
        if os.environ.get("SF_ENTITY_ID"):
            role = Role.GUEST
            with contextlib.suppress(StoneforgeError):
                role = (await self._context()).caller.role
        tools = [
            types.Tool(name=tool.name, description=tool.description, input_schema=tool.input_schema)
            for tool in tools_for(role)
        ]
        return types.ListToolsResult(tools=tools)

    async def call(
        self, _request: object, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            result = await call_tool(await self._context(), params.name, params.arguments)
        except StoneforgeError as error:
            result = ToolResult(str(error), is_error=True)
        content = types.TextContent(type="text", text=result.text)
        return types.CallToolResult(content=[content], is_error=result.is_error)


async def serve(options: Options) -> None:
    """Serve until stdin closes."""
    os.environ.update(_inherited_identity())
    async with contextlib.AsyncExitStack() as stack, stdio_server() as (reader, writer):
        tools = _Tools(options, stack)
        server = Server(
            "stoneforge",
            version=version("stoneforge-lsp"),
            instructions=INSTRUCTIONS,
            on_list_tools=tools.list,
            on_call_tool=tools.call,
        )
        await server.run(reader, writer, server.create_initialization_options())
