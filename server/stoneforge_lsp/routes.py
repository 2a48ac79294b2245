"""Every standard method that the server answers. Ours are in `methods.calls`."""

from collections.abc import Awaitable, Callable
from typing import Any

from lsprotocol import types as lsp

from stoneforge_lsp.editor import Editor
from stoneforge_lsp.features import (
    code_actions,
    completion,
    definition,
    hierarchy,
    hover,
    inlay_hints,
    lenses,
    lifecycle,
    references,
    symbols,
    synchronization,
)

REQUESTS: dict[str, Callable[[Editor, Any], Awaitable[object]]] = {
    lsp.INITIALIZE: lifecycle.initialize,
    lsp.SHUTDOWN: lifecycle.shutdown,
    lsp.TEXT_DOCUMENT_CODE_ACTION: code_actions.at,
    lsp.TEXT_DOCUMENT_CODE_LENS: lenses.of,
    lsp.TEXT_DOCUMENT_COMPLETION: completion.at,
    lsp.TEXT_DOCUMENT_DEFINITION: definition.at,
    lsp.TEXT_DOCUMENT_HOVER: hover.at,
    lsp.TEXT_DOCUMENT_INLAY_HINT: inlay_hints.within,
    lsp.TEXT_DOCUMENT_REFERENCES: references.at,
    lsp.TEXT_DOCUMENT_PREPARE_CALL_HIERARCHY: hierarchy.prepare,
    lsp.CALL_HIERARCHY_INCOMING_CALLS: hierarchy.dependants,
    lsp.CALL_HIERARCHY_OUTGOING_CALLS: hierarchy.blockers,
    lsp.WORKSPACE_SYMBOL: symbols.matching,
}

NOTIFICATIONS: dict[str, Callable[[Editor, Any], None]] = {
    lsp.INITIALIZED: lifecycle.initialized,
    lsp.TEXT_DOCUMENT_DID_OPEN: synchronization.opened,
    lsp.TEXT_DOCUMENT_DID_CHANGE: synchronization.changed,
    lsp.TEXT_DOCUMENT_DID_SAVE: synchronization.saved,
    lsp.TEXT_DOCUMENT_DID_CLOSE: synchronization.closed,
    lsp.WORKSPACE_DID_RENAME_FILES: synchronization.renamed,
    lsp.WORKSPACE_DID_CHANGE_CONFIGURATION: lifecycle.configured,
    lsp.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS: lifecycle.folders_changed,
}

UNTYPED = {lsp.INITIALIZE, lsp.INITIALIZED, lsp.SHUTDOWN, lsp.WORKSPACE_DID_CHANGE_CONFIGURATION}
"""Their parameters are read as they come: editors differ most in these, and we need little."""
