"""What an entry of the list looks like. Clients render entries without knowing their kinds."""

from enum import StrEnum

from stoneforge.smithy.jobs import Value
from stoneforge.storage.records import Record


class Kind(StrEnum):
    """In the order in which they are listed."""

    TRUST = "trust"
    LOGIN = "login"
    PERMISSION = "permission"
    QUESTION = "question"
    REVIEW = "review"
    LANDING = "landing"
    ATTEMPTS = "attempts"
    BUDGET = "budget"
    HELD = "held"
    WORKFLOW = "workflow"
    STEWARD = "steward"
    PLAN = "plan"
    NOTICE = "notice"


Param = str | bool | tuple[str, ...]


class Choice(Value, frozen=True, kw_only=True):
    """One way to answer: an operation, ready to call."""

    title: str
    operation: str
    params: dict[str, Param]
    ask: str | None = None
    """A parameter whose text the human has to type first."""


class Item(Value, frozen=True, kw_only=True):
    id: str
    """The same for as long as the cause lasts, and different for the next cause."""
    kind: Kind
    title: str
    why: str
    todo: str
    """What to do, as a command line where there is one."""
    task: str | None = None
    detail: str = ""
    choices: tuple[Choice, ...] = ()


class Notice(Record, frozen=True, kw_only=True):
    """Something that happened once, listed until the human dismisses it."""

    title: str
    why: str
    todo: str = ""
    task: str | None = None
