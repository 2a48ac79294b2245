"""The write lock: one holder among all processes, and released by the system if it dies.

It is an exclusive transaction on an empty SQLite file. That works wherever the cache does, and
costs a short command no further import.
"""

import sqlite3
import time
from collections.abc import Callable
from pathlib import Path

from stoneforge.core.errors import ErrorCode, StoneforgeError

PATIENCE = 600
"""Seconds: enough for another process to import a very large workspace."""


class WriteLock:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._holder: sqlite3.Connection | None = None

    def acquire(self, abandoned: Callable[[], bool]) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._holder = sqlite3.connect(self._path, timeout=0, isolation_level=None)
        started = time.monotonic()
        while (waited := time.monotonic() - started) < PATIENCE and not abandoned():
            try:
                self._holder.executescript("PRAGMA journal_mode = OFF; BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
            time.sleep(0.001 if waited < 0.05 else 0.01)
        raise StoneforgeError(
            ErrorCode.DATABASE_BUSY,
            f"Another process has held {self._path} for ten minutes. Resume or end it.",
        )

    def release(self) -> None:
        if self._holder:
            self._holder.close()
            self._holder = None
