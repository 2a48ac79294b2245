"""Plans to checklists and back."""

import json

from msgspec import Struct

from stoneforge.core import rules
from stoneforge.core.edges import EdgeType
from stoneforge.core.elements import Document, Plan, Task, TaskStatus
from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.views import checklist, diffing
from stoneforge.operations.views.checklist import Checklist, Entry
from stoneforge.operations.views.diffing import trimmed, typed_lines
from stoneforge.operations.views.forms import conflict_marks, require_sound
from stoneforge.operations.views.sheet import Fault
from stoneforge.operations.wording import count
from stoneforge.quarry import plans
from stoneforge.quarry.api import Quarry
from stoneforge.quarry.batch import Batch

_EDGES = """SELECT blocked, e.type, blocker
    FROM json_each(?) CROSS JOIN edges e ON blocked = value
    WHERE e.type IN ('blocks', 'parent-child') ORDER BY created_at"""


class Label(Struct, frozen=True):
    """Text to insert, by which a line comes to name what was made of it."""

    line: int
    column: int
    text: str


class Applied(Struct, frozen=True):
    id: str
    created: list[str]
    updated: list[str]
    removed: list[str]
    labels: list[Label]

    @property
    def changes(self) -> list[str]:
        counts = {"added": self.created, "changed": self.updated, "removed": self.removed}
        return [f"{count(len(ids), 'task')} {how}" for how, ids in counts.items() if ids]


def _tidy(text: str) -> str:
    return trimmed(typed_lines(text))


async def _current(quarry: Quarry, plan: Plan) -> Checklist:
    page = await quarry.list(Task, parent=plan.id, order="oldest", limit=checklist.MOST_ENTRIES)
    tasks = {task.id: task for task in page}
    texts = await quarry.get_many((t.description_ref for t in page if t.description_ref), Document)
    children: dict[str | None, list[str]] = {}
    parents: dict[str, str] = {}
    after: dict[str, list[str]] = {}
    for blocked, kind, blocker in await quarry.query(_EDGES, (json.dumps(list(tasks)),)):
        if kind == EdgeType.BLOCKS:
            after.setdefault(blocked, []).append(blocker)
        elif blocker in tasks:
            parents.setdefault(blocked, blocker)
    for id in tasks:
        children.setdefault(parents.get(id), []).append(id)
    places: dict[str, int] = {}
    # Every task is a root of last resort, since a merge can make parents go round in a circle.
    pending = [*children.get(None, []), *tasks][::-1]
    entries = []
    while pending:
        if (id := pending.pop()) in places:
            continue
        task, text = tasks[id], texts.get(tasks[id].description_ref or "")
        entries.append(
            Entry(
                id=id,
                title=" ".join(task.title.split()),
                done=task.status is TaskStatus.CLOSED,
                description=_tidy(text.content if text else ""),
                criteria=_tidy(task.acceptance_criteria or ""),
                parent=places.get(parents.get(id, "")),
                after=[*after.get(id, [])],
            )
        )
        places[id] = len(places)
        pending += children.get(id, [])[::-1]
    description = _tidy(await quarry.description(plan))
    return Checklist(Entry(id=plan.id, title=plan.title, description=description), entries, [])


async def render(quarry: Quarry, plan: Plan) -> str:
    found = await _current(quarry, plan)
    assert found.head
    return checklist.write(found.head, found.entries)


async def check(quarry: Quarry, text: str) -> list[Fault]:
    found = checklist.read(text)
    faults = found.faults + conflict_marks(text)
    named = [(e, id) for e in found.entries for id in (e.id, *e.after) if isinstance(id, str)]
    known = await quarry.get_many(id for _, id in named)
    for entry, id in named:
        if id not in known or (id == entry.id and not isinstance(known[id], Task)):
            hint = " Remove the id to make this a new task." * (id == entry.id)
            faults.append(Fault(entry.line, f"No task has the id {id}.{hint}"))
    for entry in found.entries:
        if len(entry.title) > rules.MAX_TITLE:
            faults.append(Fault(entry.line, f"A title has at most {rules.MAX_TITLE} characters."))
    return faults


async def find(quarry: Quarry, typed: Checklist, path: str | None) -> Plan | None:
    """The plan that a file has been applied to before, even if its ids were since undone."""
    if typed.head and typed.head.id:
        return await quarry.get(typed.head.id, Plan)
    for entry in typed.entries:
        if entry.id and not typed.head and (plan := await plans.plan_of(quarry, entry.id)):
            return plan
    if path is None:
        return None
    made = await quarry.list(Plan, source_path=path, status=("draft", "active"))
    return next((p for p in made if not typed.head or p.title == typed.head.title), None)


