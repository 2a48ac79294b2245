"""Turns and messages, for the agents that can be talked to."""

import asyncio
import contextlib
import functools
import os
import uuid
from abc import abstractmethod
from collections.abc import Awaitable, Sequence

from msgspec import Struct

from stoneforge.core.wording import clip
from stoneforge.smithy.providers import permissions
from stoneforge.smithy.providers.base import BaseSession, first_of
from stoneforge.smithy.providers.confinement import Paths, inside, is_guarded, paths_for
from stoneforge.smithy.providers.session import (
    Consumed,
    Failed,
    FailureKind,
    Host,
    PermissionAnswer,
    PermissionRequest,
    Provider,
    SessionSpec,
    TurnEnded,
)

START_SECONDS = 120
INTERRUPT_SECONDS = 10


class Message(Struct, frozen=True):
    key: str  # What the agent knows it by.
    text: str
    id: str | None


def failure_for(
    provider: Provider, status: int | None, said: str, login: str, resets_at: float | None = None
) -> Failed:
    """Classify by the model service's HTTP status. `said` is only ever shown."""
    name, said = provider.name, clip(said.strip(), 1_000)
    if status in (401, 403):
        kind, what = FailureKind.AUTH, f"{name} is not logged in, or its login was refused. {login}"
    elif status == 402:
        kind, what = FailureKind.AUTH, f"The account that {name} uses is out of credit."
    elif status == 404:
        kind, what = FailureKind.SETUP, f"{name} cannot use this model. Check the `model` setting."
    elif status == 429:
        kind, what = FailureKind.RATE_LIMIT, f"{name} has reached a rate or usage limit."
    elif status and status >= 500:
        kind, what = FailureKind.OVERLOADED, f"The service behind {name} is down or busy."
    else:
        kind, what = FailureKind.CRASH, f"{name} failed."
    return Failed(kind, f"{what}\n{said}".strip(), resets_at if status == 429 else None)


def lost(spec: SessionSpec, said: str) -> Failed:
    message = f"{spec.provider.name} cannot resume conversation {spec.resume}. {said}"
    return Failed(FailureKind.RESUME_LOST, message.strip())


class Conversation(BaseSession):
    """Delivers messages in order, and ends a turn only when none is left waiting."""

    def __init__(self, spec: SessionSpec, host: Host) -> None:
        super().__init__(spec, host)
        self._outbox: asyncio.Queue[Message] = asyncio.Queue()
        self._waiting: dict[str, Message] = {}
        self._reached_agent = False
        self._idle, self._interrupt = asyncio.Event(), asyncio.Event()
        self._idle.set()
        if spec.prompt:
            self._post(spec.prompt, None)

    @abstractmethod
    async def deliver(self, message: Message) -> None:
        """Hand it to the agent, and call `consumed` once that has taken it in."""

    @abstractmethod
    async def stop_turn(self) -> None: ...

    async def converse(self, reading: Awaitable[object], starting: Awaitable[object]) -> None:
        """Deliver messages once `starting` is done, for as long as `reading` lasts."""

        async def write() -> None:
            try:
                async with asyncio.timeout(START_SECONDS):
                    await starting
            except TimeoutError:
                raise RuntimeError(f"it did not start within {START_SECONDS} seconds") from None
            while True:
                message = await self._outbox.get()
                if message.key in self._waiting:
                    self._reached_agent = True
                    await self.deliver(message)

        await first_of(write(), reading)
        raise ConnectionError

    def _post(self, text: str, message_id: str | None) -> None:
        message = Message(str(uuid.uuid4()), text, message_id)
        self._idle.clear()
        self._waiting[message.key] = message
        self._outbox.put_nowait(message)

    async def send(self, text: str, message_id: str | None = None) -> None:
        self._post(text, message_id)

    async def interrupt(self) -> None:
        if not self._reached_agent:
            self._waiting.clear()
            self.idle("", interrupted=True)
        # Each agent misses an interrupt that comes as a turn is starting, so it is repeated.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(INTERRUPT_SECONDS):
                while not self._idle.is_set() and not self.closing:
                    with contextlib.suppress(Exception):  # Its reader reports a dead agent.
                        await self.stop_turn()
                    self._interrupt.set()  # Wakes the requests now waiting, and no later ones.
                    self._interrupt.clear()
                    await first_of(self._idle.wait(), asyncio.sleep(0.2))

    @functools.cached_property
    def paths(self) -> Paths:
        return paths_for(self.spec, self.scratch)

    async def ask(self, request: PermissionRequest) -> PermissionAnswer:
        confinement = self.spec.confinement
        if request.rule in confinement.allowed_rules:
            return PermissionAnswer(True)
        if confinement.unrestricted and not self.spec.read_only:
            return PermissionAnswer(True)
        asking = asyncio.ensure_future(self.host.ask_permission(request))
        await first_of(asking, self._interrupt.wait())
        return PermissionAnswer(False) if asking.cancelled() else asking.result()

    async def may_run(self, command: str, reason: str) -> PermissionAnswer:
        spec = self.spec
        listed = permissions.is_listed(command, spec.confinement.allowed_commands)
        if listed and not spec.sandboxed and not spec.read_only:
            return PermissionAnswer(True)
        return await self.ask(permissions.to_run(command, reason))

    async def may_touch(
        self, verb: str, names: Sequence[str], change: str = ""
    ) -> PermissionAnswer:
        """Judge a file tool's "read" or "write" as the sandbox would judge a command's."""
        cwd, paths = self.spec.cwd, self.paths
        files = [os.path.join(cwd, os.path.expanduser(name)) for name in names]
        if any(inside(file, paths.denied) for file in files):
            return PermissionAnswer(False, "That path is closed to agents.")
        if verb == "write" and self.spec.read_only:
            return PermissionAnswer(False, "This session may only read.")
        if verb == "read":
            plain = [inside(file, paths.readable) for file in files]
        else:
            roots = [cwd, str(self.scratch), *self.spec.confinement.writable]
            plain = [inside(file, roots) and not is_guarded(file, cwd) for file in files]
        if plain and all(plain):
            return PermissionAnswer(True)
        return await self.ask(permissions.to_touch(verb, files, cwd, change))

    async def may_reach(self, host: str, detail: str = "") -> PermissionAnswer:
        if host in self.spec.confinement.domains:
            return PermissionAnswer(True)
        return await self.ask(permissions.to_reach(host, detail))

    def explain(self, answer: PermissionAnswer) -> None:
        """Pass on the reason for a denial as a message, where the protocol has no place for it."""
        if not answer.allow and answer.reason:
            self._post(permissions.refusal(answer.reason), None)

    def consumed(self, key: str | None) -> None:
        message = self._waiting.pop(key or "", None)
        if message and message.id is not None:
            self.emit(Consumed(message.id))

    def redeliver(self, message: Message) -> None:
        if message.key in self._waiting:
            self._outbox.put_nowait(message)

    def dropped(self, key: str) -> None:
        self._waiting.pop(key, None)

    def idle(self, last_words: str, *, interrupted: bool = False) -> None:
        if not self._idle.is_set() and not self._waiting:
            self._idle.set()
            self.emit(TurnEnded(last_words, interrupted))
