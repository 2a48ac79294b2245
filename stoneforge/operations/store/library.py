"""Libraries of documents."""

from typing import Annotated

from stoneforge.core.edges import EdgeType
from stoneforge.core.elements import Document, Library
from stoneforge.operations.context import Context
from stoneforge.operations.fields import TAG, ByName, Named, Tags, about
from stoneforge.operations.paging import Page, Paged, page, stored
from stoneforge.operations.roles import EVERYONE, READERS
from stoneforge.operations.store import delete as deleting
from stoneforge.operations.store.document import COLUMNS
from stoneforge.operations.table import Params, Result, operation
from stoneforge.operations.wording import title
from stoneforge.quarry import documents
from stoneforge.quarry.naming import lookup


class Create(Params, frozen=True):
    name: Annotated[str, about("Its name.")]
    tags: Tags = ()


@operation(
    "library.create",
    roles=EVERYONE,
    positional=("name",),
    flags={**TAG, "name": "-n"},
    say=lambda library: f"Created library {title(library)}",
)
async def create(ctx: Context, params: Create) -> Library:
    """Create a library."""
    async with ctx.write() as batch:
        return await batch.create(Library(name=params.name, tags=params.tags))


@operation("library.list", roles=READERS, columns=("id", "name", "tags"))
async def list_libraries(ctx: Context, params: Paged) -> Page[Library]:
    """List libraries."""
    return stored(await ctx.quarry.list(Library, limit=params.limit, offset=params.offset))


@operation("library.roots", roles=READERS, columns=("id", "name", "tags"))
async def roots(ctx: Context, params: Paged) -> Page[Library]:
    """List the libraries that are inside no other."""
    api = ctx.quarry
    every = await api.list(Library)
    return page([each for each in every if not await api.dependencies.parents(each.id)], params)


class Membership(ByName, frozen=True):
    document: Annotated[str, about("Id or title of the document.")]


@operation(
    "library.add", roles=EVERYONE, positional=("id", "document"), say=lambda d: f"Added {title(d)}"
)
async def add(ctx: Context, params: Membership) -> Document:
    """Put a document in a library."""
    async with ctx.write():
        return await documents.shelve(ctx.quarry, params.id, params.document)


@operation("library.remove", positional=("id", "document"), say=lambda d: f"Removed {title(d)}")
async def remove(ctx: Context, params: Membership) -> Document:
    """Take a document out of a library."""
    async with ctx.write() as batch:
        library = await lookup(ctx.quarry, Library, params.id)
        document = await lookup(ctx.quarry, Document, params.document)
        await batch.remove_edge(document.id, library.id, EdgeType.PARENT_CHILD)
        return document


class Nest(ByName, frozen=True):
    parent: Annotated[str, about("Name or id of the library to put it in.")]


@operation("library.nest", positional=("id", "parent"), say=lambda moved: f"Moved {title(moved)}")
async def nest(ctx: Context, params: Nest) -> Library:
    """Put a library inside another."""
    async with ctx.write():
        return await documents.nest(ctx.quarry, params.id, params.parent)


class Contents(Paged, frozen=True, kw_only=True):
    id: Named
    deep: Annotated[bool, about("Include the libraries inside it.")] = False


@operation("library.docs", roles=READERS, positional=("id",), columns=COLUMNS)
async def docs(ctx: Context, params: Contents) -> Page[Document]:
    """List the documents in a library."""
    found, _ = await documents.contents(ctx.quarry, params.id, deep=params.deep)
    return page(found, params)


class Stats(Result, frozen=True):
    document_count: int
    sub_library_count: int
    total_document_count: int


@operation("library.stats", roles=READERS, positional=("id",))
async def stats(ctx: Context, params: ByName) -> Stats:
    """Count what a library holds."""
    own, libraries = await documents.contents(ctx.quarry, params.id)
    every, _ = await documents.contents(ctx.quarry, params.id, deep=True)
    return Stats(len(own), len(libraries), len(every))


@operation("library.delete", positional=("id",), flags=deleting.DELETE_FLAGS, say=deleting.deleted)
async def delete(ctx: Context, params: deleting.Delete) -> object:
    """Delete a library. Its documents stay."""
    return await deleting.delete_named(ctx, Library, params)
