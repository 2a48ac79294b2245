"""The Neovim plugin as it arrives: installing it, starting with it, and its manual."""

import re
import shutil
import subprocess

from tests.editors.neovim import PLUGIN, neovim
from tests.support.programs import require_program
from tests.support.repos import git, make_repo

HELP = (PLUGIN / "doc/stoneforge.txt").read_text(encoding="utf-8")


def test_the_vim_pack_lines_work_and_a_missing_sf_is_explained(repo, tmp_path, home):
    source = make_repo(tmp_path / "source", {"pyproject.toml": ""})
    shutil.copytree(PLUGIN, source / "editors/nvim")
    git(source, "add", ".")
    git(source, "commit", "-qm", "Add the plugin")
    page = (PLUGIN.parents[1] / "docs/neovim.md").read_text(encoding="utf-8")
    lines = re.search(r"```lua\n(vim\.pack.*?)```", page, re.S)[1].replace(
        "REPOSITORY", str(source)
    )
    agreeing = "vim.fn.confirm = function() return 1 end\n"

    with neovim(repo, plugin=False, init=agreeing + lines, size=(250, 40)) as nvim:
        nvim.command("help stoneforge")
        nvim.see("A working day")
        nvim.lua("vim.env.PATH = ...", str(home))
        nvim.command("Stoneforge")
        clone = home / ".local/share/nvim/site/pack/core/opt/stoneforge"
        nvim.see(f"`sf` was not found. Install it with: uv tool install '{clone}'")


def test_outside_a_workspace_nothing_starts_and_no_key_is_taken(repo):
    with neovim(repo, "README.md") as nvim:
        nvim.until("package.loaded['stoneforge.autostart'] ~= nil")
        loaded = nvim.lua("return vim.tbl_keys(package.loaded)")
        ours = {name for name in loaded if name.startswith("stoneforge")}
        assert ours == {"stoneforge.autostart", "stoneforge.root"}
        assert "vim.lsp" not in loaded
        maps = nvim.lua(
            "return vim.tbl_map(function(map) return { map.lhs, map.desc or '' } end,"
            " vim.api.nvim_get_keymap(''))"
        )
        taken = [keys for keys, about in maps if about.startswith("Stoneforge")]
        assert taken and all(keys.startswith("<Plug>(stoneforge-") for keys in taken)

        nvim.keys(":Stoneforge inb<Tab><CR>")
        nvim.see("Nothing is set up here yet. Run :Stoneforge setup")
    assert not (repo / ".stoneforge").exists()


def test_the_help_is_complete_and_its_tags_are_current(repo, tmp_path):
    with neovim(repo) as nvim:
        subcommands = nvim.lua("return vim.fn.getcompletion('Stoneforge ', 'cmdline')")
        links = nvim.lua("return require('stoneforge.ui.highlights').LINKS")
    assert subcommands == sorted(re.findall(r"(?m)^  `([a-z]{3,})`", HELP))
    assert links == dict(re.findall(r"(?m)^  (Stoneforge\w+) +(\S+)", HELP))
    source = "".join(path.read_text(encoding="utf-8") for path in PLUGIN.rglob("*.lua"))
    keys = re.findall(r'\{ "(\S+)", "([a-z_]+)", "[A-Z]', source)
    assert len(keys) > 20
    for key, name in keys:
        assert re.search(rf"(?m)^  `{re.escape(key)}` .* {name}$", HELP), key

    copy = shutil.copytree(PLUGIN / "doc", tmp_path / "doc")
    command = [require_program("nvim"), "--clean", "--headless", f"+helptags {copy}", "+quit"]
    subprocess.run(command, check=True)
    assert (copy / "tags").read_text() == (PLUGIN / "doc/tags").read_text()


def test_another_program_named_sf_is_told_apart(repo, tmp_path):
    other = tmp_path / "sf"
    other.write_text("#!/bin/sh\necho 'A sales tool' >&2\nexit 2\n")
    other.chmod(0o755)
    init = f"vim.lsp.config('stoneforge', {{ cmd = {{ '{other}', 'lsp' }} }})"
    with neovim(repo, init=init) as nvim:
        nvim.command("Stoneforge setup")
        nvim.see("The server did not start. See :checkhealth stoneforge")
        nvim.command("checkhealth stoneforge")
        nvim.until(lambda: "is not Stoneforge's `sf`" in nvim.text())
        assert "Install it with: uv tool install" in nvim.text()
