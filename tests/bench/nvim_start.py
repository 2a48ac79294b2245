"""What the plugin adds to Neovim's start in a workspace: python -m tests.bench.nvim_start"""

import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.editors.neovim import neovim
from tests.support.repos import make_repo

RUNS = 21


def log_of(repo, plugin):
    log = repo.parent / "start.log"
    log.write_text("")
    with neovim(repo, "--startuptime", log, "README.md", plugin=plugin) as nvim:
        return nvim.until(lambda: re.search(r"Embedded.*NVIM STARTED", log.read_text(), re.S))[0]


def main():
    with tempfile.TemporaryDirectory() as folder:
        repo = make_repo(Path(folder) / "project")
        init = [sys.executable, "-m", "stoneforge", "init", "--local"]
        subprocess.run(init, cwd=repo, check=True, capture_output=True)
        without, with_it = zip(
            *((log_of(repo, False), log_of(repo, True)) for _ in range(RUNS)), strict=True
        )
    for label, logs, pattern in (
        ("first screen, without the plugin", without, r"([\d.]+) .*first screen update"),
        ("first screen, with the plugin", with_it, r"([\d.]+) .*first screen update"),
        ("plugin/stoneforge.lua", with_it, r"[\d.]+ +([\d.]+) .*plugin/stoneforge"),
    ):
        median = statistics.median(float(re.search(pattern, log)[1]) for log in logs)
        print(f"{median:7.2f} ms  {label}")


if __name__ == "__main__":
    main()
