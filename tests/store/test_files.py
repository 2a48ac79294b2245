"""The sync files as people, editors and other systems really leave them."""

import json
import random

import pytest

from stoneforge.core.elements import Task, Workflow
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.api import Quarry
from stoneforge.storage import importing
from tests.store.workspaces import (
    add,
    append,
    clone,
    contents,
    edges_file,
    elements_file,
    plain,
    plain_edge,
    pull,
    share,
    titles,
)


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


async def test_good_lines_load_and_each_bad_one_is_named_and_kept(api, repo):
    lines = [
        "\ufeff" + plain("el-aaa", title="Café"),
        "",
        "<<<<<<< HEAD",
        plain("el-bbb"),
        "=======",
        plain("el-ccc", priority="high"),
        ">>>>>>> theirs",
        plain("../../etc"),
        "[" * 100_000,
        plain("el-ddd", scheduledFor="3/4/2027"),
        plain("el-eee", _rev={"v": 2}),
        plain("el-fff")[:40],
    ]
    damaged = plain("el-ggg", title="é").encode("cp1252") + b"\n" + "\r\n".join(lines).encode()
    elements_file(repo).write_bytes(damaged)
    append(edges_file(repo), plain_edge("el-aaa", "el-gone"), plain_edge("el-gone", "el-bbb"))
    assert set(titles(await api.ready())) == {"Café", "el-bbb"}
    named = {
        p.line: p.message for p in await api.sync.problems() if p.file == str(elements_file(repo))
    }
    causes = {1: "UTF-8", 4: "marker", 6: "marker", 7: "priority", 8: "marker", 9: "not an id"}
    causes |= {10: "nested", 11: "ambiguous", 12: "newer", 13: "whole line"}
    assert named.keys() == causes.keys()
    assert all(cause in named[line] for line, cause in causes.items())
    await add(api, "After")
    written = elements_file(repo).read_bytes()
    assert written.startswith(damaged + b"\n")
    assert json.loads(written.splitlines()[-1])["title"] == "After"


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", " \n\n\t").rstrip(),
        lambda text: "".join(json.dumps(json.loads(line)) + "\n" for line in text.splitlines()),
        lambda text: "".join(reversed(text.splitlines(keepends=True))) * 2,
    ],
    ids=["windows", "spacing", "escaped", "reordered"],
)
async def test_a_resaved_file_means_the_same(api, repo, tmp_path, resave):
    task = await add(api, "Naïve 日本\u2028語", "Line\r\nbreaks", blocked_by=[(await add(api)).id])
    await api.update(task, priority=1)
    before, cursor = await contents(api), await api.cursor()
    for file in (elements_file(repo), edges_file(repo)):
        text = file.read_text(encoding="utf-8").replace("\u2028", "\\u2028")
        file.write_bytes(resave(text).encode())
    assert (await api.cursor(), (await api.sync.status()).unexported) == (cursor, 0)
    share(repo)
    async with Quarry.open(clone(repo, tmp_path / "fresh")) as fresh:
        assert (await contents(fresh), await fresh.sync.problems()) == (before, [])


async def test_typed_case_and_dates_are_understood(api, repo):
    typed = {"type": "Task", "status": "In Progress", "Task_Type": "BUG", "priority": "1"}
    dates = {"createdAt": "2025-01-01 01:00+01:00", "deadline": "31 Jan 2027", "scheduledFor": ""}
    append(elements_file(repo), plain("EL-AAA", **typed, **dates), plain("el-bbb"))
    append(edges_file(repo), plain_edge("el-bbb", "EL-AAA", "Blocks"))
    [task] = await api.ready()
    assert (task.id, task.status, task.task_type, task.priority) == (
        "el-aaa",
        "in_progress",
        "bug",
        1,
    )
    assert (task.created_at, task.deadline) == (
        "2025-01-01T00:00:00.000Z",
        "2027-01-31T00:00:00.000Z",
    )


async def test_a_gate_with_an_ambiguous_date_stays_shut_and_is_reported(api, repo):
    append(elements_file(repo), plain("el-aaa"), plain("el-bbb"))
    for id, when in (("el-aaa", "3/4/2020"), ("el-bbb", "3 April 2020")):
        timer = {"gateType": "TIMER", "waitUntil": when}
        append(edges_file(repo), plain_edge(id, "el-0000", "awaits", metadata=timer))
    assert titles(await api.ready()) == ["el-bbb"]
    assert [(p.kind, p.ids) for p in await api.sync.problems()] == [("gate", ("el-aaa",))]


async def test_a_utf16_file_is_named_and_not_appended_to(api, repo):
    elements_file(repo).write_text(plain("el-aaa") + "\n", encoding="utf-16")
    saved = elements_file(repo).read_bytes()
    await add(api, "Safe in the journal")
    assert "UTF-16" in (await api.sync.problems())[0].message
    assert (elements_file(repo).read_bytes(), (await api.ready()).total) == (saved, 1)


async def test_a_line_over_the_limit_is_refused_and_the_next_is_read(api, repo, monkeypatch):
    monkeypatch.setattr(importing, "MAX_LINE_BYTES", 1000)
    append(elements_file(repo), plain("el-aaa", title="x" * 3500), plain("el-bbb"), "}")
    assert titles(await api.ready()) == ["el-bbb"]
    assert [problem.line for problem in await api.sync.problems()] == [2, 4]


