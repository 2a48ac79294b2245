"""Carrying out decisions. Each action checks again, in its transaction, that it still applies."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from typing import Any

from msgspec.structs import replace

from stoneforge.core.errors import StoneforgeError
from stoneforge.core.ids import random_token
from stoneforge.smithy import jobs, registry, talk
from stoneforge.smithy.acceptance import Acceptance
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.attention.items import Notice
from stoneforge.smithy.jobs import Claim, Duty, HoldKind, Job, Outcome, Phase
from stoneforge.smithy.landing import submitting
from stoneforge.smithy.landing.submitting import RefusalKind
from stoneforge.smithy.loop import transitions
from stoneforge.smithy.loop.observe import Observation
from stoneforge.smithy.loop.state import Action, Drop, Impose, Recover, Settle, Start, Stop, Submit
from stoneforge.smithy.processes import new_marker
from stoneforge.smithy.roles import Agent
from stoneforge.smithy.sessions.endings import Ending
from stoneforge.smithy.sessions.launch import Toolbox
from stoneforge.smithy.sessions.run import Run, wind_up
from stoneforge.smithy.sessions.transcript import SessionRecord
from stoneforge.smithy.settling import settle
from stoneforge.smithy.worktrees.repository import branch_name

log = logging.getLogger(__name__)

RETRY_SECONDS = 30


class Executor:
    """Owns the sessions and other work in flight: at most one piece for each job."""

    def __init__(self, smithy: Smithy, toolbox: Toolbox) -> None:
        self._smithy, self._toolbox = smithy, toolbox
        self._work: dict[str, asyncio.Task[None]] = {}
        self._runs: dict[str, Run] = {}

    @property
    def busy(self) -> frozenset[str]:
        return frozenset(self._work)

    async def execute(self, seen: Observation, actions: tuple[Action, ...]) -> None:
        by_id = {job.id: job for job in seen.state.jobs}
        for id, run in self._runs.items():
            if id in by_id and by_id[id].claim:
                run.observe(by_id[id])
        for action in actions:
            match action:
                case Start():
                    await self._start(seen, action)
                case Stop(id, reason) if id in self._runs:
                    self._runs[id].stop(reason)
                case Impose(id, hold):
                    await self._if_unchanged(by_id[id], replace(by_id[id], hold=hold))
                case Recover(id):
                    ending = Ending("Stoneforge was stopped")
                    self._begin(id, wind_up(self._smithy, by_id[id], ending))
                case Submit(id):
                    self._begin(id, self._submit(by_id[id]))
                case Drop(id, reason):
                    self._begin(id, self._drop(id, reason))
                case Settle(id):
                    self._begin(id, settle(self._smithy, id))

    async def close(self) -> None:
        """Stop the agents and keep their work. The next leader resumes them."""
        for id, work in self._work.items():
            if id in self._runs:
                self._runs[id].stop("Stoneforge was stopped")
            else:
                work.cancel()
        await asyncio.gather(*self._work.values(), return_exceptions=True)

    def _begin(self, id: str, work: Coroutine[Any, Any, None]) -> None:
        def done(_: object) -> None:
            work.close()  # In case it was cancelled before it began.
            del self._work[id]
            self._smithy.wake()

        self._work[id] = asyncio.create_task(self._guarded(id, work))
        self._work[id].add_done_callback(done)

    async def _guarded(self, id: str, work: Coroutine[Any, Any, None]) -> None:
        """A step that fails is shown, and tried again after a while."""
        try:
            try:
                await work
            finally:
                self._runs.pop(id, None)
        except Exception as error:
            log.exception("A step for %s failed", id)
            why = str(error) if isinstance(error, StoneforgeError) else repr(error)
            notice = Notice(id=f"step:{id}", title=f"A step for {id} failed", why=why, task=id)
            try:
                await self._smithy.records.put(replace(notice, todo="It is being tried again."))
            finally:
                await asyncio.sleep(RETRY_SECONDS)
            await self._smithy.records.delete(Notice, notice.id)

    async def _if_unchanged(self, old: Job, new: Job) -> None:
        await self._smithy.records.change(Job, old.id, lambda job: new if job == old else None)

    async def _start(self, seen: Observation, start: Start) -> None:
        """The claim is stored before anything is spawned, and before the next pass."""
        smithy, now = self._smithy, time.time()
        agent = seen.state.agents.get(start.agent or "") or await registry.new_worker(smithy.quarry)
        claim = Claim(token=new_marker(), session=f"run-{random_token()}")
        async with smithy.records.write() as tx:
            job = await tx.get(Job, start.job)
            acceptance = await tx.get(Acceptance, start.job)
            if job is None or job.settled:
                if acceptance is None or start.job in seen.state.subjects:
                    return
                job = _new_job(seen, acceptance, agent, start.provider, now)
                await tx.put(replace(acceptance, auto=False))
            job = transitions.claimed(job, claim, agent.id, start.provider)
            if job is None:
                return
            session = SessionRecord(
                id=claim.session,
                job=job.id,
                agent=agent.id,
                provider=start.provider,
                started_at=now,
            )
            await tx.put(job, session)
        self._runs[job.id] = run = Run(smithy, self._toolbox, job, agent)
        self._begin(job.id, run.finished())

    async def _submit(self, job: Job) -> None:
        if job.duty is Duty.TALK:
            await self._if_unchanged(job, jobs.finished(job, Outcome.ANSWERED, time.time()))
            return
        refusal = await submitting.submit(self._smithy, job)
        if refusal is None or refusal.kind is RefusalKind.STALE:
            return
        changes: dict[RefusalKind, Callable[[Job], Job]] = {
            RefusalKind.EMPTY: lambda job: transitions.found_empty(job, time.time()),
            RefusalKind.FIXABLE: lambda job: transitions.refused(job, refusal.reason),
            RefusalKind.SETUP: lambda job: jobs.held(job, HoldKind.SETUP, refusal.reason),
        }
        await self._smithy.records.change(Job, job.id, changes[refusal.kind])

    async def _drop(self, id: str, reason: str) -> None:
        smithy = self._smithy
        with smithy.subscribe() as changed:
            while (job := await smithy.records.get(Job, id)) and job.phase is Phase.SUBMITTED:
                changed.clear()
                if not await submitting.withdraw(smithy, id):
                    await changed.wait()  # It is landing at this instant.
        await smithy.records.change(
            Job,
            id,
            lambda job: (
                jobs.finished(job, Outcome.DROPPED, time.time(), reason=reason)
                if job.phase is Phase.PENDING
                else None
            ),
        )


def _new_job(
    seen: Observation, acceptance: Acceptance, agent: Agent, provider: str, now: float
) -> Job:
    task, terms = seen.tasks[acceptance.id], acceptance.terms
    return Job(
        id=task.id,
        target=acceptance.target,
        branch=terms.branch or branch_name(seen.config, task),
        place=terms.place,
        pinned=task.assignee == agent.id,
        chore=terms.chore,
        provider=provider,
        conversation=terms.conversation,
        notes=(talk.note(terms.instructions),) if terms.instructions else (),
        created_at=now,
    )
