"""Documents with versions, the libraries that hold them, and the index of the project's docs."""

from typing import TYPE_CHECKING

from stoneforge.core.edges import EdgeType
from stoneforge.core.elements import ContentType, Document, DocumentCategory, Element, Library
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.naming import lookup

if TYPE_CHECKING:
    from stoneforge.quarry.api import Quarry

DOCS_LIBRARY = "Documentation"
_INDEX_PURPOSE = "document-directory"


async def versions(api: "Quarry", id: str) -> list[Document]:
    """The last state of each version, newest first."""
    document = await lookup(api, Document, id)
    latest = {each.version: each for each in [*await api.versions(document.id), document]}
    return sorted(latest.values(), key=lambda each: -each.version)


async def version(api: "Quarry", id: str, number: int) -> Document:
    known = await versions(api, id)
    for each in known:
        if each.version == number:
            return each
    numbers = ", ".join(str(each.version) for each in known[:20])
    raise StoneforgeError("NOT_FOUND", f"{known[0].id} has no version {number}; it has {numbers}.")


async def rollback(api: "Quarry", id: str, number: int) -> Document:
    """Make a new version with an earlier one's content, so that nothing is lost."""
    async with api.write() as batch:
        old = await version(api, id, number)
        current = await api.get(old.id, Document)
        return await batch.update(current, content=old.content, content_type=old.content_type)


async def described_by(api: "Quarry", document_id: str) -> list[Element]:
    """The elements whose description or message text this document is."""
    rows = await api.query("SELECT id FROM elements WHERE ref = ? AND NOT deleted", (document_id,))
    return list((await api.get_many([id for (id,) in rows])).values())


async def shelve(api: "Quarry", library: str, document: str) -> Document:
    async with api.write() as batch:
        shelf, found = await lookup(api, Library, library), await lookup(api, Document, document)
        if not await api.dependencies.get(found.id, shelf.id, EdgeType.PARENT_CHILD):
            await batch.add_edge(found.id, shelf.id, EdgeType.PARENT_CHILD)
        return found


async def nest(api: "Quarry", child: str, parent: str) -> Library:
    """Put a library inside another, moving it out of any that held it."""
    async with api.write() as batch:
        inner, outer = await lookup(api, Library, child), await lookup(api, Library, parent)
        for old in await api.dependencies.parents(inner.id):
            await batch.remove_edge(inner.id, old.id, EdgeType.PARENT_CHILD)
        await batch.add_edge(inner.id, outer.id, EdgeType.PARENT_CHILD)
        return inner


async def contents(
    api: "Quarry", library: str, *, deep: bool = False
) -> tuple[list[Document], list[Library]]:
    """The documents and libraries in a library; with `deep`, at every level."""
    top = await lookup(api, Library, library)
    found: dict[str, Element] = {top.id: top}
    shelves = [top.id]
    for id in shelves:
        for child in await api.dependencies.children(id):
            if deep and isinstance(child, Library) and child.id not in found:
                shelves.append(child.id)
            found[child.id] = child
    del found[top.id]
    return (
        [each for each in found.values() if isinstance(each, Document)],
        [each for each in found.values() if isinstance(each, Library)],
    )


async def docs_index(api: "Quarry") -> Document | None:
    where = "json_extract(body, '$.metadata.purpose') = ? AND name != '' AND type != 'task'"
    return next(iter(await api.select(Document, where, (_INDEX_PURPOSE,), limit=1)), None)


async def ensure_docs(api: "Quarry") -> tuple[Library, Document]:
    """The documentation library and its index, made if need be."""
    async with api.write() as batch:
        existing = await api.named(Library, DOCS_LIBRARY)
        library = existing[0] if existing else await batch.create(Library(name=DOCS_LIBRARY))
        index = await docs_index(api) or await batch.create(
            Document(
                title="Documentation directory",
                content="# Documentation\n\n",
                content_type=ContentType.MARKDOWN,
                category=DocumentCategory.REFERENCE,
                metadata={"purpose": _INDEX_PURPOSE},
            )
        )
        return library, await shelve(api, library.id, index.id)


async def add_to_docs(api: "Quarry", document: str) -> Document:
    """Put a document in the documentation library, and give it a line in the index."""
    async with api.write() as batch:
        library, index = await ensure_docs(api)
        added = await shelve(api, library.id, document)
        if added.id != index.id and f"`{added.id}`" not in index.content:
            line = f"- `{added.id}` {' '.join(added.label.split())}".rstrip()
            gap = "" if index.content.endswith("\n") else "\n"
            await batch.update(index, content=f"{index.content}{gap}{line}\n")
        return added
