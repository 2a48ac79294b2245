from typing import Annotated

from msgspec import Meta

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.outcomes import SAY, Acknowledged, go_on
from stoneforge.operations.paging import Page, Paged, page
from stoneforge.operations.table import Params, operation
from stoneforge.smithy.sessions import permissions
from stoneforge.smithy.sessions.permissions import AllowedRule, Permission, Verdict

RequestId = Annotated[str, Meta(description="The request.")]


@operation("permission.list", columns=("id", "job", "tool", "summary"), empty="No agent is asking.")
async def list_requests(ctx: Context, params: Paged) -> Page[Permission]:
    """List the permission requests that await an answer."""
    asked = await (await ctx.smithy()).records.all(Permission)
    return page([each for each in asked if not each.verdict], params)


class Allow(Params, frozen=True):
    id: RequestId
    always: Annotated[bool, Meta(description="Also allow its rule from now on, here.")] = False


@operation("permission.allow", positional=("id",), say=SAY)
async def allow(ctx: Context, params: Allow) -> Acknowledged:
    """Allow what an agent asks for."""
    smithy = await ctx.smithy()
    verdict = Verdict.ALWAYS if params.always else Verdict.ONCE
    asked = await permissions.answer(smithy.records, params.id, verdict)
    return await go_on(smithy, asked.id, f"Allowed {asked.rule if params.always else 'once'}.")


class Deny(Params, frozen=True):
    id: RequestId
    reason: Annotated[str, Meta(max_length=20_000, description="Told to the agent.")] = ""


@operation("permission.deny", positional=("id",), say=SAY)
async def deny(ctx: Context, params: Deny) -> Acknowledged:
    """Deny what an agent asks for."""
    smithy = await ctx.smithy()
    asked = await permissions.answer(smithy.records, params.id, Verdict.DENY, params.reason)
    return await go_on(smithy, asked.id, "Denied.")


@operation("permission.rules", columns={"rule": "id"}, empty="Nothing is always allowed.")
async def rules(ctx: Context, params: Paged) -> Page[AllowedRule]:
    """List the rules that you have allowed for good."""
    return page(await (await ctx.smithy()).records.all(AllowedRule), params)


class Forget(Params, frozen=True):
    id: Annotated[str, Meta(description="The rule, as `sf permission rules` shows it.")]


@operation("permission.forget", positional=("id",), say=SAY)
async def forget(ctx: Context, params: Forget) -> Acknowledged:
    """Have agents ask again for a rule that you allowed for good."""
    records = (await ctx.smithy()).records
    if await records.get(AllowedRule, params.id) is None:
        raise StoneforgeError("NOT_FOUND", f"No rule {params.id!r}. See `sf permission rules`.")
    await records.delete(AllowedRule, params.id)
    return Acknowledged(params.id, "Sessions that start from now on will ask.")
