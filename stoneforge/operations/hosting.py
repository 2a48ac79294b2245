"""Running the dispatch loop in this process, with the operations as its agents' tools."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from logging.handlers import RotatingFileHandler
from typing import Any

from stoneforge.operations.context import Context
from stoneforge.operations.roles import Caller, Role
from stoneforge.operations.tools import call_tool, tools_for
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.jobs import Duty, Job
from stoneforge.smithy.loop.intake import take_in
from stoneforge.smithy.loop.leader import lead
from stoneforge.smithy.processes import to_completion
from stoneforge.smithy.providers.session import ToolReply, ToolSpec
from stoneforge.smithy.roles import Agent, AgentRole


class _Toolbox:
    def __init__(self, smithy: Smithy) -> None:
        self._smithy = smithy

    async def specs(self, role: AgentRole) -> tuple[ToolSpec, ...]:
        tools = await asyncio.to_thread(tools_for, Role(role))  # The first call imports them all.
        return tuple(ToolSpec(tool.name, tool.description, tool.input_schema) for tool in tools)

    async def call(self, agent: Agent, job: Job, name: str, arguments: dict[str, Any]) -> ToolReply:
        task = job.current_task if job.duty is Duty.WORK else None
        caller = Caller(
            Role(agent.agent_role), agent.id, task, job.claim.token if job.claim else None
        )
        ctx = Context(self._smithy.quarry, caller, smithy=self._smithy)
        return ToolReply(*await call_tool(ctx, name, arguments))


@contextlib.asynccontextmanager
async def hosting(smithy: Smithy, host: str = "a Python program") -> AsyncIterator[None]:
    """Lead while inside the block, or follow and take over when the leader goes.

    Leaving it stops this process's agents and keeps their work, for the next leader to resume.
    """
    log = RotatingFileHandler(
        smithy.workspace.private_dir / "loop.log", "a", 1 << 20, 1, "utf-8", delay=True
    )
    log.setFormatter(logging.Formatter("%(asctime)s %(process)d %(message)s"))
    logger = logging.getLogger("stoneforge.smithy")
    await take_in(smithy)
    logger.addHandler(log)
    smithy.hosted = True
    leader = asyncio.create_task(lead(smithy, _Toolbox(smithy), host))
    try:
        yield
    finally:
        leader.cancel()
        try:
            await to_completion(asyncio.wait([leader]))
        finally:
            smithy.hosted = False
            logger.removeHandler(log)
            log.close()
