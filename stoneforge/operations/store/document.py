"""Documents."""

from typing import Annotated, Any

from msgspec import Meta

from stoneforge.core.elements import ContentType, Document, DocumentCategory, DocumentStatus
from stoneforge.core.errors import StoneforgeError
from stoneforge.core.wording import one_line
from stoneforge.operations.agent_rules import require_editable
from stoneforge.operations.context import Context
from stoneforge.operations.fields import TAG, ByName, Metadata, TagFilter, Tags, about
from stoneforge.operations.paging import Page, Paged, page
from stoneforge.operations.roles import AGENTS, EVERYONE, READERS
from stoneforge.operations.store import delete as deleting
from stoneforge.operations.table import Params, Result, operation
from stoneforge.operations.wording import title
from stoneforge.quarry import documents
from stoneforge.quarry.naming import lookup

Version = Annotated[int, Meta(ge=1)]
_FLAGS = {**TAG, "content": "-c", "type": "-t", "metadata": "-m", "limit": "-l"}


def _label(document: Document) -> str:
    return document.title or one_line(document.content, 80)


def _saved(document: Document) -> str:
    return f"Saved version {document.version} of {title(document)}"


COLUMNS: dict[str, Any] = {"id": "id", "v": "version", "category": "category", "title": _label}


class Create(Params, frozen=True, kw_only=True):
    title: Annotated[str | None, about("Its title.")] = None
    content: Annotated[str, about("Its text.")]
    type: Annotated[ContentType, about("Format of the text.")] = ContentType.TEXT
    category: Annotated[DocumentCategory, about("What it is for.")] = DocumentCategory.OTHER
    library: Annotated[str | None, about("Name or id of a library to put it in.")] = None
    tags: Tags = ()
    metadata: Metadata = None


@operation(
    "document.create",
    roles=EVERYONE,
    tools=AGENTS,
    positional=("title",),
    flags=_FLAGS,
    from_file="content",
    say=lambda document: f"Created document {title(document)}",
)
async def create(ctx: Context, params: Create) -> Document:
    """Write a document that others can find by searching."""
    async with ctx.write() as batch:
        document = await batch.create(
            Document(
                title=params.title,
                content=params.content,
                content_type=params.type,
                category=params.category,
                tags=params.tags,
                metadata=params.metadata or {},
            )
        )
        if params.library:
            await documents.shelve(ctx.quarry, params.library, document.id)
        return document


class Update(ByName, frozen=True):
    content: Annotated[str | None, about("The whole new text.")] = None
    title: Annotated[str | None, about("New title.")] = None
    type: Annotated[ContentType | None, about("Format of the text.")] = None
    category: Annotated[DocumentCategory | None, about("What it is for.")] = None
    metadata: Metadata = None
    expected_version: Annotated[Version | None, about("Refuse if it is no longer this.")] = None


@operation(
    "document.update",
    roles=EVERYONE,
    tools=AGENTS,
    positional=("id",),
    flags=_FLAGS,
    from_file="content",
    say=_saved,
)
async def update(ctx: Context, params: Update) -> Document:
    """Change a document. New content makes a new version."""
    given: dict[str, Any] = {
        "content": params.content,
        "title": params.title,
        "content_type": params.type,
        "category": params.category,
        "merge_metadata": params.metadata,
    }
    if not (changes := {name: value for name, value in given.items() if value is not None}):
        raise StoneforgeError("INVALID_ARGUMENTS", "Say what to change, such as --content.")
    async with ctx.write() as batch:
        document = await lookup(ctx.quarry, Document, params.id)
        await require_editable(ctx, document)
        if params.expected_version not in (None, document.version):
            message = f"{document.id} is now at version {document.version}. Read it again."
            raise StoneforgeError("CONCURRENT_MODIFICATION", message)
        return await batch.update(document, **changes)


class Show(ByName, frozen=True):
    doc_version: Annotated[Version | None, about("An earlier version.")] = None


@operation("document.show", roles=READERS, positional=("id",), say=lambda d: d.content.rstrip("\n"))
async def show(ctx: Context, params: Show) -> Document:
    """Print a document."""
    if params.doc_version:
        return await documents.version(ctx.quarry, params.id, params.doc_version)
    return await lookup(ctx.quarry, Document, params.id)


