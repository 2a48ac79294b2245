"""One session, from its claim to the release of that claim."""

import asyncio
import logging
import time
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from stoneforge.core.elements import Task
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.config.schema import DispatchConfig
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.jobs import Duty, HoldKind, Job
from stoneforge.smithy.landing.guard import moved_target
from stoneforge.smithy.processes import end_tree, to_completion
from stoneforge.smithy.providers.session import (
    Consumed,
    Event,
    Failed,
    PermissionAnswer,
    PermissionRequest,
    QuotaWarning,
    Session,
    Started,
    ToolReply,
    TurnEnded,
    Usage,
    clean_up_after,
    start_session,
)
from stoneforge.smithy.roles import Agent
from stoneforge.smithy.sessions import endings, permissions
from stoneforge.smithy.sessions.endings import Ending, Trouble
from stoneforge.smithy.sessions.launch import (
    Launch,
    Toolbox,
    executable_grants,
    foreseen_failure,
    plan_launch,
    provider_for,
)
from stoneforge.smithy.sessions.ledger import Ledger
from stoneforge.smithy.sessions.transcript import Said, TranscriptWriter, transcript_path
from stoneforge.smithy.switches import PauseKind
from stoneforge.smithy.trust.asking import missing
from stoneforge.smithy.trust.consent import settings_grants
from stoneforge.smithy.worktrees import checkouts, lifecycle, work

log = logging.getLogger(__name__)

_OPENING = "opening"
_NUDGE = (
    "You ended your turn without a report. If the task is done, call `task_complete`. If it is "
    "not, carry on; or call `task_ask` or `task_handoff`."
)


async def wind_up(smithy: Smithy, job: Job, ending: Ending, session: Session | None = None) -> None:
    """End a claim, ours or a dead leader's: its word first, then its processes, then the claim."""
    assert job.claim
    ledger, fault = Ledger(smithy, job), None
    try:
        await ledger.conclude(ending)
    finally:
        await (session.close() if session else end_tree(job.claim.token))
    workspace = smithy.workspace
    if (copy := checkouts.copy_path_of(workspace, job.id)).exists():
        await checkouts.delete(workspace, copy)
    if job.duty is Duty.WORK and not job.directory:
        if session is None:
            worktree = checkouts.path_of(workspace, job.id)
            await clean_up_after(str(worktree), str(workspace.git_common_dir))
        try:
            await work.save(smithy, job)
            fault = await moved_target(smithy, job)
        except StoneforgeError as error:
            fault = str(error)
    await ledger.release(fault)


