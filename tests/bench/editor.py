"""The least client of `sf lsp`. It reads the clock before it parses an answer."""

import asyncio
import contextlib
import itertools
import json
import subprocess
import time

from tests.support.team import SF

CAPABILITIES = {
    "window": {"workDoneProgress": True},
    "workspace": {"codeLens": {"refreshSupport": True}},
    "textDocument": {"codeAction": {"codeActionLiteralSupport": {"codeActionKind": {}}}},
}


class Client:
    def __init__(self, process):
        self.process, self.changed, self.summary = process, {}, {}
        self.pid = process.pid
        self._ids, self._waiting = itertools.count(), {}
        self.reading = asyncio.create_task(self._read())

    def send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))

    async def _read(self):
        with contextlib.suppress(asyncio.IncompleteReadError):
            while head := await self.process.stdout.readuntil(b"\r\n\r\n"):
                body = await self.process.stdout.readexactly(int(head.split()[1]))
                at, message = time.perf_counter(), json.loads(body)
                if "method" not in message:
                    self._waiting.pop(message["id"]).set_result((at, message))
                elif "id" in message:
                    self.send(id=message["id"], result=None)
                elif message["method"] == "stoneforge/changed":
                    self.summary = message["params"]["summary"]
                    for id in (*(message["params"]["ids"] or ()), self.summary["leader"]):
                        self.changed.setdefault(id, at)

    async def timed(self, method, **params):
        id, began = next(self._ids), time.perf_counter()
        self._waiting[id] = asyncio.get_running_loop().create_future()
        self.send(id=id, method=method, params=params)
        at, reply = await asyncio.wait_for(self._waiting[id], 600)
        assert "error" not in reply, reply
        return (at - began) * 1000, reply["result"]

    async def call(self, operation, **params):
        return (await self.timed(f"stoneforge/{operation}", **params))[1]


@contextlib.asynccontextmanager
async def editor(root, name="first"):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    client = Client(await asyncio.create_subprocess_exec(*SF, "lsp", cwd=root, **pipes))
    try:
        await client.timed(
            "initialize",
            capabilities=CAPABILITIES,
            clientInfo={"name": name},
            rootUri=root.as_uri(),
            initializationOptions={"handOver": False, "liveViews": "disk"},
        )
        client.send(method="initialized", params={})
        yield client
    finally:
        client.process.stdin.close()
        await client.process.wait()
        await client.reading
