"""A session's record, and its transcript: one JSON line for each thing said or done."""

import contextlib
import time
from pathlib import Path
from typing import Literal

import msgspec

from stoneforge.smithy.jobs import Spend, Value
from stoneforge.smithy.providers.session import (
    Event,
    Failed,
    QuotaWarning,
    Text,
    ToolResult,
    ToolUse,
)
from stoneforge.storage.records import Record

MAX_BYTES = 100 * 1024 * 1024
PAGE_BYTES = 256 * 1024


class SessionRecord(Record, frozen=True, kw_only=True):
    job: str
    agent: str
    provider: str
    model: str | None = None
    started_at: float
    ended_at: float | None = None
    ending: str | None = None
    """How it ended, in a few words."""
    spend: Spend = Spend()

    @property
    def scope(self) -> str:
        return self.job


class Said(Value, frozen=True, kw_only=True, tag="said", tag_field="type"):
    """Words that are not the agent's: what it was sent, or a remark on what happened."""

    kind: Literal["prompt", "remark"]
    text: str


class Entry(Value, frozen=True, kw_only=True):
    at: float
    event: Event | Said


class Excerpt(Value, frozen=True, kw_only=True):
    entries: tuple[Entry, ...]
    start: int
    end: int
    """Byte offsets. Ask again from `end` for what follows."""
    size: int


def transcript_dir(private_dir: Path) -> Path:
    return private_dir / "transcripts"


def transcript_path(private_dir: Path, session: str) -> Path:
    return transcript_dir(private_dir) / f"{session}.jsonl"


class TranscriptWriter:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        self._file = path.open("ab", buffering=0)
        self._room = MAX_BYTES

    def add(self, event: Event | Said) -> None:
        if self._room < 0 and not isinstance(event, Said | Failed):
            return
        line = msgspec.json.encode(Entry(at=round(time.time(), 3), event=event)) + b"\n"
        # A full disk must not take the session down with its log.
        with contextlib.suppress(OSError):
            self._file.write(line)
        had_room, self._room = self._room >= 0, self._room - len(line)
        if had_room and self._room < 0:
            self.remark(f"The transcript has reached {MAX_BYTES >> 20} MiB; the rest is left out.")

    def remark(self, text: str) -> None:
        self.add(Said(kind="remark", text=text))

    def close(self) -> None:
        self._file.close()


_decode = msgspec.json.Decoder(Entry).decode


def read_transcript(path: Path, offset: int | None = None, size: int = PAGE_BYTES) -> Excerpt:
    """About `size` bytes of whole entries from `offset`, or the last ones if it is None."""
    try:
        file = path.open("rb")
    except FileNotFoundError:
        return Excerpt(entries=(), start=0, end=0, size=0)
    with file:
        total = file.seek(0, 2)
        start = file.seek(max(0, total - size) if offset is None else min(offset, total))
        if offset is None and start:
            start += len(file.readline())
        lines = [line for line in file.readlines(size) if line.endswith(b"\n")]
    entries = []
    for line in lines:
        with contextlib.suppress(msgspec.DecodeError):
            entries.append(_decode(line))
    end = start + sum(map(len, lines))
    return Excerpt(entries=tuple(entries), start=start, end=end, size=max(total, end))


def latest_activity(path: Path) -> str:
    """One line on what the agent did last."""
    for entry in reversed(read_transcript(path, size=8192).entries):
        match entry.event:
            case ToolUse(name=name, summary=summary):
                return f"{name} {summary}".strip()[:200]
            case Text(text=text) | Said(kind="remark", text=text) if text.strip():
                return text.strip().splitlines()[-1][:200]
    return ""


def plain_text(event: Event | Said) -> str:
    """An entry for a terminal or a log. Bookkeeping gives nothing."""
    match event:
        case Said(kind="prompt", text=text):
            return "\n".join(f"> {line}".rstrip() for line in text.splitlines()) + "\n"
        case Said(text=text):
            return f"-- {text}"
        case Text(text=text):
            return text.rstrip()
        case ToolUse(name=name, summary=summary):
            return f"* {name} {summary}".rstrip()
        case ToolResult(text=text, is_error=True):
            return f"  failed: {text.strip().partition(chr(10))[0][:200]}"
        case Failed(message=message) | QuotaWarning(message=message):
            return f"-- {message}"
    return ""
