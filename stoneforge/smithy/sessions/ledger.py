"""All that a session writes to the runtime data. Each write checks the claim first."""

import time
from collections.abc import Callable, Collection

from msgspec.structs import replace

from stoneforge.smithy import jobs, talk
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.jobs import Claim, HoldKind, Job, Spend
from stoneforge.smithy.providers.session import Usage
from stoneforge.smithy.sessions.endings import Ending, Trouble
from stoneforge.smithy.sessions.permissions import Permission
from stoneforge.smithy.sessions.transcript import SessionRecord
from stoneforge.smithy.spending import Day, day_id
from stoneforge.smithy.switches import Pause
from stoneforge.storage.records import Transaction


class Ledger:
    def __init__(self, smithy: Smithy, job: Job) -> None:
        assert job.claim
        self._smithy, self._records = smithy, smithy.records
        self._id, self._claim, self._provider = job.id, job.claim, job.provider or ""

    def owns(self, job: Job) -> bool:
        return job.claim is not None and job.claim.token == self._claim.token

    async def job(self) -> Job | None:
        """The job as it is now, or None if it is no longer ours."""
        job = await self._records.get(Job, self._id)
        return job if job and self.owns(job) else None

    async def change(self, change: Callable[[Job], Job]) -> Job | None:
        return await self._records.change(
            Job, self._id, lambda job: change(job) if self.owns(job) else None
        )

    async def delivered(self, ids: Collection[str]) -> None:
        job = await self.job()
        if job is None or job.agent is None:
            return
        if messages := [note.message for note in job.notes if note.id in ids and note.message]:
            await talk.mark_read(self._smithy, job.agent, messages)
        await self.change(
            lambda job: replace(job, notes=tuple(n for n in job.notes if n.id not in ids))
        )

    async def asked_for(self, model: str) -> None:
        await self._records.change(
            SessionRecord, self._claim.session, lambda session: replace(session, model=model)
        )

    async def spent(self, usage: Usage) -> None:
        tokens = usage.input_tokens + usage.output_tokens + usage.cache_write_tokens
        # A cached prompt is sent again with every call, and costs about a tenth.
        weighed = tokens + usage.cache_read_tokens // 10
        spend = Spend(
            usd=usage.cost_usd or 0.0,
            estimated_usd=(usage.cost_usd or 0.0) if usage.subscription else 0.0,
            tokens=tokens + usage.cache_read_tokens,
            unpriced_tokens=weighed if usage.cost_usd is None else 0,
        )
        today = day_id(time.time())
        async with self._records.write() as tx:
            day = await tx.get(Day, today) or Day(id=today)
            await tx.put(replace(day, spend=day.spend + spend))
            if job := await tx.get(Job, self._id):
                await tx.put(replace(job, spend=job.spend + spend))
            if session := await tx.get(SessionRecord, self._claim.session):
                # What the provider first says that it used outranks what it was asked for.
                model = (session.spend.tokens and session.model) or usage.model or session.model
                await tx.put(replace(session, spend=session.spend + spend, model=model))

    async def troubled(self, trouble: Trouble) -> None:
        async with self._records.write() as tx:
            await self._pause(tx, trouble)

    async def _pause(self, tx: Transaction, trouble: Trouble) -> None:
        before = await tx.get(Pause, self._provider)
        await tx.put(trouble.pause(self._provider, before, time.time()))

    async def conclude(self, ending: Ending) -> None:
        """Record the ending while the processes may still run: from here they are not heard."""
        revoked = Claim(token=self._claim.token, session=self._claim.session, revoked=True)
        async with self._records.write() as tx:
            job = await tx.get(Job, self._id)
            if job is None or not self.owns(job) or job.claim == revoked:
                return
            job = replace(ending.change(job), claim=revoked)
            unanswered = [each for each in await tx.all(Permission, job.id) if not each.verdict]
            await tx.put(*(replace(each, parked=True) for each in unanswered))
            if unanswered and not job.hold and not job.report:
                reason = f"It waits for permission: {unanswered[0].summary}"
                job = jobs.held(job, HoldKind.PERMISSION, reason)
            await tx.put(job)
            if ending.trouble:
                await self._pause(tx, ending.trouble)
            if session := await tx.get(SessionRecord, self._claim.session):
                await tx.put(replace(session, ended_at=time.time(), ending=ending.words[:500]))

    async def release(self, fault: str | None) -> None:
        """Free the job, once none of the session's processes is left."""
        await self.change(
            lambda job: jobs.released(jobs.held(job, HoldKind.SETUP, fault) if fault else job)
        )
