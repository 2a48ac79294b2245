"""Which tasks the loop may work on. Acceptance is local, and bound to the task's text."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from stoneforge.core.elements import Plan, PlanStatus, Task, TaskStatus
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.changes import Change
from stoneforge.smithy import registry
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.assignments import assignments, orchestration, original_of
from stoneforge.smithy.jobs import Placement, Value
from stoneforge.smithy.switches import Daemon, daemon
from stoneforge.smithy.worktrees.repository import default_target
from stoneforge.storage.cache import json_list
from stoneforge.storage.records import Record, Transaction

AUTO, CHOSEN = "auto", "chosen"
_TEXT_FIELDS = {"title", "descriptionRef", "acceptanceCriteria", "content"}

_PRESENT = """status IN ('open', 'in_progress') AND id NOT IN (
    SELECT edges.blocked FROM elements AS plans JOIN edges ON edges.blocker = plans.id
    WHERE plans.type = 'plan' AND plans.status IN ('draft', 'cancelled')
        AND edges.type = 'parent-child')"""


class Terms(Value, frozen=True, kw_only=True):
    """How the human wants a task done, where that is not the usual way."""

    forced: bool = False
    """Start though another clone has it, or its base lacks a blocker's change."""
    chore: bool = False
    branch: str | None = None
    place: Placement | None = None
    instructions: str | None = None
    conversation: str | None = None


class Acceptance(Record, frozen=True, kw_only=True):
    digest: str
    target: str
    auto: bool = False
    """Accepted by auto-dispatch, and forgotten when that is turned off."""
    disputed: bool = False
    """Someone else has changed the text since, so the human's own edits no longer renew it."""
    terms: Terms = Terms()

    @property
    def scope(self) -> str:
        return AUTO if self.auto else CHOSEN


class Arrival(Record, frozen=True, kw_only=True):
    """An open task that came through git while auto-dispatch was on, and awaits an accept."""


async def current_target(smithy: Smithy, folder: Path | None = None) -> str:
    config = await smithy.trusted() or smithy.written_config()
    return await default_target(folder or smithy.workspace.here, config)


async def automatic_target(smithy: Smithy, switch: Daemon) -> str:
    """As seen from where auto-dispatch was turned on, whichever process now asks."""
    return await current_target(smithy, Path(switch.linked or smithy.workspace.root))


async def drafted(
    smithy: Smithy, tasks: Iterable[Task], target: str, *, auto: bool = False
) -> list[Acceptance]:
    """Acceptances of the tasks as they read now, for the caller to store."""
    texts = await assignments(smithy.quarry, tasks)
    return [
        Acceptance(id=id, digest=text.digest, target=target, auto=auto)
        for id, text in texts.items()
    ]


async def accept(
    smithy: Smithy,
    tasks: Sequence[Task],
    *,
    target: str | None = None,
    terms: Terms | None = None,
) -> None:
    """Accept these tasks and nothing else. One accepted before keeps its target and terms."""
    fresh = await drafted(smithy, tasks, target or await current_target(smithy))
    async with smithy.records.write() as tx:
        known = await tx.many(Acceptance, (task.id for task in tasks))
        await tx.delete(Arrival, *(task.id for task in tasks))
        for acceptance in fresh:
            old = known.get(acceptance.id, acceptance)
            await tx.put(replace(acceptance, target=target or old.target, terms=terms or old.terms))


def claimed_elsewhere(smithy: Smithy, task: Task) -> bool:
    begun = task.status in (TaskStatus.IN_PROGRESS, TaskStatus.REVIEW)
    return begun and orchestration(task).clone not in (None, smithy.quarry.clone_id)


def for_agents(smithy: Smithy, task: Task, agents: Iterable[str]) -> bool:
    """Whether auto-dispatch may take it: no person and no other clone has."""
    if original_of(task) or claimed_elsewhere(smithy, task):
        return False
    if task.assignee:
        return task.assignee in agents
    return task.status is TaskStatus.OPEN


async def unaccepted(smithy: Smithy) -> list[Task]:
    """The tasks that turning auto-dispatch on would accept."""
    agents = {agent.id for agent in await registry.agents(smithy.quarry)}
    present = await smithy.quarry.select(Task, _PRESENT, ())
    known = {each.id for each in await smithy.records.all(Acceptance) if not each.disputed}
    return [task for task in present if task.id not in known and for_agents(smithy, task, agents)]


