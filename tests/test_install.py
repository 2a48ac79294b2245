"""The product works when installed elsewhere, from a wheel or from git, as the README says."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.programs import require_program
from tests.support.repos import git

ROOT = Path(__file__).parent.parent


@pytest.fixture
def snapshot(tmp_path):
    """A repository of the files that git tracks here, as they are now."""
    if not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    source = tmp_path / "source"
    for name in git(ROOT, "ls-files", "-z", "-co", "--exclude-standard").split("\0"):
        if (ROOT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    git(source, "init", "-q")
    git(source, "add", "-A")
    git(source, "commit", "-qm", "Snapshot")
    return source


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_installed_demo_lands_everything(origin, snapshot, tmp_path, installer_environment):
    places = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}

    def uv(*args):
        env = installer_environment | places
        subprocess.run([require_program("uv"), *args], cwd=tmp_path, env=env, check=True)

    if origin == "wheel":
        uv("build", "-q", "--wheel", "--out-dir", "dist", str(snapshot))
        uv("tool", "install", "-q", str(next((tmp_path / "dist").glob("*.whl"))))
    else:
        uv("tool", "install", "-q", f"git+{snapshot.as_uri()}")
    shutil.rmtree(snapshot)
    Path(os.environ["HOME"], ".gitconfig").unlink()  # A newcomer may have no git identity.

    sf = tmp_path / "bin" / "sf"
    done = subprocess.run([sf, "demo", "sample"], cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    assert "SCRIPT" in done.stderr
    assert "The tests failed" in done.stdout and "Landed 5 of 5 tasks" in done.stdout
    assert str(tmp_path / "sample") in done.stdout
    assert git(tmp_path / "sample", "log", "--format=%B").count("Stoneforge-Task") == 5
    assert git(tmp_path / "sample", "status", "--porcelain") == ""
    assert subprocess.run([sf, "lsp"], stdin=subprocess.DEVNULL, capture_output=True).stderr == b""
