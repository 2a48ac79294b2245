"""Permission requests. They are stored, so that any process can show and answer them."""

from enum import StrEnum

from msgspec.structs import asdict, replace

from stoneforge.core.errors import StoneforgeError
from stoneforge.core.ids import random_token
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.jobs import HoldKind, Job, Note, told
from stoneforge.smithy.providers.session import PermissionAnswer, PermissionRequest
from stoneforge.storage.records import Record, Records


class Verdict(StrEnum):
    ONCE = "once"
    ALWAYS = "always"
    DENY = "deny"


class Permission(Record, frozen=True, kw_only=True):
    job: str
    tool: str
    summary: str
    detail: str
    rule: str
    parked: bool = False
    """Its session has ended. An answer resumes the conversation."""
    verdict: Verdict | None = None
    reason: str = ""

    @property
    def scope(self) -> str:
        return self.job


class AllowedRule(Record, frozen=True, kw_only=True):
    """Requests under the rule that is the id need no asking."""


async def ask(smithy: Smithy, job: str, request: PermissionRequest) -> PermissionAnswer:
    """Wait for the human. If this is cancelled the request stays, to be parked."""
    records = smithy.records
    asked = Permission(id=f"ask-{random_token()}", job=job, **asdict(request))
    with smithy.subscribe() as changed:
        async with records.write() as tx:
            earlier = [
                each
                for each in await tx.all(Permission, job)
                if each.parked and (each.rule, each.summary) == (asked.rule, asked.summary)
            ]
            asked = replace(earlier[0], parked=False) if earlier else asked
            if not await tx.get(AllowedRule, asked.rule):
                await tx.put(asked)
        while True:
            changed.clear()
            now = await records.get(Permission, asked.id)
            allowed = await records.get(AllowedRule, asked.rule) is not None
            if now is None or now.verdict or allowed:
                break
            await changed.wait()
    await records.delete(Permission, asked.id)
    if now and now.verdict:
        return PermissionAnswer(now.verdict is not Verdict.DENY, now.reason)
    return PermissionAnswer(allowed)


async def answer(records: Records, id: str, verdict: Verdict, reason: str = "") -> Permission:
    async with records.write() as tx:
        asked = await tx.get(Permission, id)
        if asked is None or asked.verdict:
            raise StoneforgeError("NOT_FOUND", f"No permission request {id} is waiting")
        answered = replace(asked, verdict=verdict, reason=reason)
        await tx.put(answered)
        if verdict is Verdict.ALWAYS:
            await tx.put(AllowedRule(id=asked.rule))
        if asked.parked and (job := await tx.get(Job, asked.job)):
            # Only "once" has to be kept, for when the agent asks for the same again.
            if verdict is not Verdict.ONCE:
                await tx.delete(Permission, id)
            waiting = any(not other.verdict for other in await tx.all(Permission, job.id))
            if job.hold and job.hold.kind is HoldKind.PERMISSION and not waiting:
                job = replace(job, hold=None)
            await tx.put(told(job, Note(id=id, text=_news(answered))))
    return answered


def _news(permission: Permission) -> str:
    request = f"your request ({permission.tool}: {permission.summary})"
    if permission.verdict is Verdict.DENY:
        return f"The human denied {request}. {permission.reason}".strip()
    return f"The human has now allowed {request}. Make the same call again, then carry on."
