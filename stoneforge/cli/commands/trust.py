import click

from stoneforge.cli.flags import current_flags
from stoneforge.cli.output import print_result
from stoneforge.cli.running import run_with_context
from stoneforge.operations.context import Context


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Consent without being asked.")
@click.option("--revoke", is_flag=True, help="Withdraw consent: nothing more starts.")
def command(yes: bool, revoke: bool) -> None:
    """Show what would run in this workspace, and record consent."""
    from stoneforge.cli.consenting import obtain_trust, tell
    from stoneforge.operations.table import invoke

    flags = current_flags()

    async def work(ctx: Context) -> None:
        result = before = await invoke(ctx, "trust", {"revoke": revoke})
        if revoke:
            tell("This workspace is no longer trusted.")
        elif yes or not flags.json:
            result = await obtain_trust(ctx, yes=yes, required=True)
            if not before.needed and not flags.json:
                tell(result.message)
        if flags.json:
            print_result(result, flags)

    run_with_context(work)
