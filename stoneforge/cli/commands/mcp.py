"""Give your own coding agent Stoneforge's tools, as an MCP server on stdio."""

import asyncio

import click

from stoneforge.cli.flags import current_flags


@click.command("mcp")
def command() -> None:
    """Give your own coding agent Stoneforge's tools, as an MCP server on stdio.

    \b
    claude mcp add stoneforge -- sf mcp
    codex mcp add stoneforge -- sf mcp
    """
    from stoneforge.mcp.server import serve

    asyncio.run(serve(current_flags().options()))
