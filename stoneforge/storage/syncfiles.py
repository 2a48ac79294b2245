"""The shared record: the two files that git carries. We only ever append to them."""

import os
from pathlib import Path

from stoneforge.core.errors import ErrorCode, StoneforgeError
from stoneforge.core.lines import PURGED
from stoneforge.storage.importing import UTF16_MARKS
from stoneforge.storage.layout import write_attributes, write_git_files
from stoneforge.storage.projection import Projection
from stoneforge.storage.workspace import Workspace

HOSTED_BYTES = 100 * 1024 * 1024
"""GitHub refuses a push with a larger file in any of its commits."""
UNEXPORTED = f"""
FROM unexported CROSS JOIN lines USING (offset) WHERE lines.type = '{PURGED}'
    OR NOT EXISTS (SELECT 1 FROM elements WHERE id = subject AND type = '{PURGED}')
"""


class SyncFiles:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.paths = workspace.sync_files
        self._names = [str(path) for path in self.paths]

    def fingerprint(self) -> str:
        """Changes whenever either file does."""
        return "|".join(map(fingerprint, self._names))

    def readable(self) -> list[Path]:
        # Edges first: an import that is cut short must not leave a task looking unblocked.
        return [path for path in reversed(self.paths) if path.is_file()]

    def larger_than(self, size: int) -> str | None:
        """A phrase that names the first such file."""
        sizes = ((path.name, path.stat().st_size) for path in self.readable())
        return next((f"{name} is {n / 2**20:,.0f} MiB" for name, n in sizes if n > size), None)

    def check_writable(self, path: Path) -> None:
        if path.is_symlink() or path.parent.is_symlink():
            raise StoneforgeError(
                ErrorCode.EXPORT_FAILED, f"{path} is a symbolic link, so it is not written to."
            )

    def export(self, cache: Projection) -> tuple[int, int]:
        """Append what the files lack, and return how many element and edge lines that was."""
        rows = cache.db.execute(f"SELECT offset, length, instr(subject, ' ') {UNEXPORTED}")
        spans: tuple[list[tuple[int, int]], ...] = ([], [])
        for offset, length, is_edge in rows:
            spans[bool(is_edge)].append((offset, length))
        if not any(spans):
            return 0, 0
        if not self._workspace.sync_dir.is_dir():
            write_git_files(self._workspace)
            self._workspace.sync_dir.mkdir()
        write_attributes(self._workspace)
        expected = cache.db.execute("SELECT files FROM state").fetchone()[0].split("|")
        after = [self._append(cache, self.paths[n], spans[n], expected[n]) for n in (1, 0)]
        cache.db.execute("DELETE FROM unexported")
        cache.db.execute("UPDATE state SET files = ?", ("|".join(reversed(after)),))
        return len(spans[0]), len(spans[1])

    def _append(
        self, cache: Projection, path: Path, spans: list[tuple[int, int]], expected: str
    ) -> str:
        """Return the file's new fingerprint, or none if someone else has touched it meanwhile."""
        self.check_writable(path)
        if not spans and path.exists():
            return expected
        untouched = fingerprint(str(path)) == expected
        with path.open("a+b", buffering=0) as file:
            start = size = file.seek(0, os.SEEK_END)
            file.seek(0)
            if file.read(2) in UTF16_MARKS:
                raise StoneforgeError(ErrorCode.EXPORT_FAILED, f"Save {path} as UTF-8, not UTF-16.")
            file.seek(max(0, size - 1))
            data = bytearray(b"" if file.read(1) in (b"", b"\n") else b"\n")
            try:
                for number, span in enumerate(spans, 1):
                    data += cache.journal.read(*span) + b"\n"
                    while data and (len(data) > 1 << 20 or number == len(spans)):
                        written = file.write(data)
                        size += written
                        del data[:written]
            except OSError:
                file.truncate(start)
                raise
            status = os.fstat(file.fileno())
        return _described(status) if untouched and status.st_size == size else "?"


def fingerprint(name: str) -> str:
    try:
        return _described(os.stat(name))
    except OSError:
        return "absent"


def _described(status: os.stat_result) -> str:
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
