"""The words with which an agent is given a task."""

import re

from stoneforge.core.elements import Task
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.assignments import Assignment, assignments, orchestration
from stoneforge.smithy.jobs import Job, Outcome, Value
from stoneforge.smithy.roles import Agent

MAX_DELIVERIES = 20


class Delivery(Value, frozen=True, kw_only=True):
    """What a task's blocker brought about."""

    id: str
    title: str
    """Empty unless this clone wrote it."""
    commit: str | None
    summary: str


class TaskContext(Value, frozen=True, kw_only=True):
    task: Task
    assignment: Assignment
    tags: tuple[str, ...]
    branch: str | None
    target: str | None
    deliveries: tuple[Delivery, ...]
    test_command: str | None
    last_failure: str | None
    fix: Assignment | None
    """The fix task that is being worked on."""


async def task_context(smithy: Smithy, task: Task) -> TaskContext:
    quarry = smithy.quarry
    job = await smithy.records.get(Job, task.id)
    fix = await _fix_of(smithy, job)
    texts = await assignments(quarry, filter(None, (task, fix)))
    blockers = await quarry.dependencies.blockers(task.id)
    done = [each for each in blockers if isinstance(each, Task)][-MAX_DELIVERIES:]
    # Acceptance covers only the assignment, so all other words must be this clone's own.
    ours = {each.id for each in (task, *done) if await quarry.written_here(each.id)}
    jobs = await smithy.records.many(Job, (each.id for each in done)) if done else {}
    summaries = {
        id: each.report.summary
        for id, each in jobs.items()
        if each.report and each.outcome is Outcome.LANDED
    }
    config, stored = await smithy.trusted(), orchestration(task)
    return TaskContext(
        task=task,
        assignment=texts[task.id],
        tags=task.tags if task.id in ours else (),
        branch=job.branch if job else stored.branch,
        target=job.target if job else stored.target_branch,
        deliveries=tuple(
            Delivery(
                id=each.id,
                title=each.title if each.id in ours else "",
                commit=_commit_of(each),
                summary=summaries.get(each.id, ""),
            )
            for each in done
        ),
        test_command=config.merge.test_command if config else None,
        last_failure=job.last_failure if job else None,
        fix=texts[fix.id] if fix else None,
    )


def _commit_of(task: Task) -> str | None:
    stated = orchestration(task).merge_commit_hash or ""
    return stated if re.fullmatch("[0-9a-f]+", stated) else None


async def _fix_of(smithy: Smithy, job: Job | None) -> Task | None:
    """A fix is accepted with its task, but only in the words that this clone gave it."""
    quarry = smithy.quarry
    fix = await quarry.find(job.current_task, Task) if job and job.fixes else None
    parts = filter(None, (fix.id, fix.description_ref)) if fix else ()
    return fix if all([await quarry.written_here(id) for id in parts]) else None


def task_prompt(context: TaskContext, agent: Agent, extra: str | None = None) -> str:
    task, text = context.task, context.assignment
    facts = {
        "Title": text.title,
        "Task ID": task.id,
        f"{agent.agent_role.title()} ID": agent.id,
        "Priority": f"{task.priority} of 5, where 1 is the most urgent",
        "Complexity": f"{task.complexity} of 5",
        "Tags": ", ".join(context.tags),
        "Your branch": context.branch,
        "It will land on": context.target,
        "It must pass": context.test_command and f"`{context.test_command}`",
    }
    sections = {
        "Description": text.description,
        "Acceptance criteria": text.criteria,
        "What the tasks before this one delivered": "\n".join(map(_delivered, context.deliveries)),
        "Notes from those who worked on it before": "\n".join(f"- {n}" for n in text.handoffs),
        "To be fixed first": context.fix and f"{context.fix.title}\n\n{context.fix.description}",
        "The last attempt": context.last_failure
        and f"{context.last_failure}\n\nWhatever it left is in your worktree.",
        "Further instructions": extra,
    }
    listed = "\n".join(f"- {name}: {value}" for name, value in facts.items() if value)
    written = [f"## {name}\n\n{body.strip()}" for name, body in sections.items() if body]
    return "\n\n".join(["# Task Assignment", listed, *written])


def _delivered(delivery: Delivery) -> str:
    commit = f", commit {delivery.commit[:10]}" if delivery.commit else ""
    summary = f": {delivery.summary}" if delivery.summary else ""
    return (
        f"- {delivery.title or 'A task changed in another clone'} ({delivery.id}{commit}){summary}"
    )
