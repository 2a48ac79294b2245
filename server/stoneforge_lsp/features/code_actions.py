"""All that can be done at a place. Editors with no lenses and no dialogs have only these."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lsprotocol import types as lsp

from stoneforge.core.elements import Element, Task
from stoneforge.operations.views import checklist, standing
from stoneforge.operations.views.sheet import choice, short
from stoneforge_lsp import anchors, comments, offers, prompts
from stoneforge_lsp.buffers import Buffer
from stoneforge_lsp.diagnostics import links, marks, typed_files
from stoneforge_lsp.diagnostics.marks import Mark
from stoneforge_lsp.editor import Editor
from stoneforge_lsp.offers import Offer, Own
from stoneforge_lsp.project import Project
from stoneforge_lsp.views import OpenView

KIND = lsp.CodeActionKind.QuickFix
_EDITS = ("link", "unlink", "revert")


class Known(NamedTuple):
    """What the store says of a line."""

    elements: Sequence[Element] = ()
    marks: Sequence[Mark] = ()
    is_plan: bool = False


async def at(editor: Editor, params: lsp.CodeActionParams) -> list[object]:
    buffer, only = editor.buffers.get(params.text_document.uri), params.context.only
    if buffer is None or (only and KIND not in only and "" not in only):
        return []
    line, project, view = params.range.start.line, buffer.project, editor.views.get(buffer.uri)
    editor.cursor = buffer, line
    # An editor that asks by itself shows a light bulb, which must not follow the cursor about.
    invoked = params.context.trigger_kind != lsp.CodeActionTriggerKind.Automatic
    known = await project.soon(_known(project, buffer, line), Known()) if project else Known()

    found: list[tuple[Offer, Mark | None]] = []
    # Marks on links are made afresh, since their choices edit the line.
    published = [mark for mark in editor.marks.at(buffer.path) if mark.code not in links.CODES]
    here = [
        each for each in (*published, *known.marks) if each.line <= line <= (each.last or each.line)
    ]
    for mark in sorted(here, key=lambda mark: (mark.severity, mark.code == prompts.CODE)):
        found += [(offer, mark) for offer in mark.offers]
    others = list(_in_view(view, line)) if view else []
    if not view and not any(mark.code == prompts.CODE for mark in here):
        others += _in_source(editor, buffer, params, known)
    for element in known.elements:
        others += standing.element_choices(element, project.now if project else None)
    if invoked and project and project.now and project.now.needs_you and not view:
        others.append(choice(f"Open the inbox ({len(project.now.needs_you)})", "inbox"))
    # Last, away from their question, so that nobody consents out of habit.
    others += [offer for each in editor.prompts.values() for offer in each.offers if invoked]
    found += [(offer, None) for offer in others]

    actions: dict[object, object] = {}
    for offer, fixed in found:
        if offer.operation in _EDITS and not editor.can.apply_edit:
            continue
        action = command = offers.command(offer, buffer.uri, line)
        if editor.can.action_literals:
            action = {"title": command["title"], "kind": KIND, "command": command}
            action |= {"diagnostics": [marks.diagnostic(fixed, buffer)]} if fixed else {}
        actions.setdefault((offer.operation, offer.ask, repr(offer.params)), action)
    return list(actions.values())


async def _known(project: Project, buffer: Buffer, line: int) -> Known:
    elements = await anchors.on_line(project, buffer, line)
    stale = await links.check(project, buffer, line)
    return Known(elements, stale, await typed_files.is_plan(project, buffer))


def _in_view(view: OpenView, line: int) -> Iterator[Offer]:
    for row in view.rows():
        if row.line <= line < row.end:
            yield from row.choices
    if view.edited:
        yield choice("Drop my edits", "revert", uri=view.buffer.uri)


def _plain(range: lsp.Range) -> object:
    ends = {"start": range.start, "end": range.end}
    return {name: {"line": at.line, "character": at.character} for name, at in ends.items()}


def _selects(buffer: Buffer, range: lsp.Range) -> bool:
    """Helix always has one character selected, which may be the end of the line."""
    lines, start, end = range.end.line - range.start.line, range.start, range.end
    across = len(buffer.line(start.line)) + 1 if lines else 0
    return lines > 1 or across + buffer.column(end) - buffer.column(start) > 1


def _in_source(
    editor: Editor, buffer: Buffer, params: lsp.CodeActionParams, known: Known
) -> Iterator[Offer]:
    start = params.range.start
    text, can_type = buffer.line(start.line), editor.settings.input
    place = {"uri": buffer.uri, "range": _plain(params.range)}
    question = Own("Ask the director about it", "director.ask", place, "text" if can_type else None)
    invoked = params.context.trigger_kind != lsp.CodeActionTriggerKind.Automatic
    task = next((each for each in known.elements if isinstance(each, Task)), None)

    if comments.todo_in(text):
        named = comments.linked(text, start.line)
        if task is None and not named:
            yield Own("Hand to an agent", "task.delegate", place, direct=True)
            yield Own("Create task", "task.create", place, direct=True)
        if not named:
            title = f"Link the comment to {task.id}" if task else "Create task and link the comment"
            yield Own(title, "link", place)
        yield question
    elif invoked and _selects(buffer, params.range):
        if can_type:
            yield Own("Hand the selection to an agent", "task.delegate", place, "description")
        title = "Create task from the selection"
        yield Own(
            title, "task.create", place | {"open": not can_type}, "title" if can_type else None
        )
        yield question

    foreign = [each for each in params.context.diagnostics if each.source != marks.SOURCE]
    for each in foreign[:2] if invoked and task is None else ():
        said = {"message": each.message, "source": each.source, "code": each.code}
        about = {"uri": buffer.uri, "range": _plain(each.range), "diagnostic": said}
        what = short(each.message, 50)
        yield Own(f"Hand to an agent: {what}", "task.delegate", about, direct=True)
        yield Own(f"Create task: {what}", "task.create", about, direct=True)
        yield Own(f"Ask the director: {what}", "director.ask", about, direct=True)

    listed = checklist.ENTRY.fullmatch(text) and buffer.is_markdown
    if (listed and invoked) or known.is_plan:
        title = "Update the plan" if known.is_plan else "Make a plan of this checklist"
        yield choice(title, "apply", uri=buffer.uri)
        yield choice(f"{title} and hand it to agents", "apply", uri=buffer.uri, start=True)
