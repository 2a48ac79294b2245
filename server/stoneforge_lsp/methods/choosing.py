"""Carrying out what a person picked, and telling them how it went."""

from collections.abc import Awaitable, Callable
from typing import Any

from msgspec import Struct

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.paging import Page
from stoneforge.operations.table import find_operation
from stoneforge.operations.views import typing_in
from stoneforge.operations.views.sheet import Row, excerpt
from stoneforge_lsp import prompts
from stoneforge_lsp.methods import setup
from stoneforge_lsp.methods.call import Call
from stoneforge_lsp.views import OpenView

Run = Callable[[Call], Awaitable[Any]]
_SELF_EVIDENT = {
    "view.show",
    "board",
    "inbox",
    "visit",
    "revert",
    "answer",
    "link",
    "unlink",
    "choose",
}


class Chosen(Struct, frozen=True):
    operation: str
    params: dict[str, Any] | list[None] = {}  # Lua's {} comes as [].
    ask: str | None = None
    text: str | None = None
    title: str | None = None
    uri: str | None = None
    line: int = 0


async def choose(call: Call, run: Run) -> object:
    editor, chosen = call.editor, call.read(Chosen)
    params = dict(chosen.params) if isinstance(chosen.params, dict) else {}
    params.pop("workspace", None)
    view, row = editor.views.get(chosen.uri or ""), None
    if chosen.ask:
        text = chosen.text
        if text is None and view and (row := _row(view, chosen)):
            text = typing_in.typed(view.shown, view.buffer.lines, row)
        if not text and editor.settings.input:
            text = await editor.attempt("stoneforge/input", {"prompt": chosen.title or chosen.ask})
            if not text:
                return None
        if not text:
            raise _needs_text(call, chosen, here=row is not None)
        params[chosen.ask] = text

    async def carry_out(inner: Call) -> object:
        result = await run(inner)
        if view and row and result is not None:
            await view.take_out(row)
        return result

    return await reported(call._replace(name=chosen.operation, params=params), carry_out)


def _row(view: OpenView, chosen: Chosen) -> Row | None:
    for row in () if view.name.editable else view.rows():
        offered = [(each.operation, each.ask) for each in row.choices]
        if row.line <= chosen.line < row.end and (chosen.operation, chosen.ask) in offered:
            return row
    return None


def _needs_text(call: Call, chosen: Chosen, *, here: bool) -> StoneforgeError:
    message = f"Type the {chosen.ask} below {'this entry' if here else 'its entry in the inbox'}"
    error = StoneforgeError("INPUT_NEEDED", f"{message}, then choose this again.")
    if chosen.uri:  # A code action: not every editor shows its error.
        call.editor.say(error.message)
    return error


async def reported(call: Call, run: Run) -> object:
    """The result, or None after an error. Either is shown as a message."""
    try:
        result = await _with_consent(call, run)
    except Exception as error:
        call.editor.complain(error)
        return None
    if result is not None and call.name not in _SELF_EVIDENT:
        call.editor.say("\n".join(excerpt(_outcome(call.name, result), 20)))
    return result


async def _with_consent(call: Call, run: Run) -> object:
    try:
        result = await run(call)
    except StoneforgeError as error:
        if error.code != "NOT_TRUSTED":
            raise
        if not await setup.trusted(call):
            return None
        result = await run(call)
    if call.name == "daemon.start" and not result.started:
        if await prompts.ask(call.editor, result.message, "Turn it on", "Not now") != "Turn it on":
            return None
        result = await run(call._replace(params=call.params | {"yes": True}))
    return result


def _outcome(name: str, result: Any) -> str:
    found = find_operation(name)
    if name == "trust" and not result.needed:
        return "Trusted."
    if found and found.say:
        return found.say.format(result) if isinstance(found.say, str) else found.say(result)
    if isinstance(result, Page):
        return f"Found {result.total:,}."
    return str(getattr(result, "message", "Done."))
