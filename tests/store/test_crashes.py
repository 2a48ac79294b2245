"""Killed writers, many writers, a damaged cache and a full disk."""

import asyncio
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from stoneforge.core.elements import Task
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.api import Quarry
from tests.store.workspaces import (
    add,
    append,
    contents,
    edges_file,
    elements_file,
    plain,
    python,
    titles,
)

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")

PRELUDE = """
import asyncio, os, signal, sys
from stoneforge.core.elements import Task
from stoneforge.quarry.api import Quarry
"""

DYING_WRITER = f"""{PRELUDE}
from stoneforge.storage import journal, projection, store, syncfiles

def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)

def die_after(owner, name):
    real = getattr(owner, name)
    setattr(owner, name, lambda *arguments: die(real(*arguments)))

def die_writing(share):
    real = journal.Journal._write
    journal.Journal._write = lambda self, data: die(real(self, data[: share(data)]))

async def main():
    async with Quarry.open(sys.argv[1]) as api:
        await api.cursor()
        exec(sys.argv[3])
        await api.create_task(Task(title="Doomed"), "Text", blocked_by=[sys.argv[2]])
asyncio.run(main())
"""

STEPS = {
    "holding the lock": ("die_after(store.Store, 'enter')", False),
    "in the header": ("die_writing(lambda data: 9)", False),
    "between two lines": ("die_writing(lambda data: data.rindex(b'\\n', 0, -1) + 1)", False),
    "before the last byte": ("die_writing(lambda data: -1)", False),
    "appended": ("die_after(journal.Journal, 'append')", True),
    "updating the cache": ("die_after(projection.Projection, 'apply')", True),
    "synced": ("die_after(journal.Journal, 'sync')", True),
    "cache committed": ("store.Store.export_if_automatic = die", True),
    "one file exported": ("die_after(syncfiles.SyncFiles, '_append')", True),
    "both files exported": ("die_after(syncfiles.SyncFiles, 'export')", True),
}


async def finish(process):
    output, _ = await asyncio.to_thread(process.communicate)
    return output


@pytest.mark.parametrize("step", STEPS)
async def test_a_write_killed_at_any_step_is_whole_or_absent(api, repo, step):
    sabotage, survives = STEPS[step]
    first = await add(api, "First")
    writer = python(DYING_WRITER, repo, first.id, sabotage)
    await finish(writer)
    assert writer.returncode == -signal.SIGKILL
    assert [await api.description(task) for task in await api.blocked()] == ["Text"] * survives
    await add(api, "Next")
    assert titles(await api.ready()) == ["Next", "First"]
    assert elements_file(repo).read_text().count("Doomed") == survives
    assert edges_file(repo).read_text().count("\n") == survives
    before = await contents(api)
    await api.rebuild()
    assert (await contents(api), await api.sync.problems()) == (before, [])


async def test_a_rebuild_that_is_killed_is_done_again(api, repo):
    first = await add(api, "First")
    sabotage = "die_after(projection.Projection, 'apply'); api.workspace.cache_file.unlink()"
    await finish(python(DYING_WRITER, repo, first.id, sabotage))
    assert titles(await api.list(Task)) == ["First"]


async def test_a_first_import_that_fails_halfway_leaves_nothing_and_is_done_again(repo):
    elements_file(repo).parent.mkdir(parents=True)
    append(elements_file(repo), *(plain(f"el-a{n:03}", title="x" * 9000) for n in range(200)))

    def interrupt(*_):
        raise StoneforgeError("IMPORT_FAILED", "Interrupted.")

    with pytest.raises(StoneforgeError, match="Interrupted"):
        async with Quarry.open(repo, progress=interrupt):
            pass
    async with Quarry.open(repo) as api:
        assert (await api.ready()).total == 200
        assert api.workspace.journal_file.read_text().count("el-a000") == 1


BUSY_WRITER = f"""{PRELUDE}
async def main():
    async with Quarry.open(sys.argv[1]) as api:
        for n in range(100):
            async with api.write() as batch:
                task = await batch.create(Task(title="T"))
                counter = await api.get(sys.argv[2])
                await batch.update(counter, metadata={{"count": counter.metadata["count"] + 1}})
            print(task.id, flush=True)
asyncio.run(main())
"""


async def test_ten_writers_beside_the_loop_lose_no_acknowledged_write(team, repo, caplog):
    api = team.quarry
    counter = await add(api, "Counter", metadata={"count": 0}, status="backlog")
    async with team.running():
        writers = [python(BUSY_WRITER, repo, counter.id) for _ in range(10)]
        acknowledged = []
        for writer in writers[:3]:
            acknowledged.append((await asyncio.to_thread(writer.stdout.readline)).strip())
            writer.kill()
        outputs = asyncio.gather(*map(finish, writers))
        await team.landed(await team.add("Lands meanwhile"))
        acknowledged += "".join(await outputs).split()
    assert [record.message for record in caplog.records if record.levelname != "INFO"] == []
    assert [writer.returncode for writer in writers[3:]] == [0] * 7
    stored = {task.id for task in await api.ready()}
    assert len(acknowledged) > 700 and stored >= set(acknowledged)
    assert (await api.get(counter.id)).metadata["count"] == len(stored)
    await api.sync.export()
    assert elements_file(repo).read_text().count('"title":"T"') == len(stored)


