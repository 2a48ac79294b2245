"""Lines of the user's file that an agent is changing, and where the user's edits meet them."""

import asyncio
from weakref import WeakKeyDictionary

from lsprotocol import types as lsp

from stoneforge.operations.views import standing
from stoneforge.operations.views.diffing import hunks, moved, typed_lines
from stoneforge.operations.views.sheet import short
from stoneforge.smithy.worktrees.repository import git_for
from stoneforge_lsp.buffers import Buffer
from stoneforge_lsp.diagnostics.marks import Mark
from stoneforge_lsp.offers import Offer, Own
from stoneforge_lsp.project import Project

_originals: WeakKeyDictionary[Buffer, dict[str, list[str]]] = WeakKeyDictionary()
"""Each open file as it is in the commits that agents began from."""


async def check(project: Project, buffer: Buffer) -> list[Mark]:
    busy = [each for each in project.footprints if buffer.name in each.files]
    if not busy or project.workspace.in_worktree(buffer.path):
        return []
    kept, originals, changes = _originals.get(buffer, {}), {}, {}
    for base in {each.base for each in busy}:
        originals[base] = kept.get(base) or await _original(project, base, buffer.name)
        lines = [buffer.lines[0].removeprefix("\ufeff"), *buffer.lines[1:]]
        changes[base] = await asyncio.to_thread(hunks, originals[base], lines)
    _originals[buffer] = originals

    found = []
    for footprint in busy:
        id, own = footprint.id, changes[footprint.base]
        row = standing.activity_of(project.now, id)
        task = f"{id} ({short(row.title, 60)})" if row else id
        for first, last in footprint.files[buffer.name]:
            # As git does, count edits that only touch.
            clash = any(hunk.start <= last and first - 1 <= hunk.end for hunk in own)
            visit = {"id": id, "path": buffer.name, "line": first - 1}
            offers: list[Offer] = [Own("Open the agent's version", "visit", visit)]
            offers += standing.activity_choices(row) if row else ()
            if clash:
                message = f"Your edit here will conflict with {task}."
                severity = lsp.DiagnosticSeverity.Warning
            else:
                message = f"{task} is changing these lines."
                severity = lsp.DiagnosticSeverity.Information
            start, end = moved(first - 1, own), moved(last - 1, own)
            found.append(Mark(start, message, severity, "overlap", offers, end))
    return found


async def _original(project: Project, commit: str, name: str) -> list[str]:
    blob = await git_for(project.workspace)("cat-file blob", f"{commit}:{name}", check=False)
    return typed_lines(blob.data.decode(errors="replace"))
