"""The language server as an editor meets it: at rest, under a busy team, and beside another.

python -m tests.bench.server [TASKS]
"""

import asyncio
import contextlib
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import psutil

from tests.bench.figures import Figure
from tests.support.repos import commit, git, make_repo
from tests.support.team import SF
from tests.support.waiting import until

LINES = 50_000
# Ten lines a second, each of which the server stores and streams to its editor.
AGENT = "import time\nwhile True: print('Reading the code. ' * 10, flush=True); time.sleep(0.1)"
CAPABILITIES = {
    "window": {"workDoneProgress": True},
    "workspace": {"codeLens": {"refreshSupport": True}},
    "textDocument": {"codeAction": {"codeActionLiteralSupport": {"codeActionKind": {}}}},
}


class Client:
    """As little as can be, so that the times are the server's."""

    def __init__(self, process):
        self.process, self.changed, self.summary = process, {}, {}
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


async def at_rest(root, seconds=10):
    """From starting the process to a page of ready tasks, and then doing nothing."""
    starts = []
    for last in (False, False, True):
        began = time.perf_counter()
        async with editor(root) as client:
            await client.call("task/ready", limit=100)
            starts.append((time.perf_counter() - began) * 1000)
            if last:
                await asyncio.sleep(3)
                server = psutil.Process(client.process.pid)
                used = sum(server.cpu_times()[:2])
                await asyncio.sleep(seconds)
                idle = (sum(server.cpu_times()[:2]) - used) / seconds * 100
                memory = server.memory_info().rss / 2**20
    return [
        Figure("server start to first answer", statistics.median(starts), target=900),
        Figure("idle server: CPU", idle, "%", 0.1),
        Figure("idle server: memory", memory, "MiB", 80),
    ]


async def two_editors(root, rounds):
    async with editor(root) as first:
        await until(lambda: first.summary.get("leader"))
        async with editor(root, "second") as second:
            await until(lambda: second.summary)
            pages = [await first.timed("stoneforge/task/ready", limit=100) for _ in range(rounds)]
            delays = []
            for n in range(rounds):
                await asyncio.sleep(0.15)
                began = time.perf_counter()
                id = (await first.call("task/create", title=f"Seen {n}", backlog=True))["id"]
                delays.append((await until(lambda: second.changed.get(id)) - began) * 1000)  # noqa: B023
            killed = time.perf_counter()
            first.process.kill()
            takeover = (await until(lambda: second.changed.get("second")) - killed) * 1000
    return [
        Figure("100 ready tasks over LSP", statistics.median(ms for ms, _ in pages), target=10),
        Figure("a change reaches another editor", statistics.median(delays), target=50),
        Figure("a second server takes over after SIGKILL", takeover, target=1000),
    ]


async def while_busy(root, agents, rounds):
    """Each request follows a keystroke, in a long file that has a linked TODO every 500 lines."""
    config = {
        "provider": "talker",
        "providers": {"talker": {"command": [sys.executable, "-S", "-c", AGENT]}},
        "dispatch": {"max_workers": agents},
    }
    (root / ".stoneforge/config.local.yaml").write_text(json.dumps(config))
    async with editor(root) as client:
        await client.call("trust", yes=True)
        ids = [(await client.call("task/delegate", title=f"Talk {n}"))["id"] for n in range(agents)]
        for id in ids:
            await client.call("session/subscribe", id=id)
        known = ids + [task["id"] for task in (await client.call("task/ready", limit=70))["items"]]
        lines = [f"value_{n} = compute({n}, 'some text')" for n in range(LINES)]
        for n, id in zip(range(0, LINES, 500), itertools.cycle(known)):
            lines[n] = f"# TODO({id}): Look again"
        lines[1] = "# TODO(fix cache"
        board = Path((await client.call("view/open", name="board"))["path"])
        for path, text in ((board, board.read_text()), (root / "long.py", "\n".join(lines))):
            item = {"uri": path.as_uri(), "languageId": "", "version": 0, "text": text}
            client.send(method="textDocument/didOpen", params={"textDocument": item})
        await until(lambda: client.summary.get("working") == agents)
        await asyncio.sleep(1)

        file, at = {"uri": item["uri"]}, {"line": 25_000, "character": 9}
        requests = {
            "hover": {"position": at},
            "codeAction": {"range": {"start": at, "end": at}, "context": {"diagnostics": []}},
            "completion": {"position": {"line": 1, "character": len(lines[1])}},
            "codeLens": {},
        }
        times, versions = {name: [] for name in requests}, itertools.count(1)
        key = {"range": dict.fromkeys(("start", "end"), {"line": 40_001, "character": 0})}  # noqa: RUF024
        for _, (name, params) in itertools.product(range(rounds), requests.items()):
            typed = {"textDocument": file | {"version": next(versions)}}
            typed["contentChanges"] = [key | {"text": "x"}]
            client.send(method="textDocument/didChange", params=typed)
            ms, result = await client.timed(f"textDocument/{name}", textDocument=file, **params)
            # An answer that gave up on the store is no answer.
            times[name].append(ms if result else float("inf"))
            await asyncio.sleep(0.005)
        for id in ids:
            await client.call("task/close", id=id)
    (root / ".stoneforge/config.local.yaml").unlink()
    figures = []
    for name, found in times.items():
        label = f"{name} with {agents} agents streaming"
        figures.append(Figure(f"{label}: median", statistics.median(found)))
        figures.append(Figure(f"{label}: p99", sorted(found)[len(found) * 99 // 100], target=20))
    return figures


async def measure(root, tasks) -> list[Figure]:
    """`root` is a generated workspace. A small one gets a small trial."""
    full = tasks >= 1000
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch.dict(os.environ, HOME=home, XDG_STATE_HOME=home),
    ):
        Path(home, ".gitconfig").write_text("[user]\nname = Developer\nemail = d@example.com\n")
        if not git(root, "rev-parse", "--verify", "-q", "HEAD", check=False):
            commit(root, {"README.md": "A project.\n"})
        figures = await two_editors(root, 15 if full else 2)
        return figures + await while_busy(root, *((30, 200) if full else (2, 3)))


async def main(tasks=100_000):
    with tempfile.TemporaryDirectory() as scratch:
        root = make_repo(Path(scratch).resolve() / "project")
        generator = Path(__file__).with_name("gen_workspace.py")
        subprocess.run([sys.executable, generator, root, str(tasks)], check=True)
        subprocess.run([*SF, "stats"], cwd=root, check=True, stdout=subprocess.DEVNULL)
        for name, value, unit, target in [*await at_rest(root), *await measure(root, tasks)]:
            print(f"{name:<50}{value:>9.2f} {unit}" + f"  (target {target})" * bool(target))


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
