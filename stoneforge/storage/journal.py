"""The journal: every line this clone wrote or imported, in order. Used under the write lock only.

A record is a header (`#` and JSON) and then as many bytes of lines as the header states. A
position in the file never moves, so it serves as a cursor.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

import msgspec
from msgspec import Struct

from stoneforge.core.errors import ErrorCode, StoneforgeError
from stoneforge.core.ids import random_token
from stoneforge.core.lines import Line, parse_line

FORMAT = 1


class Origin(StrEnum):
    LOCAL = "local"
    SYNC = "sync"  # read from this workspace's sync files
    OTHER = "other"  # read from anywhere else, or made from a hand edit


class _Opening(Struct):
    format: int
    clone: str


class _Header(Struct):
    origin: Origin
    size: int


class Entry(Struct, frozen=True):
    origin: Origin
    lines: list[Line]
    offsets: list[int]
    end: int


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = open(path, "r+b", buffering=0)  # noqa: SIM115
        opening = self._file.readline(200)
        self.start = len(opening)
        try:
            stated = msgspec.json.decode(opening[1:], type=_Opening)
        except (msgspec.DecodeError, ValueError):
            # The records say all that matters. Only the clone's name is lost.
            stated, self.start = _Opening(FORMAT, f"{self.inode:x}"), 0
        if stated.format > FORMAT:
            self.close()
            raise StoneforgeError(
                ErrorCode.MIGRATION_FAILED, f"{path} is from a newer Stoneforge. Upgrade to use it."
            )
        self.clone = stated.clone

    @staticmethod
    def create(path: Path) -> None:
        draft = path.with_suffix(".new")
        with draft.open("wb") as file:
            file.write(b"#" + msgspec.json.encode(_Opening(FORMAT, random_token())) + b"\n")
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
        if os.name == "posix":
            folder = os.open(path.parent, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)

    @property
    def inode(self) -> int:
        return os.fstat(self._file.fileno()).st_ino

    @property
    def size(self) -> int:
        return os.fstat(self._file.fileno()).st_size

    def close(self) -> None:
        self._file.close()

    def append(self, origin: Origin, lines: list[Line]) -> Entry:
        """Add a record. It is durable after `sync`, and can be taken back by `truncate`."""
        payload = b"\n".join([line.raw for line in lines]) + b"\n"
        header = b"#" + msgspec.json.encode(_Header(origin, len(payload))) + b"\n"
        position = self._file.seek(0, os.SEEK_END) + len(header)
        self._write(header + payload)
        offsets = []
        for line in lines:
            offsets.append(position)
            position += len(line.raw) + 1
        return Entry(origin, lines, offsets, position)

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def truncate(self, size: int) -> None:
        self._file.truncate(size)
        self.sync()

    def read(self, offset: int, length: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(length)

    def erase(self, spans: Iterable[tuple[int, int]]) -> None:
        """Overwrite lines with spaces, so that no position moves."""
        for offset, length in spans:
            self._file.seek(offset)
            self._write(b" " * length)
        self.sync()

    def replay(self, position: int) -> Iterator[Entry]:
        """The records from `position` on. One that a crash left unfinished is cut off."""
        size = self.size
        with self.path.open("rb") as file:
            file.seek(position)
            while first := file.readline():
                try:
                    header = msgspec.json.decode(first[1:], type=_Header)
                    start = position + len(first)
                    payload = file.read(max(0, min(header.size, size - start)))
                    torn = len(payload) < header.size and b"\n#" not in payload
                except (msgspec.DecodeError, ValueError):
                    # A damaged header. Its lines are still good, so take them one at a time.
                    header, start, payload = _Header(Origin.OTHER, 0), position, first
                    torn = not first.endswith(b"\n")
                if torn:
                    self.truncate(position)
                    return
                position = start + len(payload)
                yield _entry(header.origin, start, payload)

    def _write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) :]


def _entry(origin: Origin, position: int, payload: bytes) -> Entry:
    entry = Entry(origin, [], [], position + len(payload))
    for raw in payload.split(b"\n"):
        # Erased or damaged lines are passed over. The sync files refill the damaged ones.
        if raw.startswith(b"{"):
            with suppress(StoneforgeError):
                if not (line := parse_line(raw)).edited:
                    entry.lines.append(line)
                    entry.offsets.append(position)
        position += len(raw) + 1
    return entry
