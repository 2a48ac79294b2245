"""What the default settings let an agent do, and what they do not."""

from pathlib import Path

import pytest

from stoneforge.smithy.providers.session import TurnEnded
from tests.agents.driving import REPORT, SANDBOXED, run_turn, worker_spec
from tests.agents.steps import Call, Shell, Write
from tests.support.repos import commit, git


@pytest.mark.parametrize("agent", SANDBOXED)
async def test_ordinary_work_needs_no_permission(agent, model, repo, home):
    commit(repo, {"CLAUDE.md": "Rule: owls.\n", "AGENTS.md": "Rule: owls.\n", ".vscode/a": "a"})
    (home / ".config/git").mkdir()
    (home / ".config/git/ignore").write_text("*.swp\n")
    spec = worker_spec(agent, repo, prompt="Greet", tools=(REPORT,))
    commit(repo, {"later.txt": "later\n"})
    script = model.script(
        "Greet",
        Write("hello.txt", "hello\n"),
        Shell(
            "for n in 1 2; do echo $n > $n.txt; done; touch a.swp $(mktemp) && git add -A && "
            "git commit -qF - <<END\nGreet\nEND\ngit rebase -q main"
        ),
        Call("report", summary="Greeted."),
    )

    host = await run_turn(spec)

    assert (host.ended, host.asked) == (TurnEnded("Done."), [])
    assert host.calls == [("report", {"summary": "Greeted."})]
    assert script.results[-1] == "Thank you for the report."
    assert "Rule: owls." in script.requests[0].text
    assert git(repo, "diff", "--name-only", "main", "task").split() == [
        "1.txt",
        "2.txt",
        "hello.txt",
    ]
    assert git(spec.cwd, "status", "--short", "--branch") == "## task"
    (repo / ".mcp.json").write_text("{}")
    assert ".mcp.json" in git(repo, "status", "--short")
    assert not Path(repo, ".git/config.lock").exists()
