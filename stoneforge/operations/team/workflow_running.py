"""Running a workflow: its tasks go to agents, and its function steps to the loop."""

from typing import Annotated

from msgspec.structs import replace

from stoneforge.core.elements import Task, Workflow, WorkflowStatus
from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.fields import ByName, about
from stoneforge.operations.outcomes import SAY, Acknowledged, go_on
from stoneforge.operations.table import operation
from stoneforge.quarry import workflows
from stoneforge.quarry.naming import lookup
from stoneforge.smithy import control, delegating
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.jobs import Job
from stoneforge.smithy.stewards.recovery import exhausted
from stoneforge.smithy.workflows import runs
from stoneforge.smithy.workflows.runs import WorkflowRun


@operation("workflow.start", positional=("id",), say=SAY)
async def start(ctx: Context, params: ByName) -> Acknowledged:
    """Hand a workflow's tasks to agents, and run its function steps as their turns come."""
    smithy, workflow = await ctx.smithy(), await lookup(ctx.quarry, Workflow, params.id)
    await delegating.delegate(smithy, workflow.id)
    return await _going(smithy, workflow, f"Started {workflow.id}.")


async def _going(smithy: Smithy, workflow: Workflow, said: str) -> Acknowledged:
    consent = smithy.consent()
    if consent and not consent.grants.issuperset(await runs.grants(smithy)):
        said += " Steps that are new or changed wait for your trust: sf trust."
    return await go_on(smithy, workflow.id, said, start=True)


class Resume(ByName, frozen=True):
    skip: Annotated[bool, about("Count the failed step as done, and go on after it.")] = False
    force: Annotated[bool, about("Run it though your checkout lacks what has landed.")] = False


@operation("workflow.resume", positional=("id",), say=SAY)
async def resume(ctx: Context, params: Resume) -> Acknowledged:
    """Go on with a workflow from the step or task that failed. What is done is not repeated."""
    smithy, quarry = await ctx.smithy(), ctx.quarry
    workflow = await lookup(quarry, Workflow, params.id)
    if workflow.status in (WorkflowStatus.COMPLETED, WorkflowStatus.CANCELLED):
        raise StoneforgeError("INVALID_STATUS", f"{workflow.id} is {workflow.status}.")
    tasks = await quarry.list(Task, parent=workflow.id, include_ephemeral=True)
    stuck = exhausted(list((await smithy.records.many(Job, (t.id for t in tasks))).values()))
    failed = [step.id for step in workflows.function_steps(workflow) if step.status == "failed"]
    if not (failed or stuck or workflow.status is WorkflowStatus.FAILED):
        message = f"Nothing in {workflow.id} has failed. To run it: sf workflow start {workflow.id}"
        raise StoneforgeError("INVALID_STATUS", message)
    if params.skip and not failed:
        message = f"No function step of {workflow.id} has failed. To skip a task, close it."
        raise StoneforgeError("INVALID_STATUS", message)
    await runs.start(smithy, workflow)
    await smithy.records.change(
        WorkflowRun,
        workflow.id,
        lambda run: replace(
            run, anywhere=params.force, step=None if run.step in failed else run.step
        ),
    )
    async with ctx.write() as batch:
        await batch.update(workflow.id, force=True, status=WorkflowStatus.RUNNING)
        for step in failed:
            await workflows.finish_step(
                quarry, workflow.id, step, "completed" if params.skip else "pending"
            )
    for job in stuck:
        await control.resume(smithy, job)
    places = ", ".join([*failed, *(job.id for job in stuck)]) or "its next step"
    said = f"{workflow.id} goes on {'after' if params.skip else 'from'} {places}."
    return await _going(smithy, workflow, said)
