"""How soon an overlap is reported after the edit that makes it."""

import asyncio
import statistics
import time

from stoneforge.smithy.landing import overlap
from tests.bench.figures import Figure
from tests.bench.workspaces import TEXT, file_name, repository
from tests.landing.forge import open_forge
from tests.support.repos import write_files
from tests.support.waiting import until


async def delay(forge, editors, path):
    """Milliseconds from the first of these agents' edits until every pair of them is listed."""
    pairs, began = len(editors) * (len(editors) - 1) // 2, time.perf_counter()
    with forge.smithy.subscribe() as changed:
        for id in editors:
            write_files(forge.worktree(id), {path: f"# {id}\n{TEXT}"})
        while changed.clear() or (await forge.call("overlap.list", path=path)).total < pairs:
            await changed.wait()
    return round((time.perf_counter() - began) * 1000)


async def measure(bench):
    files, agents = bench.tasks // 10, 10 if bench.tasks >= 1000 else 3
    figures, name = [], f"overlap of {agents} agents in {files:,} files"
    with repository(files) as repo:
        async with open_forge(repo) as forge:
            ids = [await forge.start(f"Task {n}") for n in range(agents)]

            async def followed():
                return len(await overlap.footprints(forge.smithy.records)) == agents

            async with forge.serving():
                await until(followed)
                for who, editors, first in (("two", ids[:2], 0), ("all", ids, 50)):
                    paths = [file_name(first + n) for n in range(bench.rounds)]
                    delays = [await delay(forge, editors, path) for path in paths]
                    figures += [
                        Figure(f"{name}: {who} edit a file", statistics.median(delays), "ms", 1000),
                        Figure(f"{name}: {who} edit a file, at worst", max(delays), "ms", 1000),
                    ]
                await asyncio.sleep(1)
                used = time.process_time()
                await asyncio.sleep(bench.few)
                idle = (time.process_time() - used) / bench.few * 100
                figures.append(Figure(f"{name}: idle CPU", idle, "%"))
    return figures
