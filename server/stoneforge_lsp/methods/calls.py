"""The table of the server's own methods, and the way from a request or a command to any call."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from msgspec import Struct

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.table import all_operations, find_operation
from stoneforge_lsp import opening, prompts
from stoneforge_lsp.buffers import path_of
from stoneforge_lsp.editor import Editor
from stoneforge_lsp.methods import choosing, delegating, linking, plans, sessions, setup, showing
from stoneforge_lsp.methods.call import Call
from stoneforge_lsp.project import Folder


class Answer(Struct, frozen=True):
    prompt: str
    choice: str


async def _answer(call: Call) -> None:
    given = call.read(Answer)
    prompts.answer(call.editor, given.prompt, given.choice)


async def _choose(call: Call) -> object:
    return await choosing.choose(call, run)


Method = Callable[[Call], Awaitable[object]]
OWN: dict[str, Method] = {
    "setup": setup.set_up,
    "choose": _choose,
    "answer": _answer,
    "view.show": showing.show,
    "board": showing.show,
    "inbox": showing.show,
    "visit": showing.visit,
    "rows": showing.rows,
    "revert": showing.revert,
    "link": linking.link,
    "unlink": linking.unlink,
    "apply": plans.apply,
    "session.subscribe": sessions.subscribe,
    "session.unsubscribe": sessions.unsubscribe,
}
# Operations that do more here than on the command line.
EXTENDED: dict[str, Method] = {
    "view.open": showing.open_view,
    "task.create": delegating.create,
    "task.delegate": delegating.delegate,
    "director.ask": delegating.ask_director,
    "plan.draft": delegating.once_trusted,
    "plan.start": delegating.once_trusted,
}


def commands() -> list[str]:
    names = {each.name for each in all_operations()} | OWN.keys() | {"workspaces"}
    return [f"stoneforge.{name}" for name in sorted(names)]


async def request(editor: Editor, method: str, params: object) -> object:
    return await _call(editor, method.removeprefix("stoneforge/").replace("/", "."), params, False)


async def command(editor: Editor, name: str, arguments: Sequence[object]) -> object:
    """With no argument at all it was typed by hand, in an editor that may show no result."""
    if len(arguments) > 1:
        raise StoneforgeError("INVALID_INPUT", f"{name} takes one object as its only argument.")
    params = arguments[0] if arguments else None
    return await _call(editor, name.removeprefix("stoneforge."), params, not arguments)


async def _call(editor: Editor, name: str, raw: object, report: bool) -> object:
    if name == "workspaces":  # The one call that is for no workspace, and so needs none.
        return setup.workspaces(editor)
    _require(name)
    if raw is not None and raw != [] and not isinstance(raw, dict):  # Lua's {} comes as [].
        raise StoneforgeError("INVALID_INPUT", f"{name} takes one object of parameters.")
    params: dict[str, Any] = dict(raw) if isinstance(raw, dict) else {}
    report = bool(params.pop("report", report))
    if editor.saves:
        await asyncio.wait(editor.saves)
    call = Call(editor, await _folder_for(editor, params), name, params)
    return await (choosing.reported(call, run) if report else run(call))


def _require(name: str) -> None:
    if name not in OWN and find_operation(name) is None:
        raise StoneforgeError("METHOD_NOT_FOUND", f"There is no operation {name[:100]!r}.")


async def run(call: Call) -> object:
    _require(call.name)
    method = OWN.get(call.name) or EXTENDED.get(call.name)
    return await (method(call) if method else call.invoke(call.name, call.params))


async def _folder_for(editor: Editor, params: dict[str, Any]) -> Folder:
    folder = None
    if (uri := params.pop("workspace", None)) is not None:
        if not (isinstance(uri, str) and (path := path_of(uri))):
            raise StoneforgeError("INVALID_INPUT", "workspace: Expected the URI of a file.")
        folder = opening.folder_at(editor, path, asked=True)
    elif isinstance(uri := params.get("uri"), str) and (path := path_of(uri)):
        folder = opening.folder_at(editor, path, asked=True)
    elif len(editor.folders) > 1 and isinstance(id := params.get("id", params.get("name")), str):
        for each in [each for each in editor.folders if each.workspace.exists and not each.error]:
            if await (await opening.project_of(editor, each)).quarry.find(id):
                return each
    if folder is None and not editor.folders:
        raise StoneforgeError("WORKSPACE_NOT_FOUND", "Open a folder, or a file of a repository.")
    return folder or next((f for f in editor.folders if f.workspace.exists), editor.folders[0])
