"""Reading JSONL files into the journal: good lines load, and bad ones are named and left alone."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec import Struct

from stoneforge.core.adoption import adopt
from stoneforge.core.errors import StoneforgeError
from stoneforge.core.fold import fold
from stoneforge.core.lines import MAX_LINE_BYTES, PURGED, Line, digest_of, parse_line, parse_loosely
from stoneforge.storage.journal import Origin
from stoneforge.storage.policy import Notary, Progress
from stoneforge.storage.projection import Projection

BOM = b"\xef\xbb\xbf"
UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_CHUNK_BYTES = 512 * 1024
_MOST_REPORTED = 1000
_Found = tuple[Line, Path, int]


class BadLine(Struct, frozen=True):
    kind: str
    message: str
    file: str
    line: int


class Import:
    """One pass over some files. With `apply` off it only counts what it would take."""

    def __init__(
        self, cache: Projection, origin: Origin, notary: Notary | None, progress: Progress | None
    ) -> None:
        self._cache, self._origin, self._notary, self._progress = cache, origin, notary, progress
        self._apply = True
        # Each digest that we have, with its journal offset until it is met in the files.
        self._unmet: dict[str, int] = dict(cache.db.execute("SELECT digest, offset FROM lines"))
        self._had_lines = bool(self._unmet)
        adopted = cache.db.execute("SELECT adopts FROM lines WHERE adopts IS NOT NULL")
        self._adopted = {digest for (digest,) in adopted}
        purged = cache.db.execute("SELECT id FROM elements WHERE type = ?", (PURGED,))
        self._purged = {id for (id,) in purged}
        self._edited: set[str] = set()
        self.bad: list[BadLine] = []
        self.passed_over: dict[str, list[Line]] = {}
        """By subject, what would have been merged into an existing store with `apply` on."""
        self.elements = self.edges = self.skipped = 0

    @property
    def lacking(self) -> list[int]:
        """The journal offsets of lines that the files do not hold."""
        return [offset for offset in self._unmet.values() if offset]

    def run(self, files: list[Path], apply: bool = True) -> None:
        self._apply = apply
        total, done = sum(file.stat().st_size for file in files), 0
        later: list[_Found] = []
        for file in files:
            chunk: dict[int, Line] = {}
            size = 0
            for number, line in self._new_lines(file):
                chunk[number] = line
                size += len(line.raw)
                if size > _CHUNK_BYTES:
                    later += self._take_what_is_simple(chunk, file)
                    chunk, size, done = {}, 0, done + size
                    if self._progress:
                        self._progress("Importing", done, total)
            later += self._take_what_is_simple(chunk, file)
        self._take_with_care(later)
        if done and self._progress:
            self._progress("Importing", total, total)

    def _take_what_is_simple(self, chunk: dict[int, Line], file: Path) -> list[_Found]:
        """Return the rest: lines to be judged by their signatures, and possible hand edits."""
        if self._notary:
            return [(line, file, number) for number, line in chunk.items()]
        plain = [line.subject for line in chunk.values() if not line.rev] if self._had_lines else []
        known = self._cache.known(plain)
        rest = [
            (line, file, number)
            for number, line in chunk.items()
            if (line.digest in self._edited if line.rev else line.subject in known)
        ]
        for _, _, number in rest:
            del chunk[number]
        self._take(list(chunk.values()), self._origin)
        return rest

    def _new_lines(self, file: Path) -> Iterator[tuple[int, Line]]:
        unmet = self._unmet
        for number, raw in self._read(file):
            digest = digest_of(raw)
            if digest not in unmet:
                try:
                    line = parse_line(raw, digest)
                    if line.rev and line.edited and (line := parse_loosely(raw)).edited:
                        self._edited.add(line.digest)
                except StoneforgeError as error:
                    self._report("bad-line", error.message, file, number)
                    continue
                digest = line.digest
                if line.subject in self._purged and line.value.type != PURGED:
                    message = f"{line.subject} was purged. Run `sf purge {line.subject}` again."
                    self._report("purged", message, file, number)
                    continue
                if digest not in unmet:
                    unmet[digest] = 0
                    yield number, line
                    continue
            unmet[digest] = 0
            self.skipped += 1

    def _read(self, file: Path) -> Iterator[tuple[int, bytes]]:
        with file.open("rb", buffering=1 << 20) as stream:
            if stream.read(2) in UTF16_MARKS:
                self._report("bad-line", "The file is UTF-16. Save it as UTF-8.", file, 1)
                return
            stream.seek(0)
            read = partial(stream.readline, MAX_LINE_BYTES)
            for number, raw in enumerate(iter(read, b""), 1):
                if len(raw) == MAX_LINE_BYTES:
                    self._report("bad-line", "The line is over the limit of 64 MiB.", file, number)
                    while raw and not raw.endswith(b"\n"):
                        raw = read()
                elif raw := raw.removeprefix(BOM).strip():
                    yield number, raw

    def _take_with_care(self, found: list[_Found]) -> None:
        """Lines that need the others in place first: signed ones, and possible hand edits."""
        lines = [line for line, _, _ in found]
        objections = self._notary.objections(self._cache, lines) if self._notary else {}
        whole: list[Line] = []
        edits: list[_Found] = []
        for line, file, number in found:
            if line.digest in self._adopted:
                continue
            if line.digest in objections:
                self._report("rejected", objections[line.digest], file, number)
            elif line.edited or self._plain_original(line):
                edits.append((line, file, number))
            elif self._is_copy(line):
                self.skipped += 1
            else:
                whole.append(line)
        for start in range(0, len(whole), 2000):
            self._take(whole[start : start + 2000], self._origin)
        for line, file, number in edits:
            if line.digest in self._adopted:
                continue
            known = self._cache.lines_of(line.subject)
            original = next((k for k in known if k.hash == line.hash), self._plain_original(line))
            try:
                if adoption := adopt(line, original, known):
                    self._take([adoption], Origin.OTHER)
            except StoneforgeError as error:
                self._report("bad-line", error.message, file, number)

    def _is_copy(self, line: Line) -> bool:
        """Whether this is a snapshot's line for something that we have with its history."""
        if line.rev or self._origin is Origin.SYNC:
            return False
        known = self._cache.lines_of(line.subject)
        return bool(known) and line.value in (fold(known).value, *(k.value for k in known))

    def _plain_original(self, line: Line) -> Line | None:
        """The line of upstream's that this one has replaced in the file, under the same time."""
        if line.rev or self._origin is not Origin.SYNC:
            return None
        known = self._cache.lines_of(line.subject)
        gone = (k for k in known if not k.rev and k.at == line.at and self._unmet.get(k.digest))
        return next(gone, None)

    def _take(self, lines: list[Line], origin: Origin) -> None:
        edges = sum([" " in line.subject for line in lines])
        self.edges += edges
        self.elements += len(lines) - edges
        self._adopted.update([line.rev.adopts for line in lines if line.rev and line.rev.adopts])
        if lines and self._apply:
            self._cache.apply(self._cache.journal.append(origin, lines))
        elif self._had_lines:
            known = self._cache.known([line.subject for line in lines])
            for line in lines:
                if line.subject in known:
                    self.passed_over.setdefault(line.subject, []).append(line)

    def _report(self, kind: str, message: str, file: Path, number: int) -> None:
        if len(self.bad) < _MOST_REPORTED:
            self.bad.append(BadLine(kind, message, str(file), number))
        elif len(self.bad) == _MOST_REPORTED:
            message = f"Only the first {_MOST_REPORTED:,} bad lines are listed; more start here."
            self.bad.append(BadLine(kind, message, str(file), number))
