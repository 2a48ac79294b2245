"""Making a plan of the checklist in any Markdown file, and keeping it level with that file."""

from lsprotocol import types as lsp
from msgspec import Struct

from stoneforge.operations.table import Result
from stoneforge.operations.views import checklist, files, plan
from stoneforge_lsp import documents
from stoneforge_lsp.methods import setup
from stoneforge_lsp.methods.call import Call


class Apply(Struct, frozen=True):
    uri: str
    start: bool = False


class Applied(Result, frozen=True):
    id: str
    created: list[str]
    updated: list[str]
    removed: list[str]
    message: str


async def apply(call: Call) -> Applied | None:
    editor, asked = call.editor, call.read(Apply)
    buffer = documents.named(editor, asked.uri)
    if not (project := await (setup.ready_for_agents if asked.start else setup.ensure)(call)):
        return None
    project.ctx.require_human("apply a plan file")
    lines, text, view = list(buffer.lines), buffer.text, editor.views.get(buffer.uri)
    known = await plan.find(project.quarry, checklist.read(text), buffer.name)
    base = files.base_of(project.workspace, f"applied/{known.id}") if known else None
    if view:
        base = view.shown.text
    done = await plan.apply(project.ctx, text, plan=known, base=base, path=buffer.name)
    files.keep_base(project.workspace, f"applied/{done.id}", plan.labelled(text, done.labels))

    edits = []
    for label in done.labels if buffer.lines == lines else ():
        column = label.column + (label.line == 0 and text.startswith("\ufeff"))
        edits.append(lsp.TextEdit(buffer.range(label.line, column, column), label.text))
    if edits:
        await editor.edit(buffer, edits)
    message = f"Plan {done.id}: {', '.join(done.changes) or 'nothing changed'}."
    if asked.start:
        message += f" {(await call.invoke('plan.start', {'id': done.id})).message}"
    return Applied(done.id, done.created, done.updated, done.removed, message)
