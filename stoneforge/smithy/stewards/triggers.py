"""What starts a steward: a time, by cron in the local zone, or an event."""

import re
from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum

from cronsim import CronSim, CronSimError

from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy.roles import Trigger
from stoneforge.smithy.stewards.conditions import compile_condition

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


class BuiltIn(StrEnum):
    TASK_CREATED = "task_created"
    TASK_COMPLETED = "task_completed"
    TASK_LANDED = "task_landed"
    TASK_FAILED = "task_failed"
    TASK_EXHAUSTED = "task_exhausted"
    PLAN_COMPLETED = "plan_completed"
    WORKFLOW_COMPLETED = "workflow_completed"
    WORKFLOW_FAILED = "workflow_failed"


def parse_trigger(text: str) -> Trigger:
    """From a cron schedule, `EVENT`, or `EVENT if CONDITION`."""
    text = text.strip()
    if f"@{text.lower()}" in _SHORTHANDS:
        trigger = Trigger(type="cron", schedule=f"@{text.lower()}")
    elif re.match(r"[\d*@]", text):
        trigger = Trigger(type="cron", schedule=" ".join(text.split()))
    else:
        event, *rest = re.split(r"\s+if\s+", text, maxsplit=1, flags=re.IGNORECASE)
        trigger = Trigger(type="event", event=event_name(event), condition=next(iter(rest), None))
    check(trigger)
    return trigger


def check(trigger: Trigger) -> None:
    """Raises for a trigger that could never fire."""
    if trigger.type == "cron":
        next_time(trigger.schedule or "", datetime.now().timestamp())
        return
    event_name(trigger.event or "")
    if trigger.condition:
        compile_condition(trigger.condition)


def event_name(text: str) -> str:
    """`Task.Landed` is `task_landed`. Names that look like ours must be ours, or are a slip."""
    name = re.sub(r"[.:-]", "_", text.strip()).lower()
    ours = name.startswith(("task_", "plan_", "workflow_"))
    if not re.fullmatch(r"[a-z]\w{0,99}", name) or (ours and name not in list(BuiltIn)):
        raise StoneforgeError(
            "INVALID_INPUT",
            f"{text[:100]!r} is no event. Use one of {', '.join(BuiltIn)}; "
            "a word of your own, for `sf steward emit`; or a schedule such as '0 9 * * 1-5'.",
        )
    return name


def next_time(schedule: str, after: float) -> float:
    fields = _SHORTHANDS.get(schedule.strip().lower(), schedule).split()
    try:
        # Of six fields the first is seconds, which are too fine for work that takes minutes.
        times = CronSim(" ".join(fields[len(fields) == 6 :]), datetime.fromtimestamp(after))
        # In the hour that the clocks repeat, a later reading can be an earlier moment.
        return next(moment for each in times if (moment := each.timestamp()) > after)
    except (CronSimError, StopIteration) as error:
        why = str(error).lower() or "that time never comes"
        raise StoneforgeError(
            "INVALID_INPUT",
            f"{schedule[:100]!r} is no cron schedule: {why}. Weekdays at nine: '0 9 * * 1-5'",
        ) from None


def matches(trigger: Trigger, event: str, payload: Mapping[str, object]) -> bool:
    if trigger.type != "event" or event_name(trigger.event or "") != event:
        return False
    return not trigger.condition or bool(compile_condition(trigger.condition)(payload))
