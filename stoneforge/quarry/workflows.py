"""Workflows: the tasks and edges made from a playbook, and the function steps between them.

A function step is no task. It is kept in the workflow's metadata for whoever runs it, and the tasks
after it wait on a gate that `finish_step` opens.
"""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from stoneforge.core import timestamps
from stoneforge.core.edges import EdgeType, ExternalGate
from stoneforge.core.elements import PlaybookStep, Task, TaskStatus, TaskType, Workflow
from stoneforge.core.elements import WorkflowStatus as Status
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry import entities, plans
from stoneforge.quarry.naming import lookup
from stoneforge.quarry.playbooks import rules, shelf

if TYPE_CHECKING:
    from stoneforge.quarry.api import Quarry

_STEPS = "functionSteps"
_GATE = "workflow-steps"
_LIVE = (Status.PENDING, Status.RUNNING)


class FunctionStep(Struct, frozen=True, kw_only=True, rename="camel"):
    """`code` and `command` keep their `{{name}}` places: values must not be pasted into code."""

    id: str
    title: str
    runtime: Literal["typescript", "python", "shell"]
    code: str | None = None
    command: str | None = None
    timeout: int = 30_000
    after_tasks: tuple[str, ...] = ()
    after_steps: tuple[str, ...] = ()
    status: Literal["pending", "completed", "failed"] = "pending"


async def instantiate(
    api: "Quarry",
    playbook: str,
    variables: Mapping[str, rules.Value] | None = None,
    *,
    title: str | None = None,
    ephemeral: bool = False,
) -> Workflow:
    """Make a workflow, its tasks and their edges in one write."""
    whole = await shelf.resolved(api, await shelf.find(api, playbook))
    values = rules.bind(whole.variables, variables or {})
    steps = rules.chosen_steps(whole, values)
    if not steps:
        raise StoneforgeError("INVALID_INPUT", f"With these values {whole.name} has no steps.")
    async with api.write() as batch:
        workflow = await batch.create(
            Workflow(
                title=title or rules.fill(whole.title, values),
                ephemeral=ephemeral,
                variables=values,
                playbook_id=whole.id or None,
                metadata={"playbook": whole.name},
            )
        )
        tasks: dict[str, str] = {}
        for step in steps:
            if step.step_type == "task":
                text = rules.fill(step.description or "", values, strict=False)
                draft = await _task(api, step, values)
                task = await batch.create_task(draft, description=text or None, parent=workflow.id)
                tasks[step.id] = task.id
        functions = []
        for step in steps:
            after_tasks = tuple(tasks[id] for id in step.depends_on if id in tasks)
            after_steps = tuple(id for id in step.depends_on if id not in tasks)
            if step.id not in tasks:
                function = _function(step, values)
                functions.append(
                    replace(function, after_tasks=after_tasks, after_steps=after_steps)
                )
                continue
            for blocker in after_tasks:
                await batch.add_edge(tasks[step.id], blocker, EdgeType.BLOCKS)
            if after_steps:
                gate = ExternalGate(external_system=_GATE, external_id=",".join(after_steps))
                metadata = msgspec.to_builtins(gate)
                await batch.add_edge(tasks[step.id], workflow.id, EdgeType.AWAITS, metadata)
        return await _store_steps(api, workflow, functions) if functions else workflow


async def _task(api: "Quarry", step: PlaybookStep, values: Mapping[str, rules.Value]) -> Task:
    who = rules.fill(step.assignee or "", values)
    return Task(
        title=rules.fill(step.title, values),
        task_type=step.task_type or TaskType.TASK,
        priority=step.priority or 3,
        complexity=step.complexity or 3,
        assignee=(await entities.resolve_assignee(api, who)).id if who else None,
        metadata={"stepId": step.id},
    )


def _function(step: PlaybookStep, values: Mapping[str, rules.Value]) -> FunctionStep:
    return FunctionStep(
        id=step.id,
        title=rules.fill(step.title, values),
        runtime=step.runtime or "shell",
        code=step.code,
        command=step.command,
        timeout=step.timeout or 30_000,
    )


async def _store_steps(api: "Quarry", workflow: Workflow, steps: list[FunctionStep]) -> Workflow:
    # Keyed by id, so that two clones that finish different steps merge cleanly.
    stored = msgspec.to_builtins({step.id: step for step in steps})
    async with api.write() as batch:
        return await batch.update(workflow, merge_metadata={_STEPS: stored})


