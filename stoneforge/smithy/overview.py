"""Everything that the human wants to know at a glance. Any process can work it out."""

import time
from enum import StrEnum

from msgspec.structs import replace

from stoneforge.core.elements import Task, TaskStatus
from stoneforge.smithy.acceptance import Acceptance
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.attention.gathering import gather, name_of
from stoneforge.smithy.attention.items import Item
from stoneforge.smithy.jobs import Duty, Job, Outcome, Phase, Spend, Value
from stoneforge.smithy.landing.status import standings
from stoneforge.smithy.loop.decide import decide
from stoneforge.smithy.loop.intake import take_in
from stoneforge.smithy.loop.leadership import Leader, current_leader
from stoneforge.smithy.loop.observe import Observation, observe
from stoneforge.smithy.loop.state import Cause, Wait
from stoneforge.smithy.sessions.permissions import Permission
from stoneforge.smithy.sessions.transcript import SessionRecord, latest_activity, transcript_path
from stoneforge.smithy.stewards import serving as stewards
from stoneforge.smithy.switches import daemon
from stoneforge.smithy.workflows.runs import Underway, underway
from stoneforge.smithy.worktrees.checkouts import path_of

SHOWN = 50


class Stage(StrEnum):
    STARTING = "starting"
    WORKING = "working"
    QUEUED = "queued"
    WAITING = "waiting"
    HELD = "held"
    LANDED = "landed"


class Activity(Value, frozen=True, kw_only=True):
    """One accepted task, one agent's conversation, or one workflow's function step."""

    id: str
    title: str
    stage: Stage
    detail: str
    """What it is doing, or why it is not."""
    moving: bool = False
    """Whether it gets further with no help from the human."""
    duty: Duty = Duty.WORK
    agent: str | None = None
    provider: str | None = None
    session: str | None = None
    failures: int = 0
    """Attempts spent."""
    last_failure: str | None = None
    queue_stage: str | None = None
    spend: Spend = Spend()
    since: float | None = None
    target: str | None = None
    branch: str | None = None
    worktree: str | None = None
    commit: str | None = None


class Overview(Value, frozen=True, kw_only=True):
    leader: Leader | None
    auto: bool
    trusted: bool
    moving: bool
    """Whether a leader would get any further with no help from the human."""
    needs_you: tuple[Item, ...]
    working: tuple[Activity, ...]
    queued: tuple[Activity, ...]
    waiting: tuple[Activity, ...]
    """Jobs that are held or waiting, then the first accepted tasks that have not begun."""
    not_begun: int
    """How many accepted tasks have not begun, listed or not."""
    landed: tuple[Activity, ...]
    """The latest, newest first."""
    today: Spend
    day_budget_usd: float


