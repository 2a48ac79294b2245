"""Real Neovim in a terminal of its own, driven by keys and read from its screen.

with neovim(repo, "app.py") as nvim:
    nvim.command("Stoneforge board")
    nvim.see("Nothing needs you")
"""

import contextlib
import re
import socket
import tempfile
from pathlib import Path

import msgspec

from tests.support.programs import require_program
from tests.support.terminal import TIMEOUT, Terminal

PLUGIN = Path(__file__).parents[2] / "editors/nvim"


class Neovim(Terminal):
    def __init__(self, folder):
        super().__init__(folder)
        self._connection = socket.socket(socket.AF_UNIX)
        self._connection.settimeout(TIMEOUT)

    def connect(self):
        self.until(lambda: self._connection.connect_ex(str(self.folder / "nvim")) == 0)
        self.until("vim.v.vim_did_enter == 1")

    def request(self, method, *args):
        self._connection.sendall(msgspec.msgpack.encode([0, 0, method, args]))
        received = b""
        while True:
            try:
                more = self._connection.recv(1 << 20)
            except TimeoutError:
                raise AssertionError(f"Neovim does not answer:\n{self.screen()}") from None
            assert more, "Neovim has exited"
            received += more
            with contextlib.suppress(msgspec.DecodeError):  # Not all here yet.
                _, _, error, result = msgspec.msgpack.decode(received)
                assert error is None, error[1]
                return result

    def lua(self, code, *args):
        """Run Lua, which has `args` as `...`, and give what it returns."""
        return self.request("nvim_exec_lua", code, args)

    def keys(self, keys):
        """Press keys, written as in a mapping: `Go- [ ] Test it<Esc>:w<CR>`."""
        self.request("nvim_input", keys)

    def command(self, line):
        self.keys(f"<C-\\><C-n>:{line.replace('<', '<lt>')}<CR>")

    def go_to(self, text):
        """Wait for a line of the current buffer with this text, and put the cursor there."""
        find = r"return vim.fn.match(vim.fn.getline(1, '$'), '\\V' .. vim.fn.escape(..., '\\')) + 1"
        self.lua("vim.fn.cursor(..., 1)", self.until(lambda: self.lua(find, text)))

    def text(self):
        return "\n".join(self.request("nvim_buf_get_lines", 0, 0, -1, False))

    def choose(self, text):
        """Take an option of Neovim's own `vim.ui.select`, such as a code action."""
        option = rf"(?m)^(\d+): .*{re.escape(text)}"
        found = self.until(lambda: re.search(option, self.screen()), f"offered: {text!r}")
        self.keys(f"{found[1]}<CR>")

    def until(self, condition, what=None):
        """Return the first true value of a function, or of a Lua expression."""
        if callable(condition):
            return super().until(condition, what)
        return super().until(lambda: self.lua(f"return {condition}"), condition)

    def close(self):
        self._connection.close()
        super().close()


@contextlib.contextmanager
def neovim(cwd, *arguments, init="", plugin=True, size=(120, 36)):
    """Start Neovim in `cwd`, with this installation's `sf` on its PATH.

    `init` is the user's init.lua. With `plugin`, ours is on the runtime path, and is set not to
    leave a loop running in the background.
    """
    program = require_program("nvim")
    with tempfile.TemporaryDirectory() as name:  # The path of a socket must be short.
        folder = Path(name)
        ours = f"vim.opt.rtp:prepend([[{PLUGIN}]])\nvim.g.stoneforge = {{ hand_over = false }}\n"
        (folder / "init.lua").write_text(ours * plugin + init, encoding="utf-8")
        editor = Neovim(folder)
        options = ("-n", "-i", "NONE", "-u", folder / "init.lua", "--listen", folder / "nvim")
        editor.start(cwd, [program, *options, *arguments], size)
        try:
            editor.connect()
            yield editor
        finally:
            editor.close()
