"""`decide` and the real transitions, driven through thousands of random schedules with crashes."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from stoneforge.smithy import jobs
from stoneforge.smithy.jobs import Claim, HoldKind, Job, Note, Outcome, Phase, Report, Spend
from stoneforge.smithy.loop import transitions
from stoneforge.smithy.loop.decide import decide
from stoneforge.smithy.loop.state import (
    Cause,
    Drop,
    Impose,
    Limits,
    Recover,
    Settle,
    Start,
    State,
    Stop,
    Subject,
    Submit,
    Wait,
)
from stoneforge.smithy.providers.session import Failed, FailureKind
from stoneforge.smithy.roles import Agent, AgentRole, Pool
from stoneforge.smithy.sessions import endings
from stoneforge.smithy.spending import Budget, Day, day_id

SCHEDULES, STEPS, CALL_USD = 3000, 120, 1.0


class World:
    """The store, the system's processes and a leader's memory. Only the last is lost in a crash."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.now = 1_800_000_000.0
        self.limits = Limits(
            max_workers=rng.randint(1, 4),
            max_attempts=rng.randint(1, 3),
            max_awaiting_review=rng.randint(1, 3),
            task=Budget(usd=rng.choice([2, 50]), tokens=10**9),
            day=Budget(usd=rng.choice([5, 500]), tokens=10**9),
        )
        self.pools = (Pool(name="few", max_size=rng.randint(1, 3)),) * (rng.random() < 0.3)
        self.agents = {"special": self.worker("special", provider="other")}
        ids = [f"t{n}" for n in range(rng.randint(2, 9))]
        self.blockers = {
            id: rng.sample(ids[:n], min(n, rng.randint(0, 2))) for n, id in enumerate(ids)
        }
        self.assignee = {id: "special" for id in ids if rng.random() < 0.15}
        self.closed, self.jobs, self.pauses, self.days = set(), {}, {}, {}
        self.reviews, self.landings, self.seen = set(), Counter(), Counter()
        self.processes = {}  # Token to job: what is running, known to a leader or not.
        self.busy, self.stopping = {}, set()

    def worker(self, id, **more):
        return Agent(id=id, name=id, agent_role=AgentRole.WORKER, **more)

    @property
    def day(self):
        return self.days.get(day_id(self.now), Day(id=day_id(self.now)))

    def blocked(self, id):
        return not self.closed.issuperset(self.blockers[id])

    def subject(self, id):
        return Subject(
            id=id,
            assignee=self.assignee.get(id),
            obstacle=Wait(Cause.BLOCKED, "blocked") if self.blocked(id) else None,
            withdrawn="closed" if id in self.closed else None,
        )

    def decision(self):
        active = tuple(job for job in self.jobs.values() if not job.settled)
        fresh = [id for id in self.blockers if id not in self.jobs and id not in self.closed]
        state = State(
            trusted=True,
            limits=self.limits,
            default_provider="usual",
            day=self.day,
            jobs=active,
            subjects={job.id: self.subject(job.id) for job in active},
            candidates=tuple(self.subject(id) for id in fresh if not self.blocked(id)),
            agents=dict(self.agents),
            pools=self.pools,
            pauses=self.pauses,
            awaiting_review=len(self.reviews),
            busy=frozenset(self.busy),
        )
        return decide(state, self.now)

    def one_pass(self, may_crash=True):
        decision = self.decision()
        for action in decision.actions:
            self.seen[type(action).__name__] += 1
            if may_crash and self.rng.random() < 0.03:
                self.crash()
                break
            if isinstance(action, Stop):
                self.stopping.add(action.job)
            elif isinstance(action, Impose):
                self.jobs[action.job] = replace(self.jobs[action.job], hold=action.hold)
            else:
                assert action.job not in self.busy
                if isinstance(action, Start):
                    self.start(action)
                self.busy[action.job] = action
        return decision

    def start(self, start):
        id, limits = start.job, self.limits
        job = self.jobs.get(id) or Job(id=id, pinned=id in self.assignee)
        pause = self.pauses.get(start.provider)
        assert not self.blocked(id) and id not in self.closed
        assert id not in self.processes.values(), "two owners"
        assert job.failures < limits.max_attempts
        assert job.spend.usd < limits.task.usd and self.day.spend.usd < limits.day.usd
        assert not (pause and pause.holds(self.now))
        assert id in self.jobs or len(self.reviews) < limits.max_awaiting_review
        assert self.assignee.get(id, start.agent) == start.agent
        agent = start.agent or f"worker{len(self.agents)}"
        self.agents.setdefault(agent, self.worker(agent))
        token = f"token{self.seen['Start']}"
        self.jobs[id] = transitions.claimed(
            job, Claim(token=token, session=token), agent, start.provider
        )
        self.processes[token] = id

    def crash(self):
        self.busy, self.stopping = {}, set()
        self.processes = {k: v for k, v in self.processes.items() if self.rng.random() < 0.5}

    def advance(self, kind=False):
        """One piece of work in flight gets a step further. With `kind`, nothing goes wrong."""
        id = self.rng.choice(sorted(self.busy))
        action, job = self.busy.pop(id), self.jobs[id]
        if isinstance(action, Start) and not job.claim.revoked:
            self.busy[id] = action
            job = self.session_step(job, kind)
        elif isinstance(action, Start | Recover):
            self.processes.pop(job.claim.token, None)
            self.stopping.discard(id)
            job = jobs.released(job)
        elif isinstance(action, Submit):
            empty = not kind and self.rng.random() < 0.1
            job = transitions.found_empty(job, self.now) if empty else jobs.submitted(job)
        elif isinstance(action, Drop) and job.phase is not Phase.DONE:
            self.reviews.discard(id)
            job = jobs.finished(job, Outcome.DROPPED, self.now)
        elif isinstance(action, Settle):
            self.closed.add(id)
            job = replace(job, settled=True)
        self.jobs[id] = job

    def session_step(self, job, kind):
        roll = 0 if kind else self.rng.random()
        if job.id in self.stopping:
            ending = endings.Ending("stopped")
        elif roll < 0.35:
            job = replace(job, report=Report(), notes=(), conversation="talk")
            ending = endings.completed("", self.now)
        elif roll < 0.65:
            cost = Spend(usd=CALL_USD)
            self.days[self.day.id] = replace(self.day, spend=self.day.spend + cost)
            self.jobs[job.id] = replace(job, spend=job.spend + cost)
            self.one_pass(may_crash=False)  # Recording a cost wakes the loop.
            return self.jobs[job.id]
        elif roll < 0.7:
            ending = endings.on_hold(HoldKind.QUESTION, "which?")
        else:
            failure = self.rng.choice([*FailureKind, FailureKind.CRASH, FailureKind.CRASH])
            ending = endings.after(Failed(failure, "trouble"), job, self.now)
        if ending.trouble:
            before = self.pauses.get(job.provider)
            self.pauses[job.provider] = ending.trouble.pause(job.provider, before, self.now)
        return replace(ending.change(job), claim=replace(job.claim, revoked=True))

    def submitted(self):
        return [job for job in self.jobs.values() if job.phase is Phase.SUBMITTED]

    def queue_step(self, kind=False):
        waiting = [job for job in self.submitted() if job.id not in self.reviews]
        if not waiting:
            return False
        job, roll = self.rng.choice(waiting), 0 if kind else self.rng.random()
        if roll < 0.5:
            self.landings[job.id] += 1
            self.jobs[job.id] = jobs.finished(job, Outcome.LANDED, self.now)
        elif roll < 0.75:
            self.reviews.add(job.id)
        else:
            self.jobs[job.id] = jobs.sent_back(job, Note(id="fix", text=""), failure="red")
        return True

    def human_step(self):
        id, roll = self.rng.choice(sorted(self.blockers)), self.rng.random()
        job = self.jobs.get(id)
        if roll < 0.1:
            self.closed.add(id)
        elif roll < 0.4:
            self.reviews.discard(id)
        elif roll < 0.55:
            self.pauses.clear()
        elif job and job.phase in (Phase.PENDING, Phase.WORKING):
            stop = roll < 0.65
            self.jobs[id] = (
                jobs.held(job, HoldKind.STOPPED, "stop") if stop else replace(job, hold=None)
            )

    def check(self):
        limits, claimed = self.limits, [job for job in self.jobs.values() if job.claim]
        assert max(Counter(self.processes.values()).values(), default=0) <= 1
        assert self.processes.keys() <= {job.claim.token for job in claimed}
        assert len(claimed) <= min([limits.max_workers, *(pool.max_size for pool in self.pools)])
        assert len({job.agent for job in claimed}) == len(claimed)
        assert max(self.landings.values(), default=0) <= 1
        assert self.day.spend.usd <= limits.day.usd + CALL_USD * limits.max_workers
        for job in self.jobs.values():
            assert job.failures <= limits.max_attempts
            assert job.spend.usd <= limits.task.usd + CALL_USD

    def come_to_rest(self):
        """With the human gone and no more faults, time passes until nothing moves."""
        for _ in range(2000):
            decision = self.one_pass(may_crash=False)
            self.check()
            if self.busy:
                self.advance(kind=True)
            elif not self.queue_step(kind=True) and not decision.actions:
                if decision.wake_at is None:
                    return decision
                assert decision.wake_at > self.now
                self.now = decision.wake_at
        raise AssertionError("it never came to rest")


