"""From a job, its agent and the trusted configuration to the values that start a session."""

from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from stoneforge.core.elements import Task
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.config import Config
from stoneforge.quarry.config.schema import ProviderConfig
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.assignments import metadata_text
from stoneforge.smithy.briefing import task_context, task_prompt
from stoneforge.smithy.jobs import Duty, Job
from stoneforge.smithy.loop.leadership import own_command
from stoneforge.smithy.prompts import role_prompt, triage_prompt
from stoneforge.smithy.providers.session import (
    BUILT_IN,
    Confinement,
    Failed,
    Provider,
    ProviderKind,
    SessionSpec,
    ToolReply,
    ToolSpec,
    preflight,
)
from stoneforge.smithy.registry import program_grants
from stoneforge.smithy.roles import Agent, AgentRole, WorkerMode
from stoneforge.smithy.sessions.permissions import AllowedRule
from stoneforge.smithy.trust.consent import Grant
from stoneforge.smithy.worktrees.checkouts import path_of
from stoneforge.smithy.worktrees.repository import top_of
from stoneforge.storage.workspace import user_state_dir

_CARRY_ON = (
    "Your session was interrupted. Your worktree is as you left it: see where things stand, "
    "and carry on."
)
_FOR_COMMANDS = (
    "Make the change in the current directory, a git worktree of your own, and exit with status 0 "
    "once it is complete. It is then tested and landed for you."
)


class Toolbox(Protocol):
    """An agent's tools. They are operations, which this layer does not know."""

    async def specs(self, role: AgentRole) -> tuple[ToolSpec, ...]: ...

    async def call(
        self, agent: Agent, job: Job, name: str, arguments: dict[str, Any]
    ) -> ToolReply: ...


class Launch(Struct, frozen=True):
    spec: SessionSpec
    opening: str
    """The first message, which carries the job's notes."""
    digest: str | None
    customised: bool
    """The task or the agent names its own model or program."""


def provider_for(config: Config, name: str, executable: str | None = None) -> Provider:
    own = config.providers.get(name, ProviderConfig())
    if own.command:
        provider = Provider(name, ProviderKind.COMMAND, own.command)
    elif own.acp:
        provider = Provider(name, ProviderKind.ACP, own.acp)
    elif name in BUILT_IN:
        provider = BUILT_IN[name]
    else:
        known = ", ".join(dict.fromkeys([*BUILT_IN, *config.providers]))
        raise StoneforgeError(
            "INVALID_INPUT", f"There is no provider {name!r}. Use one of: {known}; or define it."
        )
    path = executable or own.executable
    return provider.with_executable(path) if path else provider


def executable_grants(agent: Agent, task: Task | None) -> list[Grant]:
    """The program named by the task or the agent. Both can arrive through git."""
    if task and (path := metadata_text(task, "executablePath")):
        return [Grant(what=f"task {task.id} runs", value=path)]
    return program_grants(agent)


async def foreseen_failure(smithy: Smithy, job: Job, agent: Agent, task: Task) -> Failed | None:
    """A missing program or login, found before `worktree.setup` keeps the human waiting for it."""
    assert job.provider
    config, workspace = await smithy.config(), smithy.workspace
    if not config.worktree.setup or path_of(workspace, job.id).exists():
        return None
    provider, root = provider_for(config, job.provider), top_of(workspace)
    if not provider.converses or executable_grants(agent, task):
        return None  # That program may not be trusted yet.
    spec = SessionSpec(
        provider=provider,
        cwd=str(root),
        env=config.providers.get(provider.name, ProviderConfig()).env,
        confinement=await _confinement(smithy, config),
    )
    return await preflight(spec)


async def plan_launch(
    smithy: Smithy,
    toolbox: Toolbox,
    job: Job,
    agent: Agent,
    task: Task | None,
    cwd: Path,
    env: dict[str, str],
) -> Launch:
    assert job.claim and job.provider
    config, workspace = await smithy.config(), smithy.workspace
    executable = next((grant.value for grant in executable_grants(agent, task)), None)
    provider = provider_for(config, job.provider, executable)
    own = config.providers.get(provider.name, ProviderConfig())
    tools = await toolbox.specs(agent.agent_role) if provider.converses else ()
    instructions = _FOR_COMMANDS if task else ""
    if provider.converses:
        instructions = role_prompt(workspace, agent, job.target, (tool.name for tool in tools))
    opening, digest = await _opening(smithy, job, agent, task)
    identity = {
        "SF_ENTITY_ID": agent.id,
        "SF_CLAIM": job.claim.token,
        "STONEFORGE_ROOT": str(workspace.root),
        **({"SF_TASK_ID": job.current_task} if task else {}),
    }
    # A model's name means something to one provider only.
    chosen = (metadata_text(task, "model") if task else None) or (
        agent.model if provider.name == (agent.provider or config.provider) else None
    )
    usual = own.model or (config.model if provider.name == config.provider else None)
    spec = SessionSpec(
        provider=provider,
        cwd=str(cwd),
        prompt="" if provider.converses else opening,
        instructions=instructions,
        model=chosen or usual,
        resume=job.conversation,
        env=own.env | env | identity,
        marker=job.claim.token,
        tools=tools,
        mcp_argv=(*own_command(), "mcp"),
        read_only=job.duty is Duty.TALK,
        confinement=await _confinement(smithy, config),
        max_usd=config.budget.task_usd * job.allowances - job.spend.usd,
    )
    return Launch(spec, opening, digest, customised=bool(chosen or executable))


async def _confinement(smithy: Smithy, config: Config) -> Confinement:
    workspace = smithy.workspace
    return Confinement(
        git_common_dir=str(workspace.git_common_dir) if workspace.git_common_dir else None,
        denied=(str(workspace.private_dir), str(user_state_dir())),
        writable=tuple(str(workspace.root / Path(p).expanduser()) for p in config.sandbox.writable),
        domains=config.sandbox.domains,
        sandbox=config.sandbox.enabled,
        unrestricted=config.agents.permission_model == "unrestricted",
        allowed_commands=config.agents.allowed_bash_commands,
        allowed_rules=tuple(rule.id for rule in await smithy.records.all(AllowedRule)),
    )


async def _opening(
    smithy: Smithy, job: Job, agent: Agent, task: Task | None
) -> tuple[str, str | None]:
    news = "\n\n".join(note.text for note in job.notes)
    if task is None:
        addressed = agent.agent_role is AgentRole.DIRECTOR or job.directory
        if news and not addressed and agent.worker_mode is not WorkerMode.PERSISTENT:
            news = triage_prompt(smithy.workspace, news)
        return news or _CARRY_ON, None
    context = await task_context(smithy, task)
    digest = context.assignment.digest
    if job.conversation and job.briefed == digest:
        return "\n\n".join(filter(None, ("" if job.has_news else _CARRY_ON, news))), digest
    return task_prompt(context, agent, news), digest
