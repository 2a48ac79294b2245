"""Every other verb of the store, in a running process."""

import tempfile

from stoneforge.core.elements import Plan
from stoneforge.operations.context import Context
from stoneforge.operations.table import invoke
from stoneforge.quarry.api import Quarry
from tests.bench.timing import operations


async def measure(bench):
    async with Quarry.open(bench.root) as api:
        blocked = (await api.blocked(limit=1)).items[0].id
        free = (await api.ready(status="open", limit=1)).items[0].id
        plan = (await api.list(Plan, limit=1)).items[0].id
        new = (await invoke(Context(api), "task.create", {"title": "New"})).id
        reader = (await invoke(Context(api), "entity.register", {"name": f"r{new[3:]}"})).id
        pair, text = {"blockedId": new, "blockerId": blocked}, {"content": "Some words"}
        one = [
            ("task.create", {"title": "A task", "description": "Text", "blockedBy": [blocked]}),
            ("show", {"id": blocked}),
            ("history", {"id": blocked}),
            ("task.close", {"id": free}),
            ("task.reopen", {"id": free}),
            ("task.describe", {"id": new, "append": True, **text}),
            ("dependency.add", pair),
            ("dependency.remove", pair),
            ("dependency.check", pair),
            *((f"dependency.{verb}", {"id": blocked}) for verb in ("list", "tree", "why")),
            ("plan.show", {"id": plan}),
            ("plan.create", {"title": "A plan"}),
            ("document.create", {"title": "A document", **text}),
            ("docs.init", {}),
            ("docs.dir", {}),
            ("message.send", {"to": reader, **text}),
            ("inbox.list", {"entity": reader}),
            ("inbox.read-all", {"entity": reader}),
            ("sync.export", {}),
        ]
        paged = ["list", "task.list", "task.blocked", "task.backlog", "plan.list", "document.list"]
        every = [*paged, "task.board", "dependency.graph", "stats", "sync.status", "doctor"]
        flat = [(name, name, params) for name, params in one]
        calls = [(f"{name}, 20 rows", name, {"limit": 20}) for name in paged]
        calls += [(name, name, {}) for name in every]
        calls += [
            ("search, a rare word", "search", {"query": "deadlockdeadlock"}),
            ("search, a word in every task", "search", {"query": "criteria"}),
            ("plan.auto-complete", "plan.auto-complete", {"dryRun": True}),
        ]
        with tempfile.TemporaryDirectory() as folder:
            slow = [
                ("sync.export, a snapshot", "sync.export", {"output": folder}),
                ("sync.import, nothing new", "sync.import", {}),
                ("purge", "purge", {"id": new}),
            ]
            return [
                *await operations(api, flat, bench.few, flat=True),
                *await operations(api, calls, bench.few),
                *await operations(api, slow, 1),
            ]