async def apply(
    ctx: Context, text: str, *, plan: Plan | None, base: str | None, path: str | None = None
) -> Applied:
    """Make a plan of the text, or change `plan` by what differs between `base` and the text.

    With no `base` it cannot be told what the user took away, so nothing is taken away.
    """
    quarry, typed = ctx.quarry, checklist.read(text)
    async with ctx.write() as batch:
        require_sound(await check(quarry, text))
        if not (typed.entries or (plan and typed.head)):
            raise StoneforgeError("INVALID_INPUT", "There is no checklist: - [ ] A task")
        if plan is None:
            title = typed.head.title if typed.head else path or "Plan"
            source = {"source": {"path": path}} if path else {}
            plan = await batch.create(Plan(title=title, metadata=source))
        result = Applied(plan.id, [], [], [], [])
        current = await _current(quarry, plan)
        before = checklist.read(base or "")
        if typed.head and current.head:
            await _reword(batch, typed.head, before.head, current.head)
        unnamed = [e for e in (typed.head, *typed.entries) if e and not e.id]
        if typed.head:
            typed.head.id = plan.id
        _recognise(before, current)
        _recognise(typed, current)
        members, known = ({e.id: e for e in each.entries} for each in (current, before))
        for entry in typed.entries:
            if entry.id is None:
                entry.id = await _create(quarry, batch, plan, entry)
                result.created.append(entry.id)
            elif entry.id not in members and entry.id not in known:
                await plans.add_task(quarry, plan.id, entry.id)
                result.updated.append(entry.id)
        if result.updated:
            current = await _current(quarry, plan)
            members = {entry.id: entry for entry in current.entries}
        changed = [
            entry.id
            for entry in typed.entries
            if entry.id in members
            and await _reword(batch, entry, known.get(entry.id), members[entry.id])
        ]
        changed += await _relink(batch, _edges(before), _edges(typed), _edges(current))
        for id in sorted(map(str, known.keys() & members.keys() - {e.id for e in typed.entries})):
            task = await plans.remove_task(quarry, plan.id, id)
            if task.status is TaskStatus.OPEN:
                await batch.update(id, status=TaskStatus.BACKLOG)
            result.removed.append(id)
    others = {*result.created, *result.updated, *result.removed}
    result.updated.extend(id for id in dict.fromkeys(changed) if id and id not in others)
    result.labels.extend(Label(e.line, e.column, f" ({e.id})") for e in unnamed)
    return result


def _recognise(typed: Checklist, current: Checklist) -> None:
    """Give a line with no id that of the plan's task with its title, so as not to make a twin."""
    taken = {entry.id for entry in typed.entries}
    free: dict[str, list[str | None]] = {}
    for entry in current.entries:
        if entry.id not in taken:
            free.setdefault(entry.title.casefold(), []).append(entry.id)
    for entry in typed.entries:
        if entry.id is None and (ids := free.get(entry.title.casefold())):
            entry.id = ids.pop(0)


async def _create(quarry: Quarry, batch: Batch, plan: Plan, entry: Entry) -> str:
    await plans.open_plan(quarry, plan.id)
    task = Task(
        title=entry.title,
        status=TaskStatus.CLOSED if entry.done else TaskStatus.OPEN,
        acceptance_criteria=entry.criteria or None,
    )
    return (await batch.create_task(task, entry.description, parent=plan.id)).id


async def _reword(batch: Batch, typed: Entry, before: Entry | None, current: Entry) -> bool:
    assert current.id
    before = before or Entry(
        title=current.title,
        description=current.description if typed.description else "",
        criteria=current.criteria if typed.criteria else "",
    )
    changes: dict[str, object] = {}
    if typed.title not in (before.title, current.title):
        changes["title"] = typed.title
    if typed.done not in (before.done, current.done):
        changes["status"] = TaskStatus.CLOSED if typed.done else TaskStatus.OPEN
    criteria = diffing.merge(before.criteria, typed.criteria, current.criteria)
    if criteria != current.criteria:
        changes["acceptance_criteria"] = criteria or None
    if changes:
        await batch.update(current.id, **changes)  # type: ignore[call-overload]
    description = diffing.merge(before.description, typed.description, current.description)
    if description != current.description:
        await batch.describe(current.id, description)
    return bool(changes) or description != current.description


def _edges(found: Checklist) -> list[tuple[str, str, str]]:
    edges = []
    for entry in found.entries:
        links = [(each, EdgeType.BLOCKS) for each in entry.after]
        if entry.parent is not None:
            links.append((entry.parent, EdgeType.PARENT_CHILD))
        for end, kind in links:
            other = found.entries[end].id if isinstance(end, int) else end
            if entry.id and other:
                edges.append((entry.id, other, str(kind)))
    return edges


async def _relink(batch: Batch, *versions: list[tuple[str, str, str]]) -> list[str | None]:
    """Removals come first, so that turning a dependency round is no cycle."""
    before, typed, current = map(set, versions)
    gone = sorted((before - typed) & current)
    new = [edge for edge in versions[1] if edge not in before and edge not in current]
    for edge in gone:
        await batch.remove_edge(*edge)
    for edge in new:
        await batch.add_edge(*edge)
    return [edge[0] for edge in (*gone, *new)]


def labelled(text: str, labels: list[Label]) -> str:
    lines = typed_lines(text)
    for label in labels:
        line = lines[label.line]
        lines[label.line] = line[: label.column] + label.text + line[label.column :]
    return "\n".join(lines)
