"""Between JSON records and typed elements and edges, without dropping what we do not know."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, TypeVar, cast

import msgspec
from msgspec import Struct

from stoneforge.core.edges import Edge
from stoneforge.core.elements import ELEMENT_TYPES, Element, KnownElement
from stoneforge.core.errors import StoneforgeError

Record = dict[str, Any]
S = TypeVar("S", bound=Struct)
if TYPE_CHECKING:
    import typing_extensions

    E = typing_extensions.TypeVar("E", bound=Element, default=Element)
else:
    E = TypeVar("E", bound=Element)

MAX_NESTING = 64
TIME_FIELDS = (
    *("createdAt", "updatedAt", "deletedAt", "deadline", "scheduledFor", "closedAt"),
    *("completedAt", "cancelledAt", "startedAt", "finishedAt"),
)
_CHOICE_FIELDS = ("status", "taskType", "contentType", "category", "entityType", "channelType")
_COUNTS = ("priority", "complexity", "version")
_CODES = {
    "status": "INVALID_STATUS",
    "contentType": "INVALID_CONTENT_TYPE",
    "category": "INVALID_CATEGORY",
    "tags": "INVALID_TAG",
    "metadata": "INVALID_METADATA",
}


@cache
def decoder(kind: Any) -> Callable[[bytes | msgspec.Raw], Any]:
    """A strict decoder: it refuses unknown fields and untidy values."""
    return msgspec.json.Decoder(kind).decode


@cache
def json_names(kind: type[Struct]) -> dict[str, str]:
    return dict(zip(kind.__struct_fields__, kind.__struct_encode_fields__, strict=True))


def to_record(value: Element | Edge | Record) -> Record:
    try:
        record: Record = msgspec.json.decode(msgspec.json.encode(value))
    except (TypeError, ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise StoneforgeError("INVALID_INPUT", f"That cannot be stored as JSON: {error}") from None
    return {"id": value.id, **record} if isinstance(value, Element) else record


def decode_element(body: bytes | msgspec.Raw, kind: type[E] = Element) -> E:  # type: ignore[assignment]
    try:
        return cast(E, decoder(KnownElement if kind is Element else kind)(body))
    except msgspec.ValidationError:
        record = msgspec.json.decode(body)
        if kind is Element:
            return cast(E, to_element(record))
        return _convert(record, kind, record["type"])


def to_element(record: Record) -> Element:
    name = record.get("type")
    if not isinstance(name, str) or not re.fullmatch(r"[\w.:-]{1,100}", name):
        raise StoneforgeError("MISSING_REQUIRED_FIELD", "An element needs a `type`, such as task.")
    return _convert(record, ELEMENT_TYPES.get(name, Element), name)


def to_edge(record: Record) -> Edge:
    return _convert(record, Edge, None)


def _convert(record: Record, kind: type[S], tag: str | None) -> S:
    known = {"type", *kind.__struct_encode_fields__}
    # msgspec cannot name a field with a quote, backslash or control character. The record keeps it.
    record = {k: v for k, v in record.items() if k in known or not re.search(r'["\\\x00-\x1f]', k)}
    unknown = tuple((key, isinstance(record[key], str)) for key in record if key not in known)
    if unknown or kind is Element:
        kind = _widened(kind, tag, unknown)
    try:
        return msgspec.convert(record, kind)
    except msgspec.ValidationError as error:
        raise _explained(error, kind) from None


@lru_cache(maxsize=256)
def _widened(kind: type[S], tag: str | None, unknown: tuple[tuple[str, bool], ...]) -> type[S]:
    # A field keeps its own name where it can, so that `status` or `title` reads as on known types.
    names = {
        key if is_text and key in ("status", "title") else f"unknown_{n}": key
        for n, (key, is_text) in enumerate(unknown)
    }
    fields = [(name, Any, msgspec.field(name=key)) for name, key in names.items()]
    widened = msgspec.defstruct(kind.__name__, fields, bases=(kind,), tag=tag, kw_only=True)
    return cast(type[S], widened)


def _explained(error: msgspec.ValidationError, kind: type[Struct]) -> StoneforgeError:
    fault, _, place = str(error).partition(" - at `$.")
    place = place.removesuffix("`")
    for field in msgspec.structs.fields(kind):
        if field.encode_name == place and fault.startswith("Invalid enum"):
            choices = getattr(field.type, "__members__", {}).values()
            fault = fault.replace("Invalid enum value", "there is no")
            fault += f". Use one of: {', '.join(c for c in choices if c != 'tombstone')}"
    if "missing required" in fault:
        return StoneforgeError("MISSING_REQUIRED_FIELD", f"{fault}.")
    return StoneforgeError(_CODES.get(place, "INVALID_INPUT"), f"{place or 'Record'}: {fault}.")


def tidy(record: Record, read_time: Callable[[str], str]) -> Record:
    """Respell what people type loosely: dates, the case of choices, numbers in quotes."""
    record = _respelled(record, ("type", "blockedId"))
    name = record.get("type")
    name = name.strip().lower() if isinstance(name, str) else ""
    if "blockedId" in record:
        record["type"] = name.replace("_", "-")
        known = Edge.__struct_encode_fields__
    else:
        if name in ELEMENT_TYPES:
            record["type"] = name
        known = ELEMENT_TYPES.get(name, Element).__struct_encode_fields__
    record = _respelled(record, known)
    for key in known:
        value = record.get(key)
        if value is None and key in ("tags", "metadata"):
            record.pop(key, None)
        elif key in _COUNTS and re.fullmatch(r"\s*[0-9]{1,9}(\.0)?\s*", str(value)):
            record[key] = int(float(str(value)))
        elif not isinstance(value, str):
            continue
        elif key in TIME_FIELDS:
            record[key] = read_time(value) if value.strip() else None
        elif key in _CHOICE_FIELDS:
            record[key] = re.sub("[ _-]", "_" if key == "status" else "-", value.strip().lower())
    return record


def tidy_gate(record: Record, read_time: Callable[[str], str]) -> Record:
    if not isinstance(record.get("metadata"), dict):
        return record
    gate = _respelled(record["metadata"], ("gateType", "waitUntil"))
    if isinstance(gate.get("gateType"), str):
        gate["gateType"] = gate["gateType"].strip().lower()
    if isinstance(gate.get("waitUntil"), str):
        gate["waitUntil"] = read_time(gate["waitUntil"])
    return record | {"metadata": gate}


def _respelled(record: Record, names: tuple[str, ...]) -> Record:
    """A copy in which `Priority` or `task_type` stands under the name that it was meant for."""
    absent = {name.lower(): name for name in names if name not in record}
    return {absent.get(k.lower().replace("_", ""), k): v for k, v in record.items()}


def check_nesting(value: Any) -> None:
    level = [value]
    for _ in range(MAX_NESTING):
        inner = (item.values() if isinstance(item, dict) else item for item in level)
        level = [v for values in inner for v in values if isinstance(v, dict | list)]
        if not level:
            return
    raise StoneforgeError("INVALID_INPUT", f"JSON is nested more than {MAX_NESTING} levels deep.")
