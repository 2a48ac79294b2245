import json

import pytest

from stoneforge.operations.context import Context
from stoneforge.operations.roles import AGENTS, Caller, Role
from stoneforge.operations.table import all_operations
from stoneforge.operations.tools import call_tool, tools_for
from stoneforge.quarry.api import Quarry
from stoneforge.quarry.setup import initialize


@pytest.mark.parametrize("role", ["worker", "steward", "director"])
def test_an_agent_cannot_make_or_change_accepted_work(sf, repo, role):
    agent = sf.agent(role)
    task = sf.json("task create Accepted -d Text")
    id, waiting = task["id"], sf.id(f"task create Waiting --after {task['id']}")
    draft = sf.id("plan create Draft")
    sf("plan create Active --status active")
    sf.become(agent)
    proposal = sf.json("task create Idea --actor operator")
    assert (proposal["status"], proposal["createdBy"]) == ("backlog", agent)
    mine = proposal["id"]
    sf(f"update {mine} --title Better -d More")
    before = (repo / ".stoneforge/sync/elements.jsonl").read_text()
    for line in [
        f"task activate {mine}",
        f"update {mine} --status open",
        f"update {mine} --metadata '{{}}'",
        f"update {agent} --title boss",
        f"update {id} --title Other",
        f"task describe {id} Other",
        f"document update {task['descriptionRef']} --content Other",
        f"task close {id}",
        f"task defer {id}",
        f"task assign {id} {agent}",
        f"delete {id}",
        f"dependency remove {waiting} {id}",
        f"dependency add {id} {mine}",
        f"dependency add {mine} {draft} -t parent-child",
        f"dependency approve {id} {agent}",
        f"dependency satisfy {id} {agent}",
        f"plan activate {draft}",
        f"update {draft} --status active",
        f"plan add-task {draft} {id}",
        f"plan add-task Active {mine}",
        "plan create Now --status active",
        "workflow create any",
        "entity register friend",
        "inbox operator",
        "config set sandbox.enabled false",
        "config edit",
        "identity mode soft",
        "identity keygen",
        "init",
        "sync",
        "import",
        "export -o out",
        f"purge {id}",
    ]:
        assert "may not" in sf.fails(5, line), line
    assert (repo / ".stoneforge/sync/elements.jsonl").read_text() == before
    assert sf.ids("ready") == [id]


def test_a_director_drafts_and_loses_the_pen_on_activation(sf):
    director, worker = sf.agent("director"), sf.agent("worker")
    sf.become(director)
    sf("plan create Goal")
    first, spare = sf.id("task create First --plan Goal"), sf.id("task create Spare --plan Goal")
    second = sf.id("task create Second")
    sf(f"plan add-task Goal {second}")
    sf(f"dependency add {second} {first}")
    sf(f"delete {spare}")
    assert sf.ids("ready") == []
    sf.become(worker)
    sf.fails(5, f"update {first} --title Mine")
    sf.fails(5, "task create Extra --plan Goal")
    sf.become(None)
    sf("plan activate Goal")
    sf.become(director)
    sf.fails(5, f"update {first} --title Changed")
    assert sf.json("task create Extra --plan Goal")["status"] == "backlog"
    assert (sf.ids("ready"), sf.ids("blocked")) == ([first], [second])


@pytest.mark.parametrize("id", ["el-nobody", "el-0000"])
def test_an_id_that_is_no_agents_can_only_read(sf, id):
    task = sf.id("task create One")
    sf.become(id)
    assert sf.ids("task list") == [task]
    for line in ("task create Two", f"close {task}", "message send --to operator Hi"):
        assert "SF_ENTITY_ID" in sf.fails(5, line)


def test_tool_lists_are_short_described_and_self_contained():
    for role in (*AGENTS, Role.HUMAN):
        tools = tools_for(role)
        assert {"show", "search", "task_create", "message_send"} <= {tool.name for tool in tools}
        assert not {"task_close", "task_approve", "trust", "purge"} & {tool.name for tool in tools}
        for tool in tools:
            assert "$ref" not in json.dumps(tool.input_schema)
            assert all(each.get("description") for each in tool.input_schema["properties"].values())
            assert "file" not in tool.input_schema["properties"]
    assert len(tools_for(Role.WORKER)) <= 16
    assert tools_for(Role.GUEST) == []
    assert all(operation.description for operation in all_operations())


async def test_a_tool_answers_in_json_or_says_what_to_mend(repo):
    await initialize(repo)
    async with Quarry.open(repo) as api:
        ctx = Context(api, Caller(Role.WORKER, "el-work"))
        made = await call_tool(ctx, "task_create", {"title": "A", "priority": "2", "plan": None})
        assert json.loads(made.text)["priority"] == 2
        assert json.loads((await call_tool(ctx, "task_list", None)).text)["total"] == 1
        for name, arguments, says in [
            ("task_create", {"titel": "A"}, "Did you mean title?"),
            ("task_create", {}, "title"),
            ("task_create", {"title": "A", "priority": 9}, "priority"),
            ("task_close", {"id": "x"}, "no tool"),
        ]:
            result = await call_tool(ctx, name, arguments)
            assert result.is_error and says in result.text
