"""Opening views and places in the editor, and what a client may ask of an open view."""

from msgspec import Struct

from stoneforge.core.elements import Task
from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.team.view import Open, Opened
from stoneforge.operations.views import files
from stoneforge.smithy.worktrees import checkouts
from stoneforge_lsp import anchors, documents, views
from stoneforge_lsp.buffers import path_of
from stoneforge_lsp.methods.call import Call
from stoneforge_lsp.places import Count
from stoneforge_lsp.views import OpenView


class Named(Struct, frozen=True):
    uri: str


class Visit(Struct, frozen=True):
    id: str
    path: str | None = None
    line: Count = 0


async def open_view(call: Call) -> Opened:
    asked, project = call.read(Open), await call.project()
    project.ctx.require_human("open a view")
    name = await files.resolve(project.ctx, asked.name, asked.kind)
    path = await views.file_for(call.editor, project, name, fresh=True)
    return Opened(call.editor.uri_of(path), str(path))


async def show(call: Call) -> dict[str, str]:
    if call.name != "view.show":
        call = call._replace(params={"name": call.name})
    path = path_of((await open_view(call)).uri)
    assert path
    streams = path.parent.name == "sessions" and not call.editor.buffer_at(path)
    end = (files.read(path) or "").count("\n") - 1 if streams else None
    return {"uri": await call.editor.show(path, end)}


async def visit(call: Call) -> dict[str, str]:
    """The place that a task was made of, or with `path` that file in its worktree."""
    asked, project = call.read(Visit), await call.project()
    task, workspace = await project.quarry.get(asked.id, Task), project.workspace
    if asked.path:
        path = documents.inside(checkouts.path_of(workspace, task.id), asked.path)
        if path and path.is_file():
            return {"uri": await call.editor.show(path, asked.line)}
    elif source := anchors.source_of(task):
        path = documents.inside(
            workspace.linked or workspace.checkout or workspace.root, source.path
        )
        if path and (buffer := documents.read(call.editor, path)):
            line = anchors.line_of(task, buffer)
            was = min(max(source.line, 1), len(buffer.lines)) - 1
            return {"uri": await call.editor.show(path, was if line is None else line)}
    raise StoneforgeError("NOT_FOUND", f"That file of {task.id} is not there.")


def _view(call: Call) -> OpenView:
    uri = call.read(Named).uri
    path = path_of(uri)
    buffer = call.editor.buffer_at(path) if path else None
    if view := call.editor.views.get(buffer.uri if buffer else uri):
        return view
    raise StoneforgeError("NOT_FOUND", f"{uri[:300]} is not an open view.")


async def rows(call: Call) -> list[dict[str, object]]:
    view = _view(call)
    if not view.shown.rows:
        await call.project()
        await view.update()
    return [
        {"line": row.line, "end": row.end, "id": row.id, "choices": row.choices}
        for row in view.rows()
    ]


async def revert(call: Call) -> None:
    await _view(call).update(revert=True)
