"""From a goal to landed work, with a real director and real workers."""

import json
import re

from tests.agents.driving import require_agent
from tests.agents.steps import Call, Say, Shell, Write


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
