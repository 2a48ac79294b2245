"""Limits and status transitions. They bind what is written here; imports are taken as they are."""

import re
from collections.abc import Collection
from typing import Any

import msgspec

from stoneforge.core.codec import Record, check_nesting
from stoneforge.core.errors import StoneforgeError

MAX_TITLE = 500
MAX_CONTENT_BYTES = 10 * 1024 * 1024
MAX_METADATA_BYTES = 65_536
DONE = ("closed", "completed", "tombstone")

TRANSITIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "task": {
        "open": ("in_progress", "deferred", "backlog", "closed"),
        "in_progress": ("open", "deferred", "review", "closed"),
        "deferred": ("open", "in_progress", "backlog", "closed"),
        "backlog": ("open", "deferred", "closed"),
        "review": ("closed", "in_progress", "open"),
        "closed": ("open",),
    },
    "plan": {
        "draft": ("active", "cancelled"),
        "active": ("completed", "cancelled"),
        "completed": ("active",),
        "cancelled": ("draft",),
    },
    "workflow": {
        "pending": ("running", "failed", "cancelled"),
        "running": ("completed", "failed", "cancelled"),
    },
}
# The time that a status stamps and the reason that goes with it. Leaving the status clears both.
_STAMPS: dict[str, dict[str, tuple[str, ...]]] = {
    "task": {"closed": ("closedAt", "closeReason")},
    "plan": {"completed": ("completedAt",), "cancelled": ("cancelledAt", "cancelReason")},
    "workflow": {
        "running": ("startedAt",),
        "completed": ("finishedAt",),
        "failed": ("finishedAt", "failureReason"),
        "cancelled": ("finishedAt", "cancelReason"),
    },
}
_LONGEST = {
    "title": MAX_TITLE,
    "name": 100,
    "acceptanceCriteria": 10_000,
    **dict.fromkeys(("closeReason", "deleteReason", "cancelReason", "failureReason"), 1000),
    "tags": 50,
    "members": 1000,
    "attachments": 100,
    "steps": 1000,
    "extends": 10,
    "variables": 100,
}
_NAMES = {
    "entity": (r"[a-zA-Z][a-zA-Z0-9_-]*", "a letter, then letters, digits, _ or -"),
    "channel": (r"[a-zA-Z0-9_:-]+", "letters, digits, _, : or -"),
    "playbook": (r"[a-zA-Z_][a-zA-Z0-9_-]*", "a letter or _, then letters, digits, _ or -"),
}


def check_transition(kind: str, id: str, old: str, new: str) -> None:
    allowed = TRANSITIONS[kind].get(old, ()) if kind in TRANSITIONS else (new,)
    if new != old and new not in allowed:
        hint = f"It can become {' or '.join(allowed)}." if allowed else "That status is final."
        raise StoneforgeError("INVALID_STATUS", f"{id} is {old} and cannot become {new}. {hint}")


def stamp_status(old: Record, new: Record, at: str) -> None:
    """Set and clear, in `new`, the fields that go with a change of status."""
    if old.get("status") == new.get("status"):
        return
    stamps = _STAMPS.get(new["type"], {})
    for key in stamps.get(old.get("status", ""), ()):
        if key != "startedAt" and new.get(key) == old.get(key):
            new.pop(key, None)
    for key in stamps.get(new.get("status", ""), ())[:1]:
        new[key] = new.get(key) or at


def validate(record: Record, fields: Collection[str]) -> None:
    """Check the named fields only, so an imported oddity never stops an unrelated edit."""
    check_nesting(record)
    for key in fields:
        if (value := record.get(key)) is not None:
            _check_field(record["type"], key, value)
    if record.get("contentType") == "json" and {"content", "contentType"} & set(fields):
        try:
            msgspec.json.decode(record["content"], type=msgspec.Raw)
        except (msgspec.DecodeError, RecursionError) as error:
            raise StoneforgeError("INVALID_JSON", f"The content is not JSON: {error}") from None


def _check_field(kind: str, key: str, value: Any) -> None:
    if key in _LONGEST and isinstance(value, str | list) and len(value) > _LONGEST[key]:
        unit = "characters" if isinstance(value, str) else "entries"
        raise StoneforgeError(
            {"title": "TITLE_TOO_LONG", "tags": "INVALID_TAG"}.get(key, "INVALID_INPUT"),
            f"{key} has {len(value):,} {unit}; the limit is {_LONGEST[key]:,}.",
        )
    if key in ("title", "name") and value == "" and kind != "document":
        raise StoneforgeError("MISSING_REQUIRED_FIELD", f"A {kind} needs a {key}.")
    if key == "name" and kind in _NAMES:
        pattern, wording = _NAMES[kind]
        if not re.fullmatch(pattern, value):
            raise StoneforgeError("INVALID_INPUT", f"{value!r} is not a valid name: use {wording}.")
        if kind == "entity" and value.lower() in ("system", "anonymous", "unknown"):
            raise StoneforgeError("INVALID_INPUT", f"The name {value!r} is reserved.")
    elif key in ("priority", "complexity") and kind == "task" and not 1 <= value <= 5:
        raise StoneforgeError("INVALID_INPUT", f"{key} must be from 1 to 5, not {value}.")
    elif key == "tags":
        for tag in value:
            if not re.fullmatch(r"[a-zA-Z0-9_:-]{1,100}", tag):
                raise StoneforgeError(
                    "INVALID_TAG",
                    f"{tag[:100]!r} is not a tag: use up to 100 of a-z, A-Z, 0-9, _, : and -.",
                )
    elif key == "metadata":
        if len(msgspec.json.encode(value)) > MAX_METADATA_BYTES:
            raise StoneforgeError("INVALID_METADATA", "Metadata is over the limit of 64 KiB.")
        if any(name.startswith("_el_") for name in value):
            raise StoneforgeError("INVALID_METADATA", "Metadata keys starting _el_ are reserved.")
    elif key == "content" and kind == "document" and len(value.encode()) > MAX_CONTENT_BYTES:
        raise StoneforgeError("INVALID_INPUT", "The content is over the limit of 10 MiB.")
