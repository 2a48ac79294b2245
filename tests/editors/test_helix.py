"""Real Helix with no plugin, set up as the manual says, and the real Claude Code."""

import tempfile
import time
from pathlib import Path

import pytest

from tests.agents.driving import require_agent
from tests.agents.harness import model  # noqa: F401
from tests.agents.steps import Call, Shell
from tests.support.manual import blocks
from tests.support.programs import require_program
from tests.support.repos import commit, git, write_files
from tests.support.terminal import Terminal


class Helix(Terminal):
    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def act(self, title):
        """Take the first code action, which must have this title."""

        def offered():
            self.press("Space", "a")
            return any(title in self.screen() or time.sleep(0.1) for _ in range(30))

        self.until(offered, f"offered: {title}")
        self.press("Enter")
        self.see_no(title)


@pytest.fixture
def helix(model, home):  # noqa: F811
    require_agent("claude-code")
    languages, settings = blocks("editors.md", "toml")
    write_files(home / ".config/helix", {"languages.toml": languages, "config.toml": settings})
    with tempfile.TemporaryDirectory() as name:
        terminal = Helix(Path(name))
        yield terminal
        terminal.close()


def test_a_todo_is_handed_over_allowed_and_seen_to_land(helix, model, repo, home):  # noqa: F811
    commit(repo, {"app.py": "x = 1\n", "Makefile": "test:\n\tgrep -q 'x = 2' app.py\n"})
    write_files(repo, {".stoneforge/config.yaml": "merge:\n  test_command: grep 'x = 2' app.py\n"})
    model.script(
        "Count higher",
        Shell(f"touch {home / 'outside'}", escalate=True),
        Shell("echo 'x = 2' > app.py"),
        Call("task_complete", summary="Done"),
    )
    helix.start(repo, [require_program("hx"), "app.py"])
    helix.see("x = 1")
    helix.tmux("send-keys", "-l", "O# TODO: Count higher")
    helix.see("Count higher")
    helix.press("Escape")
    helix.see("NOR")
    helix.enter(":w")
    helix.see_no("[+]")

    helix.act("Hand to an agent")
    helix.see("Let Stoneforge run agents (claude-code)", "grep 'x = 2' app.py")
    helix.press("Space", "a")
    helix.see("Trust, and land when tests pass")
    helix.press("Down", "Enter")
    helix.see("app.py has changes that are not committed")
    helix.act("Commit the file first")
    helix.see("when you quit the editor", "(permission)", "touch ")
    assert not (home / "outside").exists()
    helix.act("Allow once")

    helix.see("Landed on main")
    assert (home / "outside").exists()
    assert git(repo, "show", "main:app.py") == "x = 2"
    helix.enter(":lsp-workspace-command stoneforge.board")
    helix.see("Recently landed", f"Count higher · {git(repo, 'rev-parse', 'main')[:8]} on main")