STOPPED_WATCHER = f"""{PRELUDE}
from stoneforge.storage.watch import Watcher

async def main():
    async with Watcher([sys.argv[1]]) as watcher:
        os.kill(os.getpid(), signal.SIGSTOP)
        print(*await asyncio.wait_for(watcher.wait(), 60))
asyncio.run(main())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="overflows the queue of inotify")
async def test_a_change_among_lost_events_is_still_reported(tmp_path):
    watcher = python(STOPPED_WATCHER, watched := tmp_path / "watched")
    os.waitpid(watcher.pid, os.WUNTRACED)
    with (tmp_path / "a").open("wb", 0) as a, (tmp_path / "b").open("wb", 0) as b:
        for _ in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) // 2 + 1):
            a.write(b"."), b.write(b".")
    watched.touch()
    watcher.send_signal(signal.SIGCONT)
    assert await finish(watcher) == f"{watched}\n"


def scribble(path, start):
    size = path.stat().st_size
    script = f"f = open({str(path)!r}, 'r+b'); f.seek({start}); f.write(b'junk' * {size // 4})"
    # From another process: closing the file in this one would drop SQLite's locks.
    python(script).communicate()


DAMAGE = {
    "deleted": lambda cache: cache.unlink(),
    "log deleted": lambda cache: cache.with_name("cache.db-wal").unlink(),
    "folder deleted": lambda cache: shutil.rmtree(cache.parent),
    "emptied": lambda cache: python(f"open({str(cache)!r}, 'w')").communicate(),
    "overwritten": lambda cache: scribble(cache, 0),
    "overwritten inside": lambda cache: scribble(cache, 8192),
}


@pytest.mark.parametrize("damage", DAMAGE)
async def test_a_damaged_cache_is_rebuilt_under_running_processes(api, repo, damage):
    async with Quarry.open(repo) as second:
        first = await add(api, "First")
        await add(second, "Second", blocked_by=[first.id])
        assert titles(await api.ready()) == ["First"]
        DAMAGE[damage](api.workspace.cache_file)
        assert titles(await api.blocked()) == ["Second"]
        await second.update(first, status="closed")
        async with Quarry.open(repo) as third:
            for each in (third, api, second):
                assert titles(await each.ready()) == ["Second"]
                assert (await each.search("first")).total == 1


async def test_the_cache_may_vanish_in_the_middle_of_a_write(api):
    async with api.write():
        await add(api, "Early")
        shutil.rmtree(api.workspace.directory)
        await add(api, "Late")
    assert titles(await api.ready()) == ["Late", "Early"]


async def test_a_deleted_journal_is_refilled_from_the_sync_files(api):
    await add(api, "Shared")
    shutil.rmtree(api.workspace.private_dir)
    assert titles(await api.ready()) == ["Shared"]


async def test_a_damaged_journal_record_spares_those_around_it(api):
    for title in ("One", "Two", "Three"):
        await add(api, title)
    journal = api.workspace.journal_file
    text = journal.read_bytes()
    header = text.rindex(b"#{", 0, text.index(b'"Two"'))
    journal.write_bytes(
        (text[:header] + b"\0" * 9 + text[header + 9 :]).replace(b'"One"', b'"0ne"')
    )
    await api.rebuild()
    assert titles(await api.ready()) == ["Three", "Two", "One"]


async def test_a_journal_from_a_newer_release_is_refused(api):
    journal = api.workspace.journal_file
    journal.write_bytes(journal.read_bytes().replace(b'"format":1', b'"format":2'))
    with pytest.raises(StoneforgeError, match="Upgrade"):
        await add(api)


CRAMPED_WRITER = f"""{PRELUDE}
import resource
from stoneforge.core.errors import StoneforgeError

async def main():
    async with Quarry.open(sys.argv[1]) as api:
        await api.cursor()
        _, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]), hard))
        try:
            await api.create_task(Task(title="Too big"), "x" * 200_000)
        except StoneforgeError as error:
            print(error)
        resource.setrlimit(resource.RLIMIT_FSIZE, (hard, hard))
        await api.create(Task(title="After"))
asyncio.run(main())
"""


@pytest.mark.parametrize("room", [100_000, 210_000], ids=["in the journal", "in the cache"])
async def test_a_write_that_runs_out_of_room_says_so_and_leaves_nothing(api, repo, room):
    await add(api, "Before")
    assert "nothing was saved" in await finish(python(CRAMPED_WRITER, repo, room))
    await api.rebuild()
    assert titles(await api.list(Task)) == ["After", "Before"]
    assert b"xxx" not in api.workspace.journal_file.read_bytes() + elements_file(repo).read_bytes()
