"""A line: a whole element or edge in upstream's format, and under `_rev` where it came from."""

import re
from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from stoneforge.core.codec import (
    Record,
    check_nesting,
    decoder,
    tidy,
    tidy_gate,
    to_edge,
    to_element,
)
from stoneforge.core.edges import Edge, EdgeType, edge_key
from stoneforge.core.elements import Element, KnownElement, Task, Workflow
from stoneforge.core.errors import ErrorCode, StoneforgeError
from stoneforge.core.timestamps import Timestamp, parse_stored_time

FORMAT = 1
MAX_LINE_BYTES = 64 * 1024 * 1024
MAX_LINE_VALUES = 500_000
PURGED = "purged"
"""The type of the line that stands in for an erased element."""

_REV = b',"_rev":'
_HASH = b',"hash":"'
# Ids become file and branch names, so an imported one may hold nothing else.
_is_safe_id = re.compile(r"[a-z0-9][a-z0-9_-]{0,60}(?:\.[0-9]{1,9}){0,3}").fullmatch
_PLAIN_EDGES = frozenset(EdgeType) - {EdgeType.AWAITS}
_Count = Annotated[int, Meta(ge=0, le=2**31)]


class Revision(Struct, frozen=True, omit_defaults=True, gc=False):
    """`parents` give exact ancestry. `clock` stands in for them where one is missing."""

    v: int
    actor: str
    at: Timestamp
    writer: str
    clock: dict[str, _Count]
    parents: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    batch: tuple[str, _Count, _Count] | None = None  # its id, this line's place, its size
    waives: tuple[str, ...] = ()  # batches that are to count as whole
    adopts: str | None = None  # the digest of the hand-edited line that this one replaces
    signer: str | None = None
    hash: str = ""
    signature: str | None = None


class Line(Struct, frozen=True, gc=False):
    raw: bytes
    digest: str
    subject: str  # an element's id or an edge's key
    value: Element | Edge
    body: bytes  # the JSON of `value`: tidied, and without `_rev`
    rev: Revision | None

    @property
    def hash(self) -> str:
        return self.rev.hash if self.rev else self.digest

    @property
    def clock(self) -> dict[str, int]:
        return self.rev.clock if self.rev else {self.digest: 1}

    @property
    def at(self) -> str:
        if isinstance(self.value, Element):
            return self.value.updated_at
        return self.rev.at if self.rev else self.value.created_at

    @property
    def record(self) -> Record:
        record: Record = msgspec.json.decode(self.body)
        return record

    @property
    def signed_bytes(self) -> bytes:
        return self.raw[: self.raw.rfind(_HASH)]

    @property
    def edited(self) -> bool:
        return self.rev is not None and digest_of(self.signed_bytes) != self.rev.hash


def digest_of(data: bytes) -> str:
    return sha256(data).hexdigest()[:16]


def subject_of(value: Element | Edge) -> str:
    if isinstance(value, Edge):
        return edge_key(value.blocked_id, value.blocker_id, value.type)
    return value.id


def unsealed(record: Record, revision: Revision) -> bytes:
    """The start of a line: all that its hash and signature cover."""
    return msgspec.json.encode({**record, "_rev": revision})[:-2]


def seal(start: bytes, signature: str | None = None) -> Line:
    end = f'","signature":"{signature}"}}}}' if signature else '"}}'
    return parse_line(start + _HASH + (digest_of(start) + end).encode())


def parse_line(raw: bytes, digest: str = "") -> Line:
    """Read one stripped line, or raise an error that says what is wrong with it."""
    if len(raw) > MAX_LINE_VALUES:
        _check_size(raw)
    try:
        body, rev = raw, None
        if raw.endswith(b'"}}') and (cut := raw.rfind(_REV)) > 0:
            body, rev = raw[:cut] + b"}", _decode_revision(raw[cut + len(_REV) : -1])
        value = _decode_edge(body) if raw.startswith(b'{"blocked') else _decode_element(body)
        if type(value) is Edge and (
            value.type not in _PLAIN_EDGES or not (value.blocked_id + value.blocker_id).islower()
        ):
            return parse_loosely(raw)
        return Line(raw, digest or digest_of(raw), _checked(value, rev), value, body, rev)
    except (ValueError, msgspec.DecodeError, RecursionError, StoneforgeError):
        return parse_loosely(raw)


_decode_revision = decoder(Revision)
_decode_element = decoder(KnownElement)
_decode_edge = decoder(Edge)


