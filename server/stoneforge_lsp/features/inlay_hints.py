"""How a task stands, beside its id or after the line that it was made of."""

from itertools import islice

from lsprotocol import types as lsp

from stoneforge.operations.views import standing
from stoneforge.operations.views.sheet import short
from stoneforge_lsp import anchors, comments
from stoneforge_lsp.buffers import Buffer
from stoneforge_lsp.editor import Editor
from stoneforge_lsp.project import Project


async def within(editor: Editor, params: lsp.InlayHintParams) -> list[lsp.InlayHint]:
    uri = params.text_document.uri
    buffer, view = editor.buffers.get(uri), editor.views.get(uri)
    if buffer is None or (project := buffer.project) is None:
        return []
    ours = buffer.path.is_relative_to(project.workspace.sync_dir)
    if ours or (view and not view.name.editable):
        return []  # These say all of it in their text.
    lines = range(params.range.start.line, min(params.range.end.line + 1, len(buffer.lines)))
    return await project.soon(_hints(project, buffer, lines), [])


async def _hints(project: Project, buffer: Buffer, lines: range) -> list[lsp.InlayHint]:
    texts = enumerate(buffer.lines[lines.start : lines.stop], lines.start)
    found = (each for n, line in texts if "el-" in line for each in comments.mentions(line, n))
    mentions = list(islice(found, anchors.MOST))
    known = await project.quarry.get_many({each.id for each in mentions}) if mentions else {}
    hints = []
    for each in mentions:
        if element := known.get(each.id):
            label, title = standing.state_of(element, project.now), short(element.label, 40)
            if title.rstrip("…").casefold() not in buffer.line(each.line).casefold():
                label = f"{title}: {label}"
            at = buffer.position(each.line, each.end)
            hints.append(lsp.InlayHint(at, label, padding_left=True))
    named = {(each.line, each.id) for each in mentions}
    for line, task in await anchors.placed(project, buffer):
        if line in lines and (line, task.id) not in named:
            label = f"{task.id} {standing.state_of(task, project.now)}"
            hints.append(lsp.InlayHint(buffer.position(line), label, padding_left=True))
    return hints