async def test_a_symlinked_sync_file_is_never_written_through(api, repo, tmp_path):
    (victim := tmp_path / "victim").write_text("")
    elements_file(repo).unlink()
    elements_file(repo).symlink_to(victim)
    await add(api)
    with pytest.raises(StoneforgeError, match="symbolic link"):
        await api.sync.export()
    assert victim.read_text() == ""


async def test_a_hand_edit_of_an_old_line_applies_once_on_top(api, repo, tmp_path):
    task = await add(api, "Before", "Text")
    await api.update(task, priority=1)
    edit(elements_file(repo), '"title":"Before"', '"title":"By hand"')
    share(repo)
    async with Quarry.open(clone(repo, tmp_path / "never-saw-the-original")) as fresh:
        for each in (api, fresh):
            assert [(t.title, t.priority) for t in await each.ready()] == [("By hand", 1)]
    await api.update(task.id, title="Afterwards")
    await api.rebuild()
    share(repo)
    async with Quarry.open(clone(repo, tmp_path / "later")) as fresh:
        for each in (api, fresh):
            assert (titles(await each.ready()), await each.sync.problems()) == (["Afterwards"], [])
    assert [entry.actor for entry in await api.history(task.id)].count("file edit") == 1


@pytest.mark.parametrize("title", ["One", "Two", "Three", "Four"])
async def test_a_hand_edit_of_upstreams_line_wins_whatever_its_hash(api, repo, tmp_path, title):
    append(elements_file(repo), plain("el-aaa", title="Before", status="closed"))
    await api.cursor()
    edit(elements_file(repo), '"Before","status":"closed"', f'"{title}","status":"open"')
    await api.sync.commit()
    async with Quarry.open(clone(repo, tmp_path / "fresh")) as fresh:
        for each in (api, fresh):
            assert (titles(await each.ready()), await each.sync.problems()) == ([title], [])


async def test_a_snapshot_holds_live_state_in_upstreams_form(api, other, tmp_path):
    kept, deleted = await add(api, "Kept"), await add(api, "Deleted")
    await api.delete(deleted)
    waiting = await add(api, "Waiting", blocked_by=[kept.id])
    await add(api, "Passing", parent=(await api.create(Workflow(title="W", ephemeral=True))).id)
    made = await api.sync.snapshot(folder := tmp_path / "out")
    records = list(map(json.loads, (folder / "elements.jsonl").read_text().splitlines()))
    assert [record["id"] for record in records] == ["el-0000", kept.id, waiting.id]
    assert made.dependencies_exported == 1 and not any("_rev" in record for record in records)

    trial = await other.sync.import_(folder, dry_run=True)
    assert (trial.elements_imported, trial.dependencies_imported, trial.skipped) == (2, 1, 1)
    assert (await other.list(Task)).total == 0
    await other.sync.import_(folder)
    assert titles(await other.ready()) == ["Kept"]
    assert "Waiting" in elements_file(other.workspace.root).read_text()

    await api.update(kept, title="Since renamed")
    assert (await api.sync.import_(folder / "elements.jsonl")).elements_imported == 0
    with pytest.raises(StoneforgeError, match="overwrite"):
        await api.sync.snapshot(api.workspace.sync_dir)


async def test_a_dry_run_foresees_conflicts(api, other, tmp_path):
    task = await add(api)
    await other.sync.import_(api.workspace.root)
    await api.update(task, priority=1), await other.update(task, priority=5)
    trial = await api.sync.import_(other.workspace.root, dry_run=True)
    assert len(trial.conflicts) == 1
    assert (await api.sync.import_(other.workspace.root)).conflicts == trial.conflicts


async def test_a_long_import_reports_progress(repo, monkeypatch):
    monkeypatch.setattr(importing, "_CHUNK_BYTES", 1000)
    elements_file(repo).parent.mkdir(parents=True)
    append(elements_file(repo), *(plain(f"el-{n:03}") for n in range(50)))
    steps = []
    async with Quarry.open(repo, progress=lambda _, done, total: steps.append(done / total)) as api:
        assert (await api.ready()).total == 50
    assert len(steps) > 3 and steps == sorted(steps) and steps[-1] == 1


@pytest.mark.parametrize("seed", range(4))
async def test_a_fresh_clone_has_what_its_writers_have(
    api, other, repo, tmp_path, monkeypatch, seed
):
    """Its cache is filled in another way than theirs, which took the lines one write at a time."""
    rng, theirs = random.Random(seed), other.workspace.root
    first, *tasks = [await add(api, f"Task {n}") for n in range(6)]
    for task in tasks:
        await api.dependencies.add(task.id, first.id)
    share(repo)
    pull(theirs, repo)
    for _ in range(3):
        await api.dependencies.remove(tasks.pop().id, first.id)
        for writer in (api, other) * 4:
            title = str(rng.random())
            await writer.update(rng.choice(tasks).id, title=title, priority=rng.randint(1, 5))
        share(repo), share(theirs)
        pull(theirs, repo), pull(repo, theirs)
    schema = "SELECT name, sql FROM sqlite_master ORDER BY name"
    expected = await contents(api), await api.query(schema)
    assert expected[0][2], "no edits were concurrent"

    monkeypatch.setattr(importing, "_CHUNK_BYTES", 1000)
    root = clone(repo, tmp_path / "fresh")
    for file in (elements_file(root), edges_file(root)) if seed else ():
        lines = file.read_text().splitlines(keepends=True)
        file.write_text("".join(rng.sample(lines, len(lines))))
    async with Quarry.open(root) as fresh:
        assert (await contents(fresh), await fresh.query(schema)) == expected
        assert await fresh.query("SELECT 1 FROM lines INDEXED BY lines_by_subject")
