from typing import Annotated

from msgspec import Meta

from stoneforge.operations.context import Context
from stoneforge.operations.table import Params, operation
from stoneforge.smithy.trust import asking
from stoneforge.smithy.trust.asking import TrustRequest
from stoneforge.smithy.trust.consent import forget_consent


class Trust(Params, frozen=True):
    yes: Annotated[bool, Meta(description="Consent. Without it, only show what would run.")] = False
    digest: Annotated[
        str | None, Meta(description="Of the request that was shown; fails if that has changed.")
    ] = None
    require_approval: Annotated[
        bool, Meta(description="Review each change, where the request offers that choice.")
    ] = False
    unrestricted: Annotated[
        bool, Meta(description="Also grant permission_model: unrestricted, if it is configured.")
    ] = False
    revoke: Annotated[bool, Meta(description="Withdraw consent: nothing more starts.")] = False


@operation("trust", say="{0.message}")
async def trust(ctx: Context, params: Trust) -> TrustRequest:
    """Show what would run in this workspace, and record consent."""
    smithy = await ctx.smithy()
    if params.revoke:
        forget_consent(ctx.quarry)
        smithy.records.ring()
    elif params.yes:
        return await asking.grant(
            smithy,
            digest=params.digest,
            require_approval=params.require_approval,
            unrestricted=params.unrestricted,
        )
    return await asking.request(smithy)
