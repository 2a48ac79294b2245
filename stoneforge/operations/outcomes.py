"""The result of a verb that changes what the agents do next."""

from stoneforge.operations.table import Result
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.loop.leadership import current_leader, ensure_leader


class Acknowledged(Result, frozen=True):
    id: str | None
    message: str


SAY = "{0.message}"


async def go_on(
    smithy: Smithy, id: str | None, message: str, *, start: bool = False
) -> Acknowledged:
    """Say what was done, and what it still needs in order to take effect.

    With `start`, the human has asked for an agent in so many words, so one is provided for.
    """
    if smithy.consent() is None:
        message += " Nothing runs until you trust this workspace: sf trust"
    elif not smithy.hosted and await current_leader(smithy) is None:
        if start:
            await ensure_leader(smithy)
            message += " It runs in the background: see `sf status`."
        else:
            message += " No loop is running; to go on: sf run --resume"
    return Acknowledged(id, message)
