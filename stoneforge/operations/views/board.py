"""The board: the whole team on one screen, however many tasks there are."""

from collections.abc import Sequence

from stoneforge.core.elements import Plan, Task
from stoneforge.operations.views import standing
from stoneforge.operations.views.sheet import Sheet, View, choice, short
from stoneforge.quarry import plans
from stoneforge.quarry.api import Quarry
from stoneforge.quarry.pages import Page
from stoneforge.smithy import spending
from stoneforge.smithy.overview import Activity, Overview, Stage

LISTED = 10
MOST_ITEMS = 50


async def render(quarry: Quarry, now: Overview) -> View:
    sheet = Sheet()
    loop = f"The loop runs in {short(now.leader.host)}." if now.leader else "No loop is running."
    spent = f"{spending.describe(now.today) or '$0.00'} of ${now.day_budget_usd:,.0f}"
    sheet.add(f"# {short(quarry.workspace.root.name)}", "")
    sheet.add(f"Auto-dispatch is {'on' if now.auto else 'off'}. {loop} Spent today: {spent}.")

    sheet.heading(f"Needs you ({len(now.needs_you)})" if now.needs_you else "Nothing needs you")
    for item in now.needs_you[:MOST_ITEMS]:
        standing.add_item(sheet, item, detail=0)
    _more(sheet, len(now.needs_you) - MOST_ITEMS, "sf attention list")

    asking = {item.task for item in now.needs_you}
    _activities(sheet, "Working", now.working, len(now.working))
    _activities(sheet, "In the queue", [row for row in now.queued if row.id not in asking])
    _activities(sheet, "Waiting", [row for row in now.waiting if row.id not in asking])

    busy = [row.id for row in (*now.working, *now.queued, *now.waiting)]
    most = LISTED + len(busy)
    ready, blocked = await quarry.ready(limit=most), await quarry.blocked(limit=most)
    backlog = await quarry.backlog(limit=LISTED)
    if busy:
        ready.total -= (await quarry.ready(ids=busy, limit=1)).total
        blocked.total -= (await quarry.blocked(ids=busy, limit=1)).total
    blockers = await quarry.get_many(task.blocked_by for task in blocked)
    why = {
        task.id: f"{task.block_reason} {short(blockers[task.blocked_by].label, 80)}"
        if task.block_reason.endswith(task.blocked_by) and task.blocked_by in blockers
        else task.block_reason
        for task in blocked
    }
    for heading, page in (("Ready", ready), ("Blocked", blocked), ("Backlog", backlog)):
        tasks = [task for task in page if task.id not in busy][:LISTED]
        _tasks(sheet, now, heading, tasks, page.total, why if page is blocked else {})
    await _plans(sheet, quarry, now)
    _activities(sheet, "Recently landed", now.landed)
    if not (busy or ready.total or blocked.total or backlog.total or now.landed):
        sheet.gap()
        sheet.add("There is no open task. Use the code actions on a TODO comment, or see below.")

    sheet.heading("New work")
    new = (
        choice("Hand to an agent", "task.delegate", "description"),
        choice("Create task", "task.create", "title"),
        choice("Have the director plan it", "plan.draft", "goal"),
    )
    sheet.row(None, new, "Type what you want below, then choose a code action.", "")
    switch = (
        choice("Turn auto-dispatch off", "daemon.stop")
        if now.auto
        else choice("Turn auto-dispatch on", "daemon.start")
    )
    return sheet.view(None, (choice("Open the inbox", "inbox"), switch))


def _more(sheet: Sheet, count: int, command: str) -> None:
    if count > 0:
        sheet.add(f"- … and {count:,} more: `{command}`")


def _activities(sheet: Sheet, heading: str, rows: Sequence[Activity], most: int = LISTED) -> None:
    if not rows:
        return
    sheet.heading(heading if rows[0].stage is Stage.LANDED else f"{heading} ({len(rows)})")
    for row in rows[:most]:
        facts = (
            row.agent if row.stage is Stage.WORKING else None,
            f"attempt {row.failures + 1}" if row.failures and row.moving else None,
            f"{row.commit[:8]} on {row.target}" if row.commit else None,
            spending.describe(row.spend),
        )
        title = " · ".join([f"- {row.id} {short(row.title)}", *filter(None, facts)])
        detail = [f"  {short(row.detail)}"] * bool(row.detail and not row.commit)
        sheet.row(row.id, standing.activity_choices(row), title, *detail)
    _more(sheet, len(rows) - most, "sf status")


def _tasks(
    sheet: Sheet, now: Overview, heading: str, tasks: list[Task], total: int, why: dict[str, str]
) -> None:
    if tasks:
        sheet.heading(f"{heading} ({total:,})")
        for task in tasks:
            reason = [f"  {why[task.id]}"] if task.id in why else []
            line = f"- {task.id} P{task.priority} {short(task.title)}"
            sheet.row(task.id, standing.element_choices(task, now), line, *reason)
        _more(sheet, total - len(tasks), f"sf task {heading.lower()}")


async def _plans(sheet: Sheet, quarry: Quarry, now: Overview) -> None:
    found: Page[Plan] = await quarry.list(Plan, status=("draft", "active"), limit=LISTED // 2)
    if found.total:
        sheet.heading(f"Plans ({found.total:,})")
        for plan in found:
            progress = await plans.progress(quarry, plan.id)
            line = f"- {plan.id} {short(plan.title)} · {plan.status} · {progress}"
            sheet.row(plan.id, standing.element_choices(plan, now), line)
        _more(sheet, found.total - len(found), "sf plan list")
