"""Edges between elements, and the gates that an `awaits` edge waits on."""

from enum import StrEnum
from typing import Any, Literal

import msgspec
from msgspec import Struct

from stoneforge.core.errors import StoneforgeError
from stoneforge.core.timestamps import ALWAYS, NEVER, Timestamp, to_datetime


class EdgeType(StrEnum):
    BLOCKS = "blocks"
    PARENT_CHILD = "parent-child"
    AWAITS = "awaits"
    RELATES_TO = "relates-to"
    REFERENCES = "references"
    SUPERSEDES = "supersedes"
    DUPLICATES = "duplicates"
    CAUSED_BY = "caused-by"
    VALIDATES = "validates"
    MENTIONS = "mentions"
    REPLIES_TO = "replies-to"
    AUTHORED_BY = "authored-by"
    ASSIGNED_TO = "assigned-to"
    APPROVED_BY = "approved-by"


BLOCKING = frozenset({EdgeType.BLOCKS, EdgeType.PARENT_CHILD, EdgeType.AWAITS})


class Edge(
    Struct,
    frozen=True,
    kw_only=True,
    rename="camel",
    omit_defaults=True,
    forbid_unknown_fields=True,
):
    """`blocked_id` waits for, is a child of, or otherwise points at `blocker_id`."""

    blocked_id: str
    blocker_id: str
    type: str  # an EdgeType, unless a later release wrote it
    created_at: Timestamp
    created_by: str
    metadata: dict[str, Any] = {}
    deleted_at: Timestamp | None = None


class _Gate(
    Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True, tag_field="gateType"
):
    pass


class TimerGate(_Gate, frozen=True, kw_only=True, tag="timer"):
    wait_until: Timestamp

    def __post_init__(self) -> None:
        to_datetime(self.wait_until)


class ApprovalGate(_Gate, frozen=True, kw_only=True, tag="approval"):
    required_approvers: tuple[str, ...]
    approval_count: int | None = None
    current_approvers: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not 1 <= self.needed <= len(set(self.required_approvers)):
            raise ValueError("it needs requiredApprovers, and approvalCount from 1 to their number")

    @property
    def needed(self) -> int:
        count = self.approval_count
        return len(set(self.required_approvers)) if count is None else count

    @property
    def given(self) -> int:
        return len(set(self.current_approvers) & set(self.required_approvers))

    @property
    def satisfied(self) -> bool:
        return self.given >= self.needed


class _SignalledGate(_Gate, frozen=True, kw_only=True):
    satisfied: bool = False
    satisfied_at: str | None = None
    satisfied_by: str | None = None


class ExternalGate(_SignalledGate, frozen=True, kw_only=True, tag="external"):
    external_system: str
    external_id: str


class WebhookGate(_SignalledGate, frozen=True, kw_only=True, tag="webhook"):
    webhook_url: str | None = None
    callback_id: str | None = None


Gate = TimerGate | ApprovalGate | ExternalGate | WebhookGate


class _Validation(Struct, rename="camel"):
    test_type: str
    result: Literal["pass", "fail"]
    details: str | None = None


def read_gate(metadata: dict[str, Any]) -> Gate:
    try:
        gate: Gate = msgspec.convert(metadata, Gate)
    except msgspec.ValidationError as error:
        raise StoneforgeError(
            "INVALID_METADATA",
            f"The gate is not valid: {error}. gateType is timer, approval, external or webhook.",
        ) from None
    return gate


def opens_at(metadata: dict[str, Any]) -> str:
    """When the gate passes: ALWAYS, a timestamp, or NEVER. One that we cannot read stays shut."""
    try:
        gate = read_gate(metadata)
    except StoneforgeError:
        return NEVER
    if isinstance(gate, TimerGate):
        return gate.wait_until
    return ALWAYS if gate.satisfied else NEVER


def edge_type(text: str) -> EdgeType:
    try:
        return EdgeType(text.strip().lower().replace("_", "-"))
    except ValueError:
        raise StoneforgeError(
            "INVALID_INPUT",
            f"{text!r} is not a dependency type. Use one of: {', '.join(EdgeType)}.",
        ) from None


def edge_key(blocked_id: str, blocker_id: str, type: str) -> str:
    """What identifies an edge. No element id holds a space, so the two cannot be confused."""
    if type == "relates-to" and blocker_id < blocked_id:
        blocked_id, blocker_id = blocker_id, blocked_id
    return f"{blocked_id} {type} {blocker_id}"


def validate_edge(edge: Edge) -> None:
    if edge.blocked_id == edge.blocker_id:
        raise StoneforgeError("INVALID_INPUT", f"{edge.blocked_id} cannot depend on itself.")
    if edge.type == EdgeType.AWAITS:
        read_gate(edge.metadata)
    if edge.type == EdgeType.VALIDATES and edge.metadata:
        try:
            msgspec.convert(edge.metadata, _Validation)
        except msgspec.ValidationError as error:
            raise StoneforgeError(
                "INVALID_METADATA", f"A validates edge takes testType and result: {error}."
            ) from None
