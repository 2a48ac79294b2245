"""The same work at every size, side by side, since the machine drifts more than growth differs."""

import contextlib
from collections.abc import Callable
from typing import NamedTuple

from tests.bench.timing import in_turn


class Stage(NamedTuple):
    """Trials by name. They run in this order, round after round."""

    trials: dict[str, Callable]
    flat: bool = False
    slow: bool = False
    in_proportion: bool = False
    """The largest size has a target: the time of the size before it, times as much more data."""


async def side_by_side(opened, benches):
    """`opened(tasks)` gives the stages on a workspace of that size. Yields sizes with figures."""
    async with contextlib.AsyncExitStack() as stack:
        sized = {b.tasks: await stack.enter_async_context(opened(b.tasks)) for b in benches}
        results = []
        for stages in zip(*sized.values(), strict=True):
            trials = {
                (name, tasks): stage.trials[name]
                for name in stages[0].trials
                for tasks, stage in zip(sized, stages, strict=True)
            }
            found = await in_turn(trials, benches[0].few if stages[0].slow else benches[0].rounds)
            if stages[0].in_proportion and len(sized) > 1:
                *_, before, last = sized
                for name in stages[0].trials:
                    most = found[name, before].value * last / before
                    found[name, last] = found[name, last]._replace(target=most)
            results += [
                (tasks, figure._replace(name=name, flat=stages[0].flat, side_by_side=True))
                for (name, tasks), figure in found.items()
            ]
        return results
