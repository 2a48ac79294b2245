"""Agents and pools as the orchestrator sees them. Both are stored as entities."""

from enum import StrEnum
from typing import Literal

from stoneforge.smithy.jobs import Value


class AgentRole(StrEnum):
    DIRECTOR = "director"
    WORKER = "worker"
    STEWARD = "steward"


class WorkerMode(StrEnum):
    EPHEMERAL = "ephemeral"
    """Takes whichever task is next."""
    PERSISTENT = "persistent"
    """Takes only tasks assigned to it, and keeps its conversation between messages."""


class StewardFocus(StrEnum):
    MERGE = "merge"
    DOCS = "docs"
    RECOVERY = "recovery"
    CUSTOM = "custom"


class Trigger(Value, frozen=True, kw_only=True, omit_defaults=True):
    type: Literal["cron", "event"]
    schedule: str | None = None
    event: str | None = None
    condition: str | None = None

    def __str__(self) -> str:
        return " if ".join(filter(None, (self.schedule, self.event, self.condition)))


class Profile(Value, frozen=True, kw_only=True, omit_defaults=True):
    """An agent entity's `metadata.agent`, in upstream's names."""

    agent_role: AgentRole
    worker_mode: WorkerMode | None = None
    steward_focus: StewardFocus | None = None
    triggers: tuple[Trigger, ...] = ()
    playbook: str | None = None
    target_branch: str | None = None
    provider: str | None = None
    model: str | None = None
    executable_path: str | None = None
    channel_id: str | None = None
    disabled: bool = False


class Agent(Profile, frozen=True, kw_only=True):
    id: str
    name: str

    @property
    def kind(self) -> str:
        """Its role, with its mode or focus."""
        return ":".join(filter(None, (self.agent_role, self.worker_mode or self.steward_focus)))

    @property
    def takes_any_task(self) -> bool:
        return self.agent_role is AgentRole.WORKER and self.worker_mode != WorkerMode.PERSISTENT


class AgentType(Value, frozen=True, kw_only=True, omit_defaults=True):
    role: AgentRole
    worker_mode: WorkerMode | None = None
    steward_focus: StewardFocus | None = None
    max_slots: int | None = None

    def __str__(self) -> str:
        return ":".join(filter(None, (self.role, self.worker_mode, self.steward_focus)))

    def covers(self, agent: Agent) -> bool:
        return (
            agent.agent_role is self.role
            and self.worker_mode in (None, agent.worker_mode)
            and self.steward_focus in (None, agent.steward_focus)
        )


class Pool(Value, frozen=True, kw_only=True):
    """A limit on the sessions of some kinds of agent: a pool entity's `metadata.agentPool`."""

    name: str
    max_size: int
    agent_types: tuple[AgentType, ...] = ()
    enabled: bool = True
    description: str | None = None

    def covers(self, agent: Agent) -> bool:
        if agent.agent_role is AgentRole.DIRECTOR:
            return False
        return not self.agent_types or any(kind.covers(agent) for kind in self.agent_types)

    def has_room(self, agent: Agent, working: list[Agent]) -> bool:
        if not self.enabled or not self.covers(agent):
            return True
        return sum(map(self.covers, working)) < self.max_size and all(
            sum(map(kind.covers, working)) < kind.max_slots
            for kind in self.agent_types
            if kind.max_slots is not None and kind.covers(agent)
        )