def parse_loosely(raw: bytes) -> Line:
    """The slow way, for a line that is not just as we or upstream would write it."""
    if raw.startswith((b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||")):
        raise _bad("A git conflict marker. Delete it and keep the lines on both sides.")
    try:
        record: Any = msgspec.json.decode(raw.decode())
        if not isinstance(record, dict):
            raise _bad("Not a JSON object.")
        check_nesting(record)
        rev = None
        if (stated := record.pop("_rev", None)) is not None:
            if isinstance(stated, dict) and isinstance(stated.get("v"), int):
                _check_format(stated["v"])
            rev = msgspec.convert(stated, Revision)
            # Spacing and escapes are not edits: the hash is that of the compact form.
            raw = msgspec.json.encode({**record, "_rev": stated})
        record = _tidied(record)
        value = to_edge(record) if "blockedId" in record else to_element(record)
        return Line(
            raw, digest_of(raw), _checked(value, rev), value, msgspec.json.encode(record), rev
        )
    except UnicodeDecodeError:
        raise _bad("Not UTF-8. Save the file as UTF-8.") from None
    except RecursionError:
        raise _bad("JSON is nested too deeply.") from None
    except msgspec.ValidationError as error:
        raise _bad(f"A value is not valid: {error}.") from None
    except msgspec.DecodeError as error:
        if b"}\r{" in raw:
            raise _bad("The lines end in CR alone. Save the file with LF or CRLF.") from None
        raise _bad(f"Not a whole line of JSON ({error}). Each line is one object.") from None
    except ValueError as error:
        raise _bad(f"A date is not valid: {error}.") from None


def _tidied(record: Record) -> Record:
    record = tidy(record, parse_stored_time)
    if record.get("type") == "awaits":
        # A gate that we cannot read must still load, and stay shut.
        with suppress(StoneforgeError):
            record = tidy_gate(record, parse_stored_time)
    for key in ("id", "blockedId", "blockerId"):
        if isinstance(record.get(key), str):
            record[key] = record[key].strip().lower()
    if "blockedId" not in record:
        if "createdAt" in record:
            record.setdefault("updatedAt", record["createdAt"])
        # Upstream stores what we derive, and keeps the status beneath it only in its database.
        if record.get("type") == "task" and record.get("status") == "blocked":
            record["status"] = "open"
    return record


def _checked(value: Element | Edge, rev: Revision | None) -> str:
    """The line's subject, once what types alone cannot say has been checked."""
    if rev:
        _check_format(rev.v)
    if value.metadata or type(value) is Workflow:
        check_nesting([value.metadata, getattr(value, "variables", None)])
    if isinstance(value, Edge):
        key = edge_key(value.blocked_id, value.blocker_id, value.type)
        if len(key.split()) != 3 or key.count(" ") != 2 or value.blocked_id == value.blocker_id:
            raise _bad("An edge needs a type and two different ids.")
        return key
    if not _is_safe_id(value.id):
        raise _bad(f"{value.id[:80]!r} is not an id such as el-4f2a.")
    if not (value.created_at and value.updated_at):
        raise _bad("createdAt is missing.")
    datetime.fromisoformat(value.created_at)
    datetime.fromisoformat(value.updated_at)
    if isinstance(value, Task):
        if not (1 <= value.priority <= 5 and 1 <= value.complexity <= 5):
            raise _bad("priority and complexity must be from 1 to 5.")
        for moment in (value.scheduled_for, value.deadline):
            if moment:
                datetime.fromisoformat(moment)
    return value.id


def _check_size(raw: bytes) -> None:
    """Decoded, a line of nothing but `[],` would take thirty times its length in memory."""
    if len(raw) >= MAX_LINE_BYTES:
        raise _bad("The line is over the limit of 64 MiB.")
    unescaped = raw.replace(b"\\\\", b"").replace(b'\\"', b"")
    if (values := unescaped.count(b'"') // 2) <= MAX_LINE_VALUES:
        between_strings = b"".join(unescaped.split(b'"')[::2])
        values = sum(map(between_strings.count, b",:[{"))
    if values > MAX_LINE_VALUES:
        raise _bad(f"The line is over the limit of {MAX_LINE_VALUES:,} values.")


def _check_format(version: int) -> None:
    if version > FORMAT:
        raise _bad("Written by a newer Stoneforge. Upgrade to read it.")


def _bad(message: str) -> StoneforgeError:
    return StoneforgeError(ErrorCode.INVALID_INPUT, message)
