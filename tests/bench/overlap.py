"""How soon an overlap is reported after the edit that makes it. The target is one second.

python -m tests.bench.overlap [--files N] [--agents N]

`measure` returns Figures.
"""

import argparse
import asyncio
import statistics
import time

from stoneforge.smithy.landing import overlap
from tests.bench.landing import TEXT, Figure, file_name, repository
from tests.landing.forge import open_forge
from tests.support.repos import write_files
from tests.support.waiting import until

ROUNDS = 5


async def delay(forge, editors, path):
    """Milliseconds from the first of these agents' edits until every pair of them is listed."""
    pairs, began = len(editors) * (len(editors) - 1) // 2, time.perf_counter()
    with forge.smithy.subscribe() as changed:
        for id in editors:
            write_files(forge.worktree(id), {path: f"# {id}\n{TEXT}"})
        while changed.clear() or (await forge.call("overlap.list", path=path)).total < pairs:
            await changed.wait()
    return round((time.perf_counter() - began) * 1000)


async def measure(files=10_000, agents=10):
    figures, name = [], f"overlap, {files:,} files, {agents} agents"
    with repository(files) as repo:
        async with open_forge(repo) as forge:
            ids = [await forge.start(f"Task {n}") for n in range(agents)]

            async def followed():
                return len(await overlap.footprints(forge.smithy.records)) == agents

            async with forge.serving():
                await until(followed)
                for who, editors, first in (("two", ids[:2], 0), ("all", ids, 50)):
                    paths = [file_name(first + n) for n in range(ROUNDS)]
                    delays = [await delay(forge, editors, path) for path in paths]
                    figures += [
                        Figure(f"{name}, {who} edit a file", statistics.median(delays), "ms", 1000),
                        Figure(f"{name}, {who} edit a file: worst", max(delays), "ms", 1000),
                    ]
                await asyncio.sleep(1)
                used = time.process_time()
                await asyncio.sleep(5)
                figures.append(Figure(f"{name}, idle", (time.process_time() - used) * 20, "% CPU"))
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--agents", type=int, default=10)
    print(*asyncio.run(measure(**vars(parser.parse_args()))), sep="\n")


if __name__ == "__main__":
    main()
