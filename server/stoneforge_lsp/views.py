"""Views that are open in the editor. They follow changes, and never at the cost of an edit."""

import asyncio
import contextlib
import logging
from pathlib import Path

from lsprotocol import types as lsp

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.table import invoke
from stoneforge.operations.views import files, review, typing_in
from stoneforge.operations.views.diffing import typed_lines
from stoneforge.operations.views.files import Name
from stoneforge.operations.views.sheet import Row, View
from stoneforge.smithy.sessions.transcript import transcript_path
from stoneforge_lsp.buffers import Buffer
from stoneforge_lsp.editor import Editor, as_error
from stoneforge_lsp.project import Project

log = logging.getLogger(__name__)

FRAME = 0.2
"""A view changes at most this often."""


def name_of(buffer: Buffer) -> Name | None:
    folder = buffer.folder.workspace.views_dir
    inside = buffer.path.is_relative_to(folder) and buffer.is_markdown
    return Name.parse(buffer.path.relative_to(folder).as_posix()) if inside else None


def _plain(text: str) -> str:
    return "\n".join(typed_lines(text)).rstrip("\n")


class OpenView:
    def __init__(self, editor: Editor, buffer: Buffer, name: Name) -> None:
        self.editor, self.buffer, self.name = editor, buffer, name
        workspace = buffer.folder.workspace
        if name.editable:
            began = files.base_of(workspace, name)
        else:  # An editor that reloads files guards its own unsaved text.
            began = None if self.on_disk else files.read(buffer.path)
        self.shown = View(began if began and buffer.text.strip() else buffer.text)
        """What the buffer held before the user's edits."""
        self.due = asyncio.Event()
        self.due.set()
        self._offered: list[View] = []
        """Sent to the editor or written to the file, and not yet seen in the buffer."""
        self._latest: tuple[object, View] | None = None
        self._turn = asyncio.Lock()
        self._failure = ""
        self.following = editor.spawn(self._follow())

    @property
    def edited(self) -> bool:
        return _plain(self.buffer.text) != _plain(self.shown.text)

    @property
    def on_disk(self) -> bool:
        can = self.editor.can
        usual = "disk" if can.reloads_files else "edit"
        return (self.editor.settings.live_views or usual) == "disk" or not can.apply_edit

    def rows(self) -> list[Row]:
        """At the lines where they now are in the buffer. The innermost come first."""
        lines = self.buffer.lines
        if self.name.editable:
            return [Row(0, len(lines), row.id, row.choices) for row in self.shown.rows]
        return typing_in.rows(self.shown, lines)

    def note_change(self) -> None:
        text = _plain(self.buffer.text)
        for number, view in enumerate(self._offered):
            if _plain(view.text) == text:
                del self._offered[: number + 1]
                self._show(view)
                break
        self.due.set()

    def _show(self, view: View) -> None:
        if view != self.shown:
            self.shown = view
            self.editor.marks.recheck([self.buffer])
            refresh(self.editor)

    async def _follow(self) -> None:
        while True:
            size = self._streamed()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None if size is None else FRAME):
                    await self.due.wait()
            if self.due.is_set() or size != self._streamed():
                self.due.clear()
                try:
                    await self.update()
                except Exception as error:
                    if (message := as_error(error).message) != self._failure:
                        log.warning("%s: %s", self.name, message)
                    self._failure = message
                await asyncio.sleep(FRAME)

    def _streamed(self) -> int | None:
        """The size of the transcript that this view shows, while that is being written."""
        project = self.buffer.project
        if self.name.kind == "session" and project and project.now:
            for row in project.now.working:
                if row.session and self.name.id in (row.id, row.session):
                    path = transcript_path(project.workspace.private_dir, row.session)
                    return path.stat().st_size if path.exists() else 0
        return None

    async def _render(self, project: Project, *, fresh: bool = False) -> View:
        if self.name.kind != "review":
            return await files.render(project.ctx, self.name, None if fresh else project.now)
        stamp = await review.stamp(project.smithy, self.name.id)
        if self._latest is None or self._latest[0] != stamp:
            self._latest = stamp, await files.render(project.ctx, self.name)
        return self._latest[1]

    async def update(self, *, revert: bool = False) -> None:
        if not (project := self.buffer.project):
            return
        async with self._turn:
            if self.edited and not revert and self.shown.rows and not self.name.editable:
                return
            # A file that was just written may be ahead of `project.now`.
            view = await self._render(project, fresh=revert or not self.shown.rows)
            if self.edited and not revert:
                rows = view.rows if self.name.editable else typing_in.rows(view, self._lines())
                self._show(View(self.shown.text, tuple(rows)))
            elif _plain(view.text) == _plain(self.buffer.text):
                self._show(view)
                if self._offered and self.on_disk:  # The file was ahead, and must come back.
                    self._write(project, view, revert=revert)
                    self._offered.clear()
            elif not revert and files.same_meaning(self.name, view.text, self.buffer.text):
                self._show(View(self.shown.text, view.rows))
            else:
                self._offered = [*self._offered[-20:], view]
                if self.on_disk:
                    self._write(project, view, revert=revert)
                if self.edited or not self.on_disk:
                    await self._edit(typed_lines(view.text))

    def _lines(self) -> list[str]:
        return typed_lines(self.shown.text)

    def _write(self, project: Project, view: View, *, revert: bool) -> None:
        """A file that differs from the buffer may hold a save that we have yet to hear of."""
        force = self.name.editable and (
            revert or _plain(files.read(self.buffer.path) or "") == _plain(self.buffer.text)
        )
        if files.write(project.workspace, self.name, view.text, force=force):
            send_changed(self.editor, project, views=[self.buffer.uri])

    async def _edit(self, lines: list[str]) -> None:
        """Until the editor reports the edit, another would be made for a text that is gone."""
        self.buffer.edited.clear()
        edits = self.buffer.edits_to(lines)
        if edits and await self.editor.edit(self.buffer, edits):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(10):
                    await self.buffer.edited.wait()

    async def take_out(self, row: Row) -> None:
        """Remove what was typed at a row, now that it has been sent. Other typing stays."""
        async with self._turn:
            await self._edit(typing_in.without(self.shown, self.buffer.lines, row))

    async def save(self, text: str) -> None:
        """Apply the fields that differ from what was shown, whatever has changed meanwhile."""
        async with self._turn:
            project, base = self.buffer.project, self.shown.text
            if project is None:
                raise StoneforgeError("WORKSPACE_NOT_FOUND", "Nothing was applied: save it again.")
            self._offered.clear()
            files.keep_base(project.workspace, self.name, base)
            if _plain(text) == _plain(base):
                return
            params = {"name": str(self.name), "text": text, "base": base}
            saved = await invoke(project.ctx, "view.save", params)
            self._show(View(text, self.shown.rows))
        self.due.set()
        kind = lsp.MessageType.Warning if saved.warnings else lsp.MessageType.Info
        self.editor.say(" ".join([saved.message, *saved.warnings]), kind)


