import asyncio
import json
from datetime import datetime, timedelta, timezone

import msgspec
import pytest

from stoneforge.core import elements as e
from stoneforge.core.errors import StoneforgeError
from stoneforge.core.timestamps import parse_time
from stoneforge.quarry.api import Quarry
from tests.store.workspaces import add, append, elements_file, plain, titles


async def code_of(call):
    with pytest.raises(StoneforgeError) as caught:
        await call
    return caught.value.code


async def test_all_ten_types_are_read_back_as_written(api):
    drafts = [
        e.Task(title="T"),
        e.Document(content="{}", content_type=e.ContentType.JSON),
        e.Entity(name="ada", entity_type=e.EntityType.HUMAN),
        e.Message(channel_id="el-abc", sender="el-0000", content_ref="el-def"),
        e.Channel(name="general", channel_type=e.ChannelType.GROUP),
        e.Plan(title="P"),
        e.Workflow(title="W"),
        e.Playbook(name="p", title="P", steps=(e.PlaybookStep(id="a", title="A"),)),
        e.Library(name="L"),
        e.Team(name="T", members=("el-0000",)),
    ]
    made = [await api.create(draft) for draft in drafts]
    await api.rebuild()
    assert [await api.get(each.id) for each in made] == made
    assert {each.type for each in made} == set(e.ELEMENT_TYPES)


async def test_unknown_fields_and_types_survive_an_edit(api, repo):
    lines = plain("el-aaa", sprint={"n": None}, **{'od"d': 1}), plain("el-bbb", type="epic")
    append(elements_file(repo), *lines)
    task = await api.update("el-aaa", title="Renamed")
    epic = await api.update("el-bbb", tags=["big"])
    assert msgspec.to_builtins(task)["sprint"] == {"n": None}
    assert msgspec.to_builtins((await api.ready()).items[0])["sprint"] == {"n": None}
    assert (epic.type, epic.label, msgspec.to_builtins(epic)["priority"]) == ("epic", "el-bbb", 3)
    assert json.loads(elements_file(repo).read_text().splitlines()[-2])['od"d'] == 1


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"title": "  "}, "MISSING_REQUIRED_FIELD"),
        ({"title": "x" * 501}, "TITLE_TOO_LONG"),
        ({"title": "\ud83d"}, "INVALID_INPUT"),
        ({"priority": 6}, "INVALID_INPUT"),
        ({"priority": 10**30}, "INVALID_INPUT"),
        ({"tags": ("a b",)}, "INVALID_TAG"),
        ({"status": "finished"}, "INVALID_STATUS"),
        ({"status": "blocked"}, "INVALID_STATUS"),
        ({"status": "tombstone"}, "INVALID_STATUS"),
        ({"deadline": "3/4/2027"}, "INVALID_TIMESTAMP"),
        ({"metadata": {"a": "x" * 70_000}}, "INVALID_METADATA"),
        ({"metadata": json.loads('{"a":' * 80 + "1" + "}" * 80)}, "INVALID_INPUT"),
    ],
)
async def test_bad_values_are_refused_and_leave_nothing(api, fields, code):
    task = await add(api)
    before = await api.cursor()
    assert await code_of(api.create_task(e.Task(**{"title": "T"} | fields), "Text")) == code
    assert await code_of(api.update(task, **fields)) == code
    assert await api.cursor() == before


async def test_status_follows_the_table_and_stamps_its_times(api):
    task = await add(api)
    assert await code_of(api.update(task, status="review")) == "INVALID_STATUS"
    closed = await api.update(task, status="Closed", close_reason="Done")
    assert (closed.closed_at, closed.close_reason) == (closed.updated_at, "Done")
    reopened = await api.update(closed, status="in progress", force=True)
    assert (reopened.status, reopened.closed_at, reopened.close_reason) == (
        "in_progress",
        None,
        None,
    )


