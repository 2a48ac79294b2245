"""Waiting on a condition, with a limit generous enough for a loaded machine."""

import asyncio
import inspect
import time


async def until(condition, timeout=90):
    """Return the first true value of `condition`, which may be async."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        assert time.monotonic() < deadline, f"never held: {condition}"
        await asyncio.sleep(0.03)
