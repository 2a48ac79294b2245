"""Ids by their titles, the fields of task files, and the keys of the configuration."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from lsprotocol import types as lsp

from stoneforge.core.elements import Entity, Plan, Team
from stoneforge.operations.views import checklist, forms, front_matter, standing
from stoneforge.operations.views.front_matter import Field
from stoneforge.operations.views.sheet import short
from stoneforge_lsp import comments, yaml_files
from stoneforge_lsp.buffers import Buffer
from stoneforge_lsp.editor import Editor
from stoneforge_lsp.project import Project

MOST = 30
_IN_TODO = re.compile(r"\b(?:TODO|FIXME)\(([^()]*)$", re.IGNORECASE)
_ID = re.compile(r"(?<![\w<./-])el-\w*$", re.IGNORECASE)
_AFTER = re.compile(r"\bafter\s*:(?:.*,)?\s*([^,]*)$", re.IGNORECASE)
_PROSE = ("", ".md", ".markdown", ".txt", ".rst")


class Option(NamedTuple):
    label: str
    text: str
    detail: str


class Found(NamedTuple):
    column: int
    """Where the text that an option replaces begins."""
    options: list[Option]
    searched: bool = False
    """The store chose these by what is typed, so the editor is to ask again as that grows."""


async def at(editor: Editor, params: lsp.CompletionParams) -> object:
    if not (buffer := editor.buffers.get(params.text_document.uri)):
        return None
    line, column = params.position.line, buffer.column(params.position)
    before, project, found = buffer.line(line)[:column], buffer.project, None
    if kind := yaml_files.kind_of(buffer):
        start, words = yaml_files.suggestions(kind, buffer.lines[:line], before)
        found = Found(start, [Option(word.strip(": "), word, why) for word, why in words.items()])
    elif project and len(before) < comments.LONGEST:
        found = await project.soon(_found(editor, project, buffer, line, before), None)
    if found is None or not (found.options or found.searched):
        return None
    range, typed = buffer.range(line, found.column, column), before[found.column :]
    items = [
        lsp.CompletionItem(
            option.label,
            kind=lsp.CompletionItemKind.Reference
            if found.searched
            else lsp.CompletionItemKind.Value,
            detail=option.detail or None,
            sort_text=f"{number:03}",
            filter_text=f"{typed} {option.label}".strip() if found.searched else option.text,
            text_edit=lsp.TextEdit(range, option.text),
        )
        for number, option in enumerate(found.options)
    ]
    return lsp.CompletionList(found.searched, items)


async def _found(
    editor: Editor, project: Project, buffer: Buffer, line: int, before: str
) -> Found | None:
    view = editor.views.get(buffer.uri)
    if view and view.name.kind in ("task", "document"):
        fields = forms.TASK if view.name.kind == "task" else forms.DOCUMENT
        form = front_matter.read(buffer.text, fields)
        if 0 < line < form.body_line - 1:
            return await _in_form(project, fields, form, line, before, view.name.id)
    listed = checklist.ENTRY.match(before) or before.lstrip(" \t-*").lower().startswith("after")
    if buffer.is_markdown and listed and (match := _AFTER.search(before)):
        entries = [each for each in checklist.read(buffer.text).entries if each.line != line]
        options = [Option(each.title, each.id or each.title, each.id or "") for each in entries]
        words = match[1].casefold().split()
        fitting = [each for each in options if all(w in each.label.casefold() for w in words)]
        return Found(match.start(1), fitting[:MOST], searched=True)
    if match := _IN_TODO.search(before):
        return Found(match.start(1), await _by_title(project, match[1]), searched=True)
    prose = buffer.path.suffix.lower() in _PROSE
    if (match := _ID.search(before)) and (prose or comments.in_comment(before)):
        return Found(match.start(), await _by_title(project, match[0]), searched=True)
    return None


async def _by_title(
    project: Project, typed: str, kinds: Iterable[str] = ("task", "plan", "document")
) -> list[Option]:
    found = await project.quarry.complete(re.sub(r"(?i)^el-", "", typed), MOST)
    return [
        Option(short(each.label), each.id, f"{each.id} {standing.state_of(each, project.now)}")
        for each in found
        if each.type in kinds
    ]


async def _in_form(
    project: Project,
    fields: Mapping[str, Field],
    form: front_matter.Form,
    line: int,
    before: str,
    own: str,
) -> Found | None:
    if re.fullmatch(r"\w*", before):
        absent = [key for key in fields if form.lines.get(key, line) == line]
        return Found(0, [Option(key, f"{key}: ", fields[key].about) for key in absent])
    starts = {form.lines[key]: key for key in fields if form.lines.get(key, line + 1) <= line}
    key = starts[max(starts)] if starts else ""
    value = re.fullmatch(r"(?:[^:]*:|\s*[-*]\s)?(?:.*[,\[])?\s*(.*)", before)
    assert value
    start, quarry = value.start(1), project.quarry
    if key == "after":
        tasks = [each for each in await _by_title(project, value[1], ["task"]) if each.text != own]
        return Found(start, tasks, searched=True)
    if key == "plan":
        plans = await quarry.list(Plan, status=("draft", "active"), text=value[1], limit=MOST)
        return Found(start, [Option(short(p.title), p.id, p.id) for p in plans], searched=True)
    if key == "assignee":
        who = [*await quarry.list(Entity, limit=200), *await quarry.list(Team, limit=200)]
        return Found(start, [Option(each.label, each.label, each.type) for each in who])
    words = fields[key].words if key else ()
    return Found(start, [Option(word, word, fields[key].about) for word in words])
