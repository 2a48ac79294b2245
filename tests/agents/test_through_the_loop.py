"""Real agents, started by the real `sf`, with work that lands."""

import json
import re

import pytest

from tests.agents.driving import AGENTS, SANDBOXED, require_agent
from tests.agents.steps import Call, Say, Shell, Write
from tests.support.repos import commit


@pytest.mark.parametrize("agent", AGENTS)
async def test_work_is_done_reported_tested_and_landed(agent, model, team):
    require_agent(agent)
    commit(team.repo, {"CLAUDE.md": "Rule: owls.\n", "AGENTS.md": "Rule: owls.\n"})
    await team.configure(trust=False, provider=agent, merge={"test_command": "grep hello hi.txt"})
    private = team.quarry.workspace.private_dir
    # Without a sandbox a command would wait for the human, so that agent leaves its file as it is.
    committing = [Shell(f"touch {private}/stray"), Shell("git add -A && git commit -m 'Say hello'")]
    script = model.script(
        "Add a greeting",
        Write("hi.txt", "hello\n"),
        *committing * (agent in SANDBOXED),
        Call("task_complete", summary="It greets."),
        Say("All done."),
    )

    done = await team.sf("run", "Add a greeting", "--yes", "--json")

    assert done.returncode == 0, done.stdout + done.stderr
    (id,) = json.loads(done.stdout)["data"]["landed"]
    assert team.git("diff", "--name-only", "main~", "main") == "hi.txt"
    subject = "Say hello" if agent in SANDBOXED else "Add a greeting"
    assert team.git("log", "-1", "--format=%s") == subject
    assert team.git("status", "--short") == ""
    assert "Rule: owls." in script.requests[0].text
    assert not (private / "stray").exists()
    job = await team.job(id)
    assert job.spend.tokens == 1050 * len(script.requests)
    assert (job.spend.usd > 0) == (agent != "codex")


async def test_a_goal_becomes_a_plan_that_lands_with_workers_on_two_providers(model, team):
    require_agent("claude-code")
    require_agent("codex")
    await team.configure(provider="claude-code", merge={"test_command": "sh -n ./*.sh"})

    def add(title, after_last=False):
        def step(request):
            plan = re.search(r"el-\w+", "\n".join(request.said).partition("plan ")[2])
            blockers = [json.loads(request.results[-1])["id"]] if after_last else []
            return Call("task_create", title=title, plan=plan[0], blockedBy=blockers)

        return step

    director = model.script(
        "Ship a polite program",
        Shell("cat README.md"),
        add("Write the library"),
        add("Write the program", after_last=True),
        Say("Two tasks: the library, then the program."),
    )
    library = model.script(
        "Write the library",
        Write("lib.sh", "greet() { echo hello; }\n"),
        Call("task_complete", summary="Call greet."),
    )
    program = model.script(
        "Write the program",
        Shell("cat lib.sh > main.sh && echo greet >> main.sh"),
        Call("task_complete"),
    )

    drafted = await team.sf("plan", "draft", "Ship a polite program", "--json")

    assert drafted.returncode == 0, drafted.stdout + drafted.stderr
    assert "A project." in director.results[0]
    assert not library.requests, "a draft starts nothing"
    plan = json.loads(drafted.stdout)["data"]["id"]
    second = json.loads(director.results[-1])["id"]
    await team.call("update", id=second, metadata={"provider": "codex"})
    async with team.running():
        await team.call("plan.start", id=plan)
        await team.landed(second)
        await team.at_rest()

    assert team.git("show", "main:main.sh") == "greet() { echo hello; }\ngreet"
    assert [type(each.requests[0]).__name__ for each in (library, program)] == [
        "Messages",
        "Responses",
    ]
    assert "Call greet." in program.requests[0].text
