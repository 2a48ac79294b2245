"""One step of the queue: stack what waits, then run one test, land, or send one task back."""

from __future__ import annotations

import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import AsyncFileLock
from msgspec.structs import replace

from stoneforge.core.elements import Task
from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy.attention.items import Notice
from stoneforge.smithy.landing import advancing, entries, inspection, pulls, returning, window
from stoneforge.smithy.landing.approval import gate
from stoneforge.smithy.landing.closing import close
from stoneforge.smithy.landing.entries import Built, Cause, Entry, Obstacle, Stage, TestRun
from stoneforge.smithy.landing.obstacles import Blocked, can_run, signature
from stoneforge.smithy.landing.search import Move, is_failing, next_move
from stoneforge.smithy.landing.stand import Stand, Unfit, run_id
from stoneforge.smithy.settling import UNDER_WAY
from stoneforge.smithy.worktrees import remotes
from stoneforge.smithy.worktrees.repository import common_dir, git_for, landed_as, ref_paths
from stoneforge.storage.git import GitError

if TYPE_CHECKING:
    from stoneforge.quarry.config import Config
    from stoneforge.smithy.api import Smithy

log = logging.getLogger(__name__)

_CHEAP_TO_RETRY = (Cause.FILES, Cause.BUSY, Cause.RED)


@asynccontextmanager
async def locked(smithy: Smithy, config: Config) -> AsyncIterator[Stand]:
    """Any process may work the queue, one step at a time."""
    private = smithy.workspace.private_dir
    async with AsyncFileLock(private / "queue.lock", run_in_executor=False):
        stand, busy = Stand(smithy, config), private / "queue.busy"
        if busy.exists():
            await stand.discard()
        busy.touch()
        yield stand
        busy.unlink(missing_ok=True)


async def step(smithy: Smithy, config: Config) -> bool:
    """Do the next thing. False if there is none, in which case git was not even started."""
    waiting = await _wanted(smithy, await entries.in_queue(smithy.records))
    if await _pass_gates(smithy, config, waiting):
        return True
    now = time.time()
    if not any(can_run(e, config, now) or pulls.is_due(e, config, now) for e in waiting):
        return False
    async with locked(smithy, config) as stand:
        waiting = await _wanted(smithy, await entries.in_queue(smithy.records))
        due = [entry for entry in waiting if pulls.is_due(entry, config, now)]
        for entry in due:
            await _Turn(stand, [entry]).take(polling=True)
        if runnable := [e for e in waiting if e not in due and can_run(e, config, now)]:
            await _Turn(stand, _batch(runnable, config)).take()
    return True


async def _wanted(smithy: Smithy, waiting: list[Entry]) -> list[Entry]:
    """Leave out tasks that a human has closed, deleted or put off: no loop may have noticed."""
    tasks = await smithy.quarry.get_many([entry.id for entry in waiting], Task)
    return [
        entry
        for entry in waiting
        if entry.stage is Stage.LANDING
        or (entry.id in tasks and tasks[entry.id].status in UNDER_WAY)
    ]


async def _pass_gates(smithy: Smithy, config: Config, waiting: list[Entry]) -> bool:
    """Move on those whose approver has answered, or is no longer needed."""
    held = [entry for entry in waiting if entry.stage in (Stage.REVIEW, Stage.INSPECTION)]
    if freed := [entry for entry in held if gate(entry, config) is not entry.stage]:
        await entries.change(smithy, freed, lambda stored: _past_gate(stored, config))
        return True
    return await inspection.attend(smithy, config, held)


def _past_gate(entry: Entry, config: Config) -> Entry:
    if entry.stage not in (Stage.REVIEW, Stage.INSPECTION):
        return entry
    return replace(entry, stage=gate(entry, config) or Stage.QUEUED)


