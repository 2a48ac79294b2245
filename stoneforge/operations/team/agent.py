"""The register of agents."""

from typing import Annotated, Literal

from msgspec import Meta

from stoneforge.core.errors import StoneforgeError
from stoneforge.core.wording import one_line
from stoneforge.operations.context import Context
from stoneforge.operations.fields import Tags, about
from stoneforge.operations.outcomes import SAY, Acknowledged
from stoneforge.operations.paging import Page, Paged, page
from stoneforge.operations.roles import READERS
from stoneforge.operations.table import Params, operation
from stoneforge.operations.wording import count, indented
from stoneforge.quarry import entities
from stoneforge.quarry.config.providers import provider_meant
from stoneforge.smithy import registry, spending
from stoneforge.smithy.roles import Agent, AgentRole, Profile, StewardFocus, Trigger, WorkerMode
from stoneforge.smithy.roster import AgentState, Member, dismiss, roster

AgentName = Annotated[str, about("Name or id of the agent.")]
Instructions = Annotated[str, Meta(max_length=100_000)]


class ByAgent(Params, frozen=True):
    id: AgentName


async def _member(ctx: Context, agent: Agent) -> Member:
    return (await roster(await ctx.smithy(), [agent]))[0]


class Filter(Paged, frozen=True, kw_only=True):
    role: Annotated[AgentRole | None, about("Only this role.")] = None
    status: Annotated[AgentState | None, about("Only those in this state.")] = None
    worker_mode: Annotated[WorkerMode | None, about("Only workers of this mode.")] = None
    focus: Annotated[StewardFocus | None, about("Only stewards of this focus.")] = None
    reports_to: Annotated[str | None, about("Only those who report to this entity.")] = None
    has_session: Annotated[bool, about("Only those with a running session.")] = False


@operation(
    "agent.list",
    roles=READERS,
    flags={"role": "-r", "status": "-s"},
    columns={
        "id": "id",
        "name": "name",
        "role": "kind",
        "state": "state",
        "provider": "provider",
        "pending": lambda member: member.pending_messages or None,
        "spend": lambda member: spending.describe(member.spend),
        "task": lambda member: member.task and f"{member.task} {member.task_title}",
    },
    empty="No agents. Workers are registered as tasks need them.",
)
async def list_agents(ctx: Context, params: Filter) -> Page[Member]:
    """List agents, newest first, with what each is doing, its pending messages and its spend."""
    agents = [
        agent
        for agent in reversed(await registry.agents(ctx.quarry))
        if params.role in (None, agent.agent_role)
        and params.worker_mode in (None, agent.worker_mode)
        and params.focus in (None, agent.steward_focus)
    ]
    boss = (await entities.resolve(ctx.quarry, params.reports_to)).id if params.reports_to else None
    members = [
        member
        for member in await roster(await ctx.smithy(), agents)
        if params.status in (None, member.state)
        and boss in (None, member.reports_to)
        and (member.state is AgentState.RUNNING or not params.has_session)
    ]
    return page(members, params)


def _readable(member: Member) -> str:
    profile = member.metadata["agent"]
    facts = {
        "state": ": ".join(filter(None, (member.state, one_line(member.detail)))),
        "task": member.task and f"{member.task} {one_line(member.task_title or '')}",
        "session": member.session,
        "provider": member.provider,
        "model": member.model,
        "program": profile.get("executablePath"),
        "target": profile.get("targetBranch"),
        "triggers": "; ".join(member.triggers),
        "pending": member.pending_messages and count(member.pending_messages, "message"),
        "spend": spending.describe(member.spend),
        "tags": ", ".join(member.tags),
    }
    lines = [f"{member.id}  {member.name} ({member.kind})"]
    lines += [f"{label:9} {value}" for label, value in facts.items() if value]
    if playbook := profile.get("playbook"):
        lines += ["playbook", indented(playbook)]
    return "\n".join(lines)


@operation("agent.show", roles=READERS, positional=("id",), say=_readable)
async def show(ctx: Context, params: ByAgent) -> Member:
    """Show an agent's settings and what it is doing."""
    return await _member(ctx, await registry.find_agent(ctx.quarry, params.id))


class Settings(Params, frozen=True, kw_only=True):
    mode: Annotated[
        WorkerMode | None, about("A worker takes any task, or persists and takes only its own.")
    ] = None
    focus: Annotated[StewardFocus | None, about("What a steward looks after.")] = None
    trigger: Annotated[
        tuple[str, ...],
        about("What starts a steward: a cron schedule, EVENT, or 'EVENT if CONDITION'."),
    ] = ()
    playbook: Annotated[Instructions | None, about("What a steward is to do in each round.")] = None
    provider: Annotated[str | None, about("Provider, in place of the workspace's.")] = None
    model: Annotated[str | None, about("Model, in place of the provider's.")] = None
    executable_path: Annotated[str | None, about("Path of the provider's program.")] = None
    target_branch: Annotated[str | None, about("Branch on which its work lands.")] = None


class Register(Settings, frozen=True, kw_only=True):
    name: Annotated[str, about("A name that no other entity has.")]
    role: Annotated[AgentRole, about("A director plans, a worker builds, a steward maintains.")]
    tags: Tags = ()
    reports_to: Annotated[str | None, about("Name or id of its manager.")] = None


