"""What this clone remembers for each steward: what has fired, and is not yet acted on."""

from collections.abc import Iterable
from typing import Any

from msgspec import field
from msgspec.structs import replace

from stoneforge.core.errors import StoneforgeError
from stoneforge.core.ids import new_id
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.jobs import Value
from stoneforge.smithy.registry import steward_grants
from stoneforge.smithy.roles import Agent, StewardFocus, Trigger
from stoneforge.smithy.stewards import triggers
from stoneforge.storage.records import Reader, Record

MAX_CAUSES = 50


class Cause(Value, frozen=True, kw_only=True):
    """One firing. Only `text` goes into the round's task, which is shared."""

    text: str
    event: str | None = None
    payload: dict[str, Any] = field(default_factory=dict)
    target: str | None = None


class Watch(Record, frozen=True, kw_only=True):
    """The id is the steward's."""

    triggers: tuple[Trigger, ...] = ()
    """Those that were in force at the last look. New ones do not fire for the past."""
    since: float = 0.0
    setbacks: dict[str, int] = field(default_factory=dict)
    """For each event and job, the failures that have been noted."""
    causes: tuple[Cause, ...] = ()
    left_out: int = 0
    round: str | None = None
    next_round: str = field(default_factory=new_id)
    """The id of the next round's task, chosen first so that a crash cannot make two."""
    obstacle: str | None = None
    not_before: float = 0.0


async def watch_of(reader: Reader, steward: Agent) -> Watch:
    return await reader.get(Watch, steward.id) or Watch(id=steward.id)


def fired(watch: Watch, causes: Iterable[Cause]) -> Watch:
    """However many there are, they make one round."""
    every = [*watch.causes]
    for cause in causes:
        if cause not in every[-MAX_CAUSES:]:
            every.append(cause)
    kept = tuple(every[-MAX_CAUSES:])
    return replace(watch, causes=kept, left_out=watch.left_out + len(every) - len(kept))


def heard_by(steward: Agent, causes: Iterable[Cause]) -> list[Cause]:
    return [
        cause
        for cause in causes
        if any(
            triggers.matches(each, cause.event or "", cause.payload) for each in steward.triggers
        )
    ]


def fault_of(steward: Agent) -> str | None:
    """What is wrong with a record that came through git, or from upstream."""
    if steward.steward_focus in (None, StewardFocus.CUSTOM) and not steward.playbook:
        return "It has no playbook"
    try:
        for trigger in steward.triggers:
            triggers.check(trigger)
    except StoneforgeError as error:
        return str(error)
    return None


def armed(smithy: Smithy, agents: Iterable[Agent]) -> list[Agent]:
    """The stewards that may start by themselves."""
    wanting = [agent for agent in agents if not agent.disabled and steward_grants(agent)]
    consent = smithy.consent() if wanting else None
    return [
        agent
        for agent in wanting
        if consent and consent.grants.issuperset(steward_grants(agent)) and not fault_of(agent)
    ]


def with_rounds(stewards: Iterable[Agent]) -> list[Agent]:
    """A recovery steward has no rounds: it takes over the tasks of others."""
    return [each for each in stewards if each.steward_focus is not StewardFocus.RECOVERY]
