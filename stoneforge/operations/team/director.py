from typing import Annotated

from msgspec import Meta

from stoneforge.operations.context import Context
from stoneforge.operations.outcomes import SAY, Acknowledged, go_on
from stoneforge.operations.table import Params, operation
from stoneforge.smithy import registry, talk


class Ask(Params, frozen=True):
    text: Annotated[
        str,
        Meta(min_length=1, max_length=100_000, description="A question, or a change to a draft."),
    ]


@operation("director.ask", positional=("text",), say=SAY)
async def ask(ctx: Context, params: Ask) -> Acknowledged:
    """Go on with your conversation with the director. The result's id is the director's."""
    smithy, director = await ctx.smithy(), await registry.director(ctx.quarry)
    await talk.tell(smithy, director.id, params.text)
    return await go_on(smithy, director.id, f"Asked {director.name}.", start=True)
