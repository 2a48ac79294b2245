"""The merge queue as a Python API. It works the same queue as the loop, with or without one."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from stoneforge.core.elements import Entity, EntityType, Task, TaskStatus
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.privacy import without_local_paths
from stoneforge.smithy import jobs, settling
from stoneforge.smithy.assignments import orchestration
from stoneforge.smithy.jobs import HoldKind, Job, Note, Outcome, Phase
from stoneforge.smithy.landing import entries, queue, returning, review, status
from stoneforge.smithy.landing.changes import change_of
from stoneforge.smithy.landing.entries import Entry, FixType, Place, Setback, Stage, TestRun
from stoneforge.smithy.landing.results import (
    BatchResult,
    MergeResult,
    MergeStatus,
    TestResult,
    result_of,
)
from stoneforge.smithy.landing.stand import Unfit, run_id
from stoneforge.smithy.landing.submitting import RefusalKind, submit
from stoneforge.smithy.worktrees import remotes, repository

if TYPE_CHECKING:
    from stoneforge.smithy.api import Smithy


class MergeStewardService:
    """Its settings are the trusted configuration's `merge` section."""

    def __init__(self, smithy: Smithy) -> None:
        self.smithy = smithy

    async def get_tasks_awaiting_merge(self) -> list[Task]:
        """Tasks in the queue, in its order."""
        ids = [entry.id for entry in await entries.in_queue(self.smithy.records)]
        tasks = await self.smithy.quarry.get_many(ids, Task)
        return [tasks[id] for id in ids if id in tasks]

    async def process_task(
        self,
        task_id: str,
        *,
        skip_tests: bool = False,
        force_merge: bool = False,
        merge_commit_message: str | None = None,
        target: str | None = None,
        performed_by: str | None = None,
    ) -> MergeResult:
        """Work the queue until this task has landed, gone back, or has to wait.

        `force_merge` stands in for approval. It and `skip_tests` are for a human, hold for the
        present commit only, and are recorded on the task. A task that is in review with a branch
        but no job, as upstream leaves it, is taken into the queue first.
        """
        smithy = self.smithy
        await smithy.config()
        task = await entries.owner_of(smithy, task_id)
        human = await self._human(performed_by) if skip_tests or force_merge else None
        job = await smithy.records.get(Job, task.id)
        can_adopt = task.status is TaskStatus.REVIEW and (job is None or job.settled)
        if can_adopt and (refused := await self._adopt(task, target)):
            return refused
        if not can_adopt and (job is None or job.phase is not Phase.SUBMITTED):
            if job and job.outcome is Outcome.LANDED:
                return await result_of(smithy, task.id)
            why = f"{task.id} is not in the merge queue."
            return MergeResult(task_id=task.id, status=MergeStatus.SKIPPED, error=why)

        entry = await review.queued(smithy, task.id)
        if entry.pull and target not in (None, entry.target):
            why = f"{entry.pull.url} is open against {entry.target}, so it cannot land elsewhere."
            raise StoneforgeError("INVALID_STATUS", why)
        if target:
            # Refused here, a mistyped name does not become the task's target.
            git = repository.git_for(smithy.workspace)
            await remotes.fetched_base(git, await smithy.config(), target)
        if human:
            used = {"testsSkippedBy": skip_tests, "forcedBy": force_merge}
            facts = {key: human.id for key, is_used in used.items() if is_used}
            await entries.note_on_task(smithy, task.id, **facts)
        if human or merge_commit_message or target:
            # Between steps, so that no commit is being built from the old instructions.
            async with queue.locked(smithy, await smithy.config()), smithy.records.write() as tx:
                if found := await entries.current(tx, entry):
                    job, entry = found
                    entry = replace(
                        entry,
                        target=target or entry.target,
                        custom_message=merge_commit_message or entry.custom_message,
                        skip_tests_by=human.name if human and skip_tests else entry.skip_tests_by,
                        approved=entry.head if force_merge else entry.approved,
                        built=None,
                        stage=Stage.QUEUED,
                    )
                    await tx.put(entry, replace(job, target=entry.target))
        return (await self._drain([entry]))[0]

    async def process_all_pending(self) -> BatchResult:
        began = time.monotonic()
        results = await self._drain(await entries.in_queue(self.smithy.records))
        statuses = [result.status for result in results]
        return BatchResult(
            total_processed=len(results),
            merged_count=statuses.count(MergeStatus.MERGED),
            test_failed_count=statuses.count(MergeStatus.TEST_FAILED),
            conflict_count=statuses.count(MergeStatus.CONFLICT),
            error_count=statuses.count(MergeStatus.FAILED),
            results=results,
            duration_ms=round((time.monotonic() - began) * 1000),
        )

    async def run_tests(self, task_id: str) -> TestResult:
        """Test the task's change merged with its target, and land nothing."""
        smithy, config = self.smithy, await self.smithy.config()
        if not config.merge.test_command:
            raise StoneforgeError("INVALID_INPUT", "There is no merge.test_command to run.")
        change = await change_of(smithy, task_id)
        entry = Entry(
            id=change.id,
            target=change.target,
            head=change.head,
            base=change.base,
            message=change.entry.message if change.entry else change.title,
        )
        async with queue.locked(smithy, config) as stand:
            git = repository.git_for(smithy.workspace)
            built = await stand.build(entry, await remotes.fetched_base(git, config, entry.target))
            if not isinstance(built, Unfit):
                run = await smithy.records.get(TestRun, run_id(config, built.tree))
                if run is None or not run.passed:
                    run = await stand.test(built.commit, built.tree)
                return TestResult.of(run)
        names = ", ".join(place.path for place in built.places)
        why = f"it conflicts in {names}" if names else f"a hook rejected it:\n{built.output}"
        raise StoneforgeError("GIT_ERROR", f"{entry.id} cannot be tested on {entry.target}: {why}")

    async def create_fix_task(
        self,
        task_id: str,
        type: FixType | str,
        error_details: str,
        affected_files: Sequence[str] = (),
    ) -> str:
        """Send the work back to its author under a fix task, and return that task's id."""
        smithy = self.smithy
        if type not in tuple(FixType):
            raise StoneforgeError("INVALID_INPUT", f"A fix is one of: {', '.join(FixType)}.")
        heading = error_details.strip().partition("\n")[0]
        reason = without_local_paths(smithy.workspace, heading)[:300]
        paths = without_local_paths(smithy.workspace, list(affected_files))
        places = tuple(Place(path=path, line=1, message=reason) for path in paths)
        setback = Setback(type=FixType(type), reason=reason, places=places)
        text = "\n".join((error_details, *(f"- {path}" for path in affected_files)))
        job = await smithy.records.get(Job, (await entries.owner_of(smithy, task_id)).id)
        if job and job.fixes and job.phase in (Phase.PENDING, Phase.WORKING):
            # It is being fixed already: the same conversation takes this too.
            fix = await returning.fix_task(smithy, job, setback)
            note = Note(id=f"fix:{time.time_ns()}", text=text)

            def joined(old: Job) -> Job:
                return jobs.told(replace(old, fixes=tuple(dict.fromkeys((*old.fixes, fix)))), note)

            await smithy.records.change(Job, job.id, joined)
            return fix
        async with queue.locked(smithy, await smithy.config()):
            entry = await review.queued(smithy, task_id)
            made = await returning.send_back(smithy, entry, setback, text)
        if made is None:
            raise StoneforgeError("INVALID_STATUS", f"{entry.id} has just left the merge queue.")
        return made

    async def _drain(self, wanted: list[Entry]) -> list[MergeResult]:
        smithy = self.smithy
        await status.reconsider(smithy)
        results: dict[str, MergeResult] = {}
        while True:
            config = await smithy.config()
            for entry in (entry for entry in wanted if entry.id not in results):
                found = await entries.current(smithy.records, entry)
                if found is None or not status.standing(found[1], config).moving:
                    results[entry.id] = await result_of(smithy, entry.id)
            if len(results) == len(wanted) or not await queue.step(smithy, config):
                break
        for entry in wanted:
            await settling.settle(smithy, entry.id)
        return [results.get(e.id) or await result_of(smithy, e.id) for e in wanted]

    async def _human(self, actor: str | None) -> Entity:
        quarry = self.smithy.quarry
        name = actor or quarry.actor
        found = await quarry.find(name, Entity) or next(
            iter(await quarry.named(Entity, name)), None
        )
        if found is None or found.entity_type is not EntityType.HUMAN:
            raise StoneforgeError("PERMISSION_DENIED", "Only a human may force or skip the tests.")
        return found

    async def _adopt(self, task: Task, target: str | None) -> MergeResult | None:
        smithy, facts = self.smithy, orchestration(task)
        git = repository.git_for(smithy.workspace)
        if not facts.branch or not await git.commit_id(f"refs/heads/{facts.branch}"):
            why = f"{task.id} has no branch in this clone."
            return MergeResult(task_id=task.id, status=MergeStatus.FAILED, error=why)
        target = target or facts.target_branch
        job = Job(
            id=task.id,
            target=target
            or await repository.default_target(smithy.workspace.here, await smithy.config()),
            branch=facts.branch,
            created_at=time.time(),
        )
        # Held, so that the loop starts no agent on it in the meantime.
        job = jobs.held(job, HoldKind.TAKEN_OVER, "It is being submitted.")
        await smithy.records.put(job)
        refusal = await submit(smithy, job)
        if refusal is None:
            return None
        if refusal.kind is RefusalKind.EMPTY:
            await smithy.records.put(jobs.finished(job, Outcome.NO_CHANGE, time.time()))
            await settling.settle(smithy, job.id)
            return MergeResult(task_id=task.id, status=MergeStatus.NOT_APPLICABLE)
        await smithy.records.delete(Job, job.id)
        return MergeResult(task_id=task.id, status=MergeStatus.FAILED, error=refusal.reason)