def _saved(member: Member, verb: str) -> str:
    said = f"{verb} {member.name} ({member.kind}), {member.id}."
    profile = member.metadata["agent"]
    if member.triggers or member.kind == "steward:recovery" or profile.get("executablePath"):
        said += " A new trigger, playbook or program needs your trust: sf trust"
    if member.triggers and member.kind != "steward:recovery":
        said += "\nTriggers start it while auto-dispatch is on. See `sf steward list`."
    return said


@operation(
    "agent.register",
    positional=("name",),
    flags={"role": "-r", "mode": "-m", "tags": "--tag"},
    from_file="playbook",
    say=lambda member: _saved(member, "Registered"),
)
async def register(ctx: Context, params: Register) -> Member:
    """Register an agent. Workers need no registering unless they differ from the default."""
    steward, worker = params.role is AgentRole.STEWARD, params.role is AgentRole.WORKER
    profile = Profile(
        agent_role=params.role,
        worker_mode=params.mode or (WorkerMode.EPHEMERAL if worker else None),
        steward_focus=params.focus or (StewardFocus.CUSTOM if steward else None),
        triggers=_triggers(params),
        playbook=params.playbook or None,
        target_branch=params.target_branch or None,
        provider=await known_provider(ctx, params.provider),
        model=params.model or None,
        executable_path=params.executable_path or None,
    )
    _require_coherent(profile)
    tags = [tag.strip() for each in params.tags for tag in each.split(",") if tag.strip()]
    async with ctx.write():
        agent = await registry.register(
            ctx.quarry, params.name, profile, tags=tags, reports_to=params.reports_to
        )
    return await _member(ctx, agent)


def _triggers(params: Settings) -> tuple[Trigger, ...]:
    from stoneforge.smithy.stewards.triggers import parse_trigger

    return tuple(parse_trigger(text) for text in params.trigger if text.strip())


async def known_provider(ctx: Context, name: str | None) -> str | None:
    return provider_meant((await ctx.smithy()).written_config(), name) if name else None


def _require_coherent(profile: Profile) -> None:
    role, focus = profile.agent_role, profile.steward_focus
    if profile.worker_mode and role is not AgentRole.WORKER:
        fault = "Only a worker has a mode."
    elif (focus or profile.triggers or profile.playbook) and role is not AgentRole.STEWARD:
        fault = "Only a steward has a focus, triggers or a playbook."
    elif focus is StewardFocus.CUSTOM and not profile.playbook:
        fault = "Say what the steward is to do, with --playbook TEXT or --focus."
    elif focus is StewardFocus.MERGE and profile.triggers:
        fault = "A merge steward needs no trigger: name it in merge.reviewer."
    elif focus is StewardFocus.RECOVERY and any(
        each.event != "task_exhausted" for each in profile.triggers
    ):
        fault = "A recovery steward starts only on task_exhausted, to which you may add 'if ...'."
    else:
        return
    raise StoneforgeError("INVALID_INPUT", fault)


class Update(Settings, frozen=True, kw_only=True):
    id: AgentName


@operation(
    "agent.update",
    positional=("id",),
    from_file="playbook",
    say=lambda member: _saved(member, "Updated"),
)
async def update(ctx: Context, params: Update) -> Member:
    """Change an agent's settings, from its next session on. An empty text clears one."""
    provider = await known_provider(ctx, params.provider)
    given = {
        "workerMode": params.mode,
        "stewardFocus": params.focus,
        "triggers": _triggers(params) if params.trigger else None,
        "playbook": params.playbook,
        "provider": provider or params.provider,
        "model": params.model,
        "executablePath": params.executable_path,
        "targetBranch": params.target_branch,
    }
    changes = {key: value or None for key, value in given.items() if value is not None}
    if not changes:
        raise StoneforgeError("INVALID_ARGUMENTS", "Say what to change. See --help.")
    async with ctx.write():
        agent = await registry.find_agent(ctx.quarry, params.id)
        agent = await registry.amend(ctx.quarry, agent, **changes)
        if changes.keys() & {"workerMode", "stewardFocus", "triggers", "playbook"}:
            _require_coherent(agent)
    return await _member(ctx, agent)


async def _switch(ctx: Context, id: str, disabled: Literal[True] | None) -> Member:
    async with ctx.write():
        agent = await registry.find_agent(ctx.quarry, id)
        agent = await registry.amend(ctx.quarry, agent, disabled=disabled)
    return await _member(ctx, agent)


@operation("agent.disable", positional=("id",), say="{0.name} starts no more sessions.")
async def disable(ctx: Context, params: ByAgent) -> Member:
    """Start no more sessions for an agent. One that is running goes on to its end."""
    return await _switch(ctx, params.id, True)


@operation("agent.enable", positional=("id",), say="{0.name} is enabled.")
async def enable(ctx: Context, params: ByAgent) -> Member:
    """Let a disabled agent work again."""
    return await _switch(ctx, params.id, None)


@operation("agent.remove", positional=("id",), say=SAY)
async def remove(ctx: Context, params: ByAgent) -> Acknowledged:
    """Remove an agent. Its tasks keep their work, and go on with other workers."""
    agent = await registry.find_agent(ctx.quarry, params.id)
    tasks = await dismiss(await ctx.smithy(), agent)
    kept = f" Unassigned, with all work kept: {', '.join(task.id for task in tasks)}"
    return Acknowledged(agent.id, f"Removed {agent.name}.{kept if tasks else ''}")
