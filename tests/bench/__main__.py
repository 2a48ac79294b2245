"""Run the benchmarks, and say which targets are met. docs/performance.md has the method."""

import argparse
import asyncio
import contextlib
import gc
import os
import sys
import tempfile
import time
import traceback
from pathlib import Path
from unittest import mock

from tests.agents.harness import loopback_only
from tests.bench import (
    commands,
    dispatch,
    growth,
    interfaces,
    landing,
    overlap,
    report,
    server,
    shapes,
    team,
    terminal,
    transcript,
    verbs,
)
from tests.bench.peer import Peer
from tests.bench.workspaces import Bench, generated, repository

# These share a generated workspace at each size. Those that write to it most come last.
SHARING = {
    "clone": commands.fresh_clone,
    "cli": commands.everyday,
    "start": interfaces.start_and_idle,
    "python": interfaces.python,
    "lsp": interfaces.lsp,
    "mcp": interfaces.mcp,
    "editing": server.measure,
}
SIZED = {"crowd": dispatch.among_others}
SIDE_BY_SIDE = {"terminal": terminal.opened, "verbs": verbs.opened, "team": team.opened}
# These run once, on inputs in proportion to the largest size.
ONCE = {
    "dispatch": dispatch.alone,
    "batch": landing.sixteen_tasks,
    "shapes": shapes.measure,
    "transcript": transcript.measure,
    "files": landing.large_repository,
    "overlap": overlap.measure,
}
GROUPS = SHARING | SIZED | SIDE_BY_SIDE | ONCE


def _arguments():
    def program(text):
        if not os.access(text, os.X_OK) or not os.path.isfile(text):
            raise argparse.ArgumentTypeError(f"{text} is not an executable file")
        return os.path.abspath(text)

    def at_least(least):
        def number(text):
            if int(text) < least:
                raise argparse.ArgumentTypeError(f"the least is {least}")
            return int(text)

        return number

    parser = argparse.ArgumentParser("python -m tests.bench", description=__doc__)
    add, sizes = parser.add_argument, [1_000, 10_000, 100_000]
    add("--tasks", type=at_least(50), nargs="+", default=sizes, metavar="N")
    add("--only", nargs="+", choices=GROUPS, default=GROUPS, metavar="GROUP", help=" ".join(GROUPS))
    add("--rounds", type=at_least(1), default=7, metavar="N")
    add("--peer", type=program, metavar="PATH", help="upstream's sf, on Bun")
    add("--node-peer", type=program, metavar="PATH", help="the same on Node, for create and show")
    add("--markdown", action="store_true", help="end with the tables of docs/performance.md")
    arguments = parser.parse_args()
    if arguments.node_peer and not arguments.peer:
        parser.error("--node-peer needs --peer")
    return arguments


@contextlib.contextmanager
def _isolated():
    """No network, a HOME of its own and none of the user's variables, for all that is started."""
    kept = {name: os.environ[name] for name in ("PATH", "TMPDIR") if name in os.environ}
    with (
        loopback_only(),
        tempfile.TemporaryDirectory() as home,
        mock.patch.dict(os.environ, kept, clear=True, HOME=home, LANG="C.UTF-8"),
    ):
        settings = "[user]\nname = Developer\nemail = developer@example.com\n[gc]\nauto = 0\n"
        Path(home, ".gitconfig").write_text(settings)
        yield


class Run:
    def __init__(self, only):
        self.only, self.results, self.failed = only, [], []

    def _group(self, title, measuring, sized):
        began = time.monotonic()
        try:
            results = sized(asyncio.run(measuring))
        except Exception:  # One fault should not cost the rest of a long run.
            traceback.print_exc()
            self.failed.append(title)
            return
        self.results += results
        heading = f"\n{title} ({time.monotonic() - began:.0f} s)"
        print(heading, *report.lines(results), sep="\n", flush=True)

    def groups(self, groups, bench, tasks):
        for name in filter(self.only.__contains__, groups):
            title = name + (f", {tasks:,} tasks" if tasks else "")
            self._group(title, groups[name](bench), lambda found: [(tasks, f) for f in found])

    def side_by_side(self, benches):
        for name in filter(self.only.__contains__, SIDE_BY_SIDE):
            title = f"{name}, {' / '.join(f'{each.tasks:,}' for each in benches)} tasks"
            self._group(title, growth.side_by_side(SIDE_BY_SIDE[name], benches), list)

    def at_size(self, bench):
        if SHARING.keys() & self.only:
            with generated(bench.tasks) as root, repository() as peer_root:
                shared = bench._replace(root=root, peer_root=peer_root)
                if "clone" not in self.only:
                    asyncio.run(commands.fresh_clone(shared._replace(rounds=1)))
                self.groups(SHARING, shared, bench.tasks)
        self.groups(SIZED, bench, bench.tasks)


def main():
    arguments = _arguments()
    run, sizes = Run(arguments.only), sorted(set(arguments.tasks))
    gc.freeze()  # The modules of the clients here are no work for the product's collector.
    with _isolated():
        peers = [path and Peer(path) for path in (arguments.peer, arguments.node_peer)]
        print(report.HEADING, flush=True)
        benches = [Bench(tasks, arguments.rounds, *peers) for tasks in sizes]
        for bench in benches:
            run.at_size(bench)
        run.side_by_side(benches)
        run.groups(ONCE, benches[-1], None)
    print("", *report.summary(run.results), *(f"FAILED  {each}" for each in run.failed), sep="\n")
    if arguments.markdown:
        print(*report.markdown(run.results), sep="\n")
    return bool(run.failed)


if __name__ == "__main__":
    sys.exit(main())
