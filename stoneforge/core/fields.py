"""A record as independent fields: the units in which edits are noted and merged.

Objects split by key and sets by member. A status and its timestamps form one field, as do a
document's content and version, because half of either would be wrong.
"""

from typing import Any

import msgspec

from stoneforge.core.codec import Record

FieldPath = tuple[str, ...]
Fields = dict[FieldPath, Any]

ABSENT: Any = object()
_MEMBER = object()
_SETS = {
    ("tags",),
    ("members",),
    ("permissions", "modifyMembers"),
    ("metadata", "requiredApprovers"),
    ("metadata", "currentApprovers"),
}
_GROUPS = {
    "status": (
        *("status", "closedAt", "closeReason", "completedAt", "cancelledAt", "cancelReason"),
        *("startedAt", "finishedAt", "failureReason", "deletedAt", "deletedBy", "deleteReason"),
    ),
    "content": ("content", "contentType", "version", "previousVersionId"),
    "createdAt": ("createdAt", "createdBy"),
}
_GROUP_OF = {key: group for group, keys in _GROUPS.items() for key in keys}


def split(record: Record) -> Fields:
    fields: Fields = {}
    for key, value in record.items():
        if key in _GROUP_OF:
            group = fields.setdefault((_GROUP_OF[key],), {})
            if value is not None or key == "previousVersionId":
                group[key] = value
        elif key != "updatedAt":
            _split(fields, (key,), value)
    fields.setdefault(("status",), {})
    return fields


def _split(fields: Fields, path: FieldPath, value: Any) -> None:
    if isinstance(value, dict):
        fields[path] = {}
        for key, inner in value.items():
            _split(fields, (*path, key), inner)
    elif path in _SETS and isinstance(value, list) and all(isinstance(m, str) for m in value):
        fields[path] = []
        fields.update({(*path, member): _MEMBER for member in value})
    else:
        fields[path] = value


def join(fields: Fields) -> tuple[Record, list[FieldPath]]:
    """The record, and the fields left out because what held them is no longer a container."""
    record: Record = {}
    homeless = []
    for path, value in sorted(fields.items(), key=lambda item: len(item[0])):
        if len(path) == 1 and path[0] in _GROUPS:
            record.update(value)
            continue
        holder: Any = record
        for depth, key in enumerate(path[:-1], 2):
            empty: Any = [] if value is _MEMBER and depth == len(path) else {}
            holder = holder.setdefault(key, empty) if isinstance(holder, dict) else None
        if value is _MEMBER and isinstance(holder, list):
            holder.append(path[-1])
        elif value is not _MEMBER and isinstance(holder, dict):
            holder[path[-1]] = value.copy() if isinstance(value, dict | list) else value
        else:
            homeless.append(path)
    return record, homeless


def same(one: Any, other: Any) -> bool:
    """Equal as JSON, where `true` is not 1."""
    if one is other or one != other or isinstance(one, str):
        return one is other or bool(one == other)
    return msgspec.json.encode(one, order="sorted") == msgspec.json.encode(other, order="sorted")


def differing(old: Fields, new: Fields) -> list[FieldPath]:
    return [p for p in old | new if not same(old.get(p, ABSENT), new.get(p, ABSENT))]


def pointer(path: FieldPath) -> str:
    """A field's name: its JSON pointer, without the leading slash."""
    return "/".join(key.replace("~", "~0").replace("/", "~1") for key in path)


def shown(path: FieldPath, value: Any) -> Any:
    """A field's value as a person would name it."""
    if value is ABSENT or value is _MEMBER:
        return None if value is ABSENT else path[-1]
    if len(path) == 1 and path[0] in _GROUPS:
        return value.get(path[0], "removed" if "deletedAt" in value else None)
    return value