class Run:
    """The provider's host. Its clocks are monotonic, so they stand still while a laptop sleeps."""

    def __init__(self, smithy: Smithy, toolbox: Toolbox, job: Job, agent: Agent) -> None:
        assert job.claim
        self._smithy, self._toolbox, self._job, self._agent = smithy, toolbox, job, agent
        self._ledger = Ledger(smithy, job)
        self._transcript = TranscriptWriter(
            transcript_path(smithy.workspace.private_dir, job.claim.session)
        )
        self._news: asyncio.Queue[Event | Job | None] = asyncio.Queue()
        self._session: Session | None = None
        self._conversation: str | None = None
        self._sent = {note.id for note in job.notes}
        self._began = self._heard = time.monotonic()
        self._asking: list[float] = []
        self._interrupted = False
        self._stopped: str | None = None
        self._work = asyncio.create_task(self._converse())

    def stop(self, reason: str) -> None:
        """End the session without spending an attempt."""
        if self._stopped is None:
            self._stopped = reason
            self._work.cancel()

    def observe(self, job: Job) -> None:
        """Take in the job as it is now stored, which may hold something for the agent."""
        if not self._ledger.owns(job):
            self.stop("Its claim was withdrawn")
        elif job.interrupt or any(note.id not in self._sent for note in job.notes):
            self._news.put_nowait(job)

    async def finished(self) -> None:
        try:
            ending = await self._work
        except asyncio.CancelledError:
            ending = Ending(self._stopped or "Stopped")
        except StoneforgeError as error:
            ending = endings.on_hold(HoldKind.SETUP, str(error))
        except Exception as error:
            log.exception("The session for %s broke down", self._job.id)
            ending = endings.on_hold(HoldKind.SETUP, f"Internal error: {error!r}")
        await to_completion(self._wind_up(ending))

    async def _wind_up(self, ending: Ending) -> None:
        try:
            await wind_up(self._smithy, self._job, ending, self._session)
            while not self._news.empty():
                if isinstance(event := self._news.get_nowait(), Usage):
                    await self._ledger.spent(event)
        finally:
            self._transcript.remark(f"Session ended: {ending.words}")
            self._transcript.close()

    def emit(self, event: Event) -> None:
        self._heard = time.monotonic()
        if not isinstance(event, Consumed):
            self._transcript.add(event)
        if isinstance(event, Started | Usage | QuotaWarning | Consumed | TurnEnded | Failed):
            self._news.put_nowait(event)

    async def call_tool(self, name: str, arguments: dict[str, Any]) -> ToolReply:
        return await self._toolbox.call(self._agent, self._job, name, arguments)

    async def ask_permission(self, request: PermissionRequest) -> PermissionAnswer:
        asked_at = time.monotonic()
        self._asking.append(asked_at)
        self._news.put_nowait(None)  # The deadline has changed.
        self._transcript.remark(f"Asks permission: {request.summary}")
        try:
            answer = await permissions.ask(self._smithy, self._job.id, request)
        finally:
            self._asking.remove(asked_at)
            self._heard = time.monotonic()
            self._news.put_nowait(None)
        self._transcript.remark("Allowed" if answer.allow else f"Denied. {answer.reason}".strip())
        return answer

    async def _converse(self) -> Ending:
        launch = await self._prepare()
        if isinstance(launch, Ending):
            return launch
        limits = (await self._smithy.config()).dispatch
        self._transcript.add(Said(kind="prompt", text=launch.opening))
        self._began = self._heard = time.monotonic()
        self._session = session = await start_session(launch.spec, self)
        if launch.spec.provider.converses:
            await session.send(launch.opening, _OPENING)
        while True:
            deadline, overdue = self._deadline(limits)
            try:
                async with asyncio.timeout(deadline - time.monotonic()):
                    news = await self._news.get()
            except TimeoutError:
                if deadline == self._deadline(limits)[0]:
                    return overdue
                continue
            # A stop must not cut short the recording of what was spent or delivered.
            if ending := await to_completion(self._handle(news, launch, session)):
                return ending

    async def _prepare(self) -> Launch | Ending:
        smithy, job = self._smithy, self._job
        assert job.provider
        task = await smithy.quarry.get(job.id, Task) if job.duty is Duty.WORK else None
        cwd, env = Path(job.directory or smithy.workspace.checkout or smithy.workspace.root), {}
        if task and not job.directory:
            if failed := await foreseen_failure(smithy, job, self._agent, task):
                return endings.after(failed, job, time.time())
            prepared = await lifecycle.prepare(smithy, job)
            cwd, env = prepared.path, prepared.env
        elif not (job.directory or provider_for(await smithy.config(), job.provider).converses):
            # Nothing keeps a plain command from writing, so it must not see the user's own files.
            cwd = await checkouts.make_copy(smithy.workspace, job.id)
        launch = await plan_launch(smithy, self._toolbox, job, self._agent, task, cwd, env)
        grants = executable_grants(self._agent, task)
        if launch.spec.provider.converses:
            grants += settings_grants(cwd)
        if grants and (lacking := await missing(smithy, job.id, grants)):
            names = ", ".join(grant.what for grant in lacking)
            return endings.on_hold(HoldKind.TRUST, f"Not trusted as it now reads: {names}")
        if launch.spec.model:
            await self._ledger.asked_for(launch.spec.model)
        return launch

    def _deadline(self, limits: DispatchConfig) -> tuple[float, Ending]:
        now = time.time()
        if self._asking:
            parked = Ending("Parked until its permission request is answered")
            return min(self._asking) + limits.permission_timeout, parked
        silent = self._heard + limits.silence_timeout
        long = self._began + limits.session_timeout
        if silent <= long:
            return silent, endings.failure(f"Silent for {_span(limits.silence_timeout)}", now)
        return long, endings.failure(f"Ran for over {_span(limits.session_timeout)}", now)

    async def _handle(
        self, news: Event | Job | None, launch: Launch, session: Session
    ) -> Ending | None:
        match news:
            case Job() if launch.spec.provider.converses:
                await self._relay(news, session)
            case Job(interrupt=True):
                return self._after_interrupt(news)
            case Started(conversation_id=conversation):
                self._conversation = conversation
                if launch.spec.resume is None or conversation == launch.spec.resume:
                    return None
                await self._ledger.change(lambda job: replace(job, conversation=conversation))
            case Consumed(message_id=id) if id == _OPENING:
                # Only now is the conversation worth resuming: it knows its task.
                await self._ledger.change(
                    lambda job: replace(job, conversation=self._conversation, briefed=launch.digest)
                )
                await self._ledger.delivered({note.id for note in self._job.notes})
            case Consumed(message_id=id):
                await self._ledger.delivered({id})
            case Usage():
                await self._ledger.spent(news)
            case QuotaWarning(message=message, resets_at=until):
                await self._ledger.troubled(Trouble(PauseKind.QUOTA, message, until))
            case Failed():
                job = await self._ledger.job() or self._job
                return endings.after(news, job, time.time(), launch.customised)
            case TurnEnded():
                return await self._after_turn(news, launch, session)
        return None

    async def _relay(self, job: Job, session: Session) -> None:
        if job.interrupt:
            if not self._interrupted:
                self._interrupted = True
                await session.interrupt()
            return
        for note in job.notes:
            if note.id not in self._sent:
                self._sent.add(note.id)
                self._transcript.add(Said(kind="prompt", text=note.text))
                await session.send(note.text, note.id)

    def _after_interrupt(self, job: Job) -> Ending:
        if job.has_news:
            return Ending("Interrupted, to be told something")
        return endings.on_hold(HoldKind.STOPPED, "You interrupted it")

    async def _after_turn(self, turn: TurnEnded, launch: Launch, session: Session) -> Ending | None:
        converses = launch.spec.provider.converses
        if not converses:
            await self._ledger.delivered({note.id for note in self._job.notes})
        job = await self._ledger.job()
        if job is None:
            return Ending("Its claim was withdrawn")
        if job.hold or job.handing_off:
            return Ending(job.hold.reason if job.hold else "Handed off")
        if job.interrupt:
            return self._after_interrupt(job)
        if job.report or job.duty is Duty.TALK or not converses:
            return endings.completed(
                turn.text if converses or job.duty is Duty.TALK else "", time.time()
            )
        if job.has_news and job.notes != self._job.notes:
            return Ending("Ended its turn as a message came")
        if job.nudged:
            return endings.failure("It ended its turn without reporting, twice", time.time())
        await self._ledger.change(lambda job: replace(job, nudged=True))
        self._transcript.add(Said(kind="prompt", text=_NUDGE))
        await session.send(_NUDGE)
        return None


def _span(seconds: float) -> str:
    return (
        f"{seconds / 60:g} minutes"
        if seconds >= 120
        else f"{seconds:g} second" + "s" * (seconds != 1)
    )
