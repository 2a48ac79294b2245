"""Growth, by counting work, which no busy machine and no processor cache can bend."""

import contextlib
import os
import sqlite3
import sys
import threading
from collections import Counter
from unittest import mock

import pytest

from tests.bench import team, verbs

TASKS = int(os.environ.get("GROWTH_TASKS", "5000"))
SLACK = 1.25
"""Two random workspaces are not quite in proportion."""
FIXED = 300


@contextlib.contextmanager
def counting():
    """Counts SQLite's instructions and Python's calls, on every thread begun meanwhile."""
    counts, connect = Counter(), sqlite3.connect

    def ten_instructions():
        counts["instructions"] += 10

    def call(frame, event, _):
        if event in ("call", "c_call") and frame.f_code is not ten_instructions.__code__:
            counts["calls"] += 1

    def counted(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(ten_instructions, 10)
        return connection

    threading.setprofile(call)
    sys.setprofile(call)
    try:
        with mock.patch.object(sqlite3, "connect", counted):
            yield counts
    finally:
        sys.setprofile(None)
        threading.setprofile(None)


async def work_of(opened, tasks):
    """Each trial's work, on its second run if it is quick: the first also imports."""
    found = {}
    with counting() as counts:
        async with opened(tasks) as stages:
            for stage in stages:
                for name, trial in [*stage.trials.items()] * (1 if stage.slow else 2):
                    before = counts.copy()
                    if hasattr(sample := trial(), "__await__"):
                        await sample
                    found |= {
                        (name, stage.flat, unit): counts[unit] - before[unit] for unit in counts
                    }
    return found


@pytest.mark.parametrize("opened", [verbs.opened, team.opened])
async def test_work_grows_with_the_store_at_most_and_on_one_element_not_at_all(opened):
    small, large = [await work_of(opened, tasks) for tasks in (TASKS // 10, TASKS)]

    for key in small:
        print(*key, small[key], large[key], sep="\t")
    assert {unit for _, _, unit in small} == {"instructions", "calls"}
    assert not {
        (name, unit): (count, large[name, flat, unit])
        for (name, flat, unit), count in small.items()
        if large[name, flat, unit] > (1 if flat else 10) * SLACK * (count + FIXED)
    }
