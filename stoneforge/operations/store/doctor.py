"""Check the workspace's health."""

import contextlib
import os
import shutil
from collections.abc import AsyncIterator
from typing import Annotated

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.fields import about
from stoneforge.operations.table import Params, operation
from stoneforge.quarry.api import Quarry
from stoneforge.quarry.config.layers import config_files, read_text
from stoneforge.quarry.config.providers import require_provider
from stoneforge.quarry.config.schema import ProviderConfig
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
    """Check the store, the configuration, the playbooks and what agents need. It runs no agent."""
    try:
        api = await ctx.open()
    except StoneforgeError as error:
        return [Check("workspace", "error", line) for line in error.message.splitlines()]
    checks = await api.diagnose(params.fix) + [check async for check in _files(api)]
    return [*checks, _provider(api), await _target(api), *await _reviewer(api)]


def _provider(api: Quarry) -> Check:
    name = api.config.provider
    try:
        require_provider(api.config, name)
    except StoneforgeError as error:
        return Check("provider", "error", error.message)
    own = api.config.providers.get(name, ProviderConfig())
    program = own.executable or next(iter(own.command or own.acp), None)
    if program:
        path = os.path.expanduser(program)
        path = str(api.workspace.root / path) if os.path.dirname(path) else path
        if not shutil.which(path, path=own.env.get("PATH")):
            message = f"{name} runs {program}, which is missing or not executable."
            return Check("provider", "warning", message)
    return Check("provider", "ok", f"Agents use {name}.")


async def _target(api: Quarry) -> Check:
    """Never an error, since the store is of use with no agents and no git."""
    from stoneforge.smithy.worktrees.repository import default_target, git_for

    try:
        target = await default_target(api.workspace.here, api.config)
        exists = await git_for(api.workspace).commit_id(f"refs/heads/{target}")
    except StoneforgeError as error:
        return Check("target", "warning", error.message)
    if exists or api.config.workflow.preset == "review":
        return Check("target", "ok", f"Changes land on {target}.")
    message = f"merge.target_branch is {target}, which is no branch here yet. Is it misspelt?"
    return Check("target", "warning", message)


async def _reviewer(api: Quarry) -> list[Check]:
    if not (name := api.config.merge.reviewer):
        return []
    from stoneforge.smithy import registry
    from stoneforge.smithy.roles import AgentRole

    with contextlib.suppress(StoneforgeError):
        if (await registry.find_agent(api, name)).agent_role is AgentRole.STEWARD:
            return [Check("reviewer", "ok", f"{name} reads each change.")]
    remedy = f"sf agent register {name} --role steward --focus merge"
    return [Check("reviewer", "warning", f"merge.reviewer names no steward. To add it: {remedy}")]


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
