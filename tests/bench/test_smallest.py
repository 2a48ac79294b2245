import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks read Linux's clocks")
@pytest.mark.timeout(500)
def test_every_benchmark_runs_and_gives_its_table():
    """On the least input, and whatever the times are."""
    command = [sys.executable, "-m", "tests.bench", "--tasks", "50", "--rounds", "1", "--markdown"]

    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert "| server start to first answer |" in done.stdout
    assert "finished tasks, one culprit |" in done.stdout
