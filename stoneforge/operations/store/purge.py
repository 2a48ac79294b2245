"""Erase an element for good."""

from typing import Annotated

from stoneforge.core.errors import StoneforgeError
from stoneforge.core.ids import typed_id
from stoneforge.operations.context import Context
from stoneforge.operations.fields import about
from stoneforge.operations.table import Params, operation
from stoneforge.quarry.purge import Purged


class Purge(Params, frozen=True):
    id: Annotated[str, about("The whole id of the element.")]


@operation(
    "purge",
    positional=("id",),
    say=lambda done: (
        f"Erased {', '.join(done.ids)}.\n"
        "Commits that held the text still do: if it was a secret, replace it."
    ),
)
async def purge(ctx: Context, params: Purge) -> Purged:
    """Erase an element and its history, such as a pasted secret. This cannot be undone."""
    element = await ctx.quarry.get(params.id, deleted=True)
    if element.id != typed_id(params.id):
        message = f"Purging cannot be undone, so give the whole id: {element.id}."
        raise StoneforgeError("INVALID_ID", message)
    return await ctx.quarry.purge(element.id, actor=ctx.actor)
