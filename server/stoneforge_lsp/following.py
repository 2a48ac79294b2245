"""Keeping the editor level with a workspace, whichever process changes it."""

import asyncio
import contextlib
import logging
import time

from lsprotocol import types as lsp

from stoneforge.operations.table import to_builtins
from stoneforge.operations.views.sheet import short
from stoneforge.quarry.changes import Change
from stoneforge.quarry.inbox import Inbox
from stoneforge.smithy.attention.items import Item
from stoneforge.smithy.landing.overlap import footprints
from stoneforge.smithy.overview import Activity, Overview, overview
from stoneforge_lsp import hand_over, views
from stoneforge_lsp.diagnostics import workspace as diagnostics
from stoneforge_lsp.editor import Editor, as_error
from stoneforge_lsp.features.progress import SessionProgress, StoreProgress
from stoneforge_lsp.project import Project

log = logging.getLogger(__name__)

MOST_IDS = 200
TICK = 1.0
"""While agents work, what they last did is read this often. Otherwise nothing is polled."""
REST = 4
"""After a pass, wait this many times as long as it took, so that a busy team leaves room."""


class Follower:
    def __init__(self, editor: Editor, project: Project, cursor: int, store: StoreProgress) -> None:
        self._editor, self._project, self._cursor, self._store = editor, project, cursor, store
        self._sessions = SessionProgress(editor)
        self._problems = diagnostics.Problems(editor, project)
        self._landed_by = time.time()
        self._counts: dict[str, int] = {}
        self._asked = False

    async def run(self) -> None:
        with self._project.smithy.subscribe() as changed, contextlib.closing(self._sessions):
            try:
                while True:
                    woken, began = changed.is_set(), time.thread_time()
                    changed.clear()
                    try:
                        await self._pass(woken)
                    except Exception as error:
                        log.warning("Cannot read the workspace: %s", as_error(error))
                        await asyncio.sleep(TICK)
                    await asyncio.sleep(min(TICK, REST * (time.thread_time() - began)))
                    now = self._project.now
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(TICK if now and now.working else None):
                            await changed.wait()
            finally:
                diagnostics.clear(self._editor, self._project)

    async def _pass(self, woken: bool) -> None:
        editor, project = self._editor, self._project
        quarry, before = project.quarry, project.now
        # After a large import, listing what changed would cost more than saying "everything".
        cursor = await quarry.cursor()
        flood = before is None or abs(cursor - self._cursor) > 2_000_000
        changes: list[Change] = []
        if cursor != self._cursor and not flood:
            feed = await quarry.changes(self._cursor)
            cursor, changes = feed.cursor, feed.items
        stored = flood or bool(changes)
        now = await overview(project.smithy)
        if stored:
            self._counts["ready"] = (await quarry.ready(limit=1)).total
            self._counts["blocked"] = (await quarry.blocked(limit=1)).total
        if stored or woken:
            unread = await Inbox(quarry, project.smithy.records).unread_counts()
            self._counts["unread"] = unread.get(project.ctx.actor, 0)
        self._cursor, project.now = cursor, now
        project.summary = _summary(now) | self._counts
        self._store.end()

        known = {item.id for item in before.needs_you} if before else set()
        new = [item for item in now.needs_you if item.id not in known]
        landed = [row for row in now.landed[::-1] if (row.since or 0) > self._landed_by]
        self._landed_by = max([self._landed_by, *(row.since or 0 for row in landed)])
        ids = dict.fromkeys(id for each in changes for id in (each.id, each.other) if id)
        if stored or woken or now != before:
            views.send_changed(
                editor,
                project,
                ids=None if flood or len(ids) > MOST_IDS else list(ids),
                types=sorted({each.type for each in changes}),
                team=now != before or not stored,
                attention=to_builtins(new),
                landed=[{"id": row.id, "title": row.title} for row in landed],
            )
        self._announce(landed, new)
        self._sessions.follow(now)
        if now.working and hand_over.leads(now) and not self._asked:
            self._asked = True
            editor.spawn(hand_over.ask_once(editor, project))

        shown = stored or project.missed or before is None or _states(now) != _states(before)
        project.missed = False
        for view in editor.views.values():
            if view.buffer.project is project:
                view.due.set()
        if stored or woken:
            was, project.footprints = project.footprints, await footprints(project.smithy.records)
            if shown or was != project.footprints:
                editor.marks.recheck(b for b in editor.buffers.values() if b.project is project)
            await diagnostics.findings(editor, project)
            await self._problems.check(stored)
        if shown:
            views.refresh(editor, hints=True)

    def _announce(self, landed: list[Activity], new: list[Item]) -> None:
        editor = self._editor
        if not editor.settings.announce:
            return
        for row in landed:
            commit = f" as {row.commit[:8]}" if row.commit else ""
            editor.say(f"Landed on {row.target}{commit}: {short(row.title)}")
        if len(new) > 2:
            editor.say(f"{len(new)} things need you. See the inbox.", lsp.MessageType.Warning)
        for item in new if len(new) <= 2 else ():
            text = f"Needs you: {short(item.title, 60)}. {short(item.why, 200)}"
            editor.say(text, lsp.MessageType.Warning)


def _states(now: Overview) -> object:
    """All that lenses, hints and marks show of it."""
    rows = (*now.working, *now.queued, *now.waiting)
    return [(row.id, row.stage, row.session) for row in rows], now.needs_you


def _summary(now: Overview) -> dict[str, object]:
    rows = (*now.working, *now.queued, *now.waiting, *now.landed)
    return {
        "leader": now.leader.host if now.leader else None,
        "auto": now.auto,
        "trusted": now.trusted,
        "target": next((row.target for row in rows if row.target), None),
        "needsYou": len(now.needs_you),
        "working": len(now.working),
        "queued": len(now.queued),
        "waiting": len(now.waiting),
        "todayUsd": now.today.usd,
    }
