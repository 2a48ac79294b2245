"""Reading what is stored into the State that `decide` takes."""

from collections.abc import AsyncIterator, Mapping, Sequence

from msgspec import Struct

from stoneforge.core.elements import Task, TaskStatus
from stoneforge.quarry.config import Config
from stoneforge.smithy import registry
from stoneforge.smithy.acceptance import Acceptance, claimed_elsewhere, for_agents
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.assignments import Assignment, assignments, metadata_text
from stoneforge.smithy.jobs import ACTIVE, Duty, Job, Phase
from stoneforge.smithy.landing import overlap
from stoneforge.smithy.landing.status import awaiting_review
from stoneforge.smithy.loop.state import Cause, Limits, State, Subject, Wait
from stoneforge.smithy.roles import Agent
from stoneforge.smithy.settling import UNDER_WAY
from stoneforge.smithy.spending import Budget, Day, day_id
from stoneforge.smithy.switches import Pause, daemon
from stoneforge.smithy.worktrees.repository import holds

PAGE = 200
LOOKAHEAD = 8
"""Candidates read beyond the free seats, among which to prefer those in nobody's way."""

# The landed changes that a task needs in its base: those of its blockers and its parents'
# blockers, where a blocker that is a plan stands for its tasks.
_LANDED_BLOCKERS = """
WITH RECURSIVE
    up(id) AS (SELECT ? UNION
        SELECT blocker FROM up JOIN edges ON blocked = up.id WHERE type = 'parent-child'),
    needed(id) AS (
        SELECT blocker FROM up JOIN edges ON blocked = up.id WHERE type = 'blocks' UNION
        SELECT blocked FROM needed JOIN edges ON blocker = needed.id WHERE type = 'parent-child')
SELECT id, json_extract(body, '$.metadata.orchestrator.mergeCommitHash') AS landed
FROM needed JOIN elements USING (id)
WHERE NOT deleted AND typeof(landed) = 'text'
    AND json_extract(body, '$.metadata.orchestrator.clone') IS NOT NULL
"""


class Observation(Struct, frozen=True):
    state: State
    config: Config
    tasks: Mapping[str, Task]
    """Those of every job and candidate."""


async def observe(
    smithy: Smithy, now: float, busy: frozenset[str], *, at_least: int = 0
) -> Observation:
    """Reads only as many candidates as could start, or `at_least`."""
    records, quarry = smithy.records, smithy.quarry
    trusted = await smithy.trusted()
    config = trusted or Config()
    # Jobs before tasks: a job that has gone from the list has by then closed its task.
    jobs = await records.all(Job, ACTIVE)
    work = [job for job in jobs if job.duty is Duty.WORK]
    tasks = await quarry.get_many([id for job in work for id in (job.id, *job.fixes)], Task)
    agents = {agent.id: agent for agent in await registry.agents(quarry)}
    reader = _Reader(smithy, agents, trusted is not None)
    free = config.dispatch.max_workers - sum(1 for job in work if job.claim)
    wanted = max(at_least, free + LOOKAHEAD if free > 0 else 0)
    candidates = await reader.candidates({job.id for job in jobs}, wanted)
    today = day_id(now)
    state = State(
        trusted=trusted is not None,
        limits=_limits(config),
        default_provider=config.provider,
        day=await records.get(Day, today) or Day(id=today),
        jobs=tuple(jobs),
        subjects=await reader.begun(work, tasks),
        candidates=tuple(subject for subject, _ in candidates),
        agents=agents,
        pools=tuple((await registry.pools(quarry)).values()),
        pauses={pause.id: pause for pause in await records.all(Pause)},
        sleep_until=(await daemon(records)).sleep_until,
        awaiting_review=await awaiting_review(smithy) if candidates else 0,
        busy=busy,
    )
    return Observation(state, config, tasks | {task.id: task for _, task in candidates})


def _limits(config: Config) -> Limits:
    dispatch, budget = config.dispatch, config.budget
    return Limits(
        max_workers=dispatch.max_workers,
        max_attempts=dispatch.max_attempts,
        max_awaiting_review=dispatch.max_awaiting_review,
        task=Budget(usd=budget.task_usd, tokens=budget.task_tokens),
        day=Budget(usd=budget.day_usd, tokens=budget.day_tokens),
    )


