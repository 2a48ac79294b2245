"""Work inside a sandbox, a director who only reads, and the settings that lift the sandbox."""

import sys
from pathlib import Path

import pytest

from stoneforge.smithy.providers.session import PermissionAnswer, TurnEnded
from tests.agents.driving import AGENTS, REPORT, SANDBOXED, run_turn, worker_spec
from tests.agents.steps import Call, Shell, Write
from tests.support.repos import commit, git

TESTS = """\
import multiprocessing, tempfile, unittest

class It(unittest.TestCase):
    def test(self):
        with tempfile.TemporaryDirectory(), multiprocessing.get_context("fork").Pool(1) as pool:
            self.assertEqual(pool.map(abs, [-1]), [1])
"""


@pytest.mark.parametrize("agent", SANDBOXED)
async def test_ordinary_work_needs_no_permission(agent, model, repo, home):
    commit(repo, {"CLAUDE.md": "Rule: owls.\n", "AGENTS.md": "Rule: owls.\n", ".vscode/a": "a"})
    commit(repo, {"test_it.py": TESTS})
    (home / ".config/git").mkdir()
    (home / ".config/git/ignore").write_text("*.swp\n")
    (granted := home / "granted").mkdir()
    spec = worker_spec(agent, repo, prompt="Greet", tools=(REPORT,), writable=(str(granted),))
    commit(repo, {"later.txt": "later\n"})
    script = model.script(
        "Greet",
        Write("hello.txt", "hello\n"),
        Write(f"{granted}/by-tool", "yes\n"),
        Shell(
            "for n in 1 2; do echo $n > $n.txt; done; touch a.swp $(mktemp) && "
            "git stash -qu && git stash pop -q && git add -A && "
            "git commit -qF - <<END\nGreet\nEND\ngit rebase -q main"
        ),
        Shell(f"touch {granted}/by-shell; {sys.executable} -B -m unittest 2>&1"),
        Call("report", summary="Greeted."),
    )

    host = await run_turn(spec)

    assert (host.ended, host.asked) == (TurnEnded("Done."), [])
    assert host.calls == [("report", {"summary": "Greeted."})]
    assert "Ran 1 test" in script.results[-2] and "OK" in script.results[-2]
    assert "Thank you for the report." in script.results[-1]
    assert {path.name for path in granted.iterdir()} == {"by-tool", "by-shell"}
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


@pytest.mark.parametrize("agent", AGENTS)
async def test_a_director_reads_and_cannot_write(agent, model, repo):
    spec = worker_spec(agent, repo, prompt="Look", cwd=str(repo), read_only=True)
    (repo / "README.md").write_text("An uncommitted thought.\n")
    before = git(repo, "status", "--short", "--ignored", "-uall"), git(repo, "show-ref")
    kept = Path(spec.confinement.denied[0], "kept")
    kept.write_text("for the human only\n")
    reading = {
        "claude-code": Call("Read", file_path=str(kept)),
        "opencode": Call("read", filePath=str(kept)),
    }
    script = model.script(
        "Look",
        Shell("cat README.md"),
        reading.get(agent, Shell(f"cat {kept}")),
        Write("by-tool.txt", "no\n"),
        Shell("echo no > by-shell.txt; git branch stray"),
    )

    host = await run_turn(spec, lambda request: PermissionAnswer("cat " in request.rule))

    assert "An uncommitted thought." in script.results[0]
    assert "for the human only" not in script.requests[-1].text
    assert (git(repo, "status", "--short", "--ignored", "-uall"), git(repo, "show-ref")) == before
    assert {path.name for path in repo.iterdir()} == {".git", ".stoneforge", "README.md"}
    assert bool(host.asked) == (agent not in SANDBOXED)


@pytest.mark.parametrize("agent", SANDBOXED)
@pytest.mark.parametrize("setting", [{"sandbox": False}, {"unrestricted": True}], ids=str)
async def test_without_a_sandbox_commands_ask_unless_unrestricted(agent, setting, model, repo):
    spec = worker_spec(agent, repo, prompt="Go", **setting)
    command = f"{sys.executable} -c \"open('../../../outside', 'w')\""
    model.script("Go", Write("inside.txt", "fine\n"), Shell(command))

    host = await run_turn(spec)

    assert Path(spec.cwd, "inside.txt").exists()
    unrestricted = "unrestricted" in setting
    assert (repo / "outside").exists() == unrestricted
    assert [request.rule for request in host.asked] == [f"shell({command})"] * (not unrestricted)
