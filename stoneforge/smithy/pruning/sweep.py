"""One pass over everything that accumulates."""

import asyncio
import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from stoneforge.core.elements import Workflow
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.jobs import ACTIVE, Duty, Job, Value
from stoneforge.smithy.landing import stand
from stoneforge.smithy.landing.entries import Comment, Entry, TestRun
from stoneforge.smithy.landing.overlap import Footprint
from stoneforge.smithy.pruning import landed
from stoneforge.smithy.pruning.files import File, delete, idle_views, under
from stoneforge.smithy.sessions.transcript import SessionRecord, transcript_dir
from stoneforge.smithy.spending import Day, day_id
from stoneforge.smithy.stewards.recovery import Rescue
from stoneforge.smithy.workflows.runs import WorkflowRun
from stoneforge.smithy.worktrees import checkouts, places
from stoneforge.smithy.worktrees.checkouts import Checkout, path_of
from stoneforge.smithy.worktrees.repository import git_for
from stoneforge.smithy.worktrees.work import saved_ref
from stoneforge.storage.records import Record

DAY = 86_400
AGE_DAYS = 30
HISTORY_DAYS = 365
TRANSCRIPT_BYTES = 2 << 30
"""Past this, the oldest transcripts of finished work go, whatever their age."""


class Removed(Value, frozen=True, kw_only=True):
    what: str
    count: int
    bytes: int


class Swept(Value, frozen=True, kw_only=True):
    dry_run: bool
    removed: tuple[Removed, ...]
    kept: tuple[str, ...]
    """Old things that may hold work which has not landed."""


class LastSweep(Record, frozen=True, kw_only=True):
    id: str = "sweep"
    at: float


async def serve(smithy: Smithy) -> None:
    """At most once a day. It sets no timer: with no write, nothing has piled up."""
    last = await smithy.records.get(LastSweep, "sweep")
    with smithy.subscribe() as changed:
        while True:
            changed.clear()
            if (last is None or abs(time.time() - last.at) >= DAY) and smithy.consent():
                first, last = last is None, LastSweep(at=time.time())
                await smithy.records.put(last)
                if not first:
                    await sweep(smithy, visible=False)
            await changed.wait()


async def sweep(
    smithy: Smithy,
    *,
    age_days: float = AGE_DAYS,
    history_days: float = HISTORY_DAYS,
    dry_run: bool = False,
    visible: bool = True,
) -> Swept:
    """Without `visible`, it leaves what the user may have open: views and worktrees."""
    now = time.time()
    broom = _Broom(smithy, now - age_days * DAY, dry_run)
    jobs = await smithy.records.all(Job)
    await broom.transcripts()
    await broom.logs(jobs)
    if visible:
        await broom.views()
    remaining = await broom.git_leftovers(jobs, visible) if smithy.workspace.checkout else set()
    await broom.history(jobs, remaining, now - history_days * DAY)
    removed = (
        Removed(what=what, count=count, bytes=broom.sizes[what])
        for what, count in broom.counts.items()
        if count
    )
    return Swept(dry_run=dry_run, removed=tuple(removed), kept=tuple(broom.kept))


