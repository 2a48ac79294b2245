from pathlib import Path

import click

from stoneforge.operations.context import Options, open_context

_INTRODUCTION = """\
Five tasks, some waiting on others, in a new sample repository. The agent is a SCRIPT: no model is
called and nothing is spent. The worktrees, the tests and the merges are real, and so is the one
test failure that you will see sent back and fixed.
"""
_FAREWELL = """
The repository is at {root}
  See what landed:       git -C {quoted} log --stat
  Open it in an editor:  code {quoted}    or    cd {quoted} && nvim wordstat/__init__.py
                         (each needs its Stoneforge client; see the README)
Then, in a repository of your own:  sf run "what to do"\
"""


@click.command()
@click.argument("directory", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
def command(directory: Path | None) -> None:
    """Watch the real loop work on a sample repository, with a scripted agent. Needs no account."""
    import asyncio
    import shlex
    import tempfile

    from stoneforge.cli.consenting import tell
    from stoneforge.cli.demo.project import make_project
    from stoneforge.cli.flags import current_flags
    from stoneforge.cli.shift import run_until_done
    from stoneforge.operations.table import invoke

    root = (directory or Path(tempfile.mkdtemp(prefix="stoneforge-demo-"))).resolve()

    async def run() -> int:
        await make_project(root)
        tell(_INTRODUCTION)
        # As a flag, which outranks any provider that the environment names.
        async with open_context(Options(root, overrides={"provider": "scripted"})) as ctx:
            await invoke(ctx, "trust", {"yes": True})  # We have just written all that will run.
            await invoke(ctx, "task.accept", {"all": True})
            return await run_until_done(ctx)

    code = asyncio.run(run())
    if not current_flags().json:
        click.echo(_FAREWELL.format(root=root, quoted=shlex.quote(str(root))))
    raise click.exceptions.Exit(code)
