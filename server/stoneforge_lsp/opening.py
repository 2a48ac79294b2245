"""Which workspace a file belongs to; opening it, with the loop inside; and closing it."""

import asyncio
import contextlib
import importlib
from pathlib import Path

from msgspec.structs import replace

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context, caller_from
from stoneforge.operations.hosting import hosting
from stoneforge.storage.workspace import Workspace, locate
from stoneforge_lsp import following, hand_over
from stoneforge_lsp.editor import Editor, Life, as_error
from stoneforge_lsp.features.progress import StoreProgress
from stoneforge_lsp.project import Folder, Project


def folder_at(editor: Editor, path: Path, uri: str | None = None, *, asked: bool) -> Folder | None:
    """A file from outside the editor's folders, such as a library's, starts nothing unasked."""
    workspace = locate(next(each for each in (path, *path.parents) if each.exists()))
    for folder in editor.folders:
        plain = not (workspace.checkout or workspace.exists or folder.workspace.checkout)
        if folder.workspace.root == workspace.root or (
            plain and path.is_relative_to(folder.workspace.root)
        ):
            return folder
    inside = any(map(path.is_relative_to, editor.roots.values())) or not editor.roots
    if not asked and not (inside and (workspace.checkout or workspace.exists)):
        return None
    editor.folders.append(folder := Folder(uri or workspace.root.as_uri(), workspace))
    folder.waiting = editor.spawn(_open_when_there(editor, folder))
    return folder


async def _open_when_there(editor: Editor, folder: Folder) -> None:
    """Someone may run `sf init` in a terminal, or mend the file that kept it from opening."""
    workspace, said = folder.workspace, None

    async def opened() -> bool:
        nonlocal said
        with contextlib.suppress(StoneforgeError):
            await asyncio.shield(editor.spawn(project_of(editor, folder), finish=True))
        if folder.error and folder.error.message != said:
            said = folder.error.message
            editor.complain(folder.error)
        return folder.project is not None

    if await opened():
        return
    watch = await asyncio.to_thread(importlib.import_module, "stoneforge.storage.watch")
    files = (workspace.config_file, workspace.local_config_file, workspace.journal_file)
    async with watch.Watcher([*files, *workspace.sync_files]) as watcher:
        while not await opened():
            await watcher.wait()
            await asyncio.sleep(0.2)


async def project_of(editor: Editor, folder: Folder) -> Project:
    async with folder.opening:
        if folder.project:
            return folder.project
        if not folder.workspace.exists or folder not in editor.folders:
            message = f"Stoneforge is not set up in {folder.workspace.root}."
            raise StoneforgeError("WORKSPACE_NOT_FOUND", message)
        try:
            async with contextlib.AsyncExitStack() as stack:
                project = await _open(editor, folder, stack)
                folder.resources = stack.pop_all()
        except Exception as error:
            folder.error = as_error(error)
            raise folder.error from None
        folder.project, folder.error = project, None
        return project


async def _open(editor: Editor, folder: Folder, stack: contextlib.AsyncExitStack) -> Project:
    options = replace(editor.options, path=_entrance(folder.workspace))
    progress = StoreProgress(editor)
    stack.callback(progress.end)
    ctx = await stack.enter_async_context(Context(None, options=options, progress=progress.report))
    ctx.caller = await caller_from(await ctx.open())
    project = Project(folder.uri, ctx, await ctx.smithy())
    follower = following.Follower(editor, project, await project.quarry.cursor(), progress)
    if ctx.caller.is_human and editor.life is not Life.OVER:
        await stack.enter_async_context(hosting(project.smithy, editor.can.name))
    await stack.enter_async_context(editor.running(follower.run()))
    return project


def _entrance(workspace: Workspace) -> Path:
    """The workspace's root as the editor's own checkout has it."""
    if workspace.linked and workspace.checkout:
        inside = workspace.linked / workspace.root.relative_to(workspace.checkout)
        return inside if inside.is_dir() else workspace.root
    return workspace.root


async def close(editor: Editor, folder: Folder) -> None:
    editor.folders.remove(folder)
    if folder.waiting:
        folder.waiting.cancel()
    async with folder.opening, folder.resources:
        project, folder.project = folder.project, None
        if project:
            await hand_over.on_leaving(editor, project)
