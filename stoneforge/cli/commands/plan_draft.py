import click

from stoneforge.operations.context import Context


@click.command()
@click.argument("goal")
@click.option("--yes", "-y", is_flag=True, help="Trust what would run.")
def command(goal: str, yes: bool) -> None:
    """Have the director read the repository and draft a plan for GOAL.

    Nothing starts until you say so. `sf director ask` goes on with the conversation.
    """
    from stoneforge.cli.flags import current_flags
    from stoneforge.cli.output import print_result
    from stoneforge.cli.shift import in_workspace
    from stoneforge.cli.streaming import converse
    from stoneforge.operations.table import find_operation, invoke

    async def work(ctx: Context) -> int:
        flags = current_flags()
        drafting, code = await converse(ctx, "plan.draft", {"goal": goal})
        if flags.json or flags.quiet:
            print_result(drafting, flags)
        elif code == 0:
            click.echo()
            tasks = await invoke(ctx, "plan.tasks", {"id": drafting.id})
            if tasks.total:
                print_result(tasks, flags, find_operation("plan.tasks"))
                last = f"To start it:  sf plan start {drafting.id}"
            else:
                click.echo(f"The director has put no task in {drafting.id}.")
                last = f"To drop it:   sf plan cancel {drafting.id}"
            click.echo(f'\nTo change it: sf director ask "..."\n{last}')
        return code

    raise click.exceptions.Exit(in_workspace(work, yes=yes))
