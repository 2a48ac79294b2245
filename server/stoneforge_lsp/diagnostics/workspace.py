"""Marks in files that need not be open: a task's worktree, and the sync files."""

from pathlib import Path

from lsprotocol import types as lsp

from stoneforge.operations.views import standing
from stoneforge.operations.views.sheet import choice
from stoneforge.smithy.landing import findings as landing
from stoneforge_lsp.diagnostics.marks import Mark
from stoneforge_lsp.editor import Editor
from stoneforge_lsp.project import Project

MOST = 200


async def findings(editor: Editor, project: Project) -> None:
    """Test failures, conflicts and review comments, at their lines in the task's worktree."""
    found: dict[Path, list[Mark]] = {}
    for each in (await landing.findings(project.smithy))[:MOST]:
        offers = [standing.review_choice(each.task)]
        offers.append(choice("Read the session", "view.show", name=each.task, kind="session"))
        if each.comment:
            offers.append(choice("Remove the comment", "review.uncomment", comment=each.comment))
        failed = each.kind != "comment"
        severity = lsp.DiagnosticSeverity.Error if failed else lsp.DiagnosticSeverity.Information
        mark = Mark(each.line - 1, each.message, severity, each.kind, offers, each.end_line - 1)
        found.setdefault(Path(each.worktree, each.path), []).append(mark)
    editor.marks.set((project, "findings"), found)


class Problems:
    """Lines of the sync files that cannot be read, and what a merge left to be decided."""

    def __init__(self, editor: Editor, project: Project) -> None:
        self._editor, self._project = editor, project
        self._stamp: object = None

    async def check(self, store_changed: bool) -> None:
        workspace = self._project.workspace
        stamp = [file.exists() and file.stat().st_mtime_ns for file in workspace.sync_files]
        if stamp == self._stamp and not store_changed:
            return
        self._stamp = stamp
        found: dict[Path, list[Mark]] = {}
        for each in (await self._project.quarry.sync.problems())[:MOST]:
            path = workspace.sync_dir / Path(each.file or workspace.sync_files[0]).name
            offers = [
                choice(f"Open {id}", "view.show", name=id) for id in dict.fromkeys(each.ids[:5])
            ]
            if each.kind == "incomplete":
                offers.append(choice("Take it as it is", "doctor", fix=True))
            bad = each.kind == "bad-line"
            severity = lsp.DiagnosticSeverity.Error if bad else lsp.DiagnosticSeverity.Warning
            mark = Mark((each.line or 1) - 1, each.message, severity, each.kind, offers)
            found.setdefault(path, []).append(mark)
        self._editor.marks.set((self._project, "problems"), found)


def clear(editor: Editor, project: Project) -> None:
    for source in ("findings", "problems", "attention"):
        editor.marks.set((project, source), {})
