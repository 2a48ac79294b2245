"""All that the server knows of its editor, and all the ways in which it speaks to it."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Coroutine
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.views.sheet import printable
from stoneforge_lsp.client import Abilities, Settings, dig
from stoneforge_lsp.diagnostics.marks import Marks

if TYPE_CHECKING:
    from stoneforge.operations.context import Options
    from stoneforge_lsp.buffers import Buffer
    from stoneforge_lsp.project import Folder
    from stoneforge_lsp.prompts import Prompt
    from stoneforge_lsp.views import OpenView
    from stoneforge_lsp.wire import Protocol

T = TypeVar("T")
log = logging.getLogger(__name__)


class Life(Enum):
    NEW = auto()
    RUNNING = auto()
    OVER = auto()


class Refused(Exception):
    """The editor answered a request with an error, as it does to one that it does not know."""


def as_error(error: BaseException) -> StoneforgeError:
    """What the user is told. A traceback goes to the log alone."""
    if isinstance(error, StoneforgeError):
        return error
    if isinstance(error, OSError):
        return StoneforgeError("IO_ERROR", str(error))
    log.error("Internal error", exc_info=error)
    return StoneforgeError("INTERNAL", f"Internal error: {error!r}. The server's log has more.")


class Editor:
    def __init__(self, protocol: Protocol, options: Options) -> None:
        self.protocol, self.options = protocol, options
        self.life = Life.NEW
        self.ended = asyncio.Event()
        self.closing: asyncio.Task[None] | None = None
        self.can, self.settings = Abilities(), Settings()
        self.roots: dict[str, Path] = {}
        """The editor's workspace folders, by URI."""
        self.folders: list[Folder] = []
        self.buffers: dict[str, Buffer] = {}
        self.views: dict[str, OpenView] = {}
        self.prompts: dict[str, Prompt] = {}
        self.subscriptions: dict[str, asyncio.Task[None]] = {}
        self.saves: set[asyncio.Task[None]] = set()
        """Those of views that are still being applied. No call overtakes them."""
        self.cursor: tuple[Buffer, int] | None = None
        """Where the user was last seen."""
        self.marks = Marks(self)
        self.tasks: dict[asyncio.Task[Any], bool] = {}

    def spawn(self, work: Coroutine[Any, Any, T], *, finish: bool = False) -> asyncio.Task[T]:
        """All background work starts here. With `finish`, shutting down waits for it."""
        task = asyncio.create_task(work)
        self.tasks[task] = finish
        task.add_done_callback(self._done)
        return task

    def _done(self, task: asyncio.Task[Any]) -> None:
        awaited = self.tasks.pop(task)
        if not task.cancelled() and (error := task.exception()) and not awaited:
            log.warning("%s", as_error(error))

    @contextlib.asynccontextmanager
    async def running(self, work: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
        task = self.spawn(work)
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])

    def buffer_at(self, path: Path) -> Buffer | None:
        return next((each for each in self.buffers.values() if each.path == path), None)

    def uri_of(self, path: Path) -> str:
        """As the editor spells it, if it has the file open."""
        buffer = self.buffer_at(path)
        return buffer.uri if buffer else path.as_uri()

    def notify(self, method: str, params: object) -> None:
        self.protocol.notify(method, params)

    async def request(self, method: str, params: object = None) -> Any:
        try:
            return await self.protocol.send_request_async(method, params)
        except JsonRpcException as error:
            raise Refused(error.message) from None

    async def attempt(self, method: str, params: object = None) -> Any:
        """As `request`, with None for a refusal."""
        with contextlib.suppress(Refused):
            return await self.request(method, params)

    def say(self, text: str, kind: lsp.MessageType = lsp.MessageType.Info) -> None:
        self.notify(lsp.WINDOW_SHOW_MESSAGE, lsp.ShowMessageParams(kind, inert(text)))

    def complain(self, error: BaseException) -> None:
        self.say(as_error(error).message, lsp.MessageType.Error)

    async def show(self, path: Path, line: int | None = None) -> str:
        """Helix can do this without saying so, so it is always tried."""
        uri, at = self.uri_of(path), lsp.Position(line or 0, 0)
        selection = None if line is None else lsp.Range(at, at)
        params = lsp.ShowDocumentParams(uri, take_focus=True, selection=selection)
        if not dig(await self.attempt(lsp.WINDOW_SHOW_DOCUMENT, params), "success"):
            self.say(f"Open {path}")
        return uri

    async def edit(self, buffer: Buffer, edits: list[lsp.TextEdit]) -> bool:
        """The edit names the version that it is for, so that it cannot undo later typing."""
        if self.can.versioned_edits:
            named = lsp.OptionalVersionedTextDocumentIdentifier(buffer.uri, buffer.version)
            edit = lsp.WorkspaceEdit(document_changes=[lsp.TextDocumentEdit(named, edits)])
        else:
            edit = lsp.WorkspaceEdit(changes={buffer.uri: edits})
        params = lsp.ApplyWorkspaceEditParams(edit, label="Stoneforge")
        done = self.can.apply_edit and await self.attempt(lsp.WORKSPACE_APPLY_EDIT, params)
        return bool(dig(done, "applied"))


def inert(text: str) -> str:
    """VS Code makes a link of `[text](command:...)` in a message, and agents write titles."""
    return printable(text).replace("](", "] (")