async def file_for(editor: Editor, project: Project, name: Name, *, fresh: bool = False) -> Path:
    """Write a view, unless it is open: an editor takes that for someone else's change."""
    path = name.path(project.workspace)
    buffer = editor.buffer_at(path)
    if buffer is None or not path.exists():
        view = await files.render(project.ctx, name, None if fresh else project.now)
        files.write(project.workspace, name, view.text)
    elif fresh and (opened := editor.views.get(buffer.uri)) and opened.on_disk:
        await opened.update()
    return path


def send_changed(editor: Editor, project: Project, **what: object) -> None:
    nothing = {"ids": [], "types": [], "team": False, "views": [], "attention": [], "landed": []}
    if project.summary:
        whole = {"workspace": project.uri, **nothing, **what, "summary": project.summary}
        editor.notify("stoneforge/changed", whole)


def refresh(editor: Editor, *, hints: bool = False) -> None:
    """Have the editor ask again for lenses, and for hints."""
    if editor.buffers and editor.can.refresh_lenses:
        editor.spawn(editor.attempt(lsp.WORKSPACE_CODE_LENS_REFRESH))
    if editor.buffers and editor.can.refresh_hints and hints:
        editor.spawn(editor.attempt(lsp.WORKSPACE_INLAY_HINT_REFRESH))
