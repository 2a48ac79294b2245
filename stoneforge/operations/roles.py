"""Who is calling, and the groups of callers that operations are opened to."""

from enum import StrEnum

from msgspec import Struct


class Role(StrEnum):
    HUMAN = "human"
    DIRECTOR = "director"
    WORKER = "worker"
    STEWARD = "steward"
    GUEST = "guest"  # Claims to be an agent, but is no agent that we know.


HUMAN = frozenset({Role.HUMAN})
DIRECTOR = frozenset({Role.DIRECTOR})
WORKER = frozenset({Role.WORKER})
STEWARD = frozenset({Role.STEWARD})
AGENTS = DIRECTOR | WORKER | STEWARD
EVERYONE = HUMAN | AGENTS
READERS = EVERYONE | {Role.GUEST}


class Caller(Struct, frozen=True):
    """A human's `entity_id` is None unless it differs from the workspace's actor."""

    role: Role = Role.HUMAN
    entity_id: str | None = None
    task_id: str | None = None
    claim: str | None = None

    @property
    def is_human(self) -> bool:
        return self.role is Role.HUMAN
