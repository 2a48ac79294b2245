"""The project's documentation library and its index."""

from typing import Annotated

from stoneforge.core.elements import Document, Library
from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.fields import about
from stoneforge.operations.roles import EVERYONE, READERS
from stoneforge.operations.table import Params, Result, operation
from stoneforge.operations.wording import title
from stoneforge.quarry import documents


class Docs(Result, frozen=True):
    library: Library
    directory: Document


@operation("docs.init", roles=EVERYONE, say="Library {0.library.id}, index {0.directory.id}")
async def init(ctx: Context, params: Params) -> Docs:
    """Find or create the documentation library and its index."""
    async with ctx.write():
        return Docs(*await documents.ensure_docs(ctx.quarry))


class Add(Params, frozen=True):
    ids: Annotated[tuple[str, ...], about("Id or title of a document.")]


@operation(
    "docs.add",
    roles=EVERYONE,
    positional=("ids",),
    say=lambda added: "\n".join(f"Added {title(each)}" for each in added),
)
async def add(ctx: Context, params: Add) -> list[Document]:
    """Put documents in the documentation library and its index."""
    async with ctx.write():
        return [await documents.add_to_docs(ctx.quarry, each) for each in params.ids]


class Directory(Params, frozen=True):
    content: Annotated[bool, about("Include the text of the index.")] = True


class Index(Result, frozen=True):
    id: str
    title: str | None
    content: str | None


@operation(
    "docs.dir", roles=READERS, say=lambda d: f"{d.id}  {d.title}\n\n{d.content or ''}".strip()
)
async def directory(ctx: Context, params: Directory) -> Index:
    """Show the index of the documentation."""
    if (index := await documents.docs_index(ctx.quarry)) is None:
        raise StoneforgeError("DOCUMENT_NOT_FOUND", "There is no index yet. Run `sf docs init`.")
    return Index(index.id, index.title, index.content if params.content else None)
