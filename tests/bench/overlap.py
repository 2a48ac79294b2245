"""How soon an overlap is reported after the edit that makes it. The target is one second.

python -m tests.bench.overlap [FILES] [AGENTS]
"""

import asyncio
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from stoneforge.smithy.landing import overlap
from tests.landing.forge import open_forge
from tests.support.repos import git, make_repo, write_files
from tests.support.waiting import until

TEXT = "".join(f"line {n}\n" for n in range(100))
ROUNDS = 5


def name(n):
    return f"package{n // 500}/module{n // 10}/file{n}.py"


async def main(files=10_000, agents=10):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HOME"] = scratch
        os.environ.pop("XDG_STATE_HOME", None)
        Path(scratch, ".gitconfig").write_text("[user]\nname = A\nemail = a@example.com\n")
        repo = make_repo(Path(scratch).resolve() / "project")
        write_files(repo, {name(n): f"# {n}\n{TEXT}" for n in range(files)})
        git(repo, "add", ".")
        git(repo, "-c", "gc.auto=0", "commit", "-qm", "Files")
        async with open_forge(repo) as forge:
            ids = [await forge.start(f"Task {n}") for n in range(agents)]

            async def followed():
                return len(await overlap.footprints(forge.smithy.records)) == agents

            async def delay(editors, path):
                began = time.perf_counter()
                with forge.smithy.subscribe() as changed:
                    for id in editors:
                        write_files(forge.worktree(id), {path: f"# {id}\n{TEXT}"})
                    pairs = len(editors) * (len(editors) - 1) // 2
                    while (
                        changed.clear()
                        or (await forge.call("overlap.list", path=path)).total < pairs
                    ):
                        await changed.wait()
                return time.perf_counter() - began

            began = time.perf_counter()
            async with forge.serving():
                await until(followed)
                print(
                    f"{files} files, {agents} agents, followed after {time.perf_counter() - began:.2f} s"
                )
                for label, editors, first in (("two agents", ids[:2], 0), ("all agents", ids, 50)):
                    delays = [await delay(editors, name(first + n)) for n in range(ROUNDS)]
                    middle, worst = statistics.median(delays), max(delays)
                    print(
                        f"{label} edit one file: median {middle * 1000:.0f} ms, worst {worst * 1000:.0f} ms"
                    )
                used = time.process_time()
                await asyncio.sleep(5)
                print(f"idle: {(time.process_time() - used) / 5:.2%} of a core")


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
