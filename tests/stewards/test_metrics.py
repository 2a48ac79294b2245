import time

import pytest
from msgspec.structs import replace

from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy.jobs import Spend
from stoneforge.smithy.sessions.transcript import SessionRecord

DAY = 86_400


async def rows(team, by, **params):
    return {row.label: row for row in (await team.call("metrics", groupBy=by, **params)).rows}


async def test_cost_time_and_first_pass_rate_by_task_agent_and_model(team):
    await team.configure(merge={"test_command": "test ! -e broken"}, dispatch={"max_workers": 1})
    clean = await team.add("Clean", metadata={"model": "large"})
    await team.add(
        "Mended", 'rm -f broken; touch "made-$LAUNCH"; [ "$LAUNCH" = 2 ] || touch broken'
    )
    await team.run()
    # A command provider reports no usage, so the sessions are given some.
    records = team.smithy.records
    for session in await records.all(SessionRecord):
        spend = Spend(usd=2.5, tokens=1000) if session.job == clean else Spend(usd=1, tokens=100)
        await records.put(replace(session, spend=spend, ended_at=session.started_at + 60))

    tasks = await rows(team, "task")
    assert [(k, r.spend.usd, r.seconds, r.first_pass_rate) for k, r in tasks.items()] == [
        ("Clean", 2.5, 60, 1),
        ("Mended", 2, 120, 0),
    ]
    [worker] = (await rows(team, "agent")).values()
    assert (worker.label, worker.landed, worker.first_pass_rate) == ("worker-1", 2, 0.5)
    assert list(await rows(team, "model")) == ["large", "scripted (default)"]
    total = (await team.sf("metrics")).stdout.splitlines()[-1].split()
    assert total[:9] == ["$4.50", "1,200", "0:03:00", "3", "2", "50%", "of", "2", "Total"]


async def test_ranges_and_days(team):
    now = time.time()
    for days, provider in ((0, "codex"), (3, "codex"), (3, "opencode"), (40, "codex")):
        began = now - days * DAY
        await team.smithy.records.put(
            SessionRecord(
                id=f"run-{days}-{provider}",
                job="el-gone",
                agent="el-gone",
                provider=provider,
                started_at=began,
                ended_at=began,
            )
        )

    for span, sessions in (("12h", 1), ("7D", 3), ("2 weeks", 3), ("all", 4)):
        assert (await team.call("metrics", range=span)).total.sessions == sessions
    days = await rows(team, "day", provider="codex")
    assert len(days) == 7 and sum(row.sessions for row in days.values()) == 2
    with pytest.raises(StoneforgeError, match="is no range"):
        await team.call("metrics", range="-1d")
