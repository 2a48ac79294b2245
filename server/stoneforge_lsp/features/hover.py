"""What an id, or the comment that a task was made of, stands for at this moment."""

import re

from lsprotocol import types as lsp

from stoneforge.core.elements import Document, Element, Plan, Task
from stoneforge.operations.views import standing
from stoneforge.operations.views.sheet import excerpt, fenced, short
from stoneforge.quarry import plans
from stoneforge.smithy import spending
from stoneforge_lsp import anchors
from stoneforge_lsp.buffers import Buffer
from stoneforge_lsp.editor import Editor
from stoneforge_lsp.project import Project


async def at(editor: Editor, params: lsp.HoverParams) -> lsp.Hover | None:
    buffer = editor.buffers.get(params.text_document.uri)
    if buffer is None or (project := buffer.project) is None:
        return None
    return await project.soon(_hover(project, buffer, params.position, editor.can.markdown), None)


async def _hover(
    project: Project, buffer: Buffer, position: lsp.Position, markdown: bool
) -> lsp.Hover | None:
    if not (found := await anchors.under(project, buffer, position)):
        return None
    element, range = found
    title, facts = short(element.label, 200) or element.type, await _facts(project, element)
    text = element.content if isinstance(element, Document) else None
    body = "\n".join(excerpt((text or await project.quarry.description(element))[:5000], 12))
    if not markdown:
        whole = "\n\n".join(filter(None, [title, *facts, body]))
        return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.PlainText, whole), range)
    # Others wrote the description. Fenced, it can neither load an image nor pose as ours.
    parts = [f"**{_escaped(title)}**", *map(_escaped, facts), body and fenced(body, "text")]
    whole = "\n\n".join(filter(None, parts))
    return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.Markdown, whole), range)


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*\[\]<&~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


async def _facts(project: Project, element: Element) -> list[str]:
    quarry, now = project.quarry, project.now
    head, more = [element.id, standing.state_of(element, now)], []
    if isinstance(element, Plan):
        head.append(str(await plans.progress(quarry, element.id)))
    if isinstance(element, Task):
        row = standing.activity_of(now, element.id)
        assignee = await quarry.find(element.assignee) if element.assignee else None
        head += [f"P{element.priority}", short(assignee.label) if assignee else ""]
        head.append(spending.describe(row.spend) if row else "")
        more = [short(item.why, 300) for item in standing.items_of(now, element.id)]
        if not more and (detail := row.detail if row else element.close_reason):
            more.append(short(detail, 300))
        if not more:
            more += [short(task.block_reason) for task in await quarry.blocked(ids=[element.id])]
    return [" · ".join(filter(None, head)), *more]
