"""The call hierarchy of a task: it calls what it waits for, and is called by what waits for it."""

from lsprotocol import types as lsp

from stoneforge.core.elements import Element
from stoneforge.operations.views import standing
from stoneforge_lsp import opening
from stoneforge_lsp.buffers import path_of
from stoneforge_lsp.editor import Editor
from stoneforge_lsp.features import definition, symbols
from stoneforge_lsp.features.definition import TOP
from stoneforge_lsp.project import Project

MOST = 200


async def prepare(
    editor: Editor, params: lsp.CallHierarchyPrepareParams
) -> list[lsp.CallHierarchyItem] | None:
    found = await definition.subject(editor, params.text_document.uri, params.position)
    return await _items(editor, found[0], [found[1]]) if found else None


async def dependants(editor: Editor, params: lsp.CallHierarchyIncomingCallsParams) -> list[object]:
    items = await _neighbours(editor, params.item, blockers=False)
    return [lsp.CallHierarchyIncomingCall(item, [TOP]) for item in items]


async def blockers(editor: Editor, params: lsp.CallHierarchyOutgoingCallsParams) -> list[object]:
    items = await _neighbours(editor, params.item, blockers=True)
    return [lsp.CallHierarchyOutgoingCall(item, [TOP]) for item in items]


async def _neighbours(
    editor: Editor, item: lsp.CallHierarchyItem, *, blockers: bool
) -> list[lsp.CallHierarchyItem]:
    path = path_of(item.uri)
    folder = opening.folder_at(editor, path, asked=False) if path else None
    if not (path and folder and (project := folder.project)):
        return []
    edges = project.quarry.dependencies
    found = await (edges.blockers if blockers else edges.dependants)(path.stem)
    return await _items(editor, project, found[:MOST])


async def _items(
    editor: Editor, project: Project, elements: list[Element]
) -> list[lsp.CallHierarchyItem]:
    return [
        lsp.CallHierarchyItem(
            name=symbols.name_of(element),
            kind=symbols.kind_of(element),
            uri=location.uri,
            range=TOP,
            selection_range=TOP,
            detail=standing.state_of(element, project.now),
        )
        for element in elements
        if (location := await definition.location(editor, project, element))
    ]
