import click

from stoneforge.operations.context import Context


@click.command()
@click.argument("text")
@click.option("--yes", "-y", is_flag=True, help="Trust what would run.")
def command(text: str, yes: bool) -> None:
    """Say something to the director, in your one continuing conversation, and read its answer."""
    from stoneforge.cli.flags import current_flags
    from stoneforge.cli.output import print_result
    from stoneforge.cli.shift import in_workspace
    from stoneforge.cli.streaming import converse

    async def work(ctx: Context) -> int:
        asked, code = await converse(ctx, "director.ask", {"text": text})
        if current_flags().json:
            print_result(asked, current_flags())
        return code

    raise click.exceptions.Exit(in_workspace(work, yes=yes))
