"""Letting work go on when the editor quits. By then it is too late to ask, so we ask before."""

import os

from stoneforge.smithy.loop.leadership import detach
from stoneforge.smithy.overview import Overview, overview
from stoneforge.storage.records import Record
from stoneforge_lsp import prompts
from stoneforge_lsp.editor import Editor
from stoneforge_lsp.project import Project

GO_ON, PAUSE = "Keep working in the background", "Pause until I am back"


class HandOver(Record, frozen=True, kw_only=True):
    id: str = "editor"
    wanted: bool


def leads(now: Overview) -> bool:
    return now.leader is not None and now.leader.pid == os.getpid()


async def _wanted(editor: Editor, project: Project) -> bool | None:
    if editor.settings.hand_over is not None:
        return editor.settings.hand_over
    answer = await project.smithy.records.get(HandOver, "editor")
    return answer.wanted if answer else None


async def ask_once(editor: Editor, project: Project) -> None:
    if await _wanted(editor, project) is None:
        question = "What should the agents do when you quit the editor while they work?"
        if answer := await prompts.ask(editor, question, GO_ON, PAUSE):
            await project.smithy.records.put(HandOver(wanted=answer == GO_ON))


async def on_leaving(editor: Editor, project: Project) -> None:
    """This comes before the agents are stopped, as an editor may kill us while they are."""
    if project.smithy.hosted and await _wanted(editor, project):
        now = await overview(project.smithy)
        if now.moving and (leads(now) or now.leader is None):
            detach(project.smithy)
