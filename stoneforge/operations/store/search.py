"""Full-text search."""

from typing import Annotated, Literal

from stoneforge.operations.context import Context
from stoneforge.operations.fields import about
from stoneforge.operations.paging import Page, Paged
from stoneforge.operations.roles import AGENTS, READERS
from stoneforge.operations.table import Result, operation


class Search(Paged, frozen=True, kw_only=True):
    query: Annotated[str, about('Words that must all occur; "quoted words" must be together.')]
    types: Annotated[
        tuple[Literal["task", "document", "message", "plan", "workflow"], ...],
        about("Only this type."),
    ] = ()
    status: Annotated[str | None, about("Only this status.")] = None


class Found(Result, frozen=True):
    id: str
    type: str
    status: str | None
    title: str
    snippet: str
    marks: list[tuple[int, int]]
    score: float


@operation(
    "search",
    roles=READERS,
    tools=AGENTS,
    positional=("query",),
    flags={"types": "-t --type", "status": "-s", "limit": "-l"},
    columns=("id", "type", "status", "title", "snippet"),
    empty="Nothing found.",
)
async def search(ctx: Context, params: Search) -> Page[Found]:
    """Search tasks, plans, documents and messages. Gives the best 20 unless told a limit."""
    hits = await ctx.quarry.search(
        params.query,
        params.types,
        status=params.status,
        limit=params.limit or 20,
        offset=params.offset,
    )
    found = [
        Found(
            hit.element.id,
            hit.element.type,
            getattr(hit.element, "status", None),
            hit.element.label,
            hit.snippet,
            hit.marks,
            hit.score,
        )
        for hit in hits.items
    ]
    return Page(found, hits.total)
