import click

from stoneforge.cli.flags import current_flags
from stoneforge.cli.running import run_with_context
from stoneforge.operations.context import Context


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Trust what would run, and accept the tasks.")
@click.option(
    "--background",
    is_flag=True,
    help="Ask and accept nothing, and exit once auto-dispatch is off and nothing can move.",
)
def command(yes: bool, background: bool) -> None:
    """Hand open tasks to agents as they come, until stopped. Needs no editor."""
    import time

    from stoneforge.cli.consenting import tell
    from stoneforge.cli.display import Lines, display
    from stoneforge.cli.following import follow, run_loop, try_again
    from stoneforge.cli.shift import auto_dispatch, in_workspace

    async def unattended(ctx: Context) -> None:
        ctx.require_human("run the loop")
        watch = follow(ctx, Lines(silent=True), lambda now: not (now.auto or now.moving), 0.0)
        await run_loop(await ctx.smithy(), "a background sf serve", watch)

    async def attended(ctx: Context) -> int:
        smithy = await ctx.smithy()
        async with auto_dispatch(smithy, yes=yes) as on:
            if not on:
                return 1
            await try_again(smithy)
            tell("Auto-dispatch is on. Tasks that you create here go to agents.")
            with display(current_flags()) as screen:
                await run_loop(
                    smithy, "sf serve", follow(ctx, screen, lambda _: False, time.time())
                )
        return 0

    if background:
        run_with_context(unattended)
    else:
        raise click.exceptions.Exit(in_workspace(attended, yes=yes))
