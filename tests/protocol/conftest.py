"""One server for each client profile serves all tests, each of which brings its own folder."""

import os

import pytest
import pytest_asyncio

from tests.protocol.client import PROFILES, Editor
from tests.support.team import open_team
from tests.support.waiting import until

shared_fixture = pytest_asyncio.fixture(loop_scope="session")


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def servers(tmp_path_factory):
    home = tmp_path_factory.mktemp("servers")
    (home / ".gitconfig").write_text("[user]\nname = Developer\nemail = developer@example.com\n")
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8"}
    env |= {"XDG_STATE_HOME": str(home / "state"), "GIT_CONFIG_NOSYSTEM": "1"}
    started = {}
    yield started, env
    for editor in started.values():
        await editor.quit()


@pytest.fixture(params=PROFILES)
def profile(request):
    return request.param


@shared_fixture
async def bare(servers, profile, repo, monkeypatch):
    """An editor on a repository in which nothing is set up."""
    started, env = servers
    monkeypatch.setenv("XDG_STATE_HOME", env["XDG_STATE_HOME"])  # Where trust is kept.
    if profile not in started:
        started[profile] = await Editor(profile).start(env=env)
    editor = started[profile]
    editor.set(handOver=False, input=None, announce=None, progress=None, liveViews=None)
    editor.move_folders(added=[repo])
    yield editor
    editor.move_folders(removed=[repo])

    async def closed():
        return not await editor.call("workspaces")

    await until(closed)
    editor.forget()


@shared_fixture
async def team(bare, repo, tmp_path):
    """The same workspace, seen from another process. The editor's server runs the loop."""
    async with open_team(repo, tmp_path / "scratch") as opened:
        await bare.call("daemon.status")
        await until(lambda: any(change["summary"]["leader"] for change in bare.changes))
        bare.client.messages.clear()
        yield opened


@pytest.fixture
def editor(bare, team):
    return bare


@shared_fixture
async def launch():
    """Start an editor with a server of its own."""
    started = []

    async def start(*folders, profile="neovim", **settings):
        started.append(await Editor(profile).start(*folders, **settings))
        return started[-1]

    yield start
    for editor in started:
        await editor.quit()