@pytest.mark.parametrize("part", range(3))
def test_every_schedule_keeps_every_promise(part):
    seen = Counter()
    for seed in range(part, SCHEDULES, 3):
        world = World(seed)
        for _ in range(STEPS):
            roll = world.rng.random()
            if roll < 0.3:
                world.one_pass()
            elif roll < 0.7 and world.busy:
                world.advance()
            elif roll < 0.82:
                world.queue_step()
            elif roll < 0.9:
                world.human_step()
            elif roll < 0.93:
                world.crash()
            else:
                world.now += world.rng.choice([1, 100, 20_000])
            world.check()

        waits = world.come_to_rest().waits

        assert not world.processes, seed
        for id in world.blockers.keys() - world.closed - world.reviews:
            if id in waits:
                needs_human = (Cause.HELD, Cause.PROVIDER, Cause.REVIEWS, Cause.BLOCKED)
                assert waits[id].reason and waits[id].cause in needs_human, (seed, id)
            else:
                assert id not in world.jobs and world.blocked(id), (seed, id)
        seen += world.seen + Counter(landed=len(world.landings))
    exercised = {"Start", "Stop", "Recover", "Submit", "Impose", "Drop", "Settle", "landed"}
    assert {name for name, count in seen.items() if count > 50} == exercised
