"""The language server as an editor meets it: beside another, and under a busy team."""

import asyncio
import itertools
import json
import statistics
import sys
import time
from pathlib import Path

from tests.bench.editor import editor
from tests.bench.figures import Figure
from tests.support.waiting import until

LINES = 50_000
# Ten lines a second, each of which the server stores and streams to its editor.
AGENT = "import time\nwhile True: print('Reading the code. ' * 10, flush=True); time.sleep(0.1)"


async def two_editors(root, rounds):
    async with editor(root) as first:
        await until(lambda: first.summary.get("leader"))
        async with editor(root, "second") as second:
            await until(lambda: second.summary)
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


async def measure(bench):
    agents, requests = (30, 200) if bench.tasks >= 1000 else (2, 3)
    figures = await two_editors(bench.root, 2 * bench.rounds)
    return figures + await while_busy(bench.root, agents, requests)