class Filter(Paged, frozen=True, kw_only=True):
    category: Annotated[DocumentCategory | None, about("Only this category.")] = None
    type: Annotated[ContentType | None, about("Only this format.")] = None
    status: Annotated[DocumentStatus, about("Only this status.")] = DocumentStatus.ACTIVE
    tags: TagFilter = ()
    all: Annotated[bool, about("Include archived ones, descriptions and messages.")] = False


@operation("document.list", roles=READERS, flags=_FLAGS, columns=COLUMNS, empty="No documents.")
async def list_documents(ctx: Context, params: Filter) -> Page[Document]:
    """List documents, newest first."""
    wanted: dict[str, object] = {
        "json_extract(body, '$.category') = ?": params.category,
        "json_extract(body, '$.contentType') = ?": params.type,
        "ifnull(status, 'active') = ?": None if params.all else params.status,
    }
    pairs = [(clause, str(value)) for clause, value in wanted.items() if value]
    pairs += [("? IN (SELECT value FROM json_each(body, '$.tags'))", tag) for tag in params.tags]
    where = [clause for clause, _ in pairs]
    if not params.all and not params.category:
        where.append("standalone")
    found = await ctx.quarry.select(
        Document,
        " AND ".join(where) or "1",
        [value for _, value in pairs],
        order="created_at DESC, id",
        limit=params.limit,
        offset=params.offset,
    )
    return Page(found.items, found.total)


class Search(Paged, frozen=True, kw_only=True):
    query: Annotated[str, about("Words to find.")]
    category: Annotated[DocumentCategory | None, about("Only this category.")] = None
    status: Annotated[DocumentStatus, about("Only this status.")] = DocumentStatus.ACTIVE


class Found(Result, frozen=True):
    document: Document
    score: float
    snippet: str

    @property
    def id(self) -> str:
        return self.document.id


@operation(
    "document.search",
    roles=READERS,
    positional=("query",),
    flags=_FLAGS,
    columns=("id", "document.title", "snippet"),
    empty="Nothing found.",
)
async def search(ctx: Context, params: Search) -> Page[Found]:
    """Search documents, best match first."""
    hits = await ctx.quarry.search(
        params.query,
        types=("document",),
        category=params.category,
        status=params.status,
        limit=params.limit or 50,
        offset=params.offset,
    )
    found = [
        Found(h.element, h.score, h.snippet) for h in hits.items if isinstance(h.element, Document)
    ]
    return Page(found, hits.total)


class History(Paged, frozen=True, kw_only=True):
    id: Annotated[str, about("Id or title of the document.")]


@operation(
    "document.history",
    roles=READERS,
    positional=("id",),
    columns={"v": "version", "saved": "updated_at", "content": lambda d: one_line(d.content, 80)},
)
async def history(ctx: Context, params: History) -> Page[Document]:
    """List the versions of a document, newest first."""
    return page(await documents.versions(ctx.quarry, params.id), params)


class Rollback(ByName, frozen=True):
    version: Annotated[Version, about("The version to bring back.")]


@operation("document.rollback", positional=("id", "version"), say=_saved)
async def rollback(ctx: Context, params: Rollback) -> Document:
    """Bring back an earlier version, as a new one."""
    async with ctx.write():
        return await documents.rollback(ctx.quarry, params.id, params.version)


@operation("document.archive", roles=EVERYONE, positional=("id",), say="Archived {0.id}")
async def archive(ctx: Context, params: ByName) -> Document:
    """Hide a document from lists and searches."""
    return await _set_status(ctx, params.id, DocumentStatus.ARCHIVED)


@operation("document.unarchive", roles=EVERYONE, positional=("id",), say="Restored {0.id}")
async def unarchive(ctx: Context, params: ByName) -> Document:
    """Bring a document back from the archive."""
    return await _set_status(ctx, params.id, DocumentStatus.ACTIVE)


async def _set_status(ctx: Context, id: str, status: DocumentStatus) -> Document:
    async with ctx.write() as batch:
        document = await lookup(ctx.quarry, Document, id)
        await require_editable(ctx, document)
        return await batch.update(document, status=status)


@operation("document.delete", positional=("id",), flags=deleting.DELETE_FLAGS, say=deleting.deleted)
async def delete(ctx: Context, params: deleting.Delete) -> object:
    """Delete a document."""
    return await deleting.delete_named(ctx, Document, params)
