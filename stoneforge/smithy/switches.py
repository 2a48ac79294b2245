"""The stored switches that turn dispatch on and off, as a whole or for one provider."""

from enum import StrEnum

from stoneforge.storage.records import Reader, Record, Transaction


class Daemon(Record, frozen=True, kw_only=True):
    id: str = "daemon"
    auto: bool = False
    """Whether tasks that the human writes or activates here are accepted as they come."""
    target: str | None = None
    """The branch that was checked out when that was last turned on."""
    linked: str | None = None
    """The linked worktree in which that was done, whose branch new tasks are then for."""
    sleep_until: float = 0.0


async def daemon(records: Reader) -> Daemon:
    return await records.get(Daemon, "daemon") or Daemon()


class PauseKind(StrEnum):
    LOGIN = "login"
    SETUP = "setup"
    RATE_LIMIT = "rate_limit"
    QUOTA = "quota"
    OUTAGE = "outage"


class Pause(Record, frozen=True, kw_only=True):
    """No session starts on the provider that is the id."""

    kind: PauseKind
    reason: str
    since: float
    until: float | None = None
    """None where only the human can mend it."""
    repeats: int = 0
    """How often it has come back at once. The wait doubles each time."""

    def holds(self, now: float) -> bool:
        return self.until is None or now < self.until


async def lift_pauses(tx: Transaction, *, timed: bool = False) -> None:
    """Try again the providers that waited for the human, and with `timed` all the others."""
    pauses = await tx.all(Pause)
    await tx.delete(Pause, *(pause.id for pause in pauses if timed or pause.until is None))