async def test_an_edit_from_a_stale_copy_is_refused(api):
    task = await add(api)
    await api.update(task.id, priority=1)
    assert await code_of(api.update(task, title="Late")) == "CONCURRENT_MODIFICATION"
    assert await code_of(api.delete(task)) == "CONCURRENT_MODIFICATION"


async def test_an_edit_that_changes_nothing_writes_nothing(api):
    task = await add(api, "Same", "Text")
    before = await api.cursor()
    async with api.write() as batch:
        await batch.update(task, title="Same ", assignee=None)
        await batch.describe(task, "Text")
    assert await api.cursor() == before


async def test_deleting_leaves_a_tombstone_and_frees_dependants(api):
    first = await add(api, "First")
    await add(api, "Second", blocked_by=[first.id])
    await api.delete(first, "Mistake")
    assert titles(await api.ready()) == titles(await api.list(e.Task)) == ["Second"]
    assert (await api.get(first.id, deleted=True)).delete_reason == "Mistake"
    assert await api.dependencies.dependents(first.id) == []
    assert await code_of(api.update(first.id, title="Back")) == "NOT_FOUND"


async def test_messages_and_immutable_documents_never_change(api):
    body = await api.create(e.Document(content="Hello", immutable=True))
    message = await api.create(e.Message(channel_id="el-abc", sender="x", content_ref=body.id))
    assert await code_of(api.update(body, content="Bye")) == "IMMUTABLE"
    assert await code_of(api.update(message, tags=["a"])) == "IMMUTABLE"
    assert await code_of(api.delete(message)) == "IMMUTABLE"


async def test_ids_are_found_by_a_unique_prefix_in_any_case(api):
    await add(api, "One", id="el-abc111")
    await add(api, "Two", id="el-abc222")
    await add(api, "Three", id="el-1xyz33")
    assert (await api.get(" EL-ABC1 ")).title == (await api.get("abc1")).title == "One"
    assert await code_of(api.get("el-abc")) == "AMBIGUOUS_ID"
    assert await code_of(api.get("1")) == "NOT_FOUND"
    assert await code_of(api.get("el-abc111", e.Plan)) == "TYPE_MISMATCH"
    assert await code_of(api.get("%")) == "NOT_FOUND"


async def test_lists_filter_page_and_count(api):
    team = await api.create(e.Team(name="core", members=("el-ada",)))
    source = {"source": {"path": "src/a.py", "line": 3, "text": "TODO"}}
    first = await add(api, "Éclair", tags=("a", "b"), assignee=team.id, metadata=source)
    await add(api, "Second", tags=("ab",), assignee="el-ada", blocked_by=[first.id])
    await add(api, "Third", status="backlog")
    page = await api.list(e.Task, limit=1, offset=1)
    assert (titles(page), page.total) == (["Second"], 3)
    assert (await api.list(e.Task, offset=9)).total == 3
    assert titles(await api.list(e.Task, assignee="el-ada")) == ["Second", "Éclair"]
    assert titles(await api.list(e.Task, status="blocked")) == ["Second"]
    assert titles(await api.list(e.Task, status=["blocked", "backlog"])) == ["Third", "Second"]
    for only_first in ({"tags": ["a"]}, {"text": "éCL"}, {"source_path": "src/a.py"}):
        assert titles(await api.list(e.Task, **only_first)) == ["Éclair"]
    assert (
        titles(await api.complete("ÉCL")) == titles(await api.complete(first.id[:9])) == ["Éclair"]
    )
    assert msgspec.to_builtins(await api.counts()) == {
        "ready": 1,
        "blocked": 1,
        "byStatus": {"open": 2, "backlog": 1},
    }


async def test_a_write_sees_itself_while_others_see_nothing_until_it_ends(api):
    begun, looked = asyncio.Event(), asyncio.Event()

    async def bystander():
        await begun.wait()
        seen = titles(await api.ready())
        looked.set()
        return seen

    watching = asyncio.create_task(bystander())
    async with api.write():
        first = await add(api, "First")
        await add(api, "Second", blocked_by=[first.id])
        assert titles(await api.ready()) == ["First"]
        begun.set()
        await looked.wait()
    assert (await watching, titles(await api.ready())) == ([], ["First"])


