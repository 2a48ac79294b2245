"""Every other verb of the store, in a running process."""

import contextlib

from stoneforge.core.elements import Plan
from stoneforge.operations.context import Context
from stoneforge.operations.table import invoke
from stoneforge.quarry.api import Quarry
from tests.bench.growth import Stage
from tests.bench.timing import here, operation, operations
from tests.bench.workspaces import generated


@contextlib.asynccontextmanager
async def opened(tasks):
    async with contextlib.AsyncExitStack() as stack:
        root = stack.enter_context(generated(tasks))
        api = await stack.enter_async_context(Quarry.open(root))
        # Those that follow its dependencies do the same work only on the same shape.
        chain = []
        for link in range(10):
            params = {"title": f"Link {link}", "blockedBy": chain[-1:]}
            chain.append((await invoke(Context(api), "task.create", params)).id)
        free, blocked = chain[0], chain[-1]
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
            ("document.list", {}),
            ("docs.init", {}),
            ("docs.dir", {}),
            ("message.send", {"to": reader, **text}),
            ("inbox.list", {"entity": reader}),
            ("inbox.read-all", {"entity": reader}),
            ("sync.export", {}),
        ]
        paged = ["list", "plan.list"]
        paged += [f"task.{verb}" for verb in ("list", "ready", "blocked", "backlog")]
        every = [*paged, "task.board", "dependency.graph", "stats", "sync.status", "doctor"]
        flat = [(name, name, params) for name, params in one]
        calls = [(f"{name}, 20 rows", name, {"limit": 20}) for name in paged]
        calls += [(name, name, {}) for name in every]
        calls += [
            ("search, a rare word", "search", {"query": "deadlockdeadlock"}),
            ("search, a word in every task", "search", {"query": "criteria"}),
            ("plan.auto-complete", "plan.auto-complete", {"dryRun": True}),
        ]
        ctx = Context(api)

        async def purge():
            secret = await invoke(ctx, "task.create", {"title": "A secret"})
            return await operation(ctx, "purge", id=secret.id)()

        async def copy():
            """Linear by construction, so it shows what more data alone costs on this machine."""

            async def rows():
                found = await api.query("SELECT CAST(body AS BLOB) FROM elements")
                return b"".join([body for (body,) in found])

            return await here(rows)

        await api.search("deadlock")
        snapshot = str(root.with_name("snapshot"))
        slow = {
            "sync.export, a snapshot": operation(ctx, "sync.export", output=snapshot),
            "sync.import, nothing new": operation(ctx, "sync.import"),
            "purge": purge,
            "search, building the index": operation(ctx, "search", query="deadlock"),
        }
        yield [
            Stage(operations(api, flat), flat=True),
            Stage(operations(api, calls) | {"yardstick: copying every row out": copy}),
            Stage(slow, slow=True),
        ]
