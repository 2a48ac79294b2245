import click

from stoneforge.cli.flags import current_flags
from stoneforge.cli.running import run_with_context
from stoneforge.operations.context import Context


@click.command()
@click.argument("id")
def command(id: str) -> None:
    """Print what an agent says and does as it happens, until its session ends.

    ID is an agent, a task or a session. With --json each entry is one line of JSON.
    """
    from stoneforge.cli.streaming import stream
    from stoneforge.core.errors import StoneforgeError
    from stoneforge.operations.team.session import find_session
    from stoneforge.smithy.registry import find_agent
    from stoneforge.smithy.roster import latest_session

    async def work(ctx: Context) -> None:
        ctx.require_human("read transcripts")
        smithy = await ctx.smithy()
        try:
            agent = await find_agent(ctx.quarry, id)
        except StoneforgeError:
            session = (await find_session(smithy, id)).id
        else:
            session = await latest_session(smithy, agent)
        await stream(smithy, session, as_json=current_flags().json)

    run_with_context(work)