async def turn_auto_on(smithy: Smithy, tasks: Sequence[Task]) -> None:
    """`tasks` are those that the human was told of, from `unaccepted`."""
    target, linked = await current_target(smithy), smithy.workspace.linked
    fresh = await drafted(smithy, tasks, target, auto=True)
    async with smithy.records.write() as tx:
        known = await tx.many(Acceptance, (task.id for task in tasks))
        await tx.delete(Arrival, *(task.id for task in tasks))
        await tx.put(
            replace(await daemon(tx), auto=True, target=target, linked=linked and str(linked)),
            *(
                replace(known[new.id], digest=new.digest, disputed=False)
                if new.id in known
                else new
                for new in fresh
            ),
        )


async def turn_auto_off(smithy: Smithy, *, keep_accepted: bool = False) -> None:
    """What has begun goes on: starting a task makes its acceptance a chosen one."""
    async with smithy.records.write() as tx:
        await tx.put(replace(await daemon(tx), auto=False))
        if not keep_accepted:
            await tx.delete(Acceptance, *(each.id for each in await tx.all(Acceptance, AUTO)))
        await tx.delete(Arrival, *(each.id for each in await tx.all(Arrival)))


async def follow(
    smithy: Smithy, tx: Transaction, changes: Sequence[Change], agents: set[str]
) -> None:
    """Bring acceptances up to date with changes to the store."""
    changes = [change for change in changes if not change.edge]
    described = await _described(smithy, {c.id for c in changes if c.type == "document"})
    touched: set[str] = set()
    disputed: set[str] = set()
    activated: set[str] = set()
    overruled: set[str] = set()
    for change in changes:
        tasks = [change.id] if change.type == "task" else described.get(change.id, [])
        by_human = change.local and change.actor not in agents
        touched.update(tasks)
        reworded = change.created or _TEXT_FIELDS.intersection(change.fields)
        if not by_human and (reworded or not change.local):
            disputed.update(tasks)
            overruled.update(activated.intersection(tasks))
        if by_human and (change.created or {"status", "assignee"}.intersection(change.fields)):
            activated.add(change.id)

    known = await tx.many(Acceptance, touched)
    live = await smithy.quarry.get_many(known, Task)
    live = {id: task for id, task in live.items() if task.status is not TaskStatus.CLOSED}
    await tx.delete(Acceptance, *known.keys() - live.keys())
    for id, text in (await assignments(smithy.quarry, live.values())).items():
        old = known[id]
        if text.digest != old.digest and (old.disputed or id in disputed):
            await tx.put(replace(old, disputed=True))
        else:
            await tx.put(replace(old, digest=text.digest, disputed=False))

    switch = await daemon(tx)
    if not switch.auto:
        return
    foreign = {change.id for change in changes if change.type == "task" and not change.local}
    arrived = foreign | (await tx.many(Arrival, touched)).keys()
    opened = await _opened(smithy, activated | arrived, agents)
    unaccepted = opened.keys() - (await tx.many(Acceptance, opened)).keys()
    # Activating a task accepts it, but not a text that came later, unseen.
    waiting = unaccepted & ((arrived - activated) | overruled)
    await tx.delete(Arrival, *arrived - waiting)
    await tx.put(*(Arrival(id=id) for id in waiting))
    if fresh := [opened[id] for id in unaccepted - waiting]:
        try:
            target = await automatic_target(smithy, switch)
        except StoneforgeError:  # No branch is checked out just now, as in a rebase.
            target = switch.target or ""
        await tx.put(*await drafted(smithy, fresh, target, auto=True))


async def _described(smithy: Smithy, documents: set[str]) -> dict[str, list[str]]:
    """The tasks that each of these documents describes."""
    found: dict[str, list[str]] = {}
    if documents:
        sql = "SELECT ref, id FROM elements WHERE ref IN (SELECT value FROM json_each(?))"
        rows = await smithy.quarry.query(sql, (json_list(documents),))
        for document, task in rows:
            found.setdefault(document, []).append(task)
    return found


async def _opened(smithy: Smithy, ids: set[str], agents: set[str]) -> dict[str, Task]:
    """The open tasks among `ids`, and those of the active plans among them."""
    tasks: list[Task] = []
    for element in (await smithy.quarry.get_many(ids)).values():
        if isinstance(element, Task):
            tasks.append(element)
        elif isinstance(element, Plan) and element.status is PlanStatus.ACTIVE:
            tasks += await smithy.quarry.list(Task, parent=element.id)
    return {
        task.id: task
        for task in tasks
        if task.status is TaskStatus.OPEN and for_agents(smithy, task, agents)
    }
