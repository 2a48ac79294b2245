"""What the storage layer is told from above: settings, and who may have written what."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from stoneforge.core.codec import Record
from stoneforge.core.lines import Line, Revision
from stoneforge.storage.projection import Projection

Progress = Callable[[str, int, int], None]
"""Takes a label, the amount done and the total. It is called on a worker thread."""


class Notary(Protocol):
    def seal(self, cache: Projection, drafts: list[tuple[Record, Revision]]) -> list[Line]:
        """The lines of one write, signed; or an error if they must be and cannot."""

    def objections(self, cache: Projection, lines: list[Line]) -> dict[str, str]:
        """By digest, the reason against each arriving line that is to be set aside."""


class Policy(Struct, frozen=True):
    auto_export: bool
    base_branch: str | None
    upstream_database: Path
    notary: Notary | None
    upstream_asked_for: bool
