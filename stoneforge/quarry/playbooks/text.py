"""Read the YAML of one playbook."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from stoneforge.core.elements import Playbook, PlaybookStep, PlaybookVariable, TaskType
from stoneforge.quarry.playbooks import rules
from stoneforge.quarry.typed_yaml import Reading, read_yaml

_NAME = r"^[a-zA-Z_][a-zA-Z0-9_-]*\Z"
Title = Annotated[str, Meta(min_length=1, max_length=500)]
Scale = Annotated[int, Meta(ge=1, le=5)]


class VariableText(Struct, kw_only=True):
    name: Annotated[str, Meta(pattern=r"^[a-zA-Z_][a-zA-Z0-9_]*\Z", max_length=50)]
    type: Literal["string", "number", "boolean"] = "string"
    required: bool = False
    default: str | None = None
    enum: list[str] | None = None
    description: str | None = None


class StepText(Struct, kw_only=True):
    id: Annotated[str, Meta(pattern=_NAME, max_length=50)]
    title: Title
    description: Annotated[str, Meta(max_length=5000)] | None = None
    depends_on: list[str] = []
    condition: Annotated[str, Meta(max_length=500)] | None = None
    step_type: Literal["task", "function"] = "task"
    task_type: TaskType | None = None
    priority: Scale | None = None
    complexity: Scale | None = None
    assignee: str | None = None
    runtime: Literal["typescript", "python", "shell"] | None = None
    code: Annotated[str, Meta(max_length=50_000)] | None = None
    command: Annotated[str, Meta(max_length=5000)] | None = None
    timeout: Annotated[int, Meta(ge=1, le=600_000)] | None = None


class PlaybookText(Struct, kw_only=True):
    """The keys of a playbook file and their limits."""

    name: Annotated[str, Meta(pattern=_NAME, max_length=100)]
    title: Title
    version: Annotated[int, Meta(ge=1)] = 1
    description: str | None = None
    extends: Annotated[list[str], Meta(max_length=10)] = []
    variables: Annotated[list[VariableText], Meta(max_length=100)] = []
    steps: Annotated[list[StepText], Meta(max_length=1000)] = []


def read_playbook_text(text: str) -> tuple[Playbook | None, Reading]:
    """The playbook, unless `Reading.problems` has an error. Never raises."""
    reading = read_yaml(text, PlaybookText)
    if not reading.values and not reading.problems:
        reading.complain("", "a playbook needs a name, a title and steps")
    if _failed(reading):
        return None, reading
    values = reading.values
    playbook = Playbook(
        name=values["name"],
        title=values["title"].strip(),
        version=values.get("version", 1),
        extends=tuple(values.get("extends", ())) or None,
        variables=tuple(
            _variable(each, f"variables.{n}", reading)
            for n, each in enumerate(values.get("variables", ()))
        ),
        steps=tuple(map(_step, msgspec.convert(values.get("steps", ()), list[StepText]))),
    )
    faults = [*rules.own_faults(playbook)]
    for key, message in faults or ([] if playbook.extends else rules.whole_faults(playbook)):
        reading.complain(key, message)
    return None if _failed(reading) else playbook, reading


def _failed(reading: Reading) -> bool:
    return any(problem.severity == "error" for problem in reading.problems)


def _step(text: StepText) -> PlaybookStep:
    step = PlaybookStep(**msgspec.structs.asdict(text))
    return msgspec.structs.replace(step, depends_on=tuple(text.depends_on))


def _variable(values: dict[str, Any], key: str, reading: Reading) -> PlaybookVariable:
    def typed(field: str, text: str) -> rules.Value:
        try:
            return rules.typed_value(values.get("type", "string"), text)
        except ValueError as error:
            reading.complain(f"{key}.{field}", f"the {field} of {values['name']} {error}")
            return text

    default = None if values.get("default") is None else typed("default", values["default"])
    enum = tuple(typed("enum", each) for each in values.get("enum") or ()) or None
    return msgspec.structs.replace(PlaybookVariable(**values), default=default, enum=enum)
