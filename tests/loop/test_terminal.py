"""A day's work in a real terminal, with the real Claude Code."""

import json
import re
import subprocess

from tests.agents.driving import require_agent
from tests.agents.harness import model  # noqa: F401
from tests.agents.steps import Call, Say, Shell, Write
from tests.support.repos import git, make_repo
from tests.support.team import SF
from tests.support.terminal import shell


def test_from_a_goal_to_a_landed_commit(model, tmp_path, home):  # noqa: F811
    require_agent("claude-code")
    repo = make_repo(tmp_path / "project", {"Makefile": "test:\n\tgrep hello hi.txt\n"})

    def add_task(request):
        plan = re.search(r"draft plan (el-\w+)", request.text)[1]
        return Call("task_create", title="Add a greeting", plan=plan)

    model.script("Be polite", add_task, Say("One task will do."), Say("Because it is small."))
    model.script(
        "Add a greeting",
        Write("hi.txt", "hello\n"),
        Shell(f"touch {home / 'denied'}", escalate=True),
        Shell(f"touch {home / 'outside'}", escalate=True),
        Call("task_complete", summary="It greets."),
    )

    def sf(*args):
        return subprocess.run([*SF, *args], cwd=repo, capture_output=True, check=True).stdout

    with shell(repo, (100, 50)) as terminal:

        def run(line, *expected):
            terminal.enter(f"clear; {line}; echo Exit $?")
            terminal.see(*expected)

        run("sf plan draft 'Be polite'", "make test", "1. Trust, and review each change")
        terminal.enter("1")
        terminal.see("One task will do.", "Add a greeting", "Exit 0")
        plan = re.search(r"sf plan start (el-\w+)", terminal.screen())[1]
        run("sf director ask 'Why one?'", "Because it is small.", "Exit 0")
        run(f"sf plan activate {plan} && sf run", "Hand 1 open task to agents?")
        terminal.enter("y")
        terminal.see("asks to run without a sandbox: touch", "1. Allow once")
        (asked,) = json.loads(sf("permission", "list", "--json"))["data"]
        sf("permission", "deny", asked["id"])
        terminal.see("Answered elsewhere.", "outside)\n  3. Deny")
        terminal.enter("1")
        terminal.see("Landed 0 of 1 task", "[review]", "Exit 1")
        assert (home / "outside").exists() and not (home / "denied").exists()
        assert terminal.screen().count("Choose 1 to 4") == 2
        task = re.search(r"\[review\] (el-\w+)", terminal.screen())[1]
        run(f"sf agent stream {task}", "* Write hi.txt", "-- Allowed", "Exit 0")
        run("sf status", "Needs you (1)", f"sf task approve {task}", "Exit 0")
        run(f"sf task open {task} --shell", f"{task} is yours")
        terminal.enter("echo by hand > mine.txt; exit")
        terminal.see("To test and land it", "Exit 0")
        run(f"sf task complete {task}; sf run --resume", "[review]", "Exit 1")
        run(f"sf task approve {task}; sf run --resume; sf status", "Landed since", "Exit 0")

    assert git(repo, "show", "main:hi.txt", "main:mine.txt") == "hello\nby hand"
    assert git(repo, "status", "--porcelain") == ""
