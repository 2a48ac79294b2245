"""Giving tasks to agents, and how they report."""

from typing import Annotated

from msgspec import Meta

from stoneforge.core.elements import Task
from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.outcomes import SAY, Acknowledged, go_on
from stoneforge.operations.roles import HUMAN, STEWARD, WORKER
from stoneforge.operations.table import Params, Result, operation
from stoneforge.operations.team.agent import known_provider
from stoneforge.smithy import acceptance, control, delegating, registry, reporting
from stoneforge.smithy.briefing import task_prompt
from stoneforge.smithy.jobs import HoldKind
from stoneforge.smithy.roles import Agent, AgentRole
from stoneforge.smithy.services import WorkerTaskService

WORKING = WORKER | STEWARD
TaskId = Annotated[str, Meta(description="The task.")]
OwnTask = Annotated[str | None, Meta(description="The task. An agent need not name its own.")]
Words = Annotated[str, Meta(min_length=1, max_length=20_000)]


class Delegate(Params, frozen=True):
    id: TaskId
    provider: Annotated[str | None, Meta(description="Provider for this task.")] = None
    model: Annotated[str | None, Meta(description="Model for this task.")] = None
    force: Annotated[
        bool,
        Meta(description="Start though another clone has it, or a blocker's change is missing."),
    ] = False


@operation("task.delegate", positional=("id",), say=SAY)
async def delegate(ctx: Context, params: Delegate) -> Acknowledged:
    """Hand a task to an agent, taking it out of the backlog if need be."""
    smithy = await ctx.smithy()
    provider = await known_provider(ctx, params.provider or smithy.overrides.get("provider"))
    task = await delegating.delegate_task(
        smithy, params.id, provider=provider, model=params.model, forced=params.force
    )
    return await go_on(smithy, task.id, f"Handed {task.id} to an agent.", start=True)


class Accept(Params, frozen=True):
    id: Annotated[str | None, Meta(description="The task.")] = None
    all: Annotated[bool, Meta(description="Every open task that is not yet accepted.")] = False


@operation("task.accept", positional=("id",), say=SAY)
async def accept(ctx: Context, params: Accept) -> Acknowledged:
    """Let agents work on a task as it now reads, such as one that came through git."""
    if (params.id is None) != params.all:
        raise StoneforgeError("INVALID_ARGUMENTS", "Name one task, or give --all.")
    smithy = await ctx.smithy()
    tasks = (
        [await ctx.quarry.get(params.id, Task)]
        if params.id
        else await acceptance.unaccepted(smithy)
    )
    await delegating.accept(smithy, tasks)
    named = tasks[0].id if len(tasks) == 1 else None
    return await go_on(smithy, named, f"Accepted {named or f'{len(tasks)} tasks'}.")


class Complete(Params, frozen=True):
    id: OwnTask = None
    summary: Annotated[
        str, Meta(max_length=20_000, description="What was done, for those who build on it.")
    ] = ""
    commit_hash: Annotated[
        str | None, Meta(description="Fail unless the task's branch is at this commit.")
    ] = None
    run_tests: Annotated[
        bool, Meta(description="Test first, and fail if the tests do. Humans only.")
    ] = False


@operation("task.complete", roles=HUMAN | WORKING, tools=WORKING, positional=("id",), say=SAY)
async def complete(ctx: Context, params: Complete) -> Acknowledged:
    """Report that a task's work is done, so that it is tested and landed."""
    smithy = await ctx.smithy()
    if ctx.caller.is_human:
        done = await WorkerTaskService(smithy).complete_task(
            _named(params.id),
            summary=params.summary,
            commit_hash=params.commit_hash,
            run_tests=params.run_tests,
            performed_by=ctx.actor,
        )
        return await go_on(smithy, done.task.id, f"{done.task.id} is to be tested and landed.")
    job = await reporting.claimed_job(smithy, ctx.caller.claim, params.id)
    await reporting.complete(smithy, job, params.summary, ctx.caller.claim)
    return Acknowledged(job.id, "Recorded. End your turn now; your work is then tested.")


