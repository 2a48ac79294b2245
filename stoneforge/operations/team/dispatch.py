from typing import Annotated

from msgspec import Meta

from stoneforge.operations.context import Context
from stoneforge.operations.fields import Metadata
from stoneforge.operations.table import Params, operation
from stoneforge.smithy.services import Dispatched, DispatchService


class Dispatch(Params, frozen=True):
    id: Annotated[str, Meta(description="The task.")]
    agent: Annotated[str, Meta(description="The worker or steward who is to do it.")]
    branch: Annotated[str | None, Meta(description="A new branch to work on.")] = None
    worktree: Annotated[
        str | None, Meta(description="A new folder for its worktree, or a worktree to lend it.")
    ] = None
    base_branch: Annotated[str | None, Meta(description="The branch to land on.")] = None
    session_id: Annotated[
        str | None, Meta(description="A provider's conversation to begin in.")
    ] = None
    priority: Annotated[
        Annotated[int, Meta(ge=1, le=5)] | None, Meta(description="A new priority for the task.")
    ] = None
    restart: Annotated[bool, Meta(description="Begin a new conversation, on the same work.")] = (
        False
    )
    mark_as_started: Annotated[bool, Meta(description="Set it in progress at once.")] = False
    prompt: Annotated[str | None, Meta(description="Further instructions for the agent.")] = None
    message: Annotated[str | None, Meta(description="Text of the notice in its channel.")] = None
    metadata: Metadata = None


@operation("dispatch", positional=("id", "agent"), say="Assigned {0.task.id} to {0.agent.name}.")
async def dispatch(ctx: Context, params: Dispatch) -> Dispatched:
    """Assign a task to one agent, and accept it. The loop starts it when the agent is free."""
    return await DispatchService(await ctx.smithy()).dispatch(
        params.id,
        params.agent,
        branch=params.branch,
        worktree=ctx.resolve(params.worktree),
        base_branch=params.base_branch,
        session_id=params.session_id,
        priority=params.priority,
        restart=params.restart,
        mark_as_started=params.mark_as_started,
        additional_prompt=params.prompt,
        notification_message=params.message,
        notification_metadata=params.metadata,
        dispatched_by=ctx.actor,
    )
