"""pygls on stdio, with a thread at each end so that a stalled editor never stalls the agents."""

import asyncio
import contextlib
import json
import os
import queue
import threading
from collections.abc import Callable
from typing import Any

from lsprotocol import types as lsp
from pygls import io_
from pygls.protocol import LanguageServerProtocol


class Protocol(LanguageServerProtocol):
    """Hands over each message as it came: pygls drops, unanswered, those that it cannot type."""

    deliver: Callable[[object], object]

    def structure_message(self, data: dict[str, Any]) -> dict[str, Any]:
        return data

    def handle_message(self, message: object) -> None:
        self.deliver(message)

    def take_reply(self, reply: dict[str, Any]) -> None:
        error = None
        if reply.get("error") is not None:
            error = lsp.ResponseError(lsp.ErrorCodes.InternalError, str(reply["error"]))
        self._handle_response(reply["id"], reply.get("result"), error)

    def typed(self, method: str, params: object) -> Any:
        kind = lsp.METHOD_TO_TYPES[method][2]
        return self._converter.structure(params, kind)  # type: ignore[arg-type]

    def encode(self, value: object) -> bytes:
        return json.dumps(value, default=self._converter.unstructure).encode()

    def reply(self, id: object, member: str, encoded: bytes) -> None:
        self._send(b'"id":%s,"%s":%s' % (self.encode(id), member.encode(), encoded))

    def notify_encoded(self, method: str, params: bytes) -> None:
        self._send(b'"method":"%s","params":%s' % (method.encode(), params))

    def _send(self, members: bytes) -> None:
        body = b'{"jsonrpc":"2.0",%s}' % members
        assert self.writer
        self.writer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))


class Stdio:
    def __init__(self, protocol: Protocol) -> None:
        self._protocol = protocol
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._drain, daemon=True)
        # No child process and no stray print may reach the editor's end of either pipe.
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)

    def start(self, receive: Callable[[object], None], ended: Callable[[], None]) -> None:
        """`receive` gets each message on the event loop, or the error that reading it gave."""
        loop, protocol = asyncio.get_running_loop(), self._protocol
        protocol.deliver = lambda message: loop.call_soon_threadsafe(receive, message)
        protocol.set_writer(self)

        def read() -> None:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                with contextlib.suppress(OSError):
                    never = threading.Event()
                    io_.run(never, self._input, protocol, None, lambda e, _: protocol.deliver(e))
                loop.call_soon_threadsafe(ended)

        self._writer.start()
        threading.Thread(target=read, daemon=True).start()

    def write(self, data: bytes) -> None:
        self._outbox.put(data)

    def close(self) -> None:
        self._outbox.put(b"")
        self._writer.join(2)

    def _drain(self) -> None:
        with contextlib.suppress(OSError), self._output:
            while data := self._outbox.get():
                self._output.write(data)
                self._output.flush()
