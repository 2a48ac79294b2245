import pytest

from stoneforge.quarry.api import Quarry
from stoneforge.quarry.setup import initialize
from tests.store.workspaces import clone, share


@pytest.fixture
async def api(repo):
    await initialize(repo)
    share(repo)
    async with Quarry.open(repo) as quarry:
        yield quarry


@pytest.fixture
async def other(api, repo, tmp_path):
    """A teammate's clone."""
    async with Quarry.open(clone(repo, tmp_path / "teammate"), actor="teammate") as quarry:
        yield quarry