def _named(id: str | None) -> str:
    if id is None:
        raise StoneforgeError("INVALID_ARGUMENTS", "Name the task.")
    return id


class Handoff(Params, frozen=True):
    message: Annotated[Words, Meta(description="What is done, what is left, and what you learned.")]
    id: OwnTask = None


@operation(
    "task.handoff",
    roles=HUMAN | WORKING,
    tools=WORKING,
    positional=("id",),
    flags={"message": "-m"},
    say=SAY,
)
async def handoff(ctx: Context, params: Handoff) -> Acknowledged:
    """Pass a task and its branch to a fresh agent, with notes. This ends the present session."""
    smithy = await ctx.smithy()
    if ctx.caller.is_human:
        job = await WorkerTaskService(smithy).handoff_task(_named(params.id), params.message)
    else:
        job = await reporting.claimed_job(smithy, ctx.caller.claim, params.id)
        await reporting.hand_off(smithy, job, params.message, ctx.caller.claim)
    return await go_on(smithy, job.id, f"Handed off {job.id}.")


class Ask(Params, frozen=True):
    question: Annotated[Words, Meta(description="With enough context to be answered by itself.")]


@operation("task.ask", roles=WORKING, tools=WORKING, positional=("question",), say=SAY)
async def ask(ctx: Context, params: Ask) -> Acknowledged:
    """Ask the human something that your task cannot go on without. Then end your turn."""
    smithy = await ctx.smithy()
    job = await reporting.claimed_job(smithy, ctx.caller.claim)
    await reporting.ask(smithy, job, params.question, ctx.caller.claim or "")
    return Acknowledged(job.id, "Asked. End your turn now; the answer will resume you.")


class Answer(Params, frozen=True):
    id: TaskId
    answer: Annotated[Words, Meta(description="Your answer.")]


@operation("task.answer", positional=("id", "answer"), say=SAY)
async def answer(ctx: Context, params: Answer) -> Acknowledged:
    """Answer an agent's question. Its conversation resumes."""
    smithy = await ctx.smithy()
    job = await control.find_job(smithy, params.id)
    if job.hold is None or job.hold.kind is not HoldKind.QUESTION:
        raise StoneforgeError("INVALID_STATUS", f"{job.id} has no open question.")
    await control.send(smithy, job, params.answer)
    return await go_on(smithy, job.id, f"Answered {job.id}.")


class Retry(Params, frozen=True):
    id: TaskId
    message: Annotated[Words | None, Meta(description="Advice for the agent.")] = None


@operation("task.retry", positional=("id",), flags={"message": "-m"}, say=SAY)
async def retry(ctx: Context, params: Retry) -> Acknowledged:
    """Try a held task again, with fresh attempts, or as much budget again."""
    smithy = await ctx.smithy()
    job = await control.resume(smithy, await control.find_job(smithy, params.id), params.message)
    return await go_on(smithy, job.id, f"{job.id} will be tried again.")


_ANY_WORKER = Agent(id="none yet", name="the next free worker", agent_role=AgentRole.WORKER)


class ShowPrompt(Params, frozen=True):
    id: TaskId
    agent: Annotated[
        str | None, Meta(description="The agent to address. Unset: its own, or any worker.")
    ] = None
    instructions: Annotated[str | None, Meta(description="Further instructions to add.")] = None


class Prompt(Result, frozen=True):
    prompt: str


@operation("task.prompt", positional=("id", "agent"), say="{0.prompt}")
async def prompt(ctx: Context, params: ShowPrompt) -> Prompt:
    """Show the words with which an agent would be given a task."""
    context = await WorkerTaskService(await ctx.smithy()).get_task_context(params.id)
    if params.agent:
        agent = await registry.find_agent(ctx.quarry, params.agent)
    else:
        agents = await registry.agents(ctx.quarry)
        agent = next((each for each in agents if each.id == context.task.assignee), _ANY_WORKER)
    return Prompt(task_prompt(context, agent, params.instructions))
