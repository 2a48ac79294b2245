"""Faults in what is being typed: task and plan files, the configuration and playbooks."""

import asyncio

from lsprotocol import types as lsp

from stoneforge.core.elements import Plan
from stoneforge.operations.views import checklist, forms, plan
from stoneforge.operations.views.sheet import Fault, choice
from stoneforge_lsp import yaml_files
from stoneforge_lsp.buffers import Buffer
from stoneforge_lsp.diagnostics.marks import Mark
from stoneforge_lsp.editor import Editor
from stoneforge_lsp.project import Project
from stoneforge_lsp.views import OpenView

_SEVERITY = {"error": lsp.DiagnosticSeverity.Error, "warning": lsp.DiagnosticSeverity.Warning}


async def check(editor: Editor, buffer: Buffer) -> list[Mark]:
    if kind := yaml_files.kind_of(buffer):
        found = []
        for each in await asyncio.to_thread(yaml_files.problems, kind, buffer.text):
            columns = (each.column - 1, each.column - 1 + each.length) if each.length else None
            severity = _SEVERITY[each.severity]
            found.append(Mark(each.line - 1, each.message, severity, kind, columns=columns))
        return found
    if not (project := buffer.project):
        return []
    if view := editor.views.get(buffer.uri):
        return await _of_view(project, view)
    if await is_plan(project, buffer):
        faults = await plan.check(project.quarry, buffer.text)
        # The user's own file may hold prose beside its checklist.
        return _marks([fault for fault in faults if fault.severity == "error"])
    return []


async def is_plan(project: Project, buffer: Buffer) -> bool:
    """Whether a plan was made of this file. Other checklists are none of our business."""
    if not buffer.is_markdown:
        return False
    if (await project.quarry.list(Plan, source_path=buffer.name, limit=1)).total:
        return True
    head = checklist.read("\n".join(buffer.lines[:20])).head
    return bool(head and head.id and await project.quarry.find(head.id, Plan))


async def _of_view(project: Project, view: OpenView) -> list[Mark]:
    quarry, name, text = project.quarry, view.name, view.buffer.text
    if name.kind == "plan":
        return _marks(await plan.check(quarry, text))
    if name.editable:
        element = await quarry.find(name.id)
        gone = [Fault(0, f"{name.id} was deleted, so saving this applies nothing.")]
        return _marks(
            await forms.check(quarry, element, view.shown.text, text) if element else gone
        )
    if view.edited:
        message = "This view is paused, so as not to lose what you typed."
        revert = choice("Drop my edits", "revert", uri=view.buffer.uri)
        return [Mark(0, message, lsp.DiagnosticSeverity.Hint, "paused", [revert])]
    return []


def _marks(faults: list[Fault]) -> list[Mark]:
    return [Mark(each.line, each.message, _SEVERITY[each.severity], "form") for each in faults]
