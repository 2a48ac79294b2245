"""Deriving the list from what is stored."""

import hashlib
from collections.abc import Iterator

from stoneforge.core.elements import Plan, Task
from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy.acceptance import Acceptance, Arrival
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.attention.items import Choice, Item, Kind, Notice, Param
from stoneforge.smithy.jobs import Duty, HoldKind, Job
from stoneforge.smithy.landing import status as landing
from stoneforge.smithy.loop.observe import Observation
from stoneforge.smithy.loop.state import Cause, Decision
from stoneforge.smithy.roles import AgentRole
from stoneforge.smithy.sessions.permissions import Permission
from stoneforge.smithy.stewards import serving as stewards
from stoneforge.smithy.switches import PauseKind
from stoneforge.smithy.trust import asking
from stoneforge.smithy.workflows import runs
from stoneforge.storage.cache import json_list


def _choice(title: str, operation: str, ask: str | None = None, **params: Param) -> Choice:
    return Choice(title=title, operation=operation, params=params, ask=ask)


def _id(kind: Kind, subject: str, cause: object = "") -> str:
    return f"{kind}:{subject}:{hashlib.sha256(repr(cause).encode()).hexdigest()[:6]}"


def name_of(seen: Observation, id: str) -> str:
    """The title of a job's task, or the name of its agent."""
    if task := seen.tasks.get(id):
        return task.title
    return seen.state.agents[id].name if id in seen.state.agents else id


async def gather(smithy: Smithy, seen: Observation, decision: Decision) -> list[Item]:
    records = smithy.records
    items = [
        *await _trust(smithy, seen),
        *_providers(seen, decision),
        *(_permission(seen, asked) for asked in await records.all(Permission) if not asked.verdict),
        *filter(None, (_hold(seen, job) for job in seen.state.jobs)),
        *_waits(seen, decision),
        *await landing.attention(smithy),
        *await runs.attention(smithy),
        *await stewards.attention(smithy, seen.state.agents.values() if seen.state.trusted else ()),
        *await _arrivals(smithy),
        *await _drafts(smithy, seen),
        *map(_notice, await records.all(Notice)),
    ]
    return sorted(items, key=lambda item: list(Kind).index(item.kind))


async def _trust(smithy: Smithy, seen: Observation) -> list[Item]:
    state = seen.state
    if not (state.trusted or state.jobs or await smithy.records.all(Acceptance, last=1)):
        return []  # Nobody has asked for anything to run.
    try:
        request = await asking.request(smithy)
    except StoneforgeError as error:
        title, todo = "The configuration cannot be read", "Mend the file."
        return [
            Item(
                id=_id(Kind.TRUST, "config"),
                kind=Kind.TRUST,
                title=title,
                why=str(error),
                todo=todo,
            )
        ]
    if not request.needed:
        return []
    changed = ", ".join(grant.what for grant in request.changes)
    answers: dict[str, dict[str, bool]] = {"Trust": {}}
    if request.offers_review:
        answers = {
            "Trust, and review each change": {"requireApproval": True},
            "Trust, and land when tests pass": {},
        }
    return [
        Item(
            id=_id(Kind.TRUST, "workspace", request.digest),
            kind=Kind.TRUST,
            title="Trust this workspace" if request.first else "Trust what has changed",
            why="Nothing runs until you do"
            if request.first
            else f"Not in use until you do: {changed}",
            todo="sf trust",
            detail=request.message,
            choices=tuple(
                _choice(title, "trust", None, yes=True, digest=request.digest, **more)
                for title, more in answers.items()
            ),
        )
    ]


def _providers(seen: Observation, decision: Decision) -> Iterator[Item]:
    stuck = {wait.reason for wait in decision.waits.values() if wait.cause is Cause.PROVIDER}
    for pause in seen.state.pauses.values():
        if pause.until is None and pause.reason in stuck:
            needs = "a login" if pause.kind is PauseKind.LOGIN else "setting up"
            yield Item(
                id=_id(Kind.LOGIN, pause.id, pause.since),
                kind=Kind.LOGIN,
                title=f"{pause.id} needs {needs}",
                why=pause.reason,
                todo="Then: sf daemon wake",
                choices=(_choice("Try again", "daemon.wake"),),
            )


def _permission(seen: Observation, asked: Permission) -> Item:
    return Item(
        id=asked.id,
        kind=Kind.PERMISSION,
        title=name_of(seen, asked.job),
        why=f"The agent asks to {asked.summary[:1].lower()}{asked.summary[1:]}",
        todo=f"sf permission allow {asked.id} [--always], or sf permission deny {asked.id}",
        task=asked.job if asked.job in seen.tasks else None,
        detail=asked.detail,
        choices=(
            _choice("Allow once", "permission.allow", id=asked.id),
            _choice(f"Always allow {asked.rule}", "permission.allow", id=asked.id, always=True),
            _choice("Deny", "permission.deny", id=asked.id),
            _choice("Deny, and say why", "permission.deny", "reason", id=asked.id),
        ),
    )


