"""What a playbook means: inheritance, variables, conditions and the order of its steps."""

import re
from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from msgspec import inspect
from msgspec.structs import replace

from stoneforge.core.elements import Playbook, PlaybookStep, PlaybookVariable
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.shapes import from_words, nearest, shape_of

Value = str | int | float | bool

PLACE = re.compile(r"\{\{\s*([A-Za-z_]\w*)\s*\}\}")
_CONDITION = re.compile(rf"(!?)\s*{PLACE.pattern}(?:\s*(==|!=)\s*(.*))?")
_FALSE = ("", "false", "0", "no", "off")
_TYPES = {"string": str, "number": float, "boolean": bool}


def typed_value(kind: str, given: Value) -> Value:
    """Raises ValueError with a phrase that follows the variable's name."""
    value = from_words(as_text(given), shape_of(inspect.type_info(_TYPES[kind])))
    assert isinstance(value, str | float | bool)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def as_text(value: Value | None) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def inherit(playbooks: Sequence[Playbook]) -> Playbook:
    """Combine ancestors and their child, which is last. A repeat replaces its forerunner."""
    steps = {step.id: step for each in playbooks for step in each.steps}
    variables = {variable.name: variable for each in playbooks for variable in each.variables}
    return replace(playbooks[-1], steps=tuple(steps.values()), variables=tuple(variables.values()))


def own_faults(playbook: Playbook) -> Iterator[tuple[str, str]]:
    """Each fault that shows without the ancestors, and the dotted key at which it is."""
    for key, names in (
        ("steps", [step.id for step in playbook.steps]),
        ("variables", [variable.name for variable in playbook.variables]),
    ):
        for n, name in enumerate(names):
            if name in names[:n]:
                yield f"{key}.{n}", f"there are two {key} named {name}"
    for n, variable in enumerate(playbook.variables):
        if variable.enum and variable.default not in (None, *variable.enum):
            yield f"variables.{n}.default", f"the default of {variable.name} is not in its enum"
    for n, step in enumerate(playbook.steps):
        found = _CONDITION.fullmatch((step.condition or "").strip())
        if step.condition and (not found or (found[1] and found[3])):
            forms = "{{name}}, !{{name}}, {{name}} == text or {{name}} != text"
            yield f"steps.{n}.condition", f"the condition of {step.id} must be {forms}"
        runs = step.command or step.code
        if step.step_type == "function" and not (runs and step.runtime):
            yield f"steps.{n}", f"function step {step.id} needs a runtime, and code or a command"
        if step.step_type == "task" and runs:
            yield f"steps.{n}", f"step {step.id} has code to run, so needs step_type: function"


def whole_faults(playbook: Playbook) -> Iterator[tuple[str, str]]:
    """Faults of a playbook that has all it inherits."""
    ids = {step.id for step in playbook.steps}
    declared = {variable.name for variable in playbook.variables}
    used = [("title", playbook.title)]
    for n, step in enumerate(playbook.steps):
        for other in step.depends_on:
            if other not in ids:
                message = f"step {step.id} depends on {other}, which is no step"
                yield f"steps.{n}.depends_on", message + _hint(other, ids)
        for field in ("title", "condition", "assignee"):
            used.append((f"steps.{n}.{field}", getattr(step, field) or ""))
    for key, text in used:
        for name in sorted(set(PLACE.findall(text)) - declared):
            yield key, f"{{{{{name}}}}} is not a declared variable{_hint(name, declared)}"
    try:
        _in_order(playbook.steps)
    except CycleError as error:
        yield "steps", f"the steps wait for each other: {' -> '.join(error.args[1])}"


def bind(variables: Sequence[PlaybookVariable], given: Mapping[str, Value]) -> dict[str, Value]:
    """The value of each variable that has one: what was given, else its default."""
    declared = {variable.name for variable in variables}
    for name in given.keys() - declared:
        raise StoneforgeError(
            "INVALID_INPUT", f"There is no variable {name}{_hint(name, declared)}"
        )
    values: dict[str, Value] = {}
    for variable in variables:
        name = variable.name
        if (value := given.get(name, variable.default)) is None:
            if variable.required:
                raise StoneforgeError("MISSING_REQUIRED_FIELD", f"Give {name}: --var {name}=VALUE")
            continue
        try:
            values[name] = typed_value(variable.type, value)
        except ValueError as error:
            raise StoneforgeError("INVALID_INPUT", f"{name} {error}.") from None
        if variable.enum and values[name] not in variable.enum:
            choices = ", ".join(map(as_text, variable.enum))
            raise StoneforgeError("INVALID_INPUT", f"{name} must be one of {choices}, not {value}.")
    return values


def fill(template: str, values: Mapping[str, Value], *, strict: bool = True) -> str:
    """Substitute once, so that a value which looks like `{{this}}` stays text."""

    def value_of(found: re.Match[str]) -> str:
        if found[1] in values:
            return as_text(values[found[1]])
        if strict:
            message = f"{template!r} needs a value: --var {found[1]}=VALUE"
            raise StoneforgeError("MISSING_REQUIRED_FIELD", message)
        return found[0]

    return PLACE.sub(value_of, template)


def holds(condition: str | None, values: Mapping[str, Value]) -> bool:
    if not (found := _CONDITION.fullmatch((condition or "").strip())):
        return True
    negated, name, operator, literal = found.groups()
    value = values.get(name)
    if not operator:
        return (as_text(value).strip().lower() in _FALSE) == bool(negated)
    if len(literal) > 1 and literal[0] == literal[-1] in "'\"":
        literal = literal[1:-1]
    kind = (
        "boolean" if isinstance(value, bool) else "string" if isinstance(value, str) else "number"
    )
    try:
        equal = literal == "" if value is None else typed_value(kind, literal) == value
    except ValueError:
        equal = False
    return equal == (operator == "==")


def chosen_steps(playbook: Playbook, values: Mapping[str, Value]) -> list[PlaybookStep]:
    """The steps whose conditions hold. Whatever waited for a dropped one takes on its waits."""
    stands_for: dict[str, tuple[str, ...]] = {}
    kept: dict[str, PlaybookStep] = {}
    for step in _in_order(playbook.steps):
        waits = tuple(dict.fromkeys(id for each in step.depends_on for id in stands_for[each]))
        if holds(step.condition, values):
            kept[step.id] = replace(step, depends_on=waits, condition=None)
        stands_for[step.id] = (step.id,) if step.id in kept else waits
    return [kept[step.id] for step in playbook.steps if step.id in kept]


def _in_order(steps: Sequence[PlaybookStep]) -> list[PlaybookStep]:
    by_id = {step.id: step for step in steps}
    order = TopologicalSorter({step.id: step.depends_on for step in steps}).static_order()
    return [by_id[id] for id in order if id in by_id]


def _hint(word: str, known: set[str]) -> str:
    guess = nearest(word, sorted(known))
    return f"; did you mean {guess}?" if guess else ""
