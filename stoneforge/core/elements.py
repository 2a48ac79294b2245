"""The ten element types, in upstream's JSON shape.

A new element leaves `id` and the creation fields empty; the store fills them in.
"""

from enum import StrEnum
from typing import Any, Literal, TypeVar

from msgspec import Struct, field

from stoneforge.core.timestamps import Timestamp

T = TypeVar("T")


def _written(default: T) -> T:
    """A default that is written out all the same: only a plain default is left out of JSON."""
    return field(default_factory=lambda: default)


class TaskStatus(StrEnum):
    """`blocked` is not here: it is derived from edges, never stored."""

    OPEN = "open"
    IN_PROGRESS = "in_progress"
    REVIEW = "review"
    DEFERRED = "deferred"
    BACKLOG = "backlog"
    CLOSED = "closed"
    TOMBSTONE = "tombstone"


class TaskType(StrEnum):
    BUG = "bug"
    FEATURE = "feature"
    TASK = "task"
    CHORE = "chore"


class PlanStatus(StrEnum):
    DRAFT = "draft"
    ACTIVE = "active"
    COMPLETED = "completed"
    CANCELLED = "cancelled"
    TOMBSTONE = "tombstone"


class WorkflowStatus(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    TOMBSTONE = "tombstone"


class DocumentStatus(StrEnum):
    ACTIVE = "active"
    ARCHIVED = "archived"
    TOMBSTONE = "tombstone"


class ContentType(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"


class DocumentCategory(StrEnum):
    SPEC = "spec"
    PRD = "prd"
    DECISION_LOG = "decision-log"
    CHANGELOG = "changelog"
    TUTORIAL = "tutorial"
    HOW_TO = "how-to"
    EXPLANATION = "explanation"
    REFERENCE = "reference"
    RUNBOOK = "runbook"
    MEETING_NOTES = "meeting-notes"
    POST_MORTEM = "post-mortem"
    TASK_DESCRIPTION = "task-description"
    MESSAGE_CONTENT = "message-content"
    OTHER = "other"


class EntityType(StrEnum):
    AGENT = "agent"
    HUMAN = "human"
    SYSTEM = "system"


class ChannelType(StrEnum):
    DIRECT = "direct"
    GROUP = "group"


class Visibility(StrEnum):
    PUBLIC = "public"
    PRIVATE = "private"


class JoinPolicy(StrEnum):
    OPEN = "open"
    INVITE_ONLY = "invite-only"
    REQUEST = "request"


class Element(
    Struct,
    frozen=True,
    kw_only=True,
    rename="camel",
    omit_defaults=True,
    forbid_unknown_fields=True,
    tag_field="type",
    tag=str.lower,
):
    """What every type shares.

    A record with fields or a type that we do not know is read as a subclass made for it (see
    `core.codec`), so it encodes whole wherever it goes.
    """

    id: str = ""
    created_at: Timestamp = ""
    updated_at: Timestamp = ""
    created_by: str = ""
    tags: tuple[str, ...] = _written(())
    metadata: dict[str, Any] = field(default_factory=lambda: {})  # noqa: PIE807
    deleted_at: Timestamp | None = None
    deleted_by: str | None = None
    delete_reason: str | None = None

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def label(self) -> str:
        """The name or title, or nothing for an element that has neither."""
        named = self.type in ("entity", "channel", "playbook", "library", "team")
        return str(getattr(self, "name" if named else "title", None) or "")

    @property
    def deleted(self) -> bool:
        return self.deleted_at is not None or getattr(self, "status", None) == "tombstone"


class Task(Element, frozen=True, kw_only=True):
    title: str
    status: TaskStatus = _written(TaskStatus.OPEN)
    priority: int = _written(3)
    complexity: int = _written(3)
    task_type: TaskType = _written(TaskType.TASK)
    description_ref: str | None = None
    acceptance_criteria: str | None = None
    assignee: str | None = None
    owner: str | None = None
    deadline: Timestamp | None = None
    scheduled_for: Timestamp | None = None
    external_ref: str | None = None
    closed_at: Timestamp | None = None
    close_reason: str | None = None


class ReadyTask(Task, frozen=True, kw_only=True, tag="task"):
    effective_priority: int
    priority_influenced: bool


class BlockedTask(Task, frozen=True, kw_only=True, tag="task"):
    blocked_by: str
    block_reason: str


class Document(Element, frozen=True, kw_only=True):
    title: str | None = None
    content_type: ContentType = _written(ContentType.TEXT)
    content: str
    version: int = _written(1)
    previous_version_id: str | None = _written(None)
    category: DocumentCategory = _written(DocumentCategory.OTHER)
    status: DocumentStatus = _written(DocumentStatus.ACTIVE)
    immutable: bool = _written(False)


class Entity(Element, frozen=True, kw_only=True):
    name: str
    entity_type: EntityType
    public_key: str | None = None
    reports_to: str | None = None


class Message(Element, frozen=True, kw_only=True):
    channel_id: str
    sender: str
    content_ref: str
    attachments: tuple[str, ...] = _written(())
    thread_id: str | None = _written(None)


class Permissions(Struct, frozen=True, kw_only=True, rename="camel"):
    visibility: Visibility = Visibility.PRIVATE
    join_policy: JoinPolicy = JoinPolicy.INVITE_ONLY
    modify_members: tuple[str, ...] = ()


class Channel(Element, frozen=True, kw_only=True):
    name: str
    description: str | None = _written(None)
    channel_type: ChannelType
    members: tuple[str, ...] = _written(())
    permissions: Permissions = _written(Permissions())


class Plan(Element, frozen=True, kw_only=True):
    title: str
    status: PlanStatus = _written(PlanStatus.DRAFT)
    description_ref: str | None = None
    completed_at: Timestamp | None = None
    cancelled_at: Timestamp | None = None
    cancel_reason: str | None = None


class Workflow(Element, frozen=True, kw_only=True):
    title: str
    status: WorkflowStatus = _written(WorkflowStatus.PENDING)
    ephemeral: bool = _written(False)
    variables: dict[str, Any] = field(default_factory=lambda: {})  # noqa: PIE807
    description_ref: str | None = None
    playbook_id: str | None = None
    started_at: Timestamp | None = None
    finished_at: Timestamp | None = None
    failure_reason: str | None = None
    cancel_reason: str | None = None


class PlaybookVariable(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    type: Literal["string", "number", "boolean"] = field(default_factory=lambda: "string")
    required: bool = _written(False)
    default: str | int | float | bool | None = None
    enum: tuple[str | int | float | bool, ...] | None = None
    description: str | None = None


class PlaybookStep(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    id: str
    title: str
    description: str | None = None
    depends_on: tuple[str, ...] = ()
    condition: str | None = None
    step_type: Literal["task", "function"] = "task"
    task_type: TaskType | None = None
    priority: int | None = None
    complexity: int | None = None
    assignee: str | None = None
    runtime: Literal["typescript", "python", "shell"] | None = None
    code: str | None = None
    command: str | None = None
    timeout: int | None = None


class Playbook(Element, frozen=True, kw_only=True):
    name: str
    title: str
    version: int = _written(1)
    steps: tuple[PlaybookStep, ...] = _written(())
    variables: tuple[PlaybookVariable, ...] = _written(())
    description_ref: str | None = None
    extends: tuple[str, ...] | None = None


class Library(Element, frozen=True, kw_only=True):
    name: str
    description_ref: str | None = None


class Team(Element, frozen=True, kw_only=True):
    name: str
    members: tuple[str, ...] = _written(())
    description_ref: str | None = None
    status: Literal["active", "tombstone"] | None = None


KnownElement = (
    Entity | Document | Task | Message | Channel | Plan | Workflow | Playbook | Library | Team
)
# In the order of upstream's files.
ELEMENT_TYPES: dict[str, type[Element]] = {
    kind.__name__.lower(): kind for kind in KnownElement.__args__
}