def function_steps(workflow: Workflow) -> list[FunctionStep]:
    try:
        steps = msgspec.convert(workflow.metadata.get(_STEPS, {}), dict[str, FunctionStep])
    except msgspec.ValidationError as error:
        message = f"The function steps of {workflow.id} cannot be read: {error}."
        raise StoneforgeError("INVALID_METADATA", message) from None
    return list(steps.values())


async def ready_steps(api: "Quarry", workflow: Workflow) -> list[FunctionStep]:
    """The pending function steps that wait for nothing."""
    steps = function_steps(workflow) if workflow.status in _LIVE else []
    done = {step.id for step in steps if step.status == "completed"}
    tasks = await api.get_many([id for step in steps for id in step.after_tasks], Task)
    unfinished = {id for id, task in tasks.items() if task.status is not TaskStatus.CLOSED}
    return [
        step
        for step in steps
        if step.status == "pending"
        and done.issuperset(step.after_steps)
        and unfinished.isdisjoint(step.after_tasks)
    ]


async def finish_step(
    api: "Quarry",
    workflow: str,
    step_id: str,
    status: Literal["pending", "completed", "failed"] = "completed",
) -> Workflow:
    """Record a function step's result. A failed one holds what follows until it is completed."""
    async with api.write():
        found = await lookup(api, Workflow, workflow)
        steps = {step.id: step for step in function_steps(found)}
        if step_id not in steps:
            raise StoneforgeError("NOT_FOUND", f"{found.id} has no function step {step_id!r}.")
        steps[step_id] = replace(steps[step_id], status=status)
        found = await _store_steps(api, found, [steps[step_id]])
        done = {id for id, step in steps.items() if step.status == "completed"}
        for edge in await api.dependencies.dependents(found.id, EdgeType.AWAITS):
            gate = edge.metadata
            waits = gate.get("externalSystem") == _GATE and not gate.get("satisfied")
            if waits and done.issuperset(gate["externalId"].split(",")):
                await api.dependencies.satisfy(edge.blocked_id, found.id)
        await advance(api, found.id)
        return await api.get(found.id, Workflow)


async def advance(api: "Quarry", id: str | None = None) -> list[Workflow]:
    """Bring the status of one workflow, or of all, up to its steps. Gives those that changed."""

    async def behind() -> list[tuple[Workflow, Status]]:
        live = await api.list(Workflow, status=_LIVE, ids=id and [id], include_ephemeral=True)
        due = [(each, await _due_status(api, each)) for each in live]
        return [(each, status) for each, status in due if status is not each.status]

    if not await behind():
        return []
    changed = []
    async with api.write() as batch:
        for workflow, status in await behind():
            started = await batch.update(workflow, status=Status.RUNNING)
            changed.append(await batch.update(started, status=status))
    return changed


async def _due_status(api: "Quarry", workflow: Workflow) -> Status:
    tasks = await plans.progress(api, workflow.id)
    try:
        steps = [step.status == "completed" for step in function_steps(workflow)]
    except StoneforgeError:
        return workflow.status  # One damaged workflow must not hold up the others.
    if 0 < tasks.total_tasks + len(steps) == tasks.completed_tasks + sum(steps):
        return Status.COMPLETED
    begun = tasks.completed_tasks or tasks.in_progress_tasks or any(steps)
    return Status.RUNNING if begun else workflow.status


async def cancel(api: "Quarry", workflow: str, reason: str | None = None) -> Workflow:
    async with api.write() as batch:
        found = await lookup(api, Workflow, workflow)
        await plans.shelve_tasks(api, found.id)
        return await batch.update(found, status=Status.CANCELLED, cancel_reason=reason)


async def delete(api: "Quarry", workflow: str, reason: str | None = None) -> Workflow:
    """Delete a workflow and its tasks."""
    async with api.write() as batch:
        found = await lookup(api, Workflow, workflow)
        for each in [*await api.dependencies.children(found.id), found]:
            await batch.delete(each.id, reason)
        return found


async def collect(api: "Quarry", days: int, *, dry_run: bool = False) -> list[Workflow]:
    """Delete the ephemeral workflows that finished that many days ago."""
    before = timestamps.format_time(datetime.now(UTC) - timedelta(days=days))
    async with api.write():
        every = await api.list(Workflow, include_ephemeral=True)
        old = [w for w in every if w.ephemeral and w.finished_at and w.finished_at <= before]
        return old if dry_run else [await delete(api, each.id, "Expired") for each in old]
