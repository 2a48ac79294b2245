"""From a goal to a plan that agents work on."""

from typing import Annotated

from msgspec import Meta

from stoneforge.operations.context import Context
from stoneforge.operations.outcomes import SAY, Acknowledged, go_on
from stoneforge.operations.table import Params, Result, operation
from stoneforge.smithy import delegating, registry


class Draft(Params, frozen=True):
    goal: Annotated[str, Meta(min_length=1, max_length=100_000, description="What you want.")]


class Drafting(Result, frozen=True):
    id: str
    director: str
    """The agent whose session to watch, and to send further words to."""
    message: str


@operation("plan.draft", positional=("goal",), say=SAY)
async def draft(ctx: Context, params: Draft) -> Drafting:
    """Have the director read the repository and draft a plan for a goal."""
    smithy = await ctx.smithy()
    plan, job = await delegating.draft_plan(smithy, params.goal)
    said = await go_on(smithy, plan.id, f"The director is drafting {plan.id}.", start=True)
    return Drafting(plan.id, job.id, said.message)


class Start(Params, frozen=True):
    id: Annotated[str, Meta(description="The plan, or a workflow.")]


@operation("plan.start", positional=("id",), say=SAY)
async def start(ctx: Context, params: Start) -> Acknowledged:
    """Activate a plan and hand its open tasks to agents."""
    smithy, plan = await ctx.smithy(), await ctx.quarry.get(params.id)
    author = {agent.id: agent for agent in await registry.agents(ctx.quarry)}.get(plan.created_by)
    target = author.target_branch if author else None
    tasks = await delegating.delegate(smithy, plan.id, target=target)
    counted = f"{len(tasks)} {'task' if len(tasks) == 1 else 'tasks'}"
    return await go_on(smithy, plan.id, f"Handed {counted} of {plan.id} to agents.", start=True)
