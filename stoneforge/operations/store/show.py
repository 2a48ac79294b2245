"""Show any element, with what a reader needs beside it."""

from typing import TYPE_CHECKING, Annotated, Any

from stoneforge.core.elements import Document, Element, Library, Plan, Task, Workflow
from stoneforge.core.wording import one_line
from stoneforge.operations.context import Context
from stoneforge.operations.fields import about
from stoneforge.operations.roles import AGENTS, READERS
from stoneforge.operations.table import Params, operation, to_builtins, to_json
from stoneforge.operations.wording import indented, local_time, title
from stoneforge.quarry import entities, plans
from stoneforge.quarry.graph import Cause
from stoneforge.quarry.naming import any_element

if TYPE_CHECKING:
    from stoneforge.quarry.history import HistoryEntry

MOST_RELATED = 30
MOST_CAUSES = 12
# Shown in the heading, or as text of their own.
_ELSEWHERE = {
    *("id", "type", "title", "name", "content", "acceptanceCriteria", "descriptionRef"),
    *("contentRef", "previousVersionId", "createdBy", "updatedAt", "steps"),
}
_OF_THE_LOOP = {
    "branch": "branch",
    "targetBranch": "target",
    "mergeStatus": "mergeStatus",
    "mergeFailureReason": "lastFailure",
    "mergeCommitHash": "commit",
    "mergeRequestUrl": "pullRequest",
}


class Show(Params, frozen=True):
    id: Annotated[str, about("Id of any element or inbox item, or a name or title.")]
    events: Annotated[bool, about("Include its history.")] = False
    events_limit: Annotated[int, about("How many of the latest events.")] = 10


class Shown:
    """Not a struct, which would be encoded field by field and never asked for `as_json`."""

    def __init__(self, element: Element, description: str, names: dict[str, str]) -> None:
        self.element, self.description, self.names = element, description, names
        self.causes: list[Cause] = []
        self.related: dict[str, list[Element]] = {}
        self.progress: plans.Progress | None = None
        self.events: list[HistoryEntry] | None = None

    @property
    def id(self) -> str:
        return self.element.id

    def as_json(self) -> object:
        """The element itself, with more keys. A plan, or one with events, is under `element`."""
        more: dict[str, Any] = {
            "content" if self.element.type == "message" else "description": self.description,
            "blocked": bool(self.causes),
            "whyBlocked": self.causes[:MOST_CAUSES],
            "moreCauses": len(self.causes) > MOST_CAUSES,
            **{
                key: [{"id": e.id, "title": e.label, "status": _status(e)} for e in elements]
                for key, elements in self.related.items()
            },
            "progress": self.progress,
            "events": self.events,
        }
        more = {key: value for key, value in more.items() if value}
        if isinstance(self.element, Plan) or self.events is not None:
            return {"element": self.element} | more
        record: dict[str, Any] = to_builtins(self.element)
        return record | {key: value for key, value in more.items() if key not in record}

    def __str__(self) -> str:
        element = self.element
        facts = {
            _label(key): self._fact(key, value)
            for key, value in _fields(element).items()
            if key not in _ELSEWHERE and value not in (None, [], {}, "", False)
        }
        facts["created"] += f" by {self._fact('', element.created_by)}"
        facts["created"] = facts.pop("created")
        if self.causes and facts.get("status") == "open":
            facts["status"] = "blocked"
        if self.progress:
            facts["progress"] = str(self.progress)
        room = max(map(len, facts))
        explained = {cause.blocker for cause in self.causes[:MOST_CAUSES]}
        others = [each for each in self.related.get("waitsFor", ()) if each.id not in explained]
        related = self.related | {"waitsFor": others}
        sections = {
            f"{element.type.capitalize()} {title(element)}": "\n".join(
                f"{label:{room}}  {value}" for label, value in facts.items()
            ),
            "Text": element.content if isinstance(element, Document) else self.description,
            "Done when": getattr(element, "acceptance_criteria", None) or "",
            "Blocked": self._why(),
            **{_label(key).capitalize(): _listed(each) for key, each in related.items()},
        }
        if self.events:
            from stoneforge.operations.store.history import describe_history

            sections["History"] = describe_history(self.events, self.names)
        return "\n\n".join(f"{head}\n{indented(text)}" for head, text in sections.items() if text)

    def _why(self) -> str:
        lines = ["  " * cause.depth + one_line(cause.reason) for cause in self.causes]
        if len(lines) > MOST_CAUSES:
            lines[MOST_CAUSES:] = [f"and more: sf dependency why {self.id}"]
        return "\n".join(lines)

    def _fact(self, key: str, value: object) -> str:
        if isinstance(value, list):
            return ", ".join(self._fact(key, each) for each in value)
        if not isinstance(value, str):
            return to_json(value).decode()
        timed = key.endswith("At") or key in ("deadline", "scheduledFor")
        return local_time(value) if timed else one_line(self.names.get(value, value), 1000)


def _fields(element: Element) -> dict[str, Any]:
    """Of what the loop keeps in metadata, only what a reader wants; `--json` has it all."""
    fields: dict[str, Any] = to_builtins(element)
    metadata = fields.pop("metadata", {})
    if isinstance(metadata.get("orchestrator"), dict):
        kept = metadata.pop("orchestrator")
        fields |= {label: kept.get(key) for key, label in _OF_THE_LOOP.items()}
        notes = kept.get("handoffHistory")
        if isinstance(notes, list):
            fields["handoffs"] = [each.get("message") for each in notes if isinstance(each, dict)]
    return fields | {"metadata": metadata}


def _label(key: str) -> str:
    words = "".join(f" {c.lower()}" if c.isupper() else c for c in key)
    return words.removesuffix(" at").removeprefix("task ")


def _status(element: Element) -> str | None:
    return getattr(element, "status", None)


def _listed(elements: list[Element]) -> str:
    shown = elements[:MOST_RELATED]
    lines = [f"{e.id:11}  {_status(e) or e.type:11}  {one_line(e.label)}" for e in shown]
    more = len(elements) - len(shown)
    return "\n".join(lines + [f"and {more:,} more"] * bool(more))


@operation("show", roles=READERS, tools=AGENTS, positional=("id",), say=str)
async def show(ctx: Context, params: Show) -> Shown:
    """Show a task, plan, document or any other element, with its text and what it waits for."""
    api, id = ctx.quarry, params.id
    if id.startswith("inbox-"):
        id = id.split("-")[1]
    names = await entities.names(api)
    element = await any_element(api, id)
    shown = Shown(element, await api.description(element), names)
    if isinstance(element, Task | Plan | Workflow | Library | Document):
        shown.related = {
            "partOf": await api.dependencies.parents(element.id),
            "holds": await api.dependencies.children(element.id),
            "waitsFor": await api.dependencies.blockers(element.id),
            "blocks": await api.dependencies.dependants(element.id),
        }
        shown.causes = await api.dependencies.why_blocked(element.id, MOST_CAUSES + 1)
    if isinstance(element, Plan | Workflow):
        shown.progress = await plans.progress(api, element.id)
    if params.events:
        shown.events = (await api.history(element.id))[-max(1, params.events_limit) :]
    return shown
