"""What a task asks of an agent, and what the shared store says of its orchestration."""

import hashlib
from collections.abc import Iterable

import msgspec

from stoneforge.core.elements import Document, Task
from stoneforge.quarry.api import Quarry
from stoneforge.smithy.jobs import Value


class Handoff(Value, frozen=True, kw_only=True):
    message: str = ""


class Orchestration(Value, frozen=True, kw_only=True):
    """The keys that we read of a task's `metadata.orchestrator`."""

    clone: str | None = None
    """The clone that took the task. Others leave it alone."""
    branch: str | None = None
    target_branch: str | None = None
    merge_commit_hash: str | None = None
    handoff_history: tuple[Handoff, ...] = ()


def orchestration(task: Task) -> Orchestration:
    try:
        return msgspec.convert(task.metadata.get("orchestrator", {}), Orchestration)
    except msgspec.ValidationError:
        return Orchestration()


def metadata_text(task: Task, key: str) -> str | None:
    value = task.metadata.get(key)
    return value if isinstance(value, str) and value else None


def original_of(task: Task) -> str | None:
    """The task that this one fixes, if it is a fix task."""
    return metadata_text(task, "originalTaskId")


class Assignment(Value, frozen=True, kw_only=True):
    """All of a task's own words that an agent reads. Acceptance is bound to their digest."""

    title: str
    description: str
    criteria: str
    handoffs: tuple[str, ...]

    @property
    def digest(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:24]


async def assignments(quarry: Quarry, tasks: Iterable[Task]) -> dict[str, Assignment]:
    tasks = list(tasks)
    references = [task.description_ref for task in tasks if task.description_ref]
    documents = await quarry.get_many(references, Document) if references else {}

    def assignment(task: Task) -> Assignment:
        document = documents.get(task.description_ref or "")
        history = orchestration(task).handoff_history
        return Assignment(
            title=task.title,
            description=document.content if document else metadata_text(task, "description") or "",
            criteria=task.acceptance_criteria or "",
            handoffs=tuple(handoff.message for handoff in history if handoff.message),
        )

    return {task.id: assignment(task) for task in tasks}
