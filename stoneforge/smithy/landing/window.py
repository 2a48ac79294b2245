"""How many tasks to stack at once: fewer while work on a stack is being thrown away.

A commit on the target voids every test run of a search for a culprit. If commits come faster than
that search, a batch of a fixed size would never land anything.
"""

from stoneforge.storage.records import Record, Records

LARGEST = 64
AFTER_A_CULPRIT = 16
"""Each culprit has all that was stacked above it built again."""


class Window(Record, frozen=True, kw_only=True):
    """The id is the target."""

    size: int = LARGEST
    base: str | None = None
    """The commit that the present stack is on, until a task has passed or been sent back."""


async def size_for(records: Records, target: str, base: str, waiting: int) -> int:
    window = await records.get(Window, target) or Window(id=target)
    overtaken = window.base not in (None, base)
    size = max(1, min(window.size, waiting) // 2) if overtaken else window.size
    if (size, base) != (window.size, window.base):
        await records.put(Window(id=target, size=size, base=base))
    return size


async def decided(records: Records, target: str, *, passed: int, left: int) -> None:
    """`passed` tasks have passed, or with 0 one was sent back. `left` others wait."""
    size = (await records.get(Window, target) or Window(id=target)).size
    size = min(LARGEST, max(size, 2 * passed)) if passed else min(size, AFTER_A_CULPRIT)
    await records.put(Window(id=target, size=size if left else LARGEST))
