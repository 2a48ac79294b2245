"""What needs the human, in the editor's list of problems: at its TODO, or else in the inbox."""

from pathlib import Path
from weakref import WeakKeyDictionary

from lsprotocol import types as lsp

from stoneforge.core.elements import Task
from stoneforge.operations.views import files, standing
from stoneforge.operations.views.files import Name
from stoneforge.operations.views.sheet import excerpt, short
from stoneforge.smithy.attention.items import Item, Kind
from stoneforge_lsp import anchors
from stoneforge_lsp.diagnostics.marks import Mark
from stoneforge_lsp.editor import Editor
from stoneforge_lsp.project import Project

INBOX = Name("inbox")
_written: WeakKeyDictionary[Project, tuple[object, dict[str | None, int]]] = WeakKeyDictionary()
"""The items that the inbox file was last written for, and their lines in it."""


async def mark(editor: Editor, project: Project) -> None:
    items = project.now.needs_you if project.now else ()
    found: dict[Path, list[Mark]] = {}
    tasks = await project.quarry.get_many({i.task for i in items if i.task}, Task) if items else {}
    elsewhere = []
    for item in items:
        if place := _place(editor, project, tasks.get(item.task or "")):
            found.setdefault(place[0], []).append(_mark(item, place[1], short(item.why, 2000)))
        else:
            elsewhere.append(item)
    if elsewhere:
        lines = await _inbox_lines(editor, project)
        found[INBOX.path(project.workspace)] = [
            _mark(item, lines.get(item.id, 0), f"{short(item.title, 60)}: {short(item.why, 2000)}")
            for item in elsewhere
        ]
    editor.marks.set((project, "attention"), found)


def _mark(item: Item, line: int, message: str) -> Mark:
    # Consent is given on what the mark shows, so it shows all of that.
    detail = item.detail if item.kind in (Kind.TRUST, Kind.PERMISSION) else ""
    more = excerpt(detail, 200) if detail.strip() not in item.why else []
    failed = item.kind in (Kind.ATTEMPTS, Kind.LOGIN)
    severity = lsp.DiagnosticSeverity.Error if failed else lsp.DiagnosticSeverity.Warning
    text = "\n".join([message, *more, *[item.todo] * (not item.choices)])
    return Mark(line, text, severity, str(item.kind), standing.item_choices(item))


def _place(editor: Editor, project: Project, task: Task | None) -> tuple[Path, int] | None:
    source = anchors.source_of(task) if task else None
    if task and source and project.workspace.checkout:
        buffer = editor.buffer_at(project.workspace.checkout / source.path)
        if buffer and (line := anchors.line_of(task, buffer)) is not None:
            return buffer.path, line
    return None


async def _inbox_lines(editor: Editor, project: Project) -> dict[str | None, int]:
    assert project.now
    path = INBOX.path(project.workspace)
    if (buffer := editor.buffer_at(path)) and (opened := editor.views.get(buffer.uri)):
        _written.pop(project, None)
        return {row.id: row.line for row in opened.rows()}
    items, lines = _written.get(project, (None, {}))
    if items != project.now.needs_you or not path.exists():
        items, view = project.now.needs_you, await files.render(project.ctx, INBOX, project.now)
        files.write(project.workspace, INBOX, view.text)
        _written[project] = items, (lines := {row.id: row.line for row in view.rows})
    return lines
