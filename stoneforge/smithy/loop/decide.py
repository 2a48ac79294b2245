"""All of scheduling, as one pure function."""

from datetime import datetime

from stoneforge.smithy.jobs import Duty, Hold, HoldKind, Job, Phase
from stoneforge.smithy.loop.state import (
    Action,
    Cause,
    Decision,
    Drop,
    Impose,
    Recover,
    Settle,
    Start,
    State,
    Stop,
    Subject,
    Submit,
    Wait,
)
from stoneforge.smithy.roles import Agent, AgentRole, WorkerMode
from stoneforge.smithy.spending import day_overrun, job_overrun, next_midnight

_NEW_WORKER = Agent(id="", name="", agent_role=AgentRole.WORKER, worker_mode=WorkerMode.EPHEMERAL)


def decide(state: State, now: float) -> Decision:
    actions: list[Action] = []
    waits: dict[str, Wait] = {}
    startable: list[tuple[Job | None, Subject]] = []
    for job in state.jobs:
        subject = state.subjects.get(job.id, Subject(id=job.id))
        if job.id in state.busy:
            if job.claim and (reason := _reason_to_stop(state, job, subject)):
                actions.append(Stop(job.id, reason))
        elif action := _next_step(state, job, subject):
            actions.append(action)
        elif job.phase is Phase.PENDING:
            startable.append((job, subject))

    # Work that has begun goes first, then tasks that keep clear of the files being changed.
    fresh = [subject for subject in state.candidates if subject.id not in state.busy]
    startable += [(None, subject) for subject in sorted(fresh, key=lambda each: each.crowded)]
    seats = _Seats(state, now)
    for begun, subject in startable:
        outcome = _obstacle(state, begun, subject, now) or seats.take(begun, subject)
        if isinstance(outcome, Wait):
            waits[subject.id] = outcome
        else:
            actions.append(outcome)
    return Decision(tuple(actions), waits)


def _reason_to_stop(state: State, job: Job, subject: Subject) -> str | None:
    if job.hold and job.hold.kind is not HoldKind.QUESTION:
        return job.hold.reason  # An agent that has asked a question ends its turn by itself.
    if job.handing_off:
        return "Handed off"
    if job.report:
        return subject.withdrawn  # It is only saying goodbye.
    overrun = job_overrun(job, state.limits.task) or day_overrun(state.day, state.limits.day)
    return subject.withdrawn or (overrun and f"Budget reached: {overrun}")


def _next_step(state: State, job: Job, subject: Subject) -> Action | None:
    if job.claim:
        return Recover(job.id)
    if job.phase is Phase.DONE:
        return Settle(job.id)
    if subject.withdrawn:
        return Drop(job.id, subject.withdrawn)
    if job.phase is not Phase.PENDING or job.hold or not state.trusted:
        return None
    overrun = job_overrun(job, state.limits.task)
    if job.report and (overrun or not job.has_news):
        return Submit(job.id)
    if job.failures >= state.limits.max_attempts:
        attempts = "1 attempt" if job.failures == 1 else f"{job.failures} attempts"
        reason = f"Gave up after {attempts}. The last: {job.last_failure}"
        return Impose(job.id, Hold(kind=HoldKind.ATTEMPTS, reason=reason))
    if overrun:
        return Impose(job.id, Hold(kind=HoldKind.BUDGET, reason=f"It has {overrun}"))
    return None


def _obstacle(state: State, job: Job | None, subject: Subject, now: float) -> Wait | None:
    if job and job.hold:
        return Wait(Cause.HELD, job.hold.reason)
    if not state.trusted:
        return Wait(Cause.TRUST, "This workspace is not trusted yet")
    if subject.obstacle:
        return subject.obstacle
    if now < state.sleep_until:
        return Wait(
            Cause.TIME, f"Dispatch sleeps until {clock(state.sleep_until)}", state.sleep_until
        )
    if overrun := day_overrun(state.day, state.limits.day):
        return Wait(Cause.DAY_BUDGET, f"Today's budget is gone: {overrun}", next_midnight(now))
    if job and now < job.not_before:
        return Wait(Cause.TIME, f"Trying again at {clock(job.not_before)}", job.not_before)
    if job is None and state.awaiting_review >= state.limits.max_awaiting_review:
        return Wait(Cause.REVIEWS, f"{state.awaiting_review} changes await your review")
    return None


def clock(moment: float) -> str:
    return datetime.fromtimestamp(moment).strftime("%a %H:%M")


class _Seats:
    """Who is working, counting the starts decided so far."""

    def __init__(self, state: State, now: float) -> None:
        self._state, self._now = state, now
        claimed = [job for job in state.jobs if job.claim]
        self._taken = {job.agent for job in claimed}
        self._working = [state.agents.get(job.agent or "", _NEW_WORKER) for job in claimed]

    def take(self, job: Job | None, subject: Subject) -> Start | Wait:
        waits = []
        for agent in self._choices(job, subject):
            provider = self._provider(job, subject, agent)
            if wait := self._refusal(agent, provider):
                waits.append(wait)
                continue
            self._working.append(agent)
            if agent.id:
                self._taken.add(agent.id)
            return Start(subject.id, agent.id or None, provider, subject.target)
        return waits[-1] if waits else Wait(Cause.AGENT, "Its agent is no longer registered")

    def _choices(self, job: Job | None, subject: Subject) -> list[Agent]:
        agents = self._state.agents
        if job and job.duty is Duty.TALK:
            return [agents[job.id]] if job.id in agents else []
        wanted = (job.agent if job.pinned else None) if job else subject.assignee
        if wanted and wanted in agents:
            return [agents[wanted]]
        idle = [
            agent
            for agent in agents.values()
            if agent.takes_any_task and not agent.disabled and agent.id not in self._taken
        ]
        idle.sort(key=lambda agent: job is None or agent.id != job.agent)
        if job and job.conversation:
            # A conversation belongs to its provider, whose models alone make sense in it.
            idle = [agent for agent in idle if agent.provider in (None, job.provider)]
        return [*idle, _NEW_WORKER]

    def _provider(self, job: Job | None, subject: Subject, agent: Agent) -> str:
        resumed = job.provider if job and job.conversation else None
        return subject.provider or resumed or agent.provider or self._state.default_provider

    def _refusal(self, agent: Agent, provider: str) -> Wait | None:
        state = self._state
        if agent.disabled:
            return Wait(Cause.AGENT, f"Agent {agent.name} is disabled")
        if (pause := state.pauses.get(provider)) and pause.holds(self._now):
            if pause.until is None:
                return Wait(Cause.PROVIDER, pause.reason)
            return Wait(Cause.TIME, f"{pause.reason} Resumes {clock(pause.until)}", pause.until)
        if agent.id in self._taken:
            return Wait(Cause.TURN, f"Agent {agent.name} is busy")
        if agent.agent_role is AgentRole.DIRECTOR:
            return None  # The human is waiting for its answer.
        workers = sum(other.agent_role is not AgentRole.DIRECTOR for other in self._working)
        if workers >= state.limits.max_workers:
            return Wait(Cause.TURN, "Waiting for a free worker")
        for pool in state.pools:
            if not pool.has_room(agent, self._working):
                return Wait(Cause.TURN, f"Pool {pool.name} is full")
        return None
