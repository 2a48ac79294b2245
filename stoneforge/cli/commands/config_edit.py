"""`sf config edit`: open the file in the user's editor, then check it."""

import click

from stoneforge.cli.running import run_with_context
from stoneforge.operations.context import Context
from stoneforge.quarry.config import load_config
from stoneforge.storage.workspace import Workspace, find_workspace


@click.command()
@click.option("--local", is_flag=True, help="Edit config.local.yaml, which git ignores.")
def command(local: bool) -> None:
    """Open the configuration in $EDITOR, and check it afterwards."""

    async def find(ctx: Context) -> Workspace:
        ctx.require_human("change the configuration")
        return find_workspace(ctx.options.path)

    workspace = run_with_context(find, workspace=False)
    click.edit(filename=str(workspace.local_config_file if local else workspace.config_file))
    load_config(workspace.directory)
