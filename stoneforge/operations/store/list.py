"""List elements of any type."""

from typing import Annotated

from stoneforge.core.elements import ELEMENT_TYPES, Element
from stoneforge.core.errors import StoneforgeError
from stoneforge.core.wording import one_line
from stoneforge.operations.context import Context
from stoneforge.operations.fields import Scale, TagFilter, about
from stoneforge.operations.paging import Page, Paged, stored
from stoneforge.operations.roles import READERS
from stoneforge.operations.store.task import FLAGS, assignee_id
from stoneforge.operations.table import operation


class Filter(Paged, frozen=True, kw_only=True):
    type: Annotated[str | None, about(f"One of {', '.join(ELEMENT_TYPES)}.")] = None
    status: Annotated[str | None, about("Only this status.")] = None
    priority: Annotated[Scale | None, about("Only this priority.")] = None
    assignee: Annotated[str | None, about("Only those of this entity or its teams.")] = None
    tags: TagFilter = ()
    deleted: Annotated[bool, about("Include deleted elements.")] = False


@operation(
    "list",
    roles=READERS,
    positional=("type",),
    flags=FLAGS,
    columns={
        "id": "id",
        "type": "type",
        "status": lambda element: getattr(element, "status", None),
        "title": lambda each: each.label or one_line(getattr(each, "content", ""), 80),
    },
)
async def list_elements(ctx: Context, params: Filter) -> Page[Element]:
    """List elements of any type, newest first."""
    word = (params.type or "").lower().replace("ies", "y").removesuffix("s")
    if word and word not in ELEMENT_TYPES:
        message = f"{params.type!r} is not a type. Use one of: {', '.join(ELEMENT_TYPES)}."
        raise StoneforgeError("INVALID_INPUT", message)
    found = await ctx.quarry.list(
        ELEMENT_TYPES.get(word, Element),
        status=params.status,
        priority=params.priority,
        assignee=await assignee_id(ctx, params.assignee),
        tags=params.tags,
        include_deleted=params.deleted,
        limit=params.limit,
        offset=params.offset,
    )
    return stored(found)
