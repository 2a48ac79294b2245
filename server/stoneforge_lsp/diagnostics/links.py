"""A TODO whose task is closed, deleted or unknown."""

from lsprotocol import types as lsp

from stoneforge.core.elements import Task, TaskStatus
from stoneforge.operations.views.sheet import choice, short
from stoneforge_lsp import anchors, comments
from stoneforge_lsp.buffers import Buffer
from stoneforge_lsp.diagnostics.marks import Mark
from stoneforge_lsp.offers import Offer, Own
from stoneforge_lsp.project import Project

CODES = ("closed-task", "unknown-task")


async def check(project: Project, buffer: Buffer, line: int | None = None) -> list[Mark]:
    links = anchors.links(buffer) if line is None else comments.linked(buffer.line(line), line)
    if not links:
        return []
    known = await project.quarry.get_many({link.id for link in links}, deleted=True)
    found = []
    for link in links:
        element, at = known.get(link.id), {"line": link.line, "character": link.start}
        place = {"uri": buffer.uri, "range": {"start": at, "end": at}}
        remove = Own("Remove the comment", "unlink", {**place, "id": link.id, "remove": True})
        unlink = Own("Remove the id", "unlink", {**place, "id": link.id})
        offers: list[Offer]
        if element is None or element.deleted:
            message = f"{link.id} was deleted." if element else f"No task has the id {link.id}."
            code, offers = CODES[1], [Own("Create a task for it", "link", place), unlink, remove]
        elif isinstance(element, Task) and element.status is TaskStatus.CLOSED:
            message = f"{link.id} is closed: {short(element.title)}"
            reopen = choice("Reopen the task", "task.reopen", id=link.id)
            code, offers = CODES[0], [remove, reopen, unlink]
        else:
            continue
        severity, columns = lsp.DiagnosticSeverity.Warning, (link.start, link.end)
        found.append(Mark(link.line, message, severity, code, offers, columns=columns))
    return found
