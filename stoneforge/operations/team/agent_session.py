"""Starting, stopping and writing to one agent."""

from typing import Annotated

from msgspec import Meta

from stoneforge.core.elements import Task
from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.fields import Reason, Scale, about
from stoneforge.operations.outcomes import SAY, Acknowledged, go_on
from stoneforge.operations.table import operation
from stoneforge.operations.team.agent import ByAgent, known_provider
from stoneforge.quarry import messages
from stoneforge.smithy import control, registry, talk
from stoneforge.smithy.jobs import HoldKind
from stoneforge.smithy.loop.intake import take_in
from stoneforge.smithy.roles import Agent
from stoneforge.smithy.roster import current_jobs

Words = Annotated[str, Meta(min_length=1, max_length=100_000)]


class Start(ByAgent, frozen=True):
    task_id: Annotated[str | None, about("A task to work on.")] = None
    prompt: Annotated[
        Words | None, about("More instructions for the task; alone, a read-only conversation.")
    ] = None
    provider: Annotated[str | None, about("Provider for this task.")] = None
    model: Annotated[str | None, about("Model for this task.")] = None
    branch: Annotated[str | None, about("A new branch for this task.")] = None
    base_branch: Annotated[str | None, about("The branch on which this task lands.")] = None
    worktree_path: Annotated[str | None, about("A new folder for this task's worktree.")] = None
    working_directory: Annotated[str | None, about("A linked worktree of yours to work in.")] = None
    skip_worktree: Annotated[bool, about("Work in the linked worktree that you are in.")] = False
    priority: Annotated[Scale | None, about("A new priority for this task.")] = None


@operation(
    "agent.start", positional=("id",), flags={"task_id": "--task -t", "prompt": "-p"}, say=SAY
)
async def start(ctx: Context, params: Start) -> Acknowledged:
    """Start an agent on a task or a prompt. With neither, resume what you stopped."""
    smithy, agent = await ctx.smithy(), await registry.find_agent(ctx.quarry, params.id)
    if agent.disabled:
        message = f"{agent.name} is disabled. First: sf agent enable {agent.name}"
        raise StoneforgeError("INVALID_STATUS", message)
    if params.task_id:
        return await _start_task(ctx, agent, params.task_id, params)
    if params != Start(id=params.id, prompt=params.prompt):
        message = "These options are for --task. To change the agent, use `sf agent update`."
        raise StoneforgeError("INVALID_ARGUMENTS", message)
    job = (await current_jobs(smithy)).get(agent.id)
    if job and job.hold and job.hold.kind is HoldKind.STOPPED:
        await control.resume(smithy, job, params.prompt)
        return await go_on(smithy, job.id, f"{agent.name} resumes.", start=True)
    if not params.prompt:
        raise StoneforgeError("INVALID_ARGUMENTS", f"Give {agent.name} a --task or a --prompt.")
    await talk.tell(smithy, agent.id, params.prompt)
    said = f"Asked {agent.name}; `sf agent stream {agent.name}` shows the answer."
    return await go_on(smithy, agent.id, said, start=True)


async def _start_task(ctx: Context, agent: Agent, id: str, params: Start) -> Acknowledged:
    from stoneforge.smithy.services import WorkerTaskService

    task = await ctx.quarry.get(id, Task)
    wishes = {"provider": await known_provider(ctx, params.provider), "model": params.model}
    if wishes := {key: value for key, value in wishes.items() if value}:
        await ctx.quarry.update(task.id, actor=ctx.actor, merge_metadata=wishes)
    started = await WorkerTaskService(await ctx.smithy()).start_worker_on_task(
        task.id,
        agent.id,
        branch=params.branch,
        base_branch=params.base_branch,
        worktree_path=ctx.resolve(params.worktree_path),
        skip_worktree=params.skip_worktree,
        working_directory=ctx.resolve(params.working_directory),
        additional_prompt=params.prompt,
        priority=params.priority,
        performed_by=ctx.actor,
    )
    if started.waiting:
        return Acknowledged(task.id, f"{agent.name} has {task.id}, which waits: {started.waiting}")
    return Acknowledged(task.id, f"{agent.name} is working on {task.id}, on {started.branch}.")


class Stop(ByAgent, frozen=True):
    reason: Reason = None


@operation("agent.stop", positional=("id",), say=SAY)
async def stop(ctx: Context, params: Stop) -> Acknowledged:
    """Stop an agent and all that it started. Its work is kept, and waits to be resumed."""
    smithy, agent = await ctx.smithy(), await registry.find_agent(ctx.quarry, params.id)
    job = (await current_jobs(smithy)).get(agent.id)
    if job is None or (job.hold and not job.claim):
        return Acknowledged(agent.id, f"{agent.name} is not running.")
    await control.stop(smithy, job, params.reason)
    return Acknowledged(job.id, f"Stopped {agent.name}. To go on: sf agent start {agent.name}")


class Send(ByAgent, frozen=True):
    text: Annotated[Words, about("What to tell the agent.")]


@operation("agent.send", positional=("id", "text"), from_file="text", say=SAY)
async def send(ctx: Context, params: Send) -> Acknowledged:
    """Send a message into an agent's session, or wake the agent with it.

    It is listed as pending until the agent has taken it in. The result's id is the message's.
    """
    smithy, agent = await ctx.smithy(), await registry.find_agent(ctx.quarry, params.id)
    await take_in(smithy)  # The very first call only marks the place from which to read.
    message = await messages.send(ctx.quarry, params.text, sender=ctx.actor, to=agent.id)
    await take_in(smithy)
    waits = f" It waits, since {agent.name} is disabled." if agent.disabled else ""
    return await go_on(smithy, message.id, f"Sent to {agent.name}.{waits}")
