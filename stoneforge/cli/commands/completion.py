"""`sf completion`: the script that makes a shell complete commands, flags and ids."""

import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print the completion script for a shell.

    For bash, add `eval "$(sf completion bash)"` to its start-up file, and likewise for zsh. For
    fish, add `sf completion fish | source`.
    """
    completion = get_completion_class(shell)
    assert completion
    click.echo(completion(ctx.find_root().command, {}, "sf", "_SF_COMPLETE").source())
