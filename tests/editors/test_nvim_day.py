"""A working day in Neovim, with the real Claude Code and a scripted model."""

import re
import threading

from tests.agents.driving import require_agent
from tests.agents.harness import model  # noqa: F401
from tests.agents.steps import Call, Say, Shell, Write
from tests.editors.neovim import neovim
from tests.support.repos import git, make_repo

INIT = """
vim.o.statusline = "%t %= %{v:lua.require'stoneforge'.statusline()} "
_G.events = {}
local seen = {}
vim.api.nvim_create_autocmd("User", {
  pattern = { "StoneforgeAttention", "StoneforgeLanded" },
  callback = function(event)
    local what = event.data.item or { kind = "landed", id = event.data.id }
    if not seen[what.id] then
      seen[what.id] = true
      table.insert(events, what.kind)
    end
  end,
})
"""

GREETING = 'def greet(name):\n    """Say hello."""\n    return f"Hello, {name}"\n'


def drafted(title):
    def step(request):
        plan = re.search(r"draft plan (el-\w+)", request.text)[1]
        return Call("task_create", title=title, description="In greet.py.", plan=plan)

    return step


def test_from_set_up_to_landed(model, tmp_path, home):  # noqa: F811
    require_agent("claude-code")
    files = {"app.py": "print('hi')\n", "Makefile": "test:\n\tpython3 app.py\n"}
    repo = make_repo(tmp_path / "shop", files)
    watching, outside = threading.Event(), home / "outside"

    def once_watched(request):
        watching.wait(120)
        return Shell(f"touch {outside}", escalate=True)

    model.script(
        "Welcome our customers",
        drafted("Add a greeting"),
        drafted("Add a jingle"),
        Say("I drafted **two** tasks."),
    )
    worker = model.script(
        "Add a warm greeting",
        Write("greet.py", GREETING),
        once_watched,
        Call("task_complete", summary="Greets by name"),
        Say("That is all."),
        Shell("sed -i 's/Hello/Welcome/' greet.py"),
        Call("task_complete", summary="Welcomes by name"),
    )

    with neovim(repo, "app.py", init=INIT) as nvim:
        nvim.command("Stoneforge setup")
        nvim.see("make test", "1  Trust, and review each change")
        nvim.keys("1")
        nvim.see("Ready.")

        nvim.command("Stoneforge plan")
        nvim.see("Goal for the director")
        nvim.keys("Welcome our customers<C-s>")
        nvim.see("I drafted two tasks.", "1 needs you")

        nvim.command("Stoneforge next")
        nvim.see("- [ ] Add a greeting", "- [ ] Add a jingle")
        nvim.command("%s/Add a greeting/Add a warm greeting/ | g/jingle/.,+1d")
        nvim.keys("\\d")
        nvim.see("Handed 1 task")

        nvim.command("Stoneforge")
        nvim.see("Working (1)", "Add a warm greeting · worker-1", "Write greet.py")
        nvim.go_to("Add a warm greeting")
        nvim.keys("s")
        nvim.see("Session", "Write greet.py")
        watching.set()
        nvim.see("The agent asks to run without a sandbox")
        nvim.keys("<CR>")
        nvim.see("1  Allow once")
        assert not outside.exists()
        nvim.keys("1")
        nvim.see("That is all.")
        assert outside.exists()

        nvim.until("vim.list_contains(events, 'review')")
        nvim.command("Stoneforge next")
        nvim.see("Tests passed", 'return f"Hello, {name}"')
        assert nvim.lua("return vim.wo.diff")
        nvim.keys("3Gc")
        nvim.see("Comment on greet.py:3")
        nvim.keys("Say welcome instead<Esc>:w<CR>")
        nvim.see("┃ Say welcome instead")
        nvim.keys("R")
        nvim.see("Request changes:")
        nvim.keys("<C-s>")
        nvim.until("#events == 4")
        told = "\n".join(worker.requests[-1].said)
        assert re.search(r"greet\.py\D+3\b.*Say welcome instead", told, re.S)

        nvim.command("Stoneforge next")
        nvim.see("round 2", 'return f"Welcome, {name}"')
        assert "greet.py" not in git(repo, "ls-tree", "main")
        nvim.keys("A")
        nvim.until("#events == 5")
        nvim.until("vim.fn.tabpagenr('$') == 1")
        nvim.keys("-")
        nvim.see("Recently landed", "Nothing needs you")
        events = ["plan", "permission", "review", "review", "landed"]
        assert nvim.lua("return events") == events
        assert nvim.lua("return vim.v.errmsg") == ""

    assert (repo / "greet.py").read_text() == GREETING.replace("Hello", "Welcome")
    assert "Stoneforge-Task: el-" in git(repo, "log", "-1", "--format=%B", "main")
    assert git(repo, "status", "--porcelain") == ""
