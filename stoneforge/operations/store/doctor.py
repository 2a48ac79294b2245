"""Check the workspace's health."""

from collections.abc import AsyncIterator
from typing import Annotated

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.fields import about
from stoneforge.operations.table import Params, operation
from stoneforge.quarry.api import Quarry
from stoneforge.quarry.config.layers import config_files, read_text
from stoneforge.quarry.diagnosis import Check
from stoneforge.quarry.playbooks import shelf


class Doctor(Params, frozen=True):
    fix: Annotated[bool, about("Rebuild the cache, and mend what needs no decision.")] = False


def _report(checks: list[Check]) -> str:
    room = max(len(check.name) for check in checks)
    return "\n".join(f"{c.status:7}  {c.name:{room}}  {c.message}" for c in checks)


@operation(
    "doctor",
    workspace=False,
    say=_report,
    failed=lambda checks: any(check.status == "error" for check in checks),
)
async def doctor(ctx: Context, params: Doctor) -> list[Check]:
    """Check the store, the configuration and the playbooks, and say what to do about any fault."""
    try:
        api = await ctx.open()
    except StoneforgeError as error:
        return [Check("workspace", "error", line) for line in error.message.splitlines()]
    return await api.diagnose(params.fix) + [check async for check in _files(api)]


async def _files(api: Quarry) -> AsyncIterator[Check]:
    from stoneforge.quarry.config.text import read_config_text

    for file in filter(lambda each: each.exists(), config_files(api.workspace.directory)):
        problems = read_config_text(read_text(file)).problems
        for each in problems:
            yield Check("config", each.severity, f"{file.name}:{each.line}: {each.message}")
        if not problems:
            yield Check("config", "ok", f"{file.name} is valid.")
    for file in shelf.files(api).values():
        try:
            await shelf.resolved(api, shelf.read_file(file))
            yield Check("playbook", "ok", f"{file.name} is valid.")
        except StoneforgeError as error:
            for line in error.message.splitlines():
                yield Check("playbook", "error", line)
