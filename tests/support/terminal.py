"""A real terminal, driven by keys and read from its screen."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.support.programs import require_program

TIMEOUT = 90


class Terminal:
    def __init__(self, folder):
        self.folder = folder

    def tmux(self, *args):
        command = [require_program("tmux"), "-u", "-f", os.devnull, "-S", self.folder / "tmux"]
        return subprocess.run([*command, *args], capture_output=True, encoding="utf-8").stdout

    def start(self, cwd, command, size=(120, 36)):
        """Run the command, with this installation's `sf` on its PATH."""
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        geometry = ("-x", str(size[0]), "-y", str(size[1]))
        self.tmux("new-session", "-d", "-c", cwd, *geometry, "env", f"PATH={path}", *command)

    def enter(self, line):
        self.tmux("send-keys", "-l", "--", line)
        self.tmux("send-keys", "Enter")

    def screen(self, colour=False):
        return self.tmux("capture-pane", "-p", *(["-e", "-N"] if colour else []))

    def see(self, *texts):
        self.until(lambda: all(text in self.screen() for text in texts), f"on screen: {texts}")

    def see_no(self, text):
        self.until(lambda: text not in self.screen(), f"off the screen: {text!r}")

    def until(self, condition, what=None):
        """Return the first true value of a function."""
        deadline = time.monotonic() + TIMEOUT
        while not (value := condition()):
            assert time.monotonic() < deadline, f"never {what or condition}\n{self.screen()}"
            time.sleep(0.05)
        return value

    def close(self):
        """Close the terminal, and wait for all that was started in it."""
        started = []
        with contextlib.suppress(psutil.Error, ValueError):
            terminal = psutil.Process(int(self.tmux("display-message", "-p", "#{pid}")))
            started = terminal.children(recursive=True)
        self.tmux("kill-server")
        deadline = time.monotonic() + 20
        for process in started:
            with contextlib.suppress(psutil.Error):
                while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                    time.sleep(0.05)
                process.kill()


@contextlib.contextmanager
def shell(cwd, size=(120, 36)):
    with tempfile.TemporaryDirectory() as name:  # The path of a socket must be short.
        terminal = Terminal(Path(name))
        terminal.start(cwd, ["PS1=$ ", "SHELL=sh", "sh"], size)
        try:
            yield terminal
        finally:
            terminal.close()
