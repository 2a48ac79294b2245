import click

from stoneforge.core.elements import Plan, Workflow
from stoneforge.core.errors import StoneforgeError
from stoneforge.core.ids import is_id
from stoneforge.operations.context import Context


@click.command()
@click.argument("title", required=False)
@click.option("--yes", "-y", is_flag=True, help="Trust what would run, and accept the tasks.")
@click.option("--description", "-d", help="More about the task that TITLE names.")
@click.option("--resume", is_flag=True, help="Go on with what is accepted, and accept no more.")
def command(title: str | None, yes: bool, description: str | None, resume: bool) -> None:
    """Have agents do a task, or all open ones, and watch until nothing more can move.

    TITLE says what a new task is to do, or is the id of a task that you have already written.

    Exits with 0 if all that it accepted has landed, and otherwise with 1, saying what waits and
    why. Ctrl-C stops the agents and keeps their work, which the next run resumes.
    """
    from stoneforge.cli.shift import auto_dispatch, in_workspace, run_until_done
    from stoneforge.operations.table import invoke
    from stoneforge.smithy import acceptance, delegating

    if title is None and description:
        raise click.UsageError("--description goes with a TITLE.")

    written = title.strip().lower() if title and is_id(title.strip().lower()) else None
    if written and description:
        raise click.UsageError(f"To describe a task that exists: sf task describe {written}.")

    async def work(ctx: Context) -> int:
        smithy = await ctx.smithy()
        if written:
            found = await ctx.quarry.get(written)
            if isinstance(found, Plan | Workflow):
                how = f"sf plan start {found.id}, then sf run --resume"
                raise StoneforgeError("TYPE_MISMATCH", f"To run a {found.type}: {how}")
            await delegating.delegate_task(smithy, found.id)
            return await run_until_done(ctx, found.id)
        if title is not None:
            await acceptance.current_target(smithy)
            short = delegating.title_for(title)
            whole = None if short == title.strip() else title
            text = "\n\n".join(filter(None, (whole, description)))
            task = await invoke(ctx, "task.create", {"title": short, "description": text or None})
            await delegating.delegate_task(smithy, task.id)
            return await run_until_done(ctx, task.id)
        if resume:
            return await run_until_done(ctx)
        async with auto_dispatch(smithy, yes=yes) as on:
            return await run_until_done(ctx) or int(not on)

    raise click.exceptions.Exit(in_workspace(work, yes=yes))
