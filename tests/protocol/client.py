"""pytest-lsp's client, made to behave as an editor: it keeps buffers and answers questions."""

import asyncio
import os
import re
from pathlib import Path

import pytest_lsp
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException, JsonRpcMethodNotFound
from pygls.protocol import (
    JsonRPCNotification,
    JsonRPCRequestMessage,
    JsonRPCResponseMessage,
    default_converter,
)
from pygls.uris import to_fs_path
from pytest_lsp.client import register_lsp_features

from tests.support.team import SF
from tests.support.waiting import until

PROFILES = ("neovim", "vscode", "minimal")
TIMEOUT = 90
NAMES = {"neovim": "Neovim", "vscode": "Visual Studio Code"}


def capabilities(profile):
    if profile == "minimal":
        return lsp.ClientCapabilities()
    return pytest_lsp.client_capabilities({"vscode": "visual_studio_code"}.get(profile, profile))


def plain_converter():
    converter = default_converter()
    for kind in (JsonRPCRequestMessage, JsonRPCNotification, JsonRPCResponseMessage):
        converter.register_structure_hook(kind, lambda fields, cls: cls(**fields))
    # lsprotocol takes any action that has a command for a command.
    converter.register_structure_hook(
        lsp.Command | lsp.CodeAction,
        lambda fields, _: converter.structure(
            fields, lsp.Command if isinstance(fields["command"], str) else lsp.CodeAction
        ),
    )
    return converter