def _batch(runnable: list[Entry], config: Config) -> list[Entry]:
    """The oldest entry and those that can share its test run."""

    def kind(entry: Entry) -> object:
        if entry.skip_tests_by or entry.alone or config.merge.mode == "pr":
            return entry.id
        return entry.target, gate(entry, config) is None

    return [entry for entry in runnable if kind(entry) == kind(runnable[0])]


@dataclass
class _Turn:
    stand: Stand
    batch: list[Entry]
    """Narrowed as we go to those whom an obstacle would concern."""
    signatures: dict[tuple[str, ...], str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.smithy, self.config = self.stand.smithy, self.stand.config
        self.git, self.target = git_for(self.smithy.workspace), self.batch[0].target
        self.waiting = len(self.batch)
        for obstacle in (entry.obstacle for entry in self.batch if entry.obstacle):
            self.signatures[obstacle.watched] = signature(self.config, obstacle.watched)

    async def take(self, *, polling: bool = False) -> None:
        try:
            await (pulls.poll(self.smithy, self.batch[0]) if polling else self._work())
        except Blocked as blocked:
            await self._wait(self.batch, blocked.obstacle)
        except remotes.Unreachable as error:
            reason, _, detail = error.message.partition(": ")
            retry_at = time.time() + self.config.merge.poll_interval
            await self._wait(
                self.batch,
                Obstacle(cause=Cause.UNREACHABLE, reason=reason, detail=detail, retry_at=retry_at),
            )
        except Exception as error:
            # Whatever it was, the rest of the queue goes on, and this part does not spin.
            if not isinstance(error, StoneforgeError | OSError):
                log.exception("The merge queue failed on %s", self.batch[0].id)
            await self._wait(self.batch, self._broken(str(error) or repr(error)))

    def _broken(self, message: str) -> Obstacle:
        workspace = self.smithy.workspace
        watched = [common_dir(workspace) / "config", Path.home() / ".gitconfig"]
        if message.startswith("The target branch"):
            watched = ref_paths(workspace, [self.target])
        first, *rest = message.strip().splitlines()
        reason = f"{first} ... {rest[-1]}" if rest else first
        return Obstacle(
            cause=Cause.BROKEN,
            reason=reason[:300],
            detail=message if rest else "",
            key=reason,
            watched=tuple(map(str, watched)),
        )

    async def _wait(self, batch: list[Entry], obstacle: Obstacle) -> None:
        # The signature must predate the attempt, or a change made during it would be missed.
        # With none from before, an empty one has us look once more.
        after = (
            "" if obstacle.cause in _CHEAP_TO_RETRY else signature(self.config, obstacle.watched)
        )
        before = self.signatures.get(obstacle.watched)
        obstacle = replace(obstacle, signature=before or after)
        await entries.update(self.smithy, *batch, stage=Stage.WAITING, obstacle=obstacle)

    async def _work(self) -> None:
        base = await remotes.fetched_base(self.git, self.config, self.target)
        if await self._recover(base) or await self._keep_waiting():
            return
        await self._fit_the_window(base)
        merge, first = self.config.merge, self.batch[0]
        is_tested = bool(merge.test_command) and not first.skip_tests_by
        base_tree = (await self.git("rev-parse", f"{base}^{{tree}}")).text
        if is_failing(await self.smithy.records.get(TestRun, run_id(self.config, base_tree))):
            # On a red target, a batch says nothing of its members: look for one that mends it.
            self.batch = [first]
        stack = await self._stack(base)
        if not stack:
            return
        if not is_tested:
            await entries.update(self.smithy, *self.batch, test_run=None)
            return await self._pass(base, stack)

        commits = [(base, base_tree), *((built.commit, built.tree) for built in stack)]
        ids = [run_id(self.config, tree) for _, tree in commits]
        known = await self.smithy.records.many(TestRun, ids)
        move, depth = next_move([known.get(id) for id in ids])
        if move is Move.TEST:
            await entries.update(self.smithy, *self.batch, stage=Stage.TESTING, obstacle=None)
            return await self._report_flake(await self.stand.test(*commits[depth]), depth)
        self.batch, run = self.batch[:depth], known[ids[depth]]
        await entries.update(self.smithy, *self.batch, test_run=run.id)
        if move is Move.PASS:
            await self._pass(base, stack[:depth])
        elif move is Move.BLAME:
            await self._require_setup(run, base)
            await returning.for_failed_tests(self.smithy, first, run, base)
            await self._decided(0)
        else:
            raise Blocked(self._red(base, known[ids[0]]))

    async def _fit_the_window(self, base: str) -> None:
        size = await window.size_for(self.smithy.records, self.target, base, self.waiting)
        self.batch, later = self.batch[:size], self.batch[size:]
        if tested := [entry for entry in later if entry.stage is Stage.TESTING]:
            await entries.update(self.smithy, *tested, stage=Stage.QUEUED)

    async def _decided(self, passed: int) -> None:
        left = self.waiting - (passed or 1)
        await window.decided(self.smithy.records, self.target, passed=passed, left=left)

    async def _require_setup(self, run: TestRun, base: str) -> None:
        """The base may have passed before the registry went down, which no task can mend."""
        result = (await self.stand.set_up(base))[1] if run.setup_failed else None
        if result and not result.ok:
            await self.smithy.records.delete(TestRun, run.id)
            reason = f"worktree.setup fails on {self.target} itself"
            detail = result.output[-4000:]
            raise Blocked(Obstacle(cause=Cause.BROKEN, reason=reason, detail=detail, key=reason))

    async def _recover(self, tip: str) -> bool:
        """Close what reached the target just before a crash, even if it was rebased since."""
        recovered = False
        for entry in (entry for entry in self.batch if entry.landing):
            commit = entry.landing
            if commit and not await self.git.contains(tip, commit):
                commit = await landed_as(self.git, f"{entry.base}..{tip}", entry.id)
            if commit:
                if self.config.merge.push:
                    await advancing.follow(self.smithy, self.config, self.target, commit)
                await close(self.smithy, [(entry, commit)])
                recovered = True
        return recovered

    async def _keep_waiting(self) -> bool:
        for entry in self.batch:
            found = entry.obstacle
            if (
                found
                and found.cause is Cause.FILES
                and await advancing.still_in_the_way(
                    self.smithy.workspace, self.target, found.files
                )
            ):
                await self._wait([entry], found)
                return True
        return False

    async def _stack(self, base: str) -> list[Built]:
        """One commit for each entry. One that does not fit on the others waits for them."""
        stacked: dict[str, Built] = {}
        parent, strategy = base, self.config.merge.strategy
        earlier = [entry.built.commit for entry in self.batch if entry.built]
        uncollected = await self.git.resolve(*earlier) if earlier else []
        for entry in self.batch:
            built: Built | Unfit | None = entry.built
            if not (
                entry.built
                and entry.built.commit in uncollected
                and (entry.built.parent, entry.built.strategy) == (parent, strategy)
            ):
                built = await self._build(entry, parent)
            if isinstance(built, Unfit) and not stacked:
                self.batch = [entry]
                await returning.for_unfit(self.smithy, entry, built, base)
                await self._decided(0)
                return []
            if isinstance(built, Built) and (built.commit != parent or not stacked):
                stacked[entry.id], parent = built, built.commit
        self.batch = [entry for entry in self.batch if entry.id in stacked]
        await entries.change(self.smithy, self.batch, lambda e: _with(e, stacked[e.id]))
        if any(set(stacked[entry.id].protected) - set(entry.protected) for entry in self.batch):
            return []  # It needs approval after all, so the batch is formed again.
        return list(stacked.values())

    async def _build(self, entry: Entry, parent: str) -> Built | Unfit:
        try:
            return await self.stand.build(entry, parent)
        except GitError as error:
            # A signer or an identity fails for everyone. A change that git cannot apply is one's.
            if error.verb in ("merge-base", "commit-tree", "cherry-pick", "merge"):
                self.batch = [entry]
            raise

    async def _pass(self, base: str, stack: list[Built]) -> None:
        if gate(self.batch[0], self.config):
            await self._decided(len(stack))
            return await entries.change(
                self.smithy,
                self.batch,
                lambda e: replace(e, stage=gate(e, self.config) or Stage.QUEUED, obstacle=None),
            )
        if self.config.merge.mode == "pr" and stack[0].commit != base:
            await self._decided(1)
            return await pulls.publish(self.smithy, self.batch[0], base)
        if not await self._announce(stack):
            return
        tip = stack[-1].commit
        try:
            moved = tip == base or await advancing.advance(
                self.smithy, self.config, self.target, base, tip
            )
        except Blocked as blocked:
            await entries.update(self.smithy, *self.batch, stage=Stage.QUEUED, landing=None)
            if blocked.obstacle.cause is Cause.REFUSED and len(stack) > 1:
                return await entries.update(self.smithy, *self.batch, alone=True)
            await self._narrow(stack, blocked.obstacle.files)
            raise
        if not moved:
            return await entries.update(self.smithy, *self.batch, stage=Stage.QUEUED)
        if self.config.merge.push:
            await advancing.follow(self.smithy, self.config, self.target, tip)
        landed = [(e, built.commit) for e, built in zip(self.batch, stack, strict=True)]
        await close(self.smithy, landed)
        await self._decided(len(stack))

    async def _announce(self, stack: list[Built]) -> bool:
        """Say what is about to land, unless any of it was withdrawn while the tests ran."""
        async with self.smithy.records.write() as tx:
            found = [await entries.current(tx, entry) for entry in self.batch]
            stored = [replace(pair[1], stage=Stage.QUEUED) for pair in found if pair]
            if [entry.built for entry in await _wanted(self.smithy, stored)] != stack:
                await tx.put(*stored)
                return False
            for entry, built in zip(stored, stack, strict=True):
                await tx.put(replace(entry, stage=Stage.LANDING, landing=built.commit))
        return True

    async def _narrow(self, stack: list[Built], files: tuple[str, ...]) -> None:
        """Only the first task that touches those files need wait for them."""
        for entry, built in zip(self.batch, stack, strict=True):
            changed = await self.git.changed(built.parent, built.commit) if files else []
            ours = [name for name in files if any(_nested(name, path) for path in changed)]
            if ours and (holder := await advancing.holder_of(self.smithy.workspace, self.target)):
                self.batch = [entry]
                raise advancing.files_in_the_way(holder, self.target, ours)

    def _red(self, base: str, run: TestRun) -> Obstacle:
        remote = remotes.uses_remote(self.config)
        return Obstacle(
            cause=Cause.RED,
            reason=f"the tests already fail on {self.target}",
            detail=run.output[-4000:],
            key=f"{self.target}:{base}",
            watched=tuple(map(str, ref_paths(self.smithy.workspace, [self.target]))),
            retry_at=time.time() + self.config.merge.poll_interval if remote else None,
        )

    async def _report_flake(self, run: TestRun, depth: int) -> None:
        if not (run.passed and run.failures):
            return
        where = f" at {run.places[0].path}:{run.places[0].line}" if run.places else ""
        await self.smithy.records.put(
            Notice(
                id=f"flaky:{self.target}:{where.strip()}",
                title=f"The tests are flaky{where}",
                why="They failed, then passed on the very same files. No task was blamed.",
                todo=f"sf review show {self.batch[0].id}" if depth else "",
                task=self.batch[0].id if depth else None,
            )
        )


def _with(entry: Entry, built: Built) -> Entry:
    protected = tuple(dict.fromkeys((*entry.protected, *built.protected)))
    return replace(entry, built=built, protected=protected)


def _nested(one: str, other: str) -> bool:
    one, other = one.rstrip("/") + "/", other + "/"
    return one.startswith(other) or other.startswith(one)
