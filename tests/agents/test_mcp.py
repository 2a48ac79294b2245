"""`sf mcp`, as the official client sees it."""

import contextlib
import json
import os
import shlex

from mcp import ClientSession, StdioServerParameters, stdio_client

from stoneforge.quarry.setup import initialize
from tests.support.team import SF


@contextlib.asynccontextmanager
async def client(cwd, argv=(*SF, "mcp"), **env):
    server = StdioServerParameters(
        command=argv[0], args=list(argv[1:]), cwd=cwd, env={**os.environ, **env}
    )
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        yield session


async def names(session):
    return {tool.name for tool in (await session.list_tools()).tools}


async def call(session, name, **arguments):
    result = await session.call_tool(name, arguments)
    return result.content[0].text if result.is_error else json.loads(result.content[0].text)


async def test_the_users_agent_keeps_tasks_even_if_started_before_the_workspace(repo):
    async with client(repo) as session:
        assert {"task_create", "task_list", "show", "dependency_add"} <= await names(session)
        assert "sf init" in await call(session, "task_list")
        await initialize(repo, local=True)

        created = await call(session, "task_create", title="Mend the roof ☂")

        listed = await call(session, "task_list")
        assert [(t["id"], t["title"]) for t in listed["items"]] == [
            (created["id"], "Mend the roof ☂")
        ]
        assert "title" in await call(session, "task_create", title=7)


async def test_the_users_agent_cannot_approve_trust_or_land(team):
    await team.configure(merge={"require_approval": True})
    id, before = await team.add("Waits for review"), team.git("rev-parse", "main")
    async with team.running(), client(team.repo) as session:
        await team.needs("review")
        forbidden = "task_approve task_merge task_accept trust permission_allow config_set"
        assert not await names(session) & set(forbidden.split())
        for name in [*forbidden.split(), "review_endorse"]:
            assert "has no tool" in await call(session, name, id=id)
        await call(session, "task_complete", id=id)
        await team.at_rest()
    assert team.git("rev-parse", "main") == before


async def test_under_a_worker_it_has_that_workers_tools_though_its_environment_is_bare(team):
    id = await team.add("Slow", "echo work > work.txt; env > $SCRATCH/env; gate working")
    async with team.running():
        await team.reached("working")
        lines = (team.scratch / "env").read_text().splitlines()
        identity = dict(line.split("=", 1) for line in lines if line.startswith("SF_"))
        bare = " ".join(f"-u {name}" for name in identity)
        argv = ("sh", "-c", f"env {bare} {shlex.join(SF)} mcp; exit")
        async with client(team.repo, argv, **identity) as session:
            assert "task_ask" in await names(session) and "delete" not in await names(session)
            found = await call(session, "task_create", title="Found on the way")
            assert (found["status"], found["createdBy"]) == ("backlog", identity["SF_ENTITY_ID"])
            await call(session, "task_complete", summary="Through MCP.")
        assert (await team.job(id)).report.summary == "Through MCP."
        team.open("working")
        await team.landed(id)