async def overview(smithy: Smithy) -> Overview:
    await take_in(smithy)
    now, records = time.time(), smithy.records
    leader = await current_leader(smithy)
    # Before the jobs, since what these have finished may have given the loop more to do.
    steps, rounds_due = await underway(smithy), await stewards.has_work(smithy)
    seen = await observe(smithy, now, frozenset(), at_least=SHOWN)
    claimed = {job.id: job.claim for job in seen.state.jobs if job.claim}
    decision = decide(replace(seen.state, busy=frozenset(claimed if leader else ())), now)
    queue = await standings(smithy)
    sessions = await records.many(SessionRecord, (claim.session for claim in claimed.values()))
    asking = {each.job: each for each in await records.all(Permission) if not each.verdict}

    rows = [_of_step(each, leader is not None) for each in steps]
    for job in seen.state.jobs:
        row = _of_job(smithy, seen, job)
        if job.claim and leader:
            path = transcript_path(smithy.workspace.private_dir, job.claim.session)
            asked, session = asking.get(job.id), sessions.get(job.claim.session)
            detail = f"Asks permission: {asked.summary}" if asked else latest_activity(path)
            row = replace(row, stage=Stage.WORKING, detail=detail or "Starting")
            row = replace(row, since=session.started_at if session else None)
        elif standing := queue.get(job.id):
            row = replace(row, stage=Stage.QUEUED, detail=standing.reason, moving=standing.moving)
            row = replace(row, queue_stage=standing.stage)
        elif job.phase in (Phase.SUBMITTED, Phase.DONE) or (job.report and not job.hold):
            row = replace(row, stage=Stage.QUEUED, detail="Finishing")
        else:
            row = _waiting(row, decision.waits.get(job.id))
        rows.append(row)
    for subject in seen.state.candidates:
        row = _of_task(seen.tasks[subject.id], subject.target)
        rows.append(_waiting(row, decision.waits.get(subject.id)))
    rows += await _not_ready(smithy, {row.id for row in rows})

    state = seen.state
    return Overview(
        leader=leader,
        auto=(await daemon(records)).auto,
        trusted=state.trusted,
        moving=bool(decision.actions) or rounds_due or any(row.moving for row in rows),
        needs_you=tuple(await gather(smithy, seen, decision)),
        working=tuple(row for row in rows if row.stage is Stage.WORKING),
        queued=tuple(row for row in rows if row.stage is Stage.QUEUED),
        waiting=tuple(row for row in rows if row.stage not in (Stage.WORKING, Stage.QUEUED)),
        not_begun=await records.count(Acceptance)
        - len(await records.many(Acceptance, (job.id for job in state.jobs))),
        landed=tuple(await landed(smithy, SHOWN // 5)),
        today=state.day.spend,
        day_budget_usd=state.limits.day.usd * state.day.allowances,
    )


def _of_task(task: Task, target: str) -> Activity:
    return Activity(id=task.id, title=task.title, stage=Stage.WAITING, detail="", target=target)


def _of_step(due: Underway, led: bool) -> Activity:
    running = led and due.run.step is not None
    return Activity(
        id=due.workflow.id,
        title=due.workflow.title,
        stage=Stage.WORKING if running else Stage.STARTING,
        detail=f"Step {due.step.id}: {due.step.title}",
        moving=True,
        duty=Duty.STEP,
        since=due.run.since if running else None,
    )


def _of_job(smithy: Smithy, seen: Observation, job: Job) -> Activity:
    agent = seen.state.agents.get(job.agent or "")
    return replace(
        _basics(job, name_of(seen, job.id)),
        agent=agent.name if agent else None,
        worktree=str(path_of(smithy.workspace, job.id)) if job.duty is Duty.WORK else None,
    )


def _basics(job: Job, title: str) -> Activity:
    return Activity(
        id=job.id,
        title=title,
        stage=Stage.WAITING,
        detail="",
        moving=True,
        duty=job.duty,
        provider=job.provider,
        session=job.session,
        failures=job.failures,
        last_failure=job.last_failure,
        spend=job.spend,
        target=job.target or None,
        branch=job.branch or None,
    )


def _waiting(row: Activity, wait: Wait | None) -> Activity:
    if wait is None:
        return replace(row, stage=Stage.STARTING, detail="Next to start", moving=True)
    stage = Stage.HELD if wait.cause is Cause.HELD else Stage.WAITING
    return replace(row, stage=stage, detail=wait.reason, moving=wait.cause is Cause.TIME)


async def _not_ready(smithy: Smithy, listed: set[str]) -> list[Activity]:
    accepted = await smithy.records.all(Acceptance, last=SHOWN + len(listed))
    targets = {each.id: each.target for each in accepted if each.id not in listed}
    if not targets:
        return []
    quarry, ids = smithy.quarry, list(targets)
    reasons = {task.id: task.block_reason for task in await quarry.blocked(ids=ids)}
    ready = {task.id for task in await quarry.ready(ids=ids, include_ephemeral=True)}
    tasks = await quarry.get_many(ids, Task)
    return [
        replace(_of_task(task, targets[id]), detail=reasons.get(id) or _why_idle(task, id in ready))
        for id in ids
        if (task := tasks.get(id)) and task.status is not TaskStatus.CLOSED
    ]


def _why_idle(task: Task, ready: bool) -> str:
    if ready:
        return "It is assigned to someone else" if task.assignee else "Waiting for its turn"
    if task.status not in (TaskStatus.OPEN, TaskStatus.IN_PROGRESS):
        return f"Its status is {task.status}"
    return f"Scheduled for {task.scheduled_for}" if task.scheduled_for else "Its plan is not active"


async def landed(smithy: Smithy, most: int, since: float = 0.0) -> list[Activity]:
    """The latest landings, newest first."""
    jobs = await smithy.records.all(Job, Outcome.LANDED, last=most)
    jobs = [job for job in reversed(jobs) if (job.finished_at or 0) > since]
    tasks = await smithy.quarry.get_many((job.id for job in jobs), Task, deleted=True)
    return [
        replace(
            _basics(job, task.title),
            stage=Stage.LANDED,
            detail=task.close_reason or "",
            moving=False,
            since=job.finished_at,
            commit=job.commit,
        )
        for job in jobs
        if (task := tasks.get(job.id))
    ]
