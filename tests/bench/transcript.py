"""Reading a session whose transcript is as long as one can be."""

import asyncio
import contextlib
import subprocess

from stoneforge.smithy.providers.session import Text, ToolResult, ToolUse
from stoneforge.smithy.sessions.transcript import TranscriptWriter, transcript_path
from tests.bench.timing import medians, operation, process, remote
from tests.bench.workspaces import TEXT, repository
from tests.support.team import SF, open_team

LAST = "The last words."


def _fill(path, size):
    with contextlib.closing(TranscriptWriter(path)) as writer:
        while path.stat().st_size < size:
            writer.add(Text(text="I will run the tests, and read what fails."))
            writer.add(ToolUse(id="call", name="Bash", summary="make test"))
            writer.add(ToolResult(id="call", text=TEXT))
        writer.add(Text(text=LAST))


async def measure(bench):
    """A thousand bytes for each task of the largest size. The agent is still at work."""
    with repository() as root:
        async with open_team(root, root.with_name("scratch")) as team, team.running():
            id, ctx = await team.add("Talks at length", "gate talking"), team.ctx
            await team.reached("talking")
            path = transcript_path(team.quarry.workspace.private_dir, (await team.job(id)).session)
            _fill(path, bench.tasks * 1000)

            def streamed():
                command = [*SF, "agent", "stream", id]
                with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE) as child:
                    assert any(LAST.encode() in line for line in child.stdout)
                    child.kill()

            trials = {
                "session.show, the end": operation(ctx, "session.show", id=id),
                "session.show, the start": operation(ctx, "session.show", id=id, offset=0),
                "the session view": operation(ctx, "view.open", name=id, kind="session"),
                "status": operation(ctx, "status"),
                "sf session show": lambda: process([*SF, "session", "show", id], root),
                "sf agent stream, to the last line": lambda: remote(
                    lambda: asyncio.to_thread(streamed)
                ),
            }
            figures = await medians(trials, bench.few)
    name = f"{bench.tasks / 1000:g} MB transcript"
    return [each._replace(name=f"{name}: {each.name}") for each in figures]
