"""Tasks, plans and documents as workspace symbols, found by title or id."""

from lsprotocol import types as lsp

from stoneforge.core.elements import Element
from stoneforge.operations.views import standing
from stoneforge.operations.views.sheet import short
from stoneforge_lsp.editor import Editor
from stoneforge_lsp.features import definition

MOST = 20
_KINDS = {"plan": lsp.SymbolKind.Package, "document": lsp.SymbolKind.File}


def kind_of(element: Element) -> lsp.SymbolKind:
    return _KINDS.get(element.type, lsp.SymbolKind.Event)


def name_of(element: Element) -> str:
    return f"{short(element.label)} ({element.id})"


async def matching(editor: Editor, params: lsp.WorkspaceSymbolParams) -> list[object]:
    """The editor mixes these with the symbols of the code, so an empty query finds none."""
    found: list[object] = []
    for project in [
        each.project for each in editor.folders if each.project and params.query.strip()
    ]:
        for element in await project.soon(project.quarry.complete(params.query, MOST), []):
            if location := await definition.location(editor, project, element):
                found.append(
                    lsp.SymbolInformation(
                        location=location,
                        name=name_of(element),
                        kind=kind_of(element),
                        container_name=standing.state_of(element, project.now),
                    )
                )
    return found
