"""From an id to the file of its task, plan or document."""

from lsprotocol import types as lsp

from stoneforge.core.elements import Document, Element, Plan, Task
from stoneforge.operations.views.files import Name
from stoneforge_lsp import anchors, views
from stoneforge_lsp.editor import Editor
from stoneforge_lsp.project import Project

TOP = lsp.Range(lsp.Position(0, 0), lsp.Position(0, 0))


async def at(editor: Editor, params: lsp.DefinitionParams) -> lsp.Location | None:
    found = await subject(editor, params.text_document.uri, params.position, whole_file=False)
    return await location(editor, *found) if found else None


async def subject(
    editor: Editor, uri: str, position: lsp.Position, *, whole_file: bool = True
) -> tuple[Project, Element] | None:
    """The element under the cursor; with `whole_file`, failing that the one whose view this is."""
    buffer, view = editor.buffers.get(uri), editor.views.get(uri)
    if buffer is None or (project := buffer.project) is None:
        return None
    if found := await project.soon(anchors.under(project, buffer, position), None):
        return project, found[0]
    element = await project.quarry.find(view.name.id) if view and whole_file else None
    return (project, element) if element else None


async def location(editor: Editor, project: Project, element: Element) -> lsp.Location | None:
    if not isinstance(element, Task | Plan | Document):
        return None
    path = await views.file_for(editor, project, Name(element.type, element.id))
    return lsp.Location(editor.uri_of(path), TOP)
