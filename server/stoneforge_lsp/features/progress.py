"""`$/progress` for each task on its way to landing, and for a store that is being read in."""

import asyncio

from lsprotocol import types as lsp

from stoneforge.core.ids import random_token
from stoneforge.operations.views.sheet import short
from stoneforge.smithy.overview import Overview
from stoneforge_lsp.editor import Editor, Refused, inert


class Bar:
    def __init__(self, editor: Editor, title: str, message: str) -> None:
        self._editor, self._token = editor, f"stoneforge-{random_token()}"
        self._message: str | None = message
        self._begun = False
        editor.spawn(self._begin(title))

    async def _begin(self, title: str) -> None:
        params = lsp.WorkDoneProgressCreateParams(self._token)
        try:
            await self._editor.request(lsp.WINDOW_WORK_DONE_PROGRESS_CREATE, params)
        except Refused:
            return
        self._begun = True
        self._send("begin", title=title, message=self._message or "")
        if self._message is None:
            self._send("end")

    def report(self, message: str) -> None:
        if message != self._message:
            self._message = message
            self._send("report", message=message)

    def end(self, **words: str) -> None:
        self._message = None
        self._send("end", **words)

    def _send(self, kind: str, **words: str) -> None:
        if self._begun:
            value = {"kind": kind} | {name: inert(short(text)) for name, text in words.items()}
            self._editor.notify(lsp.PROGRESS, lsp.ProgressParams(self._token, value))


class SessionProgress:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._bars: dict[str, Bar] = {}

    def follow(self, now: Overview) -> None:
        wanted = self._editor.can.progress and self._editor.settings.progress
        rows = {row.id: row for row in (*now.working, *now.queued) if row.moving and wanted}
        landed = {row.id: {"message": f"Landed on {row.target}"} for row in now.landed}
        for id in self._bars.keys() - rows.keys():
            self._bars.pop(id).end(**landed.get(id, {}))
        for id, row in rows.items():
            if id not in self._bars:
                self._bars[id] = Bar(self._editor, short(row.title, 50), row.detail)
            self._bars[id].report(row.detail)

    def close(self) -> None:
        for bar in self._bars.values():
            bar.end()


class StoreProgress:
    def __init__(self, editor: Editor) -> None:
        self._editor, self._loop = editor, asyncio.get_running_loop()
        self._bar: Bar | None = None
        self._expiry: asyncio.TimerHandle | None = None

    def report(self, step: str) -> None:
        """Called on the store's thread."""
        if self._editor.can.progress:
            self._loop.call_soon_threadsafe(self._report, step)

    def _report(self, step: str) -> None:
        self._bar = self._bar or Bar(self._editor, "Stoneforge", step)
        self._bar.report(step)
        if self._expiry:
            self._expiry.cancel()
        self._expiry = self._loop.call_later(5, self.end)  # The store never says that it is done.

    def end(self) -> None:
        if self._bar:
            self._bar.end()
            self._bar = None
