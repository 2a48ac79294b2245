"""Asking the user to choose. A prompt is also a set of code actions, for editors with no dialog."""

import asyncio
from typing import NamedTuple

from lsprotocol import types as lsp

from stoneforge.core.errors import StoneforgeError
from stoneforge.core.ids import random_token
from stoneforge.operations.views.sheet import short
from stoneforge_lsp.client import dig
from stoneforge_lsp.diagnostics.marks import Mark
from stoneforge_lsp.editor import Editor, Life, Refused, inert
from stoneforge_lsp.offers import Own

CODE = "prompt"


class Prompt(NamedTuple):
    offers: tuple[Own, ...]
    answer: asyncio.Future[str | None]


async def ask(editor: Editor, message: str, *choices: str) -> str | None:
    """The choice, or None if the prompt was dismissed. The consenting choice goes first."""
    if editor.life is Life.OVER:
        return None
    id = random_token()
    offers = tuple(Own(each, "answer", {"prompt": id, "choice": each}) for each in choices)
    prompt = editor.prompts[id] = Prompt(offers, asyncio.get_running_loop().create_future())
    dialog = editor.spawn(_put(editor, id, message))
    try:
        return await prompt.answer
    finally:
        dialog.cancel()
        del editor.prompts[id]
        editor.marks.set(("prompt", id), {})


async def _put(editor: Editor, id: str, message: str) -> None:
    prompt = editor.prompts[id]
    titles = [offer.title for offer in prompt.offers]
    actions = [lsp.MessageActionItem(title) for title in titles]
    params = lsp.ShowMessageRequestParams(lsp.MessageType.Info, inert(message), actions)
    try:
        title = dig(await editor.request(lsp.WINDOW_SHOW_MESSAGE_REQUEST, params), "title")
    except Refused:
        if editor.cursor:
            buffer, line = editor.cursor
            mark = Mark(line, message, lsp.DiagnosticSeverity.Warning, CODE, prompt.offers)
            editor.marks.set(("prompt", id), {buffer.path: [mark]})
        editor.say(f"Answer with a code action: {short(message, 200 if editor.cursor else 4000)}")
    else:
        if not prompt.answer.done():
            prompt.answer.set_result(title if title in titles else None)


def answer(editor: Editor, id: str, choice: str) -> None:
    prompt = editor.prompts.get(id)
    if prompt is None or prompt.answer.done():
        raise StoneforgeError("NOT_FOUND", "That question is no longer open.")
    titles = [offer.title for offer in prompt.offers]
    if choice not in titles:
        raise StoneforgeError("INVALID_INPUT", f"The choices are: {', '.join(titles)}.")
    prompt.answer.set_result(choice)


def dismiss_all(editor: Editor) -> None:
    for prompt in editor.prompts.values():
        if not prompt.answer.done():
            prompt.answer.set_result(None)
