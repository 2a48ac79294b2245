import time

from msgspec.structs import replace

from stoneforge.operations.context import Context
from stoneforge.operations.outcomes import SAY, Acknowledged, go_on
from stoneforge.operations.table import Params, operation
from stoneforge.smithy.spending import Day, day_id


@operation("budget.extend", say=SAY)
async def extend(ctx: Context, params: Params) -> Acknowledged:
    """Allow the day's budget once more, for today only."""
    smithy, today = await ctx.smithy(), day_id(time.time())
    usd = (await smithy.config()).budget.day_usd
    async with smithy.records.write() as tx:
        day = await tx.get(Day, today) or Day(id=today)
        await tx.put(day := replace(day, allowances=day.allowances + 1))
    return await go_on(smithy, today, f"Today's budget is now ${usd * day.allowances:,.2f}.")
