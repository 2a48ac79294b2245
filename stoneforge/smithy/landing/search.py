"""What to do next with a stack of commits, given only what is known of their trees.

Nothing else is remembered between steps, so the search survives a crash, a new arrival or a moved
target. One culprit among n costs about log2(n) + 3 runs, and none costs one.
"""

from collections.abc import Sequence
from enum import Enum, auto

from stoneforge.smithy.landing.entries import TestRun


class Move(Enum):
    TEST = auto()
    PASS = auto()
    """The commits up to this one are good."""
    BLAME = auto()
    """The first commit fails on a base that passes."""
    RED = auto()
    """The base fails, and the first commit does not mend it."""


def is_failing(run: TestRun | None) -> bool:
    """One failure may be a flake. A timeout is too dear to repeat."""
    return run is not None and not run.passed and (run.failures > 1 or run.timed_out)


def next_move(runs: Sequence[TestRun | None]) -> tuple[Move, int]:
    """`runs[0]` is for the base, and `runs[n]` for the base with the first n commits."""
    known = {depth: run.passed for depth, run in enumerate(runs) if depth and run}
    if any(known.values()):
        return Move.PASS, max(depth for depth, passed in known.items() if passed)
    if not known:
        return Move.TEST, len(runs) - 1
    if min(known) > 1:
        return Move.TEST, min(known) // 2
    base = runs[0]
    if is_failing(base):
        return Move.RED, 1
    if base is None or not base.passed:
        return Move.TEST, 0
    return (Move.BLAME, 1) if is_failing(runs[1]) else (Move.TEST, 1)
