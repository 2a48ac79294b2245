"""An editor with the board open, whose language server can be killed."""

import asyncio
from pathlib import Path

import psutil
from lsprotocol import types
from pygls.lsp.client import LanguageClient
from pygls.uris import to_fs_path

from tests.support.team import SF


class Editor:
    def __init__(self, root, name):
        self.root, self.name, self.errors = root, name, []
        self._client = None

    async def start(self):
        self._client = client = LanguageClient(self.name, "1")
        self.notified = 0

        @client.feature("stoneforge/changed")
        def changed(params):
            self.notified += 1

        @client.feature(types.WINDOW_LOG_MESSAGE)
        def logged(params):
            if params.type == types.MessageType.Error:
                self.errors.append(params.message)

        for method in (types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, types.WINDOW_SHOW_MESSAGE):
            client.feature(method)(lambda params: None)

        await client.start_io(*SF, "lsp", cwd=self.root)
        self.process = psutil.Process(client._server.pid)
        await client.initialize_async(
            types.InitializeParams(
                capabilities=types.ClientCapabilities(),
                root_uri=self.root.as_uri(),
                client_info=types.ClientInfo(self.name),
                initialization_options={"liveViews": "disk", "handOver": False},
            )
        )
        client.initialized(types.InitializedParams())
        uri = (await self.call("view/open", name="board")).uri
        self.board = Path(to_fs_path(uri))
        opened = types.TextDocumentItem(uri, "markdown", 1, self.board.read_text())
        client.text_document_did_open(types.DidOpenTextDocumentParams(opened))

    async def call(self, method, /, **params):
        request = self._client.protocol.send_request_async(f"stoneforge/{method}", params)
        return await asyncio.wait_for(request, 120)

    async def kill(self):
        self.process.kill()
        await self._client._server.wait()
        await self._client.stop()

    async def quit(self):
        if self._client is None or self._client.stopped:
            return
        await self._client.shutdown_async(None)
        self._client.exit(None)
        await self._client.stop()
