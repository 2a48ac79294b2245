import click

from stoneforge.cli.flags import current_flags
from stoneforge.cli.output import print_result
from stoneforge.operations.context import Context


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Trust what would run, and accept the tasks.")
def command(yes: bool) -> None:
    """Turn auto-dispatch on, and run the loop in the background if nothing else does."""
    from stoneforge.cli.consenting import may_accept
    from stoneforge.cli.shift import in_workspace
    from stoneforge.operations.table import find_operation, invoke

    async def work(ctx: Context) -> int:
        result = await invoke(ctx, "daemon.start")
        if not result.started:
            if not await may_accept(result.tasks, yes=yes):
                return 1
            result = await invoke(ctx, "daemon.start", {"yes": True})
        print_result(result, current_flags(), find_operation("daemon.start"))
        return 0

    raise click.exceptions.Exit(in_workspace(work, yes=yes))
