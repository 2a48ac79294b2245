"""How a task stands at this moment, and what the human can do about it."""

from stoneforge.core.elements import Element, Plan, PlanStatus, Task, TaskStatus
from stoneforge.operations.views.sheet import Sheet, choice, excerpt, short
from stoneforge.smithy.attention.items import Choice, Item, Kind
from stoneforge.smithy.jobs import Duty
from stoneforge.smithy.overview import Activity, Overview, Stage


def activity_of(now: Overview | None, id: str) -> Activity | None:
    rows = (*now.working, *now.queued, *now.waiting, *now.landed) if now else ()
    return next((row for row in rows if row.id == id), None)


def items_of(now: Overview | None, id: str) -> list[Item]:
    return [item for item in now.needs_you if item.task == id] if now else []


def state_of(element: Element, now: Overview | None) -> str:
    """In a word or two."""
    status = str(getattr(element, "status", None) or element.type)
    activity = activity_of(now, element.id)
    if items := items_of(now, element.id):
        return f"needs you ({items[0].kind})"
    if activity and (activity.stage is Stage.LANDED) == (status == TaskStatus.CLOSED):
        return str(activity.stage)
    return status.replace("_", " ")


def open_choice(id: str, what: str = "task") -> Choice:
    return choice(f"Open the {what}", "view.show", name=id)


def review_choice(id: str) -> Choice:
    return choice("Read the change", "view.show", name=id, kind="review")


def item_choices(item: Item) -> list[Choice]:
    """What a decision rests on comes before the decision."""
    if item.task and item.kind is Kind.REVIEW:
        return [review_choice(item.task), *item.choices]
    if item.task and item.kind is Kind.PLAN:
        return [open_choice(item.task, "plan"), *item.choices]
    watch = (
        [choice("Watch the session", "view.show", name=item.task, kind="session")]
        if item.task
        else []
    )
    return [*item.choices, *watch]


def activity_choices(activity: Activity) -> list[Choice]:
    id, stage = activity.id, activity.stage
    found = []
    if stage in (Stage.QUEUED, Stage.LANDED):
        found.append(review_choice(id))
    if activity.session:
        verb = "Watch" if stage is Stage.WORKING else "Read"
        found.append(choice(f"{verb} the session", "view.show", name=id, kind="session"))
    if activity.duty is Duty.WORK:
        found.append(open_choice(id))
    if activity.duty is Duty.STEP:
        found.append(choice("Cancel the workflow", "workflow.cancel", id=id))
    elif stage is Stage.WORKING:
        found.append(choice("Stop the agent", "session.stop", id=id))
    return found


def element_choices(element: Element, now: Overview | None) -> list[Choice]:
    id = element.id
    found = [each for item in items_of(now, id) for each in item_choices(item)]
    if isinstance(element, Plan):
        found.append(open_choice(id, "plan"))
        if element.status in (PlanStatus.DRAFT, PlanStatus.ACTIVE):
            found.append(choice("Hand the plan to agents", "plan.start", id=id))
    elif isinstance(element, Task):
        activity = activity_of(now, id)
        found += activity_choices(activity) if activity else [open_choice(id)]
        if element.status is TaskStatus.CLOSED:
            found.append(choice("Reopen the task", "task.reopen", id=id))
        elif activity is None or activity.stage is Stage.LANDED:
            found.append(choice("Hand to an agent", "task.delegate", id=id))
            found.append(choice("Close the task", "task.close", id=id))
    elif element.type == "document":
        found.append(open_choice(id, "document"))
    return distinct(found)


def distinct(choices: list[Choice]) -> list[Choice]:
    kept: dict[object, Choice] = {}
    for each in choices:
        kept.setdefault((each.operation, each.ask, *sorted(each.params.items())), each)
    return list(kept.values())


def add_item(sheet: Sheet, item: Item, detail: int) -> None:
    """One thing that needs the human, with room below it for typing an answer."""
    kind = item.kind.capitalize()
    title = " ".join(filter(None, (item.task, short(item.title.removeprefix(f"{kind}: ")))))
    lines = [f"- **{kind}** {title}", *excerpt(item.why, max(detail, 4), "  ")]
    repeated = "\n" not in item.detail and item.detail in lines[-1]
    if (detail and not repeated) or item.kind is Kind.TRUST:
        lines += excerpt(item.detail, 200 if item.kind is Kind.TRUST else detail, "  > ")
    if not item.choices:
        lines += excerpt(item.todo, 2, "  → ")
    sheet.row(item.id, item_choices(item), *lines, "")
