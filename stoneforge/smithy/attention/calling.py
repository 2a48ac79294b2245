"""Running `notify.command` once for each thing that comes to need the human."""

import asyncio
import logging

from stoneforge.smithy.api import Smithy
from stoneforge.smithy.attention.items import Item
from stoneforge.smithy.overview import overview
from stoneforge.smithy.processes import ShellRequest, run_shell
from stoneforge.storage.records import Record

log = logging.getLogger(__name__)

SETTLE_SECONDS = 0.5
TIMEOUT_SECONDS = 30


class Called(Record, frozen=True, kw_only=True):
    """The human has been told of the item with this id."""


async def serve(smithy: Smithy) -> None:
    with smithy.subscribe() as changed:
        while True:
            changed.clear()
            config = await smithy.trusted()
            if config and config.notify.command:
                await _call_for_new(smithy, config.notify.command)
            await changed.wait()
            await asyncio.sleep(SETTLE_SECONDS)


async def _call_for_new(smithy: Smithy, command: str) -> None:
    items = {item.id: item for item in (await overview(smithy)).needs_you}
    called = {each.id for each in await smithy.records.all(Called)}
    if cleared := called - items.keys():
        await smithy.records.delete(Called, *cleared)
    for id, item in items.items():
        if id not in called:
            await smithy.records.put(Called(id=id))
            await _call(smithy, command, item)


async def _call(smithy: Smithy, command: str, item: Item) -> None:
    # The text goes in variables, never into the command line.
    facts = {"KIND": item.kind, "TITLE": item.title, "WHY": item.why, "TODO": item.todo}
    env = {f"SF_{name}": text.replace("\0", "")[:4000] for name, text in facts.items()}
    env["SF_TASK_ID"] = item.task or ""
    root = str(smithy.workspace.root)
    result = await run_shell(
        ShellRequest(command=command, cwd=root, env=env, timeout=TIMEOUT_SECONDS)
    )
    if not result.ok:
        log.warning("notify.command failed with %s: %s", result.exit_code, result.output[-500:])
