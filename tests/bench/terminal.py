"""The commands that go through the whole store, as typed, from a fresh clone on."""

import contextlib
import json

from tests.bench.commands import READY, forget
from tests.bench.growth import Stage
from tests.bench.timing import process
from tests.bench.workspaces import generated
from tests.support.team import SF

WHOLE = (
    *("list --json", "task list --json", "task blocked --json"),
    *("task list", "task ready", "task blocked", "plan list", "dependency graph"),
    *("search criteria", "stats", "doctor", "import"),
)


@contextlib.asynccontextmanager
async def opened(tasks):
    with generated(tasks) as root:

        def sf(*args):
            return process([*SF, *args], root)

        def clone():
            forget(root)
            return sf(*READY)

        def purge():
            secret = sf("task", "create", "--title", "A secret", "--json")
            return sf("purge", json.loads(secret.result)["data"]["id"])

        trials = {
            "sf task ready --json, in a fresh clone": clone,
            "sf search, the first": lambda: sf("search", "deadlock"),
            **{f"sf {words}": lambda words=words: sf(*words.split()) for words in WHOLE},
            "sf export, a snapshot": lambda: sf("export", "--output", root.with_name("snapshot")),
            "sf purge": purge,
        }
        yield [Stage(trials, in_proportion=True)]
