"""Running a team in a large workspace: every task open and accepted, and a long history."""

import contextlib
import time

from stoneforge.smithy.jobs import Job, Outcome, Phase, Spend
from stoneforge.smithy.loop.decide import decide
from stoneforge.smithy.loop.intake import take_in
from stoneforge.smithy.loop.observe import observe
from stoneforge.smithy.sessions.transcript import SessionRecord
from tests.bench.growth import Stage
from tests.bench.timing import here, operation, process
from tests.bench.workspaces import repository, write_tasks
from tests.support.team import SF, open_team

LOOKS = ("status", "attention.list", "queue", "daemon.status", "agent.list")
SPEND = Spend(usd=0.5, tokens=200_000)


def _history(count):
    """That many landed jobs with a session each, one every ten minutes until now."""
    for n in range(count):
        id, began = f"el-h{n:05}", time.time() - 600 * (count - n)
        both = {"agent": "el-worker", "provider": "scripted", "spend": SPEND}
        yield SessionRecord(id=f"s-{n}", job=id, started_at=began, ended_at=began + 300, **both)
        yield Job(
            id=id,
            session=f"s-{n}",
            created_at=began,
            finished_at=began + 400,
            **{"phase": Phase.DONE, "outcome": Outcome.LANDED, "settled": True, **both},
        )


@contextlib.asynccontextmanager
async def opened(tasks):
    with repository() as root:
        write_tasks(root, tasks)
        async with open_team(root, root.with_name("scratch")) as team:
            ctx, smithy = team.ctx, team.smithy
            await smithy.records.put(*_history(tasks // 10))
            smithy.hosted = True  # So that no leader is started, which would start agents.

            async def look():
                """What the leader does each time it wakes, short of starting the agents."""
                await take_in(smithy)
                now = time.time()
                assert decide((await observe(smithy, now, frozenset())).state, now).actions

            trials = {
                "daemon.start": operation(ctx, "daemon.start", yes=True),
                "a pass of the loop": lambda: here(look),
                "task.create, then a pass": lambda: _after_a_write(team, look),
                **{name: operation(ctx, name) for name in LOOKS},
                "session.list, 20 rows": operation(ctx, "session.list", limit=20),
                "session.list": operation(ctx, "session.list"),
                "metrics, a week": operation(ctx, "metrics"),
                "metrics, all by task": operation(ctx, "metrics", range="all", groupBy="task"),
                "view.open, the board": operation(ctx, "view.open", name="board"),
                "sf status": lambda: process([*SF, "status"], root),
                "daemon.stop": operation(ctx, "daemon.stop"),
            }
            yield [Stage({f"all accepted: {name}": trial for name, trial in trials.items()})]


async def _after_a_write(team, look):
    await team.call("task.create", title="One more")
    return await here(look)
