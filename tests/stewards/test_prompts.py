import re

import pytest

from stoneforge.operations.roles import Role
from stoneforge.operations.tools import tools_for
from stoneforge.smithy.prompts import role_prompt, triage_prompt
from stoneforge.smithy.roles import Agent, AgentRole, StewardFocus, WorkerMode
from stoneforge.storage.workspace import locate
from tests.support.repos import write_files

WORKER = Agent(id="", name="", agent_role=AgentRole.WORKER)
STEWARDS = {
    focus: Agent(id="", name="", agent_role=AgentRole.STEWARD, steward_focus=focus)
    for focus in StewardFocus
}
OTHERS = (
    Agent(id="", name="", agent_role=AgentRole.DIRECTOR),
    Agent(id="", name="", agent_role=AgentRole.WORKER, worker_mode=WorkerMode.PERSISTENT),
)


@pytest.fixture
def override(repo):
    def write(name, text):
        write_files(repo, {f".stoneforge/prompts/{name}.md": text})
        return locate(repo)

    return write


def tools(agent):
    return {tool.name for tool in tools_for(Role(agent.agent_role))}


def test_built_in_prompts_name_only_tools_that_their_role_has(repo):
    workspace = locate(repo)
    for agent in (WORKER, *OTHERS, *STEWARDS.values()):
        text = role_prompt(workspace, agent, "main", tools(agent)) + triage_prompt(workspace, "")
        named = set(re.findall(r"`([a-z]+_[a-z_]+)`", text))
        assert named and named <= tools(agent), agent.kind


def test_a_steward_gets_the_base_and_its_focus_and_either_can_be_replaced(override):
    workspace = override("steward-docs", "Mind the wiki of {{baseBranch}}.")
    docs = role_prompt(workspace, STEWARDS["docs"], "trunk", ())
    assert docs.startswith("You are a steward") and docs.endswith("Mind the wiki of trunk.")

    override("steward-base", "Be gentle.")
    assert role_prompt(workspace, STEWARDS["custom"], "trunk", ()) == "Be gentle."


def test_upstreams_commands_are_matched_with_the_roles_own_tools(override):
    text = "sf todo; sf inbox me; sf document search x; sf task merge el-1; sf show el-1"
    override("worker", text)
    override("message-triage", "Answer with `sf message reply`. {{MESSAGES}}")
    workspace = override("steward-merge", text)

    def told(agent):
        prompt = role_prompt(workspace, agent, "main", tools(agent))
        return dict(re.findall(r"^- `sf (.*?)`: `?([\w ]+)", prompt, re.MULTILINE))

    shared = {"todo": "task_list", "inbox": "inbox_list", "document search": "search"}
    shared |= {"show": "show", "message reply": "message_send"}
    assert told(WORKER) == shared | {"task merge": "not yours to do"}
    assert told(STEWARDS["merge"]) == shared | {"task merge": "review_endorse"}


def test_a_triage_prompt_with_no_place_for_the_messages_still_gets_them(override):
    assert triage_prompt(override("message-triage", "Be brief."), "Hello") == "Be brief.\n\nHello"
