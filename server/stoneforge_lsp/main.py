"""The server's life, from the first byte on stdin to the last on stdout."""

import asyncio
import logging
import signal

from pygls.lsp.server import LanguageServer

from stoneforge.operations.context import Options
from stoneforge_lsp.connection import Connection
from stoneforge_lsp.editor import Editor, Life
from stoneforge_lsp.features import lifecycle
from stoneforge_lsp.wire import Protocol, Stdio


def serve(options: Options) -> int:
    """The exit code: 0 if the editor said `shutdown` first."""
    logging.basicConfig(format="%(levelname)s %(name)s: %(message)s")
    logging.getLogger("pygls").setLevel(logging.CRITICAL)
    protocol = LanguageServer("stoneforge", "", protocol_cls=Protocol).protocol
    assert isinstance(protocol, Protocol)
    stdio = Stdio(protocol)
    try:
        return asyncio.run(_run(Editor(protocol, options), stdio))
    finally:
        stdio.close()


async def _run(editor: Editor, stdio: Stdio) -> int:
    loop = asyncio.get_running_loop()
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(
                getattr(signal, name), lambda *_: loop.call_soon_threadsafe(editor.ended.set)
            )
    stdio.start(Connection(editor).receive, editor.ended.set)
    await editor.ended.wait()
    told = editor.life is Life.OVER
    await lifecycle.shutdown(editor, None)
    return 0 if told else 1