def _hold(seen: Observation, job: Job) -> Item | None:
    if job.hold is None or job.hold.kind in (HoldKind.PERMISSION, HoldKind.TRUST):
        return None  # Those are listed as the request itself.
    if (subject := seen.state.subjects.get(job.id)) and subject.withdrawn:
        return None  # The next leader drops it.
    id = job.id
    retry = f"sf task retry {id}" if job.duty is Duty.WORK else f"sf session resume {id}"
    again = _choice("Try again", "session.resume", id=id)
    advised = _choice("Try again, with advice", "session.resume", "message", id=id)
    close = [_choice("Close without landing", "task.close", id=id)] * (job.duty is Duty.WORK)
    kind, todo, choices = {
        HoldKind.QUESTION: (
            Kind.QUESTION,
            f'sf task answer {id} "..."',
            [_choice("Answer", "task.answer", "answer", id=id)],
        ),
        HoldKind.ATTEMPTS: (Kind.ATTEMPTS, f"{retry} [-m ADVICE]", [again, advised, *close]),
        HoldKind.BUDGET: (
            Kind.BUDGET,
            retry,
            [_choice("Allow as much again", "session.resume", id=id), *close],
        ),
        HoldKind.SETUP: (Kind.HELD, f"Mend that, then: {retry}", [again, *close]),
        HoldKind.STOPPED: (
            Kind.HELD,
            f"sf session resume {id}",
            [_choice("Resume", "session.resume", id=id), *close],
        ),
        HoldKind.TAKEN_OVER: (
            Kind.HELD,
            f"sf task complete {id}, or sf session resume {id}",
            [
                _choice("Test and land it", "task.complete", id=id),
                _choice("Give it back to the agent", "session.resume", id=id),
            ],
        ),
    }[job.hold.kind]
    return Item(
        id=_id(kind, id, (job.hold, job.session)),
        kind=kind,
        title=name_of(seen, id),
        why=job.hold.reason,
        todo=todo,
        task=id if job.duty is Duty.WORK else None,
        choices=tuple(choices),
    )


def _waits(seen: Observation, decision: Decision) -> Iterator[Item]:
    budget = next((w for w in decision.waits.values() if w.cause is Cause.DAY_BUDGET), None)
    if budget:
        yield Item(
            id=_id(Kind.BUDGET, seen.state.day.id, seen.state.day.allowances),
            kind=Kind.BUDGET,
            title="No more work starts today",
            why=budget.reason,
            todo="sf budget extend",
            choices=(_choice("Allow as much again today", "budget.extend"),),
        )
    choice: Choice | None
    for id, wait in decision.waits.items():
        if wait.cause is Cause.CHANGED:
            todo = f"Read it (sf show {id}), then: sf task accept {id}"
            choice = _choice("Accept the new text", "task.accept", id=id)
        elif wait.cause is Cause.BASE:
            todo = f"Pull, or start it regardless: sf task delegate {id} --force"
            choice = _choice("Start it regardless", "task.delegate", id=id, force=True)
        elif wait.cause is Cause.AGENT:
            todo, choice = _for_disabled_agent(seen, id)
        else:
            continue
        yield Item(
            id=_id(Kind.HELD, id, wait.reason),
            kind=Kind.HELD,
            title=name_of(seen, id),
            why=wait.reason,
            todo=todo,
            task=id if id in seen.tasks else None,
            choices=(choice,) if choice else (),
        )


def _for_disabled_agent(seen: Observation, id: str) -> tuple[str, Choice | None]:
    task = seen.tasks.get(id)
    agent = seen.state.agents.get((task.assignee or "") if task else id)
    ways = [f"sf agent enable {agent.name}"] if agent else []
    ways += [f"sf task assign {id} --unassign"] if task else []
    choice = _choice(f"Enable {agent.name}", "agent.enable", id=agent.id) if agent else None
    return ", or ".join(ways) or f"sf session stop {id}", choice


async def _arrivals(smithy: Smithy) -> list[Item]:
    arrived = [each.id for each in await smithy.records.all(Arrival)]
    if not arrived:
        return []
    first = (await smithy.quarry.get_many(arrived[:20], Task)).values()
    return [
        Item(
            id=_id(Kind.HELD, "arrivals", arrived),
            kind=Kind.HELD,
            title=f"{len(arrived)} {'task' if len(arrived) == 1 else 'tasks'} came through git",
            why="No agent reads a task that you have not accepted",
            todo="sf task accept ID, or sf task accept --all",
            detail="\n".join(f"{task.id} {task.title}" for task in first),
            choices=(_choice("Accept them all", "task.accept", all=True),),
        )
    ]


async def _drafts(smithy: Smithy, seen: Observation) -> list[Item]:
    """The plans that a director has finished drafting."""
    talking = {job.id for job in seen.state.jobs}
    directors = [
        agent.id
        for agent in seen.state.agents.values()
        if agent.agent_role is AgentRole.DIRECTOR and agent.id not in talking
    ]
    if not directors:
        return []
    where = "status = 'draft' AND created_by IN (SELECT value FROM json_each(?))"
    items = []
    for plan in await smithy.quarry.select(Plan, where, (json_list(directors),), limit=20):
        count = (await smithy.quarry.list(Task, parent=plan.id, limit=1)).total
        start = [_choice("Activate the plan", "plan.start", id=plan.id)] * bool(count)
        items.append(
            Item(
                id=_id(Kind.PLAN, plan.id),
                kind=Kind.PLAN,
                title=plan.title,
                why=f"The director's draft has {count} {'task' if count == 1 else 'tasks'}",
                todo=f"Read it (sf plan show {plan.id} --tasks), then: sf plan start {plan.id}",
                task=plan.id,
                choices=(
                    *start,
                    _choice("Ask for changes", "agent.send", "text", id=plan.created_by),
                    _choice("Cancel the plan", "plan.cancel", id=plan.id),
                ),
            )
        )
    return items


def _notice(notice: Notice) -> Item:
    dismiss = f"sf attention dismiss {notice.id}"
    return Item(
        id=notice.id,
        kind=Kind.NOTICE,
        title=notice.title,
        why=notice.why,
        todo=f"{notice.todo} ({dismiss})" if notice.todo else dismiss,
        task=notice.task,
        choices=(_choice("Dismiss", "attention.dismiss", id=notice.id),),
    )
