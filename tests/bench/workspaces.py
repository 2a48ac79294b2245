"""The inputs: repositories, workspaces, and what a group of benchmarks is given."""

import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.bench.gen_workspace import edge, element
from tests.bench.peer import Peer
from tests.bench.timing import process
from tests.support.repos import git, make_repo, write_files
from tests.support.team import SF

TEXT = "".join(f"line {n}\n" for n in range(100))


class Bench(NamedTuple):
    tasks: int
    rounds: int
    peer: Peer | None = None
    node_peer: Peer | None = None
    root: Path | None = None
    """A generated workspace of that many tasks, which the groups share. So is `peer_root`."""
    peer_root: Path | None = None

    @property
    def few(self):
        """The rounds for work that takes seconds."""
        return min(self.rounds, 3)

    def sf(self, *args):
        return process([*SF, *args], self.root)


def file_name(n):
    return f"package{n // 500}/module{n // 10}/file{n}.py"


@contextmanager
def repository(files=0):
    """A repository of that many files, ten to a folder. Its parent folder is for scratch."""
    with tempfile.TemporaryDirectory() as scratch:
        repo = make_repo(Path(scratch).resolve() / "project")
        if files:
            write_files(repo, {file_name(n): f"# {n}\n{TEXT}" for n in range(files)})
            git(repo, "-c", "core.bigFileThreshold=1", "add", ".")  # Straight into one pack.
            git(repo, "commit", "-qm", "Files")
        yield repo


@contextmanager
def generated(tasks):
    """A repository with a project's worth of sync files, which nothing has opened yet."""
    with repository() as root:
        generator = Path(__file__).with_name("gen_workspace.py")
        subprocess.run([sys.executable, generator, root, str(tasks)], check=True)
        (root / ".stoneforge/config.yaml").write_text("merge:\n  test_command: make test\n")
        yield root


def write_tasks(root, count, edges=(), **fields):
    """Sync files of bare, open tasks. An edge is the numbers of a task and of its blocker."""
    ids = [f"el-t{n:05}" for n in range(count)]
    records = {
        "elements": (element(id, "task", 0, title=f"Task {id}", **fields) for id in ids),
        "dependencies": (edge(ids[waiter], ids[first], "blocks", 0) for waiter, first in edges),
    }
    (root / ".stoneforge/sync").mkdir(parents=True)
    for name, lines in records.items():
        text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
        (root / f".stoneforge/sync/{name}.jsonl").write_text(text)
    return ids
