"""Headless Neovim with no plugin, from a new TODO to a commit by the real Claude Code."""

import subprocess
import sys
from pathlib import Path

from tests.agents.driving import require_agent
from tests.agents.harness import model  # noqa: F401
from tests.agents.steps import Call, Shell, Write
from tests.support.manual import blocks
from tests.support.programs import require_program
from tests.support.repos import commit, git

USER = """
local wanted = { "Hand to an agent", "land when tests pass", "Commit the file", "Pause" }
local said = {}
vim.notify = function(text) table.insert(said, text) end
vim.api.nvim_echo = function(chunks) table.insert(said, chunks[1][1]) end
vim.ui.select = function(items, options, choose)
  for _, item in ipairs(items) do
    if options.format_item(item):find(wanted[1], 1, true) then
      print("chose: " .. table.remove(wanted, 1))
      return choose(item)
    end
  end
  error("not offered: " .. wanted[1])
end
local function wait(what, condition)
  assert(vim.wait(180000, condition, 50), what .. " never happened: " .. vim.inspect(said))
end

vim.cmd("filetype on | edit greet.py")
wait("attaching", function() return vim.lsp.get_clients({ bufnr = 0 })[1] end)
vim.cmd("normal! O# TODO: Add a farewell")
vim.cmd("write")
vim.lsp.buf.code_action()
wait("landing", function() return table.concat(said):find("Landed on main") end)

vim.lsp.get_clients()[1]:exec_cmd({ title = "", command = "stoneforge.board" })
local function text() return table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, false), "\\n") end
wait("the board", function() return text():find("Recently landed") end)
vim.lsp.get_clients()[1]:request("stoneforge/task/create", { title = "Wave" }, function() end)
wait("the board's update", function() return text():find("Wave") end)
print(table.concat(said, "\\n") .. "\\n" .. text())

local client = vim.lsp.get_clients()[1]
client:stop()
wait("stopping", function() return not vim.lsp.get_client_by_id(client.id) end)
"""
TEST = "import unittest, greet\nclass T(unittest.TestCase):\n  def test(self): greet.farewell()\n"


def test_a_todo_that_was_just_typed_lands(model, repo, tmp_path, monkeypatch):  # noqa: F811
    require_agent("claude-code")
    commit(repo, {"greet.py": "def hello():\n    pass\n", ".gitignore": "__pycache__\n"})
    commit(repo, {"Makefile": "test:\n\tpython -m unittest\n"})
    script = model.script(
        "Add a farewell",
        Write("test_greet.py", TEST),
        Shell("sed -i 's/# TODO.*/def farewell(): pass/' greet.py"),
        Shell("git add greet.py test_greet.py && git commit -m 'Say goodbye'"),
        Call("task_complete", summary="Added"),
    )
    [set_up] = blocks("editors.md", "lua")
    (tmp_path / "user.lua").write_text(set_up + USER)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")

    command = [require_program("nvim"), "--clean", "--headless", "-n", "-l", tmp_path / "user.lua"]
    done = subprocess.run(command, cwd=repo, capture_output=True, text=True, timeout=220)

    assert done.returncode == 0, done.stderr
    assert r"# TODO: Add a farewell\ndef hello" in script.requests[0].text
    subjects = git(repo, "log", "-2", "--format=%s").splitlines()
    assert subjects == ["Say goodbye", "Prepare for: Add a farewell"]
    assert (repo / "greet.py").read_text().startswith("def farewell")
    assert git(repo, "status", "--porcelain") == ""
    landed = git(repo, "rev-parse", "main")[:8]
    assert f"Landed on main as {landed}: Add a farewell" in done.stderr
    assert f"Add a farewell · {landed} on main" in done.stderr
    assert "make test" in (repo / ".stoneforge/config.yaml").read_text()
