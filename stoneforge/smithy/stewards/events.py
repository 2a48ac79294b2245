"""Turning what happens in this clone into events.

A round raises none, and neither does a steward's new task, so stewards cannot keep each other busy.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from stoneforge.core.elements import Element, Plan, Task, Workflow
from stoneforge.quarry.changes import Change
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.assignments import metadata_text, original_of
from stoneforge.smithy.jobs import Duty, HoldKind, Job, Outcome
from stoneforge.smithy.roles import Agent, AgentRole
from stoneforge.smithy.stewards.triggers import BuiltIn
from stoneforge.smithy.stewards.watches import Cause, armed, fired, heard_by, watch_of, with_rounds
from stoneforge.storage.records import Transaction

ROUND_OF = "roundOf"
"""The key of a round's metadata that names its steward."""

_ENDINGS = {
    ("task", "closed"): BuiltIn.TASK_COMPLETED,
    ("plan", "completed"): BuiltIn.PLAN_COMPLETED,
    ("workflow", "completed"): BuiltIn.WORKFLOW_COMPLETED,
    ("workflow", "failed"): BuiltIn.WORKFLOW_FAILED,
}


def cause_of(event: BuiltIn, subject: Task | Plan | Workflow, job: Job | None = None) -> Cause:
    facts: dict[str, Any] = {
        "id": subject.id,
        "title": subject.title,
        "status": str(subject.status),
        "tags": list(subject.tags),
    }
    payload: dict[str, Any] = {subject.type: facts}
    if isinstance(subject, Task):
        facts |= {
            "priority": subject.priority,
            "complexity": subject.complexity,
            "taskType": str(subject.task_type),
            "assignee": subject.assignee,
        }
    if job:
        payload |= {"target": job.target, "commit": job.commit, "failures": job.failures}
        payload["reason"] = job.last_failure and job.last_failure[:1000]
    text = f"{event}: {subject.id} {subject.title}"
    return Cause(text=text, event=event, payload=payload, target=job.target if job else None)


def raises_events(element: Element) -> bool:
    if isinstance(element, Task):
        return not (original_of(element) or metadata_text(element, ROUND_OF))
    return True


def setbacks(jobs: Iterable[Job]) -> dict[str, tuple[BuiltIn, Job]]:
    """The jobs that have failed or run out of attempts, under a key for each such fact."""
    found = {}
    for job in jobs:
        if job.duty is Duty.WORK and job.failures:
            found[f"failed {job.id}"] = (BuiltIn.TASK_FAILED, job)
            if job.hold and job.hold.kind is HoldKind.ATTEMPTS:
                found[f"exhausted {job.id}"] = (BuiltIn.TASK_EXHAUSTED, job)
    return found


async def causes_of_jobs(smithy: Smithy, news: Sequence[tuple[BuiltIn, Job]]) -> list[Cause]:
    tasks = await smithy.quarry.get_many((job.id for _, job in news), Task) if news else {}
    return [
        cause_of(event, task, job)
        for event, job in news
        if (task := tasks.get(job.id)) and raises_events(task)
    ]


async def follow(
    smithy: Smithy, tx: Transaction, changes: Sequence[Change], agents: Mapping[str, Agent]
) -> None:
    """Note for each steward the changes to the store that fire it."""
    listening = [
        steward
        for steward in with_rounds(armed(smithy, agents.values()))
        if any(trigger.type == "event" for trigger in steward.triggers)
    ]
    if not listening:
        return
    stewards = {id for id, agent in agents.items() if agent.agent_role is AgentRole.STEWARD}
    local = [change for change in changes if change.local and not change.edge]
    made = {c.id for c in local if c.created and c.type == "task" and c.actor not in stewards}
    ended = {c.id for c in local if "status" in c.fields}
    ids = dict.fromkeys(change.id for change in local if change.id in made or change.id in ended)
    jobs, causes = await tx.many(Job, ended), []
    for id, element in (await smithy.quarry.get_many(ids)).items():
        if not (isinstance(element, Task | Plan | Workflow) and raises_events(element)):
            continue
        if id in made:
            causes.append(cause_of(BuiltIn.TASK_CREATED, element))
        if id in ended and (event := _ENDINGS.get((element.type, element.status))):
            job = jobs.get(id)
            causes.append(cause_of(event, element, job))
            if job and isinstance(element, Task) and _closed_by_landing(element, job):
                causes.append(cause_of(BuiltIn.TASK_LANDED, element, job))
    await publish(tx, listening, causes)


def _closed_by_landing(task: Task, job: Job) -> bool:
    """And not reopened since, and closed again by hand."""
    return job.outcome is Outcome.LANDED and job.close_reason in (None, task.close_reason)


async def publish(tx: Transaction, stewards: Iterable[Agent], causes: list[Cause]) -> list[Agent]:
    """Gives the stewards that it fired."""
    woken = []
    for steward in stewards:
        if heard := heard_by(steward, causes):
            await tx.put(fired(await watch_of(tx, steward), heard))
            woken.append(steward)
    return woken