async def test_a_failed_write_or_step_leaves_nothing(api):
    with pytest.raises(KeyError):
        async with api.write():
            await add(api, "Abandoned")
            raise KeyError
    async with api.write() as batch:
        await add(api, "Kept")
        half_made = batch.create_task(e.Task(title="Half"), "Text", blocked_by=["el-none"])
        assert await code_of(half_made) == "NOT_FOUND"
    assert titles(await api.list(e.Task)) == ["Kept"]
    assert (await api.list(e.Document)).total == 0


async def test_a_cancelled_write_gives_up_the_lock(api, repo):
    holding = asyncio.Event()

    async def stuck():
        async with api.write():
            await add(api, "Never")
            holding.set()
            await asyncio.Future()

    async with Quarry.open(repo) as second:
        holder = asyncio.create_task(stuck())
        await holding.wait()
        waiter = asyncio.create_task(add(second, "Gave up"))
        await asyncio.wait([waiter], timeout=0.05)
        for task in (waiter, holder):
            task.cancel()
            await asyncio.wait([task])
        await add(second, "Next")
    assert titles(await api.list(e.Task)) == ["Next"]


async def test_the_change_feed_tells_local_writes_from_imports(api, repo):
    start = await api.cursor()
    task, _ = await asyncio.gather(
        api.create(e.Task(title="A"), actor="ada"), api.create(e.Plan(title="B"), actor="bob")
    )
    await api.update(task, priority=1, merge_metadata={"a": {"b": 1}})
    append(elements_file(repo), plain("el-aaa"))
    feed = await api.changes(start)
    assert [(c.type, c.local, c.actor, c.created, sorted(c.fields)) for c in feed.items] == [
        ("task", True, "ada", True, []),
        ("plan", True, "bob", True, []),
        ("task", True, "el-0000", False, ["metadata", "priority"]),
        ("task", False, None, False, []),
    ]
    await api.rebuild()
    assert await api.changes(start) == feed
    assert (await api.changes(feed.cursor)).items == []


FRIDAY_NOON = datetime(2027, 1, 1, 12, tzinfo=timezone(timedelta(hours=2)))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("2027-01-31", "2027-01-30T22:00"),
        (" 2027/1/31 14:05 ", "2027-01-31T12:05"),
        ("2027-01-31t14:05:00z", "2027-01-31T14:05"),
        ("2027-01-31T14:05:00.000000-05:00", "2027-01-31T19:05"),
        ("20270131T140500Z", "2027-01-31T14:05"),
        ("Jan 31st, 2027 2:05 PM UTC", "2027-01-31T14:05"),
        ("31 August 2027 at 12am", "2027-08-30T22:00"),
        ("31.01.2027", "2027-01-30T22:00"),
        ("1/31/2027", "2027-01-30T22:00"),
        ("Tomorrow 9am", "2027-01-02T07:00"),
        ("friday", "2027-01-07T22:00"),
        ("in 90 minutes", "2027-01-01T11:30"),
        ("2w", "2027-01-15T10:00"),
    ],
)
def test_dates_are_read_as_people_type_them(typed, meant):
    assert parse_time(typed, relative_to=FRIDAY_NOON) == f"{meant}:00.000Z"


@pytest.mark.parametrize(
    "typed",
    ["3/4/2027", "27-01-31", "2027-02-30", "", "soon", "2027-01-31 13pm", "2027-01-31 9:00 EST"],
)
def test_ambiguous_or_impossible_dates_are_refused(typed):
    with pytest.raises(StoneforgeError, match="ambiguous" if typed == "3/4/2027" else "not a date"):
        parse_time(typed)
