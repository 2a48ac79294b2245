"""Task and document files: their fields, what may be typed in them, and saving them."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from stoneforge.core import rules
from stoneforge.core.edges import EdgeType
from stoneforge.core.elements import (
    ContentType,
    Document,
    DocumentCategory,
    Element,
    Task,
    TaskStatus,
    TaskType,
)
from stoneforge.core.errors import StoneforgeError
from stoneforge.core.ids import typed_id
from stoneforge.core.timestamps import parse_time
from stoneforge.operations.context import Context
from stoneforge.operations.views import diffing, front_matter
from stoneforge.operations.views.diffing import trimmed, typed_lines
from stoneforge.operations.views.front_matter import Field, Form, Value
from stoneforge.operations.views.sheet import Fault, short
from stoneforge.operations.wording import local_time
from stoneforge.quarry import entities, plans
from stoneforge.quarry.api import Quarry

_SCALE = ("1", "2", "3", "4", "5")
_TAGS = Field("Words to filter by.", many=True, aliases=("tag",))
TASK = {
    "title": Field("What to do, in one line.", text=True),
    "status": Field("Where it stands.", words=tuple(map(str, TaskStatus))[:-1]),
    "priority": Field("From 1, the most urgent, to 5.", words=_SCALE),
    "complexity": Field("From 1, trivial, to 5.", words=_SCALE),
    "type": Field("Kind of task.", words=tuple(map(str, TaskType)), aliases=("task type",)),
    "assignee": Field("An agent, a person or a team."),
    "tags": _TAGS,
    "deadline": Field("When it is due.", aliases=("due",)),
    "scheduled": Field("Do not start before this time.", aliases=("scheduled for",)),
    "plan": Field("The plan that it is part of."),
    "after": Field("Tasks that must be done first.", many=True, aliases=("blocked by",)),
    "acceptance": Field(
        "How to tell that it is done.", text=True, aliases=("acceptance criteria",)
    ),
}
DOCUMENT = {
    "title": Field("Its name.", text=True),
    "category": Field("Kind of document.", words=tuple(map(str, DocumentCategory))),
    "format": Field("How to read it.", words=tuple(map(str, ContentType))),
    "status": Field("Whether it is in use.", words=("active", "archived")),
    "tags": _TAGS,
}
_ATTRIBUTES = {
    "type": "task_type",
    "scheduled": "scheduled_for",
    "acceptance": "acceptance_criteria",
    "format": "content_type",
}


class Saved(Struct, frozen=True):
    changed: list[str]
    warnings: list[str]


def fields_of(element: Element) -> Mapping[str, Field]:
    return TASK if isinstance(element, Task) else DOCUMENT


async def render(quarry: Quarry, element: Task | Document) -> str:
    values: dict[str, Value] = {}
    for key in fields_of(element):
        value = getattr(element, _ATTRIBUTES.get(key, key), None)
        values[key] = value if isinstance(value, tuple) else str(value or "")
    if isinstance(element, Document):
        return front_matter.write(values, trimmed(typed_lines(element.content)), {})
    plan, blockers = (
        await plans.plan_of(quarry, element.id),
        await quarry.dependencies.blockers(element.id),
    )
    assignee = await quarry.find(element.assignee) if element.assignee else None
    values |= {
        "assignee": assignee.label if assignee else element.assignee or "",
        "deadline": _date(element.deadline),
        "scheduled": _date(element.scheduled_for),
        "plan": plan.id if plan else "",
        "after": tuple(each.id for each in blockers),
    }
    notes = {each.id: short(each.label, 80) or each.type for each in (plan, *blockers) if each}
    description = trimmed(typed_lines(await quarry.description(element)))
    return front_matter.write(values, description, notes)


def _date(timestamp: str | None) -> str:
    return local_time(timestamp).removesuffix(" 00:00") if timestamp else ""


def meaning(text: str, fields: Mapping[str, Field]) -> object:
    """Equal for two files that say the same, however they are laid out."""
    form = front_matter.read(text, fields)
    said = {key: set(v) if isinstance(v, tuple) else v for key, v in form.values.items() if v}
    return said, form.body, form.faults


def _edits(base: Form, typed: Form, fields: Mapping[str, Field]) -> dict[str, Value]:
    """The fields that the user changed. One that must have a value keeps it if left out."""
    found = {}
    for key, field in fields.items():
        empty: Value = () if field.many else ""
        old, new = base.values.get(key, empty), typed.values.get(key, empty)
        needed = field.words or (key == "title" and key not in typed.values)
        if (set(old) != set(new) if field.many else old != new) and (new or not needed):
            found[key] = new
    return found


async def _stored(quarry: Quarry, element: Element, key: str, word: str) -> Any:
    """What one typed value is to the store, or an error that says why it is nothing."""
    if not word:
        return "" if key == "title" and isinstance(element, Task) else None
    if key in ("priority", "complexity"):
        return int(word)
    if key in ("deadline", "scheduled"):
        return parse_time(word)
    if key == "assignee":
        return (await entities.resolve_assignee(quarry, word.lstrip("@"))).id
    if key == "plan":
        return (await plans.open_plan(quarry, word)).id
    if key == "after":
        return (await quarry.get(word)).id
    return word


async def _check_value(quarry: Quarry, element: Element, key: str, word: str) -> None:
    value = await _stored(quarry, element, key, word)
    if key == "after":
        await require_no_cycle(quarry, element.id, value)
    elif key == "status":
        rules.check_transition(element.type, element.id, getattr(element, "status", ""), word)
    elif key in ("title", "tags", "acceptance"):
        name = "acceptanceCriteria" if key == "acceptance" else key
        rules.validate({"type": element.type, name: [word] if key == "tags" else value}, [name])


async def require_no_cycle(quarry: Quarry, blocked: str, blocker: str) -> None:
    if blocked == blocker:
        raise StoneforgeError("CYCLE_DETECTED", "A task cannot wait for itself.")
    found = await quarry.dependencies.detect_cycle(blocked, blocker, max_depth=10_000)
    if path := found.cycle_path:
        shown = path if len(path) <= 12 else [*path[:6], "…", *path[-6:]]
        raise StoneforgeError("CYCLE_DETECTED", f"That would make a cycle: {' -> '.join(shown)}.")


async def check(quarry: Quarry, element: Element, base: str, text: str) -> list[Fault]:
    """All that stands in the way of saving. It takes no lock, so it can run on each keystroke."""
    fields = fields_of(element)
    before, typed = front_matter.read(base, fields), front_matter.read(text, fields)
    faults = list(typed.faults)
    for key, value in _edits(before, typed, fields).items() if typed.body_line else ():
        if any(fault.line == typed.lines.get(key) for fault in typed.faults):
            continue
        old = before.values.get(key, ())
        for word in [w for w in value if w not in old] if isinstance(value, tuple) else [value]:
            try:
                await _check_value(quarry, element, key, word)
            except StoneforgeError as error:
                line = typed.lines.get(f"{key}:{word}", typed.lines.get(key, 0))
                faults.append(Fault(line, error.message))
    return faults + conflict_marks(text)


def conflict_marks(text: str) -> list[Fault]:
    message = "You and someone else rewrote these lines. Keep what is right, and save."
    lines = typed_lines(text) if diffing.OURS in text else []
    return [Fault(n, message, "warning") for n, line in enumerate(lines) if diffing.OURS in line]


def require_sound(faults: list[Fault]) -> None:
    if errors := [f"line {f.line + 1}: {f.message}" for f in faults if f.severity == "error"]:
        raise StoneforgeError("INVALID_INPUT", "Nothing was applied. " + " ".join(errors[:5]))


async def save(ctx: Context, id: str, base: str, text: str) -> Saved:
    """Apply what differs between `base` and `text` to the element as it is now."""
    quarry = ctx.quarry
    async with ctx.write() as batch:
        element = await quarry.get(id)
        assert isinstance(element, Task | Document)
        require_sound(await check(quarry, element, base, text))
        fields = fields_of(element)
        before, typed, current = (
            front_matter.read(each, fields) for each in (base, text, await render(quarry, element))
        )
        edits, theirs = _edits(before, typed, fields), _edits(before, current, fields)
        warnings = [
            f"{key} had been changed to {short(str(theirs[key]))!r} meanwhile; yours now stands."
            for key in edits
            if not fields[key].many and theirs.get(key, edits[key]) != edits[key]
        ]
        changes: dict[str, Any] = {}
        for key, value in edits.items():
            if key == "after":
                await _set_blockers(ctx, element.id, before.values.get(key, ()), value)
            elif isinstance(value, tuple):
                old = before.values.get(key, ())
                kept = [tag for tag in element.tags if tag in value or tag not in old]
                changes[key] = [*kept, *(tag for tag in value if tag not in old)]
            elif key == "plan":
                await _set_plan(ctx, element.id, await _stored(quarry, element, key, value))
            else:
                changes[_ATTRIBUTES.get(key, key)] = await _stored(quarry, element, key, value)
        body = diffing.merge(before.body, typed.body, current.body)
        if body.count(diffing.OURS) > typed.body.count(diffing.OURS) + current.body.count(
            diffing.OURS
        ):
            warnings.append("Someone else rewrote the same lines. Both versions are kept, marked.")
        if body != current.body and isinstance(element, Document):
            changes["content"] = body + "\n" * element.content.endswith("\n")
        elif body != current.body:
            await batch.describe(element.id, body)
        if changes:
            await batch.update(element.id, **changes)
    return Saved([*edits, *["text"] * (typed.body != before.body)], warnings)


async def _set_blockers(ctx: Context, id: str, old: Value, new: Value) -> None:
    """Add and remove only what the user did, whatever others have added or removed."""
    quarry = ctx.quarry
    present = {each.id for each in await quarry.dependencies.blockers(id)}
    added = {(await quarry.get(word)).id for word in new if word not in old}
    gone = tuple(typed_id(word) for word in old if word not in new)
    async with ctx.write() as batch:
        for blocker in present - added:
            if blocker.startswith(gone) and blocker not in new:
                await batch.remove_edge(id, blocker)
        for blocker in sorted(added - present):
            await batch.add_edge(id, blocker)


async def _set_plan(ctx: Context, id: str, plan: str | None) -> None:
    current = await plans.plan_of(ctx.quarry, id)
    if current and plan is None:
        await plans.remove_task(ctx.quarry, current.id, id)
    elif plan and plan != (current and current.id):
        async with ctx.write() as batch:
            if current:
                await batch.remove_edge(id, current.id, EdgeType.PARENT_CHILD)
            await batch.add_edge(id, plan, EdgeType.PARENT_CHILD)
