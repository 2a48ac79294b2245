"""Every request is answered, however it is malformed, and the server ends when it should."""

import json
import subprocess

from tests.support.team import SF


def test_every_request_gets_one_reply(repo):
    server = subprocess.Popen([*SF, "lsp", "--stdio"], cwd=repo, stdin=-1, stdout=-1, stderr=-1)

    def send(body):
        data = body if isinstance(body, bytes) else json.dumps({"jsonrpc": "2.0", **body}).encode()
        server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(data), data))
        server.stdin.flush()

    def reply(body):
        send(body)
        while True:
            length = int(server.stdout.readline().split()[1])
            while server.stdout.readline().strip():
                pass
            if "method" not in (message := json.loads(server.stdout.read(length))):
                return message

    def error(body):
        found = reply(body)
        assert found["id"] == (None if isinstance(body, bytes) else body["id"])
        return found["error"]["code"], found["error"]["message"]

    hover = {"id": "h", "method": "textDocument/hover"}
    assert error(hover)[0] == -32002
    assert "capabilities" in error({"id": 0, "method": "initialize", "params": {}})[1]
    start = {"capabilities": {"general": {"positionEncodings": 5}}, "rootUri": repo.as_uri()}
    assert reply({"id": 1, "method": "initialize", "params": start})["result"]["capabilities"]
    send({"method": "initialized"})
    send({"method": "textDocument/didOpen", "params": {"textDocument": 7}})
    send({"id": "never asked", "result": None})

    assert error(b"{nope")[0] == -32700
    assert error(b"[" * 100_000)[0] == -32700
    assert error(b"[]")[0] == -32600
    assert error({"id": 2, "method": 5})[0] == -32600
    assert error({"id": 3, "method": "textDocument/rename", "params": {}})[0] == -32601
    assert error(hover) == (-32602, "textDocument/hover takes one object of parameters.")
    code, message = error(hover | {"params": {"position": {"line": "x", "character": 0}}})
    assert code == -32602 and "position.line" in message and "textDocument" in message[20:]
    command = {"id": 4, "method": "workspace/executeCommand"}
    assert (
        error(command | {"params": {"command": "stoneforge.view.show", "arguments": [1, 2]}})[0]
        == -32602
    )
    assert error({"id": 5, "method": "stoneforge/task/list", "params": [1]})[0] == -32602
    nested = {"title": "x", "metadata": {"jsonrpc": "2.0", "id": 1}}
    made = reply({"id": 5, "method": "stoneforge/task/create", "params": nested})
    assert made["result"]["metadata"] == nested["metadata"]
    assert reply({"id": 6, "method": "stoneforge/workspaces"})["result"][0]["exists"]
    at = {"textDocument": {"uri": "file:///nowhere"}, "position": {"line": 9, "character": 9}}
    assert reply(hover | {"params": at})["result"] is None

    assert reply({"id": 7, "method": "shutdown"})["result"] is None
    assert error(hover | {"params": at})[0] == -32600
    send({"method": "exit"})
    assert server.wait(60) == 0
    assert b"Traceback" not in server.communicate()[1]
