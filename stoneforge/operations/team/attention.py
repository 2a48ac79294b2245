from typing import Annotated

from msgspec import Meta

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.outcomes import SAY, Acknowledged
from stoneforge.operations.paging import Page, Paged, page
from stoneforge.operations.table import Params, operation
from stoneforge.smithy.attention.items import Item, Notice
from stoneforge.smithy.overview import overview


@operation("attention.list", columns=("kind", "title", "why", "todo"), empty="Nothing needs you.")
async def list_items(ctx: Context, params: Paged) -> Page[Item]:
    """List all that needs you, with why, and the operations that answer each."""
    return page((await overview(await ctx.smithy())).needs_you, params)


class Dismiss(Params, frozen=True):
    id: Annotated[str, Meta(description="The notice.")]


@operation("attention.dismiss", positional=("id",), say=SAY)
async def dismiss(ctx: Context, params: Dismiss) -> Acknowledged:
    """Take a notice off the list. Other items go when their cause does."""
    records = (await ctx.smithy()).records
    if await records.get(Notice, params.id) is None:
        raise StoneforgeError("NOT_FOUND", f"There is no notice {params.id}.")
    await records.delete(Notice, params.id)
    return Acknowledged(params.id, "Dismissed.")
