import sys

import pytest

from tests.soak.run import soak


@pytest.mark.skipif(sys.platform != "linux", reason="the soak's agents read /proc")
@pytest.mark.timeout(400)
async def test_a_short_soak(tmp_path):
    figures = await soak(tmp_path, seed=1, tasks=40, agents=10, pace=0.7)

    assert figures["landed"] >= 30 and figures["waiting"] >= 1
    assert figures["kill_leader"] and figures["kill_agent"] and figures["delete_cache"]