class _Broom:
    def __init__(self, smithy: Smithy, before: float, dry_run: bool) -> None:
        self._smithy, self._records, self._workspace = smithy, smithy.records, smithy.workspace
        self._before, self._dry_run = before, dry_run
        self.counts: Counter[str] = Counter()
        self.sizes: Counter[str] = Counter()
        self.kept: list[str] = []

    async def _unlink(self, what: str, files: Collection[File]) -> None:
        self.counts[what] += len(files)
        self.sizes[what] += sum(file.size for file in files)
        if not self._dry_run:
            await asyncio.to_thread(delete, [file.path for file in files])

    async def _forget(self, what: str, records: Iterable[Record]) -> None:
        """Each only if it is still as it was read."""
        records = list(records)
        self.counts[what] += len(records)
        if records and not self._dry_run:
            async with self._records.write() as tx:
                for kind in {type(record) for record in records}:
                    read = {each.id: each for each in records if type(each) is kind}
                    stored = await tx.many(kind, read)
                    await tx.delete(kind, *(id for id in stored if stored[id] == read[id]))

    async def transcripts(self) -> None:
        files = await asyncio.to_thread(under, transcript_dir(self._workspace.private_dir))
        active = {job.id for job in await self._records.all(Job, ACTIVE)}
        needed = {s.id for s in await self._records.all(SessionRecord) if s.job in active}
        excess, doomed = sum(file.size for file in files) - TRANSCRIPT_BYTES, []
        for file in files:
            if file.path.stem not in needed and (file.written < self._before or excess > 0):
                doomed.append(file)
                excess -= file.size
        await self._unlink("transcripts", doomed)

    async def logs(self, jobs: Sequence[Job]) -> None:
        entries = await self._records.many(Entry, (job.id for job in jobs if not job.settled))
        needed = {entry.test_run for entry in entries.values()}
        runs = await self._records.all(TestRun)
        old = [run for run in runs if run.finished_at < self._before and run.id not in needed]
        self.sizes["test logs"] += sum(len(run.output.encode()) for run in old)
        await self._forget("test logs", old)
        started = await self._records.all(WorkflowRun)
        workflows = await self._smithy.quarry.get_many((run.id for run in started), Workflow)
        live = {id for id, w in workflows.items() if w.status not in ("completed", "cancelled")}
        over = (run for run in started if run.id not in live and run.since < self._before)
        await self._forget("workflow logs", over)

    async def views(self) -> None:
        idle = await asyncio.to_thread(idle_views, self._workspace, self._before)
        await self._unlink("views", idle)
        if not self._dry_run:
            await asyncio.to_thread(delete, idle.values())

    async def git_leftovers(self, jobs: Sequence[Job], visible: bool) -> set[str]:
        """Gives the jobs that still have a saved ref, a branch or a worktree afterwards."""
        smithy, saved = self._smithy, await landed.saved_work(self._smithy)
        folders = {path.name: path for path in sorted(self._workspace.worktrees_dir.glob("*/"))}
        strays = list(folders.values())
        folders |= self._workspace.placed_worktrees()
        old = [
            job
            for job in jobs
            if job.settled and (job.finished_at or 0) < self._before
            if job.id in saved or job.id in folders
        ]
        trees = await landed.delivered_trees(smithy, old) if old else {}
        refs: dict[str, str] = {}
        for job in old:
            tree = trees.get(job.id)
            spent = tree and (job.id not in saved or saved[job.id][1] == tree)
            if not spent:
                self.kept.append(f"The work of {job.id}: sf task restore {job.id}")
            elif job.id in folders and not (visible and await self._worktree(job, tree or "")):
                self.kept.append(f"The worktree {folders[job.id]}")
            elif await self._records.get(Job, job.id) == job:
                folders.pop(job.id, None)
                refs |= {job.id: saved.pop(job.id)[0]} if job.id in saved else {}
        self.counts["saved refs"] += len(refs)
        if refs and not self._dry_run:
            # Each with its old value, so that a save made meanwhile is not lost.
            orders = "".join(f"delete {saved_ref(id)} {commit}\n" for id, commit in refs.items())
            await git_for(self._workspace)("update-ref --stdin", stdin=orders)
        await self._strays(strays)
        branches = await landed.branches(smithy)
        return {*saved, *folders, *(job.id for job in jobs if job.branch in branches)}

    async def _worktree(self, job: Job, tree: str) -> bool:
        path = path_of(self._workspace, job.id)
        files = await asyncio.to_thread(under, path)
        idle = all(file.written < self._before for file in files[-1:])
        if not (idle and await landed.holds_only(self._smithy, job, tree)):
            return False
        if await self._records.get(Job, job.id) != job:
            return False
        self.counts["worktrees"] += 1
        self.sizes["worktrees"] += sum(file.size for file in files)
        if not self._dry_run:
            await checkouts.delete(self._workspace, path)
            places.give_up(self._workspace, job.id)
        return True

    async def _strays(self, folders: Sequence[Path]) -> None:
        """A removal that was cut short left `.removed`, after saving the work."""
        known = await self._records.many(Job, (path.name for path in folders))
        for path in folders:
            if path.name in known or path.name == stand.NAME or path.is_symlink():
                continue
            files = await asyncio.to_thread(under, path)
            if files and path.suffix != ".removed":
                self.kept.append(f"The folder {path}, which belongs to no task")
                continue
            self.counts["stray folders"] += 1
            self.sizes["stray folders"] += sum(file.size for file in files)
            if not self._dry_run:
                await checkouts.erase(path)

    async def history(self, jobs: Sequence[Job], remaining: set[str], before: float) -> None:
        """What `sf metrics` reads. A job stays for as long as any of its work does."""
        records = self._records
        old = {
            job.id: job
            for job in jobs
            if job.settled and job.duty is Duty.WORK and job.id not in remaining
            if (job.finished_at or 0) < before
        }
        doomed: list[Record] = [*old.values()]
        for kind in (Entry, Checkout, Footprint, Rescue):
            doomed += (await records.many(kind, old)).values()
        doomed += [each for each in await records.all(Comment) if each.task in old]
        staying = {job.id for job in jobs if job.duty is Duty.WORK} - old.keys()
        staying |= {job.id for job in jobs if not job.settled}
        doomed += [
            session
            for session in await records.all(SessionRecord)
            if session.job not in staying and (session.ended_at or before) < before
        ]
        doomed += [day for day in await records.all(Day) if day.id < day_id(before)]
        await self._forget("history records", doomed)
