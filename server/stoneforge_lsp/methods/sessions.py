"""Streaming a session's transcript to a client that has subscribed to it."""

import asyncio
from typing import Annotated

from msgspec import Meta, Struct

from stoneforge.core.ids import random_token
from stoneforge.operations.table import to_json
from stoneforge.operations.views import files, session
from stoneforge.smithy.sessions.transcript import SessionRecord, read_transcript, transcript_path
from stoneforge_lsp.editor import Editor
from stoneforge_lsp.methods.call import Call
from stoneforge_lsp.project import Project

FRAME = 0.1
"""A running session's transcript is read this often; a watcher would wake us for every line."""


class Subscribe(Struct, frozen=True):
    id: str
    offset: Annotated[int, Meta(ge=0)] | None = None


class Unsubscribe(Struct, frozen=True):
    subscription: str


async def subscribe(call: Call) -> dict[str, object]:
    editor, asked, project = call.editor, call.read(Subscribe), await call.project()
    project.ctx.require_human("read a session")
    subject = (await files.resolve(project.ctx, asked.id, "session")).id
    (_, record), excerpt = await session.find(project.smithy, subject), None
    if record:
        path = transcript_path(project.workspace.private_dir, record.id)
        excerpt = read_transcript(path, asked.offset)
    stream = _Stream(editor, project, subject, record, excerpt.end if excerpt else 0)
    editor.subscriptions[stream.id] = editor.spawn(stream.run())
    return {"subscription": stream.id, "session": record, "excerpt": excerpt}


async def unsubscribe(call: Call) -> None:
    if task := call.editor.subscriptions.pop(call.read(Unsubscribe).subscription, None):
        task.cancel()


class _Stream:
    def __init__(
        self, editor: Editor, project: Project, subject: str, record: SessionRecord | None, end: int
    ) -> None:
        self.id = random_token()
        self._editor, self._project, self._subject = editor, project, subject
        self._record, self._end = record, end

    async def run(self) -> None:
        smithy = self._project.smithy
        with smithy.subscribe() as changed:
            changed.set()
            while True:
                await asyncio.sleep(FRAME)
                if changed.is_set():
                    changed.clear()
                    _, latest = await session.find(smithy, self._subject)
                    if self._record and latest and latest.id != self._record.id:
                        await self._send(await smithy.records.get(SessionRecord, self._record.id))
                        self._end = 0
                    await self._send(latest)
                else:
                    await self._send(self._record)
                if self._record is None or self._record.ended_at is not None:
                    await changed.wait()

    async def _send(self, record: SessionRecord | None) -> None:
        if record is None:
            return
        path = transcript_path(self._project.workspace.private_dir, record.id)
        while (part := read_transcript(path, self._end)).end > self._end or record != self._record:
            self._record, self._end = record, part.end
            event = {"subscription": self.id, "session": record, "entries": part.entries}
            encoded = to_json(event | {"end": part.end})
            self._editor.protocol.notify_encoded("stoneforge/session/event", encoded)
            await asyncio.sleep(0)
