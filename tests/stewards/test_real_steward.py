"""A round on the real Claude Code, against a scripted model."""

from tests.agents.driving import require_agent
from tests.agents.harness import model  # noqa: F401
from tests.agents.steps import Call
from tests.support.repos import write_files
from tests.support.team import open_team


async def test_an_override_reaches_the_model_and_its_finding_goes_to_the_backlog(
    model,  # noqa: F811
    repo,
    tmp_path,
):
    require_agent("claude-code")
    script = model.script(
        "Round of scribe", Call("task_create", title="Dead link"), Call("task_complete")
    )
    async with open_team(repo, tmp_path / "scratch") as team:
        await team.call(
            "agent.register", name="scribe", role="steward", focus="docs", trigger=["task_created"]
        )
        await team.configure(provider="claude-code")
        override = "Mind the wiki. Report faults with sf task create."
        write_files(repo, {".stoneforge/prompts/steward-docs.md": override})
        async with team.running():
            id = (await team.call("steward.run", id="scribe")).id
            await team.at_rest()

        sent = script.requests[0].text
        assert override in sent and "`sf task create`: `task_create`" in sent
        assert (await team.task(id)).close_reason == "Nothing to change"
        assert [task.title for task in (await team.call("task.backlog")).items] == ["Dead link"]
        assert (await team.call("steward.list")).items[0].pending == 0
        assert (await team.call("metrics")).total.spend.tokens > 0
