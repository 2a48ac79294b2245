import click

from stoneforge.cli.running import run_with_context
from stoneforge.operations.context import Context


@click.command()
@click.argument("id")
@click.option("--shell", is_flag=True, help="Open your shell there, not the agent's own program.")
def command(id: str, shell: bool) -> None:
    """Take a task over: stop its agent, and go on with the conversation yourself, in its worktree.

    Then `sf task complete ID` has the result tested and landed.
    """
    import os
    import signal
    import subprocess

    from stoneforge.cli.consenting import can_ask, tell
    from stoneforge.cli.flags import current_flags
    from stoneforge.cli.output import print_result
    from stoneforge.operations.table import invoke
    from stoneforge.operations.team.task_takeover import Opened

    async def work(ctx: Context) -> Opened:
        opened: Opened = await invoke(ctx, "task.open", {"id": id})
        return opened

    opened = run_with_context(work)
    if current_flags().json:
        return print_result(opened, current_flags())
    tell(f"{opened.id} is yours, in {opened.worktree}")
    if can_ask():
        own_shell = [os.environ.get("SHELL") or os.environ.get("COMSPEC") or "sh"]
        argv = own_shell if shell or not opened.command else opened.command
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for that program.
        subprocess.run(argv, cwd=opened.worktree, env=os.environ | opened.env)
    tell(f"To test and land it:  sf task complete {opened.id}")
    tell(f"To give it back:      sf session resume {opened.id}")
