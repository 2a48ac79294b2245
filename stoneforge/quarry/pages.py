"""A slice of a list, held as the stored JSON until someone asks for the elements."""

from collections.abc import Iterator
from functools import cached_property
from typing import Generic

import msgspec

from stoneforge.core.codec import E, decode_element


class Page(Generic[E]):
    """`total` counts every match, whatever the limit and offset."""

    def __init__(self, kind: type[E], bodies: list[bytes], total: int) -> None:
        self._kind = kind
        self._bodies = bodies
        self.total = total

    @cached_property
    def items(self) -> list[E]:
        return [decode_element(body, self._kind) for body in self._bodies]

    @property
    def raw(self) -> list[msgspec.Raw]:
        """The items as JSON, to pass on without decoding."""
        return list(map(msgspec.Raw, self._bodies))

    def __iter__(self) -> Iterator[E]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self._bodies)
