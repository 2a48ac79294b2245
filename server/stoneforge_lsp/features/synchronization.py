"""Following the files that the editor opens, changes, saves, renames and closes."""

import msgspec
from lsprotocol import types as lsp
from msgspec.structs import replace

from stoneforge.core.elements import Task
from stoneforge_lsp import anchors, opening, views
from stoneforge_lsp.buffers import Buffer, path_of
from stoneforge_lsp.editor import Editor
from stoneforge_lsp.project import Project
from stoneforge_lsp.views import OpenView


def opened(editor: Editor, params: lsp.DidOpenTextDocumentParams) -> None:
    item = params.text_document
    _forget(editor, item.uri)
    path = path_of(item.uri)
    if path and (folder := opening.folder_at(editor, path, asked=False)):
        buffer = Buffer(item.uri, path, folder, item.text, item.version, editor.can.encoding)
        editor.buffers[item.uri], editor.cursor = buffer, (buffer, 0)
        if name := views.name_of(buffer):
            editor.views[item.uri] = OpenView(editor, buffer, name)
        editor.marks.recheck([buffer])


def changed(editor: Editor, params: lsp.DidChangeTextDocumentParams) -> None:
    if buffer := editor.buffers.get(params.text_document.uri):
        buffer.version = params.text_document.version
        for change in params.content_changes:
            buffer.apply(change)
            if view := editor.views.get(buffer.uri):
                view.note_change()
        editor.marks.recheck([buffer])


def saved(editor: Editor, params: lsp.DidSaveTextDocumentParams) -> None:
    uri = params.text_document.uri
    buffer, view = editor.buffers.get(uri), editor.views.get(uri)
    if view and view.name.editable:
        editor.saves.add(task := editor.spawn(_apply(editor, view, view.buffer.text), finish=True))
        task.add_done_callback(editor.saves.discard)
    elif buffer and buffer.project and buffer.anchors:
        editor.spawn(_remember(buffer.project, buffer), finish=True)


async def _apply(editor: Editor, view: OpenView, text: str) -> None:
    try:
        await opening.project_of(editor, view.buffer.folder)
        await view.save(text)
    except Exception as error:
        editor.complain(error)


async def _remember(project: Project, buffer: Buffer) -> None:
    """Only a place that could not be found again is rewritten, which keeps the journal small."""
    for line, task in await anchors.placed(project, buffer):
        source = anchors.source_of(task)
        if source and buffer.line(line).strip() and anchors.find(source, buffer.lines) != line:
            neighbours = bool(source.before or source.after)
            place = msgspec.to_builtins(anchors.remember(buffer, line, neighbours=neighbours))
            await project.quarry.update(task.id, metadata=task.metadata | {"source": place})


def renamed(editor: Editor, params: lsp.RenameFilesParams) -> None:
    for each in params.files:
        old, new = path_of(each.old_uri), path_of(each.new_uri)
        folder = opening.folder_at(editor, new, asked=False) if new else None
        top = folder.workspace.checkout if folder else None
        if old and new and folder and folder.project and top and old.is_relative_to(top):
            names = (path.relative_to(top).as_posix() for path in (old, new))
            editor.spawn(_move(folder.project, *names), finish=True)


async def _move(project: Project, old: str, new: str) -> None:
    under = "NOT done AND source >= ?1 AND source < ?1 || '0'"
    if tasks := list(await project.quarry.select(Task, under, (old,))):
        async with project.ctx.write() as batch:
            for task in tasks:
                source = anchors.source_of(task)
                if source and f"{source.path}/".startswith(f"{old}/"):
                    place = msgspec.to_builtins(replace(source, path=new + source.path[len(old) :]))
                    await batch.update(task.id, metadata=task.metadata | {"source": place})


def closed(editor: Editor, params: lsp.DidCloseTextDocumentParams) -> None:
    _forget(editor, params.text_document.uri)


def _forget(editor: Editor, uri: str) -> None:
    if view := editor.views.pop(uri, None):
        view.following.cancel()
    if buffer := editor.buffers.pop(uri, None):
        editor.marks.set(buffer, {})
        editor.marks.recheck([])
        if editor.cursor and editor.cursor[0] is buffer:
            editor.cursor = None
