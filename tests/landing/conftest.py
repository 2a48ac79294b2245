from contextlib import AsyncExitStack

import pytest

from tests.landing.forge import open_forge


@pytest.fixture
async def forge_at():
    """Opens a trusted workspace in a repository, with the given `merge` settings."""
    async with AsyncExitStack() as stack:
        yield lambda repo, **settings: stack.enter_async_context(open_forge(repo, **settings))


@pytest.fixture
async def forge(forge_at, repo):
    return await forge_at(repo)
