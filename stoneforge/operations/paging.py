"""Lists that are never cut in silence: a page always says how many there are in all."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar

from msgspec import Meta, Struct

from stoneforge.core.elements import Element

if TYPE_CHECKING:
    from stoneforge.quarry import pages

T = TypeVar("T")
E = TypeVar("E", bound=Element)


class Paged(Struct, frozen=True, kw_only=True, rename="camel"):
    """Base of the parameters of an operation that returns a Page."""

    limit: Annotated[Annotated[int, Meta(ge=1)] | None, Meta(description="Most items to give.")] = (
        None
    )
    offset: Annotated[int, Meta(ge=0, description="Items to skip.")] = 0


class Page(Struct, Generic[T], frozen=True):
    items: Sequence[T]
    total: int


class Stored(Sequence[E]):
    """A page from the store. It becomes JSON without its rows being decoded."""

    def __init__(self, found: "pages.Page[E]") -> None:
        self.found = found

    def __len__(self) -> int:
        return len(self.found)

    def __getitem__(self, index: Any) -> Any:
        return self.found.items[index]

    def __iter__(self) -> Iterator[E]:
        return iter(self.found.items)

    def as_json(self) -> object:
        return self.found.raw


def stored(found: "pages.Page[E]") -> Page[E]:
    """A page that the store has already cut."""
    return Page(Stored(found), found.total)


def page(items: Sequence[T], params: Paged) -> Page[T]:
    end = None if params.limit is None else params.offset + params.limit
    return Page(items[params.offset : end], len(items))