class _Reader:
    def __init__(self, smithy: Smithy, agents: Mapping[str, Agent], trusted: bool) -> None:
        self._smithy, self._agents, self._trusted = smithy, agents, trusted

    async def begun(self, jobs: Sequence[Job], tasks: Mapping[str, Task]) -> dict[str, Subject]:
        quarry = self._smithy.quarry
        subjects = {
            job.id: Subject(id=job.id, target=job.target, withdrawn=_withdrawal(tasks.get(job.id)))
            for job in jobs
        }
        pending = [
            tasks[job.id]
            for job in jobs
            if job.phase is Phase.PENDING and not job.hold and not subjects[job.id].withdrawn
        ]
        if not pending:
            return subjects
        ids = [task.id for task in pending]
        accepted = await self._smithy.records.many(Acceptance, ids)
        texts = await assignments(quarry, pending)
        blocked = {task.id: task.block_reason for task in await quarry.blocked(ids=ids)}
        for task in pending:
            obstacle = _changed(accepted.get(task.id), texts[task.id])
            if task.id in blocked:
                obstacle = Wait(Cause.BLOCKED, blocked[task.id])
            subjects[task.id] = Subject(
                id=task.id,
                target=subjects[task.id].target,
                provider=metadata_text(task, "provider"),
                obstacle=obstacle,
            )
        return subjects

    async def candidates(self, begun: set[str], wanted: int) -> list[tuple[Subject, Task]]:
        found: list[tuple[Subject, Task]] = []
        if wanted == 0:
            return found
        busy_files = None
        async for accepted in self._ready_and_accepted(begun, wanted):
            if busy_files is None:
                busy_files = await overlap.busy_files(self._smithy)
            texts = await assignments(self._smithy.quarry, (task for task, _ in accepted))
            for task, acceptance in accepted:
                text = texts[task.id]
                subject = Subject(
                    id=task.id,
                    target=acceptance.target,
                    assignee=task.assignee,
                    provider=metadata_text(task, "provider"),
                    obstacle=await self._obstacle(task, acceptance, text),
                    crowded=overlap.names_any(f"{text.title}\n{text.description}", busy_files),
                )
                found.append((subject, task))
                # One that needs something in particular must not starve those behind it.
                wanted -= not (subject.obstacle or subject.assignee or subject.provider)
                if wanted == 0 or len(found) == PAGE:
                    return found
        return found

    async def _ready_and_accepted(
        self, begun: set[str], step: int
    ) -> AsyncIterator[list[tuple[Task, Acceptance]]]:
        """In order of urgency, `step` at a time."""
        records, quarry = self._smithy.records, self._smithy.quarry
        # With few acceptances look them up; with many, walk the ready list from its top.
        count, ids, offset = await records.count(Acceptance), None, 0
        if count < PAGE or count < (await quarry.ready(limit=0)).total // 4:
            ids = [id for id in await records.ids(Acceptance) if id not in begun]
        while ids is None or ids:
            limit = min(step + len(begun) + offset, 10 * PAGE)
            page = await quarry.ready(ids=ids, include_ephemeral=True, limit=limit, offset=offset)
            accepted = await records.many(Acceptance, (task.id for task in page))
            found: list[tuple[Task, Acceptance]] = [
                (task, acceptance)
                for task in page
                if task.id not in begun and (acceptance := accepted.get(task.id))
                if not acceptance.auto or for_agents(self._smithy, task, self._agents)
            ]
            for start in range(0, len(found), step):
                yield found[start : start + step]
            offset += limit
            if offset >= page.total:
                return

    async def _obstacle(self, task: Task, acceptance: Acceptance, text: Assignment) -> Wait | None:
        smithy = self._smithy
        if changed := _changed(acceptance, text):
            return changed
        if acceptance.terms.forced or not self._trusted:
            return None
        if claimed_elsewhere(smithy, task):
            return Wait(Cause.BASE, "Another clone is working on it")
        for blocker, commit in await smithy.quarry.query(_LANDED_BLOCKERS, (task.id,)):
            if not await holds(smithy, acceptance.target, blocker, commit):
                smithy.watch_branch(acceptance.target)
                reason = f"{acceptance.target} does not hold the change of {blocker} yet"
                return Wait(Cause.BASE, reason)
        return None


def _changed(acceptance: Acceptance | None, text: Assignment) -> Wait | None:
    if acceptance and acceptance.digest != text.digest:
        return Wait(Cause.CHANGED, "Someone else has changed its text since you accepted it")
    return None


def _withdrawal(task: Task | None) -> str | None:
    if task is None:
        return "The task was deleted"
    if task.status is TaskStatus.CLOSED:
        return "The task was closed"
    return None if task.status in UNDER_WAY else f"The task was moved to {task.status}"
