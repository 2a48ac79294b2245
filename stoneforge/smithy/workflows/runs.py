"""Which workflows this clone runs, which of their steps are next, and what has gone wrong."""

import contextlib
from typing import Any

from msgspec import Struct, field

from stoneforge.core.elements import Workflow, WorkflowStatus
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry import workflows
from stoneforge.quarry.workflows import FunctionStep
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.attention.items import Choice, Item, Kind
from stoneforge.smithy.switches import daemon
from stoneforge.smithy.trust.consent import Grant
from stoneforge.smithy.workflows.scripts import program, source_of
from stoneforge.storage.records import Record

_WITH_STEPS = """status IN ('pending', 'running', 'failed')
    AND json_extract(body, '$.metadata.functionSteps') IS NOT NULL"""


class WorkflowRun(Record, frozen=True, kw_only=True):
    """The workflow with this id was started here."""

    variables: dict[str, Any] = field(default_factory=dict)
    """As they were then. A later change may have come through git."""
    step: str | None = None
    """The step that is running, or was when its leader ended."""
    marker: str = ""
    since: float = 0.0
    output: str = ""
    """Of the latest step. It stays out of the shared store."""
    anywhere: bool = False
    """Run the next step though the checkout lacks the workflow's landed changes."""


class Underway(Struct, frozen=True):
    workflow: Workflow
    run: WorkflowRun
    step: FunctionStep
    """The step that is running, or else is next."""


def _steps(workflow: Workflow) -> list[FunctionStep]:
    with contextlib.suppress(StoneforgeError):  # `sf workflow show` says what is wrong with it.
        return workflows.function_steps(workflow)
    return []


def _grant(workflow: Workflow, step: FunctionStep) -> Grant:
    """It leaves the variables out, so a playbook is trusted once for all its workflows."""
    language, text = source_of(step)
    playbook = workflow.metadata.get("playbook") or workflow.id
    return Grant(what=f"{language} step {step.id} of {playbook}", value=text)


async def _ours(smithy: Smithy) -> list[tuple[Workflow, WorkflowRun | None]]:
    """Unfinished workflows with steps: those started here, and those written only here."""
    found = list(await smithy.quarry.select(Workflow, _WITH_STEPS))
    runs = await smithy.records.many(WorkflowRun, (each.id for each in found)) if found else {}
    return [
        (each, runs.get(each.id))
        for each in found
        if each.id in runs or await smithy.quarry.written_here(each.id)
    ]


async def grants(smithy: Smithy) -> list[Grant]:
    return [
        _grant(workflow, step)
        for workflow, _ in await _ours(smithy)
        for step in _steps(workflow)
        if step.status != "completed"
    ]


def require_runnable(workflow: Workflow) -> bool:
    """Raises if a step could never run. Gives whether any function step is left."""
    if workflow.status not in (WorkflowStatus.PENDING, WorkflowStatus.RUNNING):
        resume = " See `sf workflow resume`." * (workflow.status is WorkflowStatus.FAILED)
        raise StoneforgeError("INVALID_STATUS", f"{workflow.id} is {workflow.status}.{resume}")
    left = [step for step in workflows.function_steps(workflow) if step.status == "pending"]
    for step in left:
        program(step, workflow.variables)
    return bool(left)


async def start(smithy: Smithy, workflow: Workflow) -> None:
    async with smithy.records.write() as tx:
        if _steps(workflow) and await tx.get(WorkflowRun, workflow.id) is None:
            await tx.put(WorkflowRun(id=workflow.id, variables=workflow.variables))


async def underway(smithy: Smithy) -> list[Underway]:
    """Auto-dispatch starts the workflows written here, as it accepts the tasks written here."""
    ours = await _ours(smithy)
    consent = smithy.consent() if ours else None
    if consent is None:
        return []
    auto, found = (await daemon(smithy.records)).auto, []
    for workflow, run in ours:
        if not (run or auto) or not (steps := _steps(workflow)):
            continue
        run = run or WorkflowRun(id=workflow.id, variables=workflow.variables)
        ready = await workflows.ready_steps(smithy.quarry, workflow)
        running = [step for step in steps if step.id == run.step]
        trusted = [step for step in ready if _grant(workflow, step) in consent.grants]
        found += [Underway(workflow, run, step) for step in (running or trusted)[:1]]
    return found


async def attention(smithy: Smithy) -> list[Item]:
    return [
        Item(
            id=f"{Kind.WORKFLOW}:{workflow.id}:{workflow.finished_at}",
            kind=Kind.WORKFLOW,
            title=workflow.title,
            why="\n".join([workflow.failure_reason or "It failed", *run.output.splitlines()[-5:]]),
            todo=f"sf workflow resume {workflow.id} [--skip], or sf workflow cancel {workflow.id}",
            detail=run.output,
            choices=tuple(
                Choice(title=title, operation=operation, params={"id": workflow.id, **more})
                for title, operation, more in _ANSWERS
            ),
        )
        for workflow, run in await _ours(smithy)
        if run and workflow.status is WorkflowStatus.FAILED
    ]


_ANSWERS: list[tuple[str, str, dict[str, bool]]] = [
    ("Run the step again", "workflow.resume", {}),
    ("Skip the step", "workflow.resume", {"skip": True}),
    ("Cancel the workflow", "workflow.cancel", {}),
]
