"""Checking open files again once they, or what they speak of, have changed."""

import asyncio
import logging

from stoneforge_lsp.buffers import Buffer
from stoneforge_lsp.diagnostics import attention, links, overlap, typed_files
from stoneforge_lsp.diagnostics.marks import Mark
from stoneforge_lsp.editor import Editor, as_error

log = logging.getLogger(__name__)

PAUSE = 0.1


async def keep_current(editor: Editor) -> None:
    marks = editor.marks
    while True:
        await marks.due.wait()
        await asyncio.sleep(PAUSE)
        marks.due.clear()
        stale, marks.stale = marks.stale, set()
        for buffer in stale:
            try:
                found = await _check(editor, buffer)
            except Exception as error:
                log.warning("Cannot check %s: %s", buffer.path, as_error(error))
                continue
            if editor.buffers.get(buffer.uri) is buffer:
                marks.set(buffer, {buffer.path: found})
        for project in [folder.project for folder in editor.folders if folder.project]:
            try:
                await attention.mark(editor, project)
            except Exception as error:
                log.warning("Cannot mark what needs you: %s", as_error(error))


async def _check(editor: Editor, buffer: Buffer) -> list[Mark]:
    found = await typed_files.check(editor, buffer)
    if (project := buffer.project) and buffer.uri not in editor.views:
        found += await links.check(project, buffer)
        found += await overlap.check(project, buffer)
    return found
