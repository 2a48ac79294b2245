from typing import Annotated

from msgspec import Meta

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.table import Params, Result, operation
from stoneforge.smithy import control
from stoneforge.smithy.jobs import Duty
from stoneforge.smithy.providers.session import interactive_argv
from stoneforge.smithy.sessions.launch import provider_for
from stoneforge.smithy.worktrees import lifecycle


class Open(Params, frozen=True):
    id: Annotated[str, Meta(description="The task.")]


class Opened(Result, frozen=True):
    id: str
    worktree: str
    command: list[str] | None
    """Run in the worktree, it continues the conversation in the agent's own program."""
    env: dict[str, str]


@operation("task.open", positional=("id",))
async def open_task(ctx: Context, params: Open) -> Opened:
    """Take a task over: stop its agent, and say how to go on with the conversation yourself."""
    smithy = await ctx.smithy()
    config, job = await smithy.config(), await control.find_job(smithy, params.id)
    if job.duty is not Duty.WORK:
        raise StoneforgeError("TYPE_MISMATCH", f"{params.id} is not working on a task.")
    job = await control.take_over(smithy, job)
    prepared = await lifecycle.prepare(smithy, job)
    command = None
    if job.provider and job.conversation:
        command = await interactive_argv(provider_for(config, job.provider), job.conversation)
    # The mark is how a move of the target is traced to an agent, and this is the human.
    env = {name: value for name, value in prepared.env.items() if name != "GIT_REFLOG_ACTION"}
    return Opened(job.id, str(prepared.path), command, env)
