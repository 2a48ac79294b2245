"""Find an element by what a person would type: its id, the start of its id, or its name."""

from typing import TYPE_CHECKING, TypeVar

from stoneforge.core.elements import ELEMENT_TYPES, Element, Entity
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.shapes import nearest

if TYPE_CHECKING:
    from stoneforge.quarry.api import Quarry

E = TypeVar("E", bound=Element)


async def lookup(api: "Quarry", kind: type[E], text: str) -> E:
    word = kind.__name__.lower()
    if text.lower().startswith("el-") and not await api.named(kind, text):
        return await api.get(text, kind)
    found = await api.named(kind, text) or await api.named(kind, text.lstrip("@#"))
    # Clones of upstream hold each built-in agent twice, so there the oldest has the name.
    if len(found) > 1 and kind is not Entity:
        ids = ", ".join(each.id for each in found[:10])
        raise StoneforgeError("AMBIGUOUS_ID", f"{text!r} names more than one {word}: {ids}.")
    if found:
        return found[0]
    try:
        return await api.get(text, kind)
    except StoneforgeError as error:
        if error.code == "AMBIGUOUS_ID":
            raise
    guess = nearest(text[:500], [each.label for each in await api.list(kind, limit=1000)])
    hint = f" Did you mean {guess!r}?" if guess else ""
    raise StoneforgeError("NOT_FOUND", f"There is no {word} {text[:100]!r}.{hint}")


async def any_element(api: "Quarry", text: str) -> Element:
    """An entity of that name, else what has that id, even if deleted, else that title."""
    if people := await api.named(Entity, text):
        return people[0]
    try:
        return await api.get(text, deleted=True)
    except StoneforgeError as error:
        if error.code != "NOT_FOUND" or not text.strip():
            raise
    found = [each for kind in ELEMENT_TYPES.values() for each in await api.named(kind, text)]
    if len(found) > 1:
        ids = ", ".join(f"{each.type} {each.id}" for each in found[:10])
        raise StoneforgeError("AMBIGUOUS_ID", f"{text[:100]!r} names more than one thing: {ids}.")
    if not found:
        raise StoneforgeError("NOT_FOUND", f"Nothing has the id or title {text[:100]!r}.")
    return found[0]


async def require_free(api: "Quarry", kind: type[Element], name: str) -> None:
    if taken := await api.named(kind, name.strip()):
        raise StoneforgeError(
            "DUPLICATE_NAME", f"The name {name!r} is taken by {taken[0].type} {taken[0].id}."
        )
