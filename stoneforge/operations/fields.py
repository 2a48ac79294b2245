"""Parameters that many operations share."""

from typing import Annotated, Any

from msgspec import Meta

from stoneforge.operations.table import Params


def about(description: str) -> Meta:
    return Meta(description=description)


Id = Annotated[str, about("Id of the element, or the start of it.")]
TaskId = Annotated[str, about("Id of the task, or the start of it.")]
Named = Annotated[str, about("Its id, the start of its id, or its name or title.")]
Who = Annotated[str, about("Name or id of an entity.")]
Scale = Annotated[int, Meta(ge=1, le=5)]
Tags = Annotated[tuple[str, ...], about("A tag.")]
TagFilter = Annotated[tuple[str, ...], about("Only those with this tag.")]
Reason = Annotated[str | None, about("Why.")]
Metadata = Annotated[dict[str, Any] | None, about("A JSON object of your own data.")]
DryRun = Annotated[bool, about("Say what would change, and change nothing.")]
TAG = {"tags": "--tag"}


class ByName(Params, frozen=True):
    id: Named
