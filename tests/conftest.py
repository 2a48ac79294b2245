"""Every test runs with an environment and a HOME of its own."""

import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.repos import make_repo

pytest_plugins = ["tests.support.team"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Nothing else is inherited, so no credential of the developer's can reach an agent.
KEPT = {"PATH", "CI", "TMPDIR", "SYSTEMROOT", "PYTEST_CURRENT_TEST", "PYTEST_XDIST_WORKER"}
ORIGINAL_ENVIRONMENT = dict(os.environ)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    path = tmp_path_factory.mktemp("home")
    for name in os.environ.keys() - KEPT:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(path))
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    (path / ".gitconfig").write_text("[user]\nname = Developer\nemail = developer@example.com\n")
    return path


@pytest.fixture
def installer_environment():
    """The developer's own environment, for the few tests that run a package installer."""
    return dict(ORIGINAL_ENVIRONMENT)


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "project")
