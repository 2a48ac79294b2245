"""The one place for cancellation, crashes and replies. Every request is answered exactly once."""

import asyncio
import logging
import re
from typing import Any

import cattrs
from lsprotocol import types as lsp

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.table import to_json
from stoneforge_lsp import routes
from stoneforge_lsp.editor import Editor, Life, as_error
from stoneforge_lsp.methods import calls

log = logging.getLogger(__name__)

_CODES = {
    "PARSE_ERROR": lsp.ErrorCodes.ParseError,
    "INVALID_REQUEST": lsp.ErrorCodes.InvalidRequest,
    "METHOD_NOT_FOUND": lsp.ErrorCodes.MethodNotFound,
    "NOT_INITIALIZED": lsp.ErrorCodes.ServerNotInitialized,
    "CANCELLED": lsp.LSPErrorCodes.RequestCancelled,
    "INVALID_STATUS": lsp.LSPErrorCodes.RequestFailed,
    "INVALID_CONFIG": lsp.LSPErrorCodes.RequestFailed,
}


class Connection:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._protocol = editor.protocol
        self._running: dict[object, asyncio.Task[bytes]] = {}

    def receive(self, message: object) -> None:
        if isinstance(message, Exception):
            return self._fail(None, StoneforgeError("PARSE_ERROR", f"Not JSON: {message}"))
        fields: dict[str, Any] = message if isinstance(message, dict) else {}
        id, method, params = fields.get("id"), fields.get("method"), fields.get("params")
        id = id if isinstance(id, int | str) else None
        if isinstance(method, str) and "id" not in fields:
            self._notified(method, params)
        elif isinstance(method, str) and id is not None:
            task = self._running[id] = asyncio.create_task(self._answer(method, params))
            task.add_done_callback(lambda _: self._reply(id, task))
        elif method is None and id is not None:
            self._protocol.take_reply(fields)
        elif "error" not in fields:
            self._fail(
                id, StoneforgeError("INVALID_REQUEST", "A request needs an id and a method.")
            )

    def _notified(self, method: str, params: object) -> None:
        try:
            if method == lsp.EXIT:
                self._editor.ended.set()
            elif method == lsp.CANCEL_REQUEST:
                if task := self._running.get(self._typed(method, params).id):
                    task.cancel()
            elif method in routes.NOTIFICATIONS and self._editor.life is Life.RUNNING:
                routes.NOTIFICATIONS[method](self._editor, self._typed(method, params))
        except Exception as error:
            log.warning("%s: %s", method, as_error(error))

    async def _answer(self, method: str, params: object) -> bytes:
        editor = self._editor
        if editor.life is Life.NEW and method != lsp.INITIALIZE:
            raise StoneforgeError("NOT_INITIALIZED", "Send initialize first.")
        if editor.life is Life.OVER or (editor.life, method) == (Life.RUNNING, lsp.INITIALIZE):
            raise StoneforgeError("INVALID_REQUEST", f"It is too late for {method}.")
        if method == lsp.WORKSPACE_EXECUTE_COMMAND:
            asked: lsp.ExecuteCommandParams = self._typed(method, params)
            work = calls.command(editor, asked.command, asked.arguments or ())
        elif method.startswith("stoneforge/"):
            work = calls.request(editor, method, params)
        elif handler := routes.REQUESTS.get(method):
            return self._protocol.encode(await handler(editor, self._typed(method, params)))
        else:
            raise StoneforgeError("METHOD_NOT_FOUND", f"There is no method {method}.")
        # Cancelling ends the wait and not the work, which must not be left half done.
        return to_json(await asyncio.shield(editor.spawn(work, finish=True)))

    def _typed(self, method: str, params: object) -> Any:
        if method in routes.UNTYPED:
            return params
        if not isinstance(params, dict):
            raise StoneforgeError("INVALID_INPUT", f"{method} takes one object of parameters.")
        try:
            return self._protocol.typed(method, params)
        except Exception as error:
            causes = cattrs.transform_error(error, "params", _cause)
            named = re.sub(
                r"_([a-z])(?=[\w.]*(?:;|$))", lambda m: m[1].upper(), "; ".join(causes[:5])
            )
            raise StoneforgeError("INVALID_INPUT", f"{method}: {named}") from None

    def _reply(self, id: object, task: asyncio.Task[bytes]) -> None:
        self._running.pop(id, None)
        if task.cancelled():
            self._fail(id, StoneforgeError("CANCELLED", "The request was cancelled."))
        elif error := task.exception():
            self._fail(id, as_error(error))
        else:
            self._protocol.reply(id, "result", task.result())

    def _fail(self, id: object, error: StoneforgeError) -> None:
        at_fault = error.exit_code in (2, 4)
        usual = lsp.ErrorCodes.InvalidParams if at_fault else lsp.LSPErrorCodes.RequestFailed
        code = _CODES.get(error.code, usual)
        body = {"code": code, "message": error.message, "data": {"code": error.code}}
        self._protocol.reply(id, "error", self._protocol.encode(body))


def _cause(error: BaseException, expected: type | None) -> str:
    return "missing" if isinstance(error, KeyError) else str(error)
