"""Waiting behind an obstacle, and knowing without git when it is worth trying again."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from stoneforge.smithy.landing.entries import MOVING, Entry, Obstacle, Stage

if TYPE_CHECKING:
    from stoneforge.quarry.config import Config


class Blocked(Exception):
    def __init__(self, obstacle: Obstacle) -> None:
        super().__init__(obstacle.reason)
        self.obstacle = obstacle


def signature(config: Config, paths: Iterable[str]) -> str:
    facts: list[object] = [config.merge, config.worktree]
    for path in paths:
        try:
            found = os.lstat(path)
            facts.append((found.st_mtime_ns, found.st_size, found.st_ino))
        except OSError:
            facts.append(None)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def can_run(entry: Entry, config: Config, now: float) -> bool:
    """Whether the queue has something to try for this entry."""
    if entry.stage is not Stage.WAITING or entry.obstacle is None:
        return entry.stage in MOVING
    retry_at = entry.obstacle.retry_at
    if retry_at is not None and retry_at <= now:
        return True
    return entry.obstacle.signature != signature(config, entry.obstacle.watched)
