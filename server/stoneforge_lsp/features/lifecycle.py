"""Starting, settings, workspace folders, and shutting down."""

import asyncio
from pathlib import Path
from typing import Any

from lsprotocol import types as lsp

from stoneforge.core.errors import StoneforgeError
from stoneforge_lsp import opening, prompts
from stoneforge_lsp.buffers import path_of
from stoneforge_lsp.client import Abilities, dig
from stoneforge_lsp.diagnostics import checking
from stoneforge_lsp.editor import Editor, Life
from stoneforge_lsp.methods import calls

GRACE = 5.0
"""Seconds for which shutting down waits for a save or a command that is under way."""


async def initialize(editor: Editor, params: Any) -> object:
    if not isinstance(params, dict) or "capabilities" not in params:
        raise StoneforgeError("INVALID_INPUT", "initialize: missing @ params.capabilities")
    editor.can, editor.life = Abilities.of(params), Life.RUNNING
    _set(editor, params.get("initializationOptions"))
    uris = [dig(each, "uri") for each in params.get("workspaceFolders") or ()]
    for uri in uris or [params.get("rootUri")]:
        if isinstance(uri, str) and (path := path_of(uri)):
            editor.roots[uri] = path
    renames = {"filters": [{"scheme": "file", "pattern": {"glob": "**"}}]}
    capabilities = {
        "positionEncoding": editor.can.encoding,
        "textDocumentSync": {"openClose": True, "change": 2, "save": {"includeText": False}},
        "codeActionProvider": True,
        "codeLensProvider": {"resolveProvider": False},
        "completionProvider": {"triggerCharacters": ["(", "-"]},
        "definitionProvider": True,
        "hoverProvider": True,
        "inlayHintProvider": True,
        "referencesProvider": True,
        "callHierarchyProvider": True,
        "workspaceSymbolProvider": True,
        "executeCommandProvider": {"commands": calls.commands()},
        "workspace": {
            "workspaceFolders": {"supported": True, "changeNotifications": True},
            "fileOperations": {"didRename": renames},
        },
    }
    return {"capabilities": capabilities, "serverInfo": {"name": "stoneforge"}}


def initialized(editor: Editor, params: object) -> None:
    editor.spawn(checking.keep_current(editor))
    for uri, path in editor.roots.items():
        opening.folder_at(editor, path, uri, asked=True)


def configured(editor: Editor, params: object) -> None:
    async def pull() -> None:
        asked = lsp.ConfigurationParams([lsp.ConfigurationItem(section="stoneforge")])
        for given in await editor.attempt(lsp.WORKSPACE_CONFIGURATION, asked) or ():
            _set(editor, given)

    if given := dig(params, "settings.stoneforge"):
        _set(editor, given)
    elif editor.can.configuration:
        editor.spawn(pull())


def _set(editor: Editor, given: object) -> None:
    try:
        editor.settings = editor.settings.updated(dig(given, "stoneforge") or given)
    except StoneforgeError as error:
        editor.complain(error)
    for folder in editor.folders:
        if folder.project:
            folder.project.smithy.wake()


def folders_changed(editor: Editor, params: lsp.DidChangeWorkspaceFoldersParams) -> None:
    gone = [editor.roots.pop(each.uri) for each in params.event.removed if each.uri in editor.roots]
    for each in params.event.added:
        if path := path_of(each.uri):
            editor.roots[each.uri] = path
            opening.folder_at(editor, path, each.uri, asked=True)

    def meets(root: Path, paths: list[Path]) -> bool:
        return any(root.is_relative_to(path) or path.is_relative_to(root) for path in paths)

    for folder in editor.folders:
        root = folder.workspace.root
        if meets(root, gone) and not meets(root, list(editor.roots.values())):
            editor.spawn(opening.close(editor, folder), finish=True)


async def shutdown(editor: Editor, params: object) -> None:
    editor.life = Life.OVER
    editor.closing = editor.closing or asyncio.create_task(_close(editor))
    await asyncio.shield(editor.closing)


async def _close(editor: Editor) -> None:
    prompts.dismiss_all(editor)
    if finishing := [task for task, finish in editor.tasks.items() if finish]:
        await asyncio.wait(finishing, timeout=GRACE)
    closing = [editor.spawn(opening.close(editor, folder)) for folder in editor.folders]
    for task in editor.tasks.keys() - closing:
        task.cancel()
    if editor.tasks:
        await asyncio.wait(list(editor.tasks))
