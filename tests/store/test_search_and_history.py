import pytest

from stoneforge.core.elements import Document, Message
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.api import Quarry
from tests.store.workspaces import add, append, clone, contents, elements_file, pull, share, titles


async def found(api, query, *types, **options):
    return [hit.element.label for hit in (await api.search(query, types, **options)).items]


async def test_any_text_is_an_ordinary_query(api):
    await add(api, "Port to C++17")
    await add(api, "Port to C#", "Plan C is to keep the old parser.")
    await add(api, "修复登录页面的错误")
    await add(api, "Crème brûlée 🚀", 'She said "NOT now" (twice).')
    expected = {
        "c++": ["Port to C++17"],
        "C#": ["Port to C#"],
        "登录": ["修复登录页面的错误"],
        "录登": [],
        "CREME": ["Crème brûlée 🚀"],
        "🚀": ["Crème brûlée 🚀"],
        '"not now"': ["Crème brûlée 🚀"],
        '"now not"': [],
        'NOT "now (twice': ["Crème brûlée 🚀"],
        "porting parsers": ["Port to C#"],
        "pars": ["Port to C#"],
        "title: * ^ ' OR": [],
        '"': [],
    }
    assert {query: await found(api, query) for query in expected} == expected


async def test_search_ranks_titles_first_and_follows_changes(api):
    mention = await add(api, "Cleanup", "Filler. " * 40 + "Rotate the tokens\nweekly.")
    named = await add(api, "Token refresh")
    await api.create(Document(title="Spec", content="A token " + "and more " * 90, category="spec"))
    body = await api.create(Document(content="Lunch?"))
    message = await api.create(Message(channel_id="el-abc", sender="a", content_ref=body.id))
    hits = await api.search("token", ["task"])
    assert titles(hit.element for hit in hits.items) == ["Token refresh", "Cleanup"]
    snippet, [(start, end)] = hits.items[1].snippet, hits.items[1].marks
    assert snippet.startswith("…") and snippet.endswith("tokens weekly.")
    assert snippet[start:end] == "tokens"
    assert await found(api, "token", "document", category="spec") == ["Spec"]
    assert [hit.element for hit in (await api.search("lunch")).items] == [message]
    async with api.write() as batch:
        await batch.describe(mention, "Rotate the keys.")
        await batch.delete(named)
    assert (await found(api, "token"), await found(api, "keys")) == (["Spec"], ["Cleanup"])


async def test_history_says_who_changed_what(api):
    task, blocker = await add(api, "Old"), await add(api)
    await api.update(task.id, title="New", tags=["ui"], actor="ada")
    await api.dependencies.add(task.id, blocker.id, actor="bob")
    await api.update(task.id, status="closed")
    history = await api.history(task.id)
    assert [(h.actor, h.action, [(c.field, c.old, c.new) for c in h.changes]) for h in history] == [
        ("el-0000", "created", []),
        ("ada", "updated", [("title", "Old", "New"), ("tags/ui", None, "ui")]),
        ("bob", "dependency added", []),
        ("el-0000", "closed", [("status", "open", "closed")]),
    ]


async def test_a_fresh_clone_has_every_version_of_a_document(api, repo, tmp_path):
    document = await api.create(Document(content="One"))
    for changes in ({"content": "Two"}, {"title": "Named"}, {"content": "One"}):
        await api.update(document.id, **changes)
    share(repo)
    async with Quarry.open(clone(repo, tmp_path / "fresh")) as fresh:
        versions = await fresh.versions(document.id)
    assert [(v.version, v.content) for v in versions] == [(1, "One"), (2, "Two"), (3, "One")]


def holders(repo, secret):
    files = [*(repo / ".stoneforge").rglob("*"), *(repo / ".git/stoneforge").rglob("*")]
    return [file.name for file in files if file.is_file() and secret in file.read_bytes()]


async def test_a_purged_secret_is_nowhere_and_does_not_come_back(api, other, repo):
    async with api.write():
        leak = await add(api, "Key hunter2", "Also hunter2", tags=("hunter2",))
        await add(api, "Sibling", blocked_by=[leak.id])
    await api.update(leak, title="Key removed")
    await api.search("hunter2")
    share(repo)
    pull(other.workspace.root, repo)
    assert (await other.search("key")).total == 1
    before = elements_file(repo).read_text().splitlines()
    append(elements_file(repo), before[-1][:150] + "hunter2")

    assert (await api.purge(leak.id)).ids == [leak.id, leak.description_ref]
    assert holders(repo, b"hunter2") == []
    assert (titles(await api.ready()), await api.sync.problems()) == (["Sibling"], [])
    assert [entry.action for entry in await api.history(leak.id)] == ["purged"]

    share(repo)
    pull(other.workspace.root, repo)
    await add(other, "Theirs")
    assert (await other.search("key")).total == 0
    assert "hunter2" not in elements_file(other.workspace.root).read_text()
    with pytest.raises(StoneforgeError, match="deleted"):
        await other.get(leak.id)

    append(elements_file(repo), *before)
    assert {problem.kind for problem in await api.sync.problems()} == {"purged"}
    assert holders(repo, b"hunter2") == ["elements.jsonl"]
    await api.purge(leak.id)
    assert holders(repo, b"hunter2") == []


async def test_after_a_purge_every_process_has_what_a_rebuild_gives(api, repo):
    async def tables(api):
        names = ("lines", "unexported", "held", "waived", "bad_lines")
        return await contents(api), [await api.query(f"SELECT * FROM {name}") for name in names]

    leak = await add(api, "Key hunter2", "x" * 50_000 + " hunter2")
    await add(api, "Sibling", "Some words", blocked_by=[leak.id], priority=1)
    await api.update(leak, metadata={"hunter2": 1})
    async with Quarry.open(repo) as elsewhere:
        assert (await elsewhere.search("hunter2")).total == 1
        await api.purge(leak.id)
        assert holders(repo, b"hunter2") == []
        assert [(await elsewhere.search(word)).total for word in ("hunter2", "words")] == [0, 1]
        await add(elsewhere, "Later")
    before = await tables(api)
    await api.rebuild()
    assert await tables(api) == before


async def test_purging_after_another_clone_did_holds_back_none_of_our_tasks(api, other, repo):
    leak = await add(api, "Key hunter2")
    share(repo)
    pull(other.workspace.root, repo)
    async with other.write() as batch:
        await batch.update(await other.get(leak.id), priority=1)
        await add(other, "In the same write")
    share(other.workspace.root)
    await api.purge(leak.id)
    share(repo)
    pull(other.workspace.root, repo)

    await other.purge(leak.id)
    await other.rebuild()
    assert titles(await other.ready()) == ["In the same write"]
    assert holders(other.workspace.root, b"hunter2") == []
