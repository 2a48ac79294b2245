"""Operations as tools for an agent."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.paging import Paged
from stoneforge.operations.roles import Role
from stoneforge.operations.table import Operation, all_operations, invoke, to_json

# A list fills the model's context, so it comes a page at a time, with its total.
DEFAULT_LIMIT = 50


class ToolResult(NamedTuple):
    text: str
    is_error: bool = False


class Tool(NamedTuple):
    name: str
    description: str
    input_schema: dict[str, Any]
    operation: Operation

    async def call(self, ctx: Context, arguments: Mapping[str, Any] | None) -> ToolResult:
        """The result as JSON, or the reason for a refusal, which the model can act on."""
        given = dict(arguments or {})
        if issubclass(self.operation.params, Paged) and given.get("limit") is None:
            given["limit"] = DEFAULT_LIMIT
        try:
            return ToolResult(to_json(await invoke(ctx, self.operation.name, given)).decode())
        except StoneforgeError as error:
            return ToolResult(str(error), is_error=True)


def tools_for(role: Role) -> list[Tool]:
    """The tools of a role. The human's own agent gets every role's that the human may call."""
    return [
        Tool(re.sub(r"[.-]", "_", each.name), each.details, input_schema(each), each)
        for each in all_operations()
        if role in each.tools or (role is Role.HUMAN and each.tools and role in each.roles)
    ]


async def call_tool(ctx: Context, name: str, arguments: Mapping[str, Any] | None) -> ToolResult:
    for tool in tools_for(ctx.caller.role):
        if tool.name == name:
            return await tool.call(ctx, arguments)
    return ToolResult(f"A {ctx.caller.role} has no tool {name!r}.", is_error=True)


def input_schema(operation: Operation) -> dict[str, Any]:
    """A self-contained JSON Schema of the parameters: some models accept no `$ref` or `anyOf`."""
    (root,), definitions = msgspec.json.schema_components([operation.params], ref_template="{name}")

    def inline(schema: dict[str, Any]) -> dict[str, Any]:
        schema = dict(schema)
        options = [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]
        if len(options) == 1:
            del schema["anyOf"]
            schema = options[0] | schema
        if reference := schema.pop("$ref", None):
            found = definitions[reference].items()
            schema = {k: v for k, v in found if k not in ("title", "description")} | schema
        if "properties" in schema:
            schema["properties"] = {k: inline(v) for k, v in schema["properties"].items()}
        if isinstance(schema.get("items"), dict):
            schema["items"] = inline(schema["items"])
        if "enum" in schema and all(isinstance(each, str) for each in schema["enum"]):
            schema["type"] = "string"
        if schema.get("default", True) in (None, [], ()):
            del schema["default"]
        return schema

    return inline(root)