class Document:
    def __init__(self, editor, path, text):
        self.editor, self.path, self.uri = editor, path, path.as_uri()
        self.text, self.version, self.dirty = text, 1, False
        self.id = lsp.TextDocumentIdentifier(self.uri)

    def _position(self, offset):
        lines = self.text[:offset].split("\n")
        codec, unit = self.editor.units
        return lsp.Position(len(lines) - 1, len(lines[-1].encode(codec)) // unit)

    def offset(self, position):
        lines, (codec, unit) = self.text.split("\n"), self.editor.units
        line = "".join(lines[position.line : position.line + 1])
        before = line.encode(codec)[: position.character * unit].decode(codec)
        return sum(len(each) + 1 for each in lines[: position.line]) + len(before)

    def span(self, text):
        start = self.text.index(text)
        return lsp.Range(self._position(start), self._position(start + len(text)))

    def at(self, text):
        return self.span(text).start

    def between(self, range):
        return self.text[self.offset(range.start) : self.offset(range.end)]

    def line_at(self, position):
        return self.text.split("\n")[position.line]

    def edit(self, range, text):
        start, end = self.offset(range.start), self.offset(range.end)
        self.text, self.dirty = self.text[:start] + text + self.text[end:], True
        self.version += 1
        self.editor.client.text_document_did_change(
            lsp.DidChangeTextDocumentParams(
                lsp.VersionedTextDocumentIdentifier(self.version, self.uri),
                [lsp.TextDocumentContentChangePartial(range, text)],
            )
        )

    def replace(self, old, new):
        self.edit(self.span(old), new)

    def type_below(self, text, typed):
        start = lsp.Position(self.at(text).line + 1, 0)
        self.edit(lsp.Range(start, start), f"{typed}\n")

    def reload(self):
        if not self.dirty:
            self.replace(self.text, self.path.read_text(encoding="utf-8"))
            self.dirty = False

    def save(self):
        self.path.write_text(self.text, encoding="utf-8", newline="")
        self.dirty = False
        self.editor.client.text_document_did_save(lsp.DidSaveTextDocumentParams(self.id))

    def close(self):
        del self.editor.documents[self.uri]
        self.editor.client.text_document_did_close(lsp.DidCloseTextDocumentParams(self.id))

    async def shows(self, text):
        await until(lambda: text in self.text)

    @property
    def marks(self):
        return self.editor.marks(self.path)

    async def marked(self, words):
        return await self.editor.marked(self.path, words)

    async def actions(self, text, select=False, diagnostics=(), **context):
        """The commands offered at a text, by title."""
        range = self.span(text) if select else lsp.Range(self.at(text), self.at(text))
        context = lsp.CodeActionContext(list(diagnostics), **context)
        asked = lsp.CodeActionParams(self.id, range, context)
        found = await self.editor.client.text_document_code_action_async(asked)
        assert all(isinstance(e, lsp.Command) == (self.editor.profile == "minimal") for e in found)
        return {e.title: e if isinstance(e, lsp.Command) else e.command for e in found}

    async def act(self, text, title, **options):
        async def offered():
            found = await self.actions(text, **options) if text in self.text else {}
            return found.get(title) or next((c for t, c in found.items() if title in t), None)

        return await self.editor.run(await until(offered))

    async def hover(self, text):
        asked = lsp.HoverParams(self.id, self.at(text))
        return await self.editor.client.text_document_hover_async(asked)

    async def lenses(self):
        return await self.editor.client.text_document_code_lens_async(lsp.CodeLensParams(self.id))

    async def hints(self):
        asked = lsp.InlayHintParams(self.id, self.span(self.text))
        return await self.editor.client.text_document_inlay_hint_async(asked)

    async def complete(self, text):
        """The completions after a text, by label."""
        asked = lsp.CompletionParams(self.id, self.span(text).end)
        found = await self.editor.client.text_document_completion_async(asked)
        return {item.label: item.text_edit for item in found.items} if found else {}


class Editor:
    """With the profile `minimal` it has no dialogs, as Helix has none."""

    def __init__(self, profile):
        self.profile = profile
        self.client = client = pytest_lsp.LanguageClient(converter_factory=plain_converter)
        register_lsp_features(client)
        send = client.protocol.send_request_async
        client.protocol.send_request_async = lambda *args: asyncio.wait_for(send(*args), TIMEOUT)
        self.documents, self.changes, self.events, self.questions = {}, [], [], []
        self.answers, self.typed, self.refreshes = [], [], []
        client.feature("stoneforge/changed")(lambda change: self._changed(change))
        client.feature("stoneforge/session/event")(lambda event: self.events.append(event))
        client.feature("stoneforge/input")(lambda asked: self.typed.pop(0))
        client.feature(lsp.WORKSPACE_APPLY_EDIT)(lambda asked: self._apply(asked.edit))
        client.feature(lsp.WINDOW_SHOW_MESSAGE_REQUEST)(lambda asked: self._answer(asked))
        for method in (lsp.WORKSPACE_CODE_LENS_REFRESH, lsp.WORKSPACE_INLAY_HINT_REFRESH):
            client.feature(method)(lambda _=None: self.refreshes.append(None))

    async def start(self, *folders, env=None, **settings):
        await self.client.start_io(*SF, "lsp", env=env or dict(os.environ), cwd=Path.home())
        name = NAMES.get(self.profile)
        self.started = await self.client.initialize_session(
            lsp.InitializeParams(
                capabilities(self.profile),
                client_info=lsp.ClientInfo(name) if name else None,
                workspace_folders=[lsp.WorkspaceFolder(each.as_uri(), "") for each in folders],
                initialization_options=settings,
            )
        )
        utf8 = self.started.capabilities.position_encoding == "utf-8"
        self.units = ("utf-8", 1) if utf8 else ("utf-16-le", 2)
        self.process = self.client._server
        return self

    async def quit(self):
        if self.process.returncode is None:
            await self.client.shutdown_session()
        self.process.stdin.close()
        await self.client.stop()

    def _changed(self, change):
        self.changes.append(change)
        for uri in change["views"]:
            if uri in self.documents:
                self.documents[uri].reload()

    def _apply(self, edit):
        [change] = edit.document_changes
        document = self.documents.get(change.text_document.uri)
        current = document is not None and document.version == change.text_document.version
        for each in reversed(change.edits) if current else ():
            document.edit(each.range, each.new_text)
        return lsp.ApplyWorkspaceEditResult(current)

    def _answer(self, asked):
        if self.profile == "minimal":
            raise JsonRpcMethodNotFound
        self.questions.append(asked.message)
        wanted = self.answers.pop(0) if self.answers else None
        return next((each for each in asked.actions if wanted and wanted in each.title), None)

    async def answering(self, work, document, text, *answers):
        """Run `work`, answering its questions in a dialog, or else by code actions at a text."""
        if self.profile != "minimal":
            self.answers += answers
            return await work
        working = asyncio.ensure_future(work)
        for answer in answers:
            await until(lambda: any(mark.code == "prompt" for mark in document.marks))
            [mark] = [mark for mark in document.marks if mark.code == "prompt"]
            self.questions.append(mark.message)
            await document.act(text, answer)
            await until(lambda: mark not in document.marks)  # noqa: B023
        return await working

    def set(self, **settings):
        params = lsp.DidChangeConfigurationParams({"stoneforge": settings})
        self.client.workspace_did_change_configuration(params)

    def move_folders(self, added=(), removed=()):
        lists = ([lsp.WorkspaceFolder(p.as_uri(), "") for p in each] for each in (added, removed))
        params = lsp.DidChangeWorkspaceFoldersParams(lsp.WorkspaceFoldersChangeEvent(*lists))
        self.client.workspace_did_change_workspace_folders(params)

    async def opened(self, root):
        await until(lambda: any(each["workspace"] == root.as_uri() for each in self.changes))

    def open(self, path, text=None):
        text = path.read_text(encoding="utf-8") if text is None else text
        document = self.documents[path.as_uri()] = Document(self, path, text)
        item = lsp.TextDocumentItem(document.uri, "plaintext", document.version, text)
        self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        return document

    async def view(self, name, kind=None):
        return self.open(
            Path(to_fs_path((await self.call("view.open", name=name, kind=kind))["uri"]))
        )

    async def call(self, operation, /, **params):
        method = f"stoneforge/{operation.replace('.', '/')}"
        return await self.client.protocol.send_request_async(method, params)

    async def failure(self, operation, /, **params):
        try:
            result = await self.call(operation, **params)
        except JsonRpcException as error:
            return error
        raise AssertionError(f"{operation} gave {result}")

    async def run(self, command):
        assert command.command in self.started.capabilities.execute_command_provider.commands
        params = lsp.ExecuteCommandParams(command.command, command.arguments)
        return await self.client.workspace_execute_command_async(params)

    def marks(self, path):
        return list(self.client.diagnostics.get(path.as_uri(), ()))

    async def marked(self, path, words):
        return await until(lambda: next((m for m in self.marks(path) if words in m.message), None))

    @property
    def messages(self):
        return [each.message for each in self.client.messages]

    async def told(self, pattern):
        return await until(lambda: next((m for m in self.messages if re.search(pattern, m)), None))

    @property
    def shown(self):
        return [Path(to_fs_path(each.uri)) for each in self.client.shown_documents]

    def forget(self):
        for document in list(self.documents.values()):
            document.close()
        client = self.client
        for each in (self.changes, self.events, self.questions, self.answers, self.refreshes):
            each.clear()
        for each in (client.messages, client.shown_documents, client.diagnostics):
            each.clear()
