"""Looking at the merge queue."""

from stoneforge.core.elements import Task
from stoneforge.operations.context import Context
from stoneforge.operations.outcomes import go_on
from stoneforge.operations.paging import Page, Paged, page
from stoneforge.operations.roles import EVERYONE
from stoneforge.operations.table import Params, Result, operation
from stoneforge.smithy.landing import status
from stoneforge.smithy.landing.entries import Stage, in_queue
from stoneforge.smithy.loop.leadership import current_leader

_IDLE = "no loop is running: sf run --resume"


class Queued(Result, frozen=True):
    position: int
    id: str
    title: str
    target: str
    stage: Stage
    reason: str
    moving: bool
    """Whether it will get further with no help from a human."""
    round: int
    head: str


@operation(
    "queue",
    roles=EVERYONE,
    columns={
        "#": "position",
        "id": "id",
        "title": "title",
        "state": "stage",
        "why": lambda row: row.reason.removeprefix(status.FOR_APPROVAL),
    },
    empty="Nothing waits to land.",
)
async def queue(ctx: Context, params: Paged) -> Page[Queued]:
    """List the tasks that wait to land: their order, their state and why."""
    smithy = await ctx.smithy()
    waiting, config = await in_queue(smithy.records), await smithy.trusted()
    tasks = await ctx.quarry.get_many([entry.id for entry in waiting], Task, deleted=True)
    is_worked = smithy.hosted or await current_leader(smithy)
    rows = [
        Queued(
            position=position,
            id=entry.id,
            title=tasks[entry.id].title if entry.id in tasks else "",
            target=entry.target,
            stage=now.stage,
            reason=now.reason if is_worked or not now.moving else _IDLE,
            moving=now.moving,
            round=entry.round,
            head=entry.head,
        )
        for position, entry in enumerate(waiting, 1)
        for now in [status.standing(entry, config)]
    ]
    return page(rows, params)


class Retried(Result, frozen=True):
    ids: list[str]
    message: str


@operation("queue.retry", say="{0.message}")
async def retry(ctx: Context, params: Params) -> Retried:
    """Try again whatever waits for a red target, a refused push, a signer or the like."""
    smithy = await ctx.smithy()
    if not (ids := await status.reconsider(smithy)):
        return Retried(ids, "Nothing is held up.")
    return Retried(ids, (await go_on(smithy, ids[0], f"Will try again: {', '.join(ids)}.")).message)
