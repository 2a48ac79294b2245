"""Workspaces that upstream made open with no step."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from stoneforge.core.elements import Entity, Task
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.api import Quarry
from stoneforge.quarry.setup import initialize
from tests.store.workspaces import AT, append, edges_file, elements_file, plain, plain_edge, titles
from tests.support.repos import git

SAMPLE = Path(__file__).parents[3] / "shared/data/upstream-workspace"
TABLES = """
CREATE TABLE elements (id, type, data, created_at, updated_at, created_by, deleted_at);
CREATE TABLE tags (element_id, tag);
CREATE TABLE dependencies (blocked_id, blocker_id, type, created_at, created_by, metadata);
CREATE TABLE blocked_cache (element_id, previous_status);
CREATE TABLE events (element_id, event_type, old_value, created_at);
"""


@pytest.fixture
def root(repo):
    elements_file(repo).parent.mkdir(parents=True)
    return repo


@pytest.mark.skipif(not SAMPLE.exists(), reason="needs a workspace recorded from upstream")
@pytest.mark.parametrize("files", [".stoneforge/sync", "sync-incremental", None])
@pytest.mark.parametrize("database", [True, False])
async def test_queues_match_upstreams_ids_and_order(root, files, database):
    for file in (SAMPLE / files).iterdir() if files else ():
        shutil.copyfile(file, elements_file(root).with_name(file.name))
    if database or not files:
        shutil.copyfile(SAMPLE / "upstream.sqlite3", root / ".stoneforge/stoneforge.db")
    async with Quarry.open(root) as api:
        for queue in ("ready", "blocked", "backlog"):
            expected = json.loads((SAMPLE / f"expected/{queue}.json").read_text())["data"]
            ours = [json.loads(bytes(raw)) for raw in (await getattr(api, queue)()).raw]
            for key in ("id", "effectivePriority", "blockedBy"):
                assert [task.get(key) for task in ours] == [task.get(key) for task in expected]
        assert await api.sync.problems() == []


async def test_a_fragment_with_upstreams_oddities_opens(root):
    agent = {"type": "entity", "name": "director", "entityType": "agent"}
    append(
        elements_file(root),
        plain("el-aaa", status="blocked", descriptionRef="el-gone", closedAt=None),
        plain("el-aaa.1", status="blocked", createdAt="2025-01-01T00:00:00Z"),
        plain("el-bbb", title="x" * 100_000, status="backlog"),
        plain("el-ccc", **agent),
        plain("el-ddd", **agent),
    )
    append(edges_file(root), plain_edge("el-aaa", "el-gone"), plain_edge("el-aaa.1", "el-aaa"))
    async with Quarry.open(root) as api:
        assert (titles(await api.ready()), titles(await api.blocked())) == (
            ["el-aaa"],
            ["el-aaa.1"],
        )
        assert (await api.update("el-bbb", priority=1)).priority == 1
        assert len(await api.named(Entity, "Director")) == 2
        warned = [check.name for check in await api.diagnose() if check.status != "ok"]
        assert warned == ["references", "names"]


async def test_the_database_outranks_the_export_is_read_once_and_never_written(root):
    append(elements_file(root), plain("el-aaa", status="closed"), plain("el-ccc"))
    append(edges_file(root), plain_edge("el-aaa", "el-ccc"))
    path = root / ".stoneforge/stoneforge.db"
    with closing(sqlite3.connect(path)) as upstream:
        upstream.executescript(f"PRAGMA journal_mode = WAL; {TABLES}")
        for id, title, status in (
            ("el-aaa", "Reopened", "open"),
            ("el-bbb", "Only here", "blocked"),
        ):
            row = (id, json.dumps({"title": title, "status": status}), AT, AT)
            upstream.execute("INSERT INTO elements VALUES (?, 'task', ?, ?, ?, 'x', NULL)", row)
        upstream.execute("INSERT INTO blocked_cache VALUES ('el-bbb', 'in_progress')")
        removed = json.dumps({"blockerId": "el-ccc", "type": "blocks"})
        upstream.execute(
            "INSERT INTO events VALUES ('el-aaa', 'dependency_removed', ?, ?)", (removed, AT)
        )
        upstream.commit()
        before = [file.read_bytes() for file in (path, path.with_suffix(".db-wal"))]
        async with Quarry.open(root) as api:
            states = {task.title: task.status for task in await api.ready()}
            assert states == {"Reopened": "open", "Only here": "in_progress", "el-ccc": "open"}
            await api.update("el-bbb", title="Ours")
        assert [file.read_bytes() for file in (path, path.with_suffix(".db-wal"))] == before
    path.write_text("No longer looked at")
    async with Quarry.open(root) as api:
        assert (await api.list(Task, text="Ours")).total == 1


async def test_init_exports_what_only_the_database_held(root):
    with closing(sqlite3.connect(root / ".stoneforge/stoneforge.db")) as upstream, upstream:
        upstream.executescript(TABLES)
        row = (json.dumps({"name": "operator", "entityType": "human"}), AT, AT)
        upstream.execute("INSERT INTO elements VALUES ('el-0000', 'entity', ?, ?, ?, '', '')", row)
    await initialize(root)
    assert json.loads(elements_file(root).read_text())["createdAt"] == AT


async def test_a_database_on_a_strangers_branch_is_read_only_when_asked_for(api, repo):
    git(repo, "checkout", "-qb", "stranger")
    path = repo / ".stoneforge/stoneforge.db"
    with closing(sqlite3.connect(path)) as upstream, upstream:
        upstream.executescript(TABLES)
        row = (json.dumps({"title": "Planted"}), AT, AT)
        upstream.execute("INSERT INTO elements VALUES ('el-aaa', 'task', ?, ?, ?, 'x', NULL)", row)
    for database, expected in ((None, []), (path, ["Planted"])):
        async with Quarry.open(repo, database=database) as opened:
            await opened.sync.export()
            assert titles(await opened.ready()) == expected


async def test_an_unreadable_database_is_an_error_not_an_empty_store(root):
    (root / ".stoneforge/stoneforge.db").write_text("Not a database. " * 20)
    with pytest.raises(StoneforgeError, match="move it away"):
        async with Quarry.open(root):
            pass
