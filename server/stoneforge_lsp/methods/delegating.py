"""Making a task of a place in a file, and handing work to the agents."""

from typing import Any

import msgspec

from stoneforge.core.elements import Task
from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.views import files
from stoneforge.operations.views.diffing import typed_lines
from stoneforge.operations.views.files import Name
from stoneforge.smithy import acceptance
from stoneforge.smithy.delegating import title_for
from stoneforge.smithy.worktrees.repository import commit_file, is_dirty
from stoneforge_lsp import anchors, documents, places, prompts, views
from stoneforge_lsp.buffers import Buffer
from stoneforge_lsp.methods import setup
from stoneforge_lsp.methods.call import Call
from stoneforge_lsp.places import Place, Spot
from stoneforge_lsp.project import Project

COMMIT, LEAVE = "Commit the file first", "Go on without committing"
_OF_PLACE = ("uri", "range", "diagnostic", "open")
_OF_DELEGATION = ("provider", "model", "force")


def spot_of(call: Call) -> Spot | None:
    if call.params.get("uri") is None:
        return None
    place = call.read(Place)
    spot = places.spot_of(documents.named(call.editor, place.uri), place)
    if spot.buffer.uri in call.editor.buffers:
        call.editor.cursor = spot.buffer, spot.first
    return spot


def _without(params: dict[str, Any], *names: str) -> dict[str, Any]:
    return {
        name: value for name, value in params.items() if name not in names and value is not None
    }


def _text(call: Call, name: str) -> str:
    if not isinstance(value := call.params.get(name) or "", str):
        raise StoneforgeError("INVALID_INPUT", f"{name}: Expected text.")
    return value


async def fields_of(call: Call, spot: Spot | None) -> dict[str, Any]:
    """The parameters of `task.create`. A title of several lines is a description."""
    fields = _without(call.params, *_OF_PLACE)
    title, description = _text(call, "title").strip(), _text(call, "description")
    if "\n" in title:
        title, description = "", f"{title}\n\n{description}".strip()
    if title := title or title_for(description) or (places.title(spot) if spot else ""):
        fields["title"] = title
    if spot:
        about, source = await places.describe(spot)
        description = f"{description}\n\n{about}".strip()
        metadata = fields.setdefault("metadata", {})
        if isinstance(metadata, dict):
            fields["metadata"] = metadata | {"source": msgspec.to_builtins(source)}
        fields.setdefault("backlog", True)
    return fields | ({"description": description} if description else {})


async def task_at(project: Project, spot: Spot | None) -> Task | None:
    """The unfinished task that this very comment already has."""
    if spot is None or spot.kind != "comment":
        return None
    found = await anchors.on_line(project, spot.buffer, spot.first)
    return next(
        (each for each in found if isinstance(each, Task) and each.status != "closed"), None
    )


async def create(call: Call) -> Task:
    spot = spot_of(call)
    fields = await fields_of(call, spot)
    project = await setup.ensure(call) if "title" in fields else await call.project()
    task: Task = await call.invoke("task.create", fields)
    if call.params.get("open"):
        path = await views.file_for(call.editor, project, Name("task", task.id))
        await call.editor.show(path)
    return task


async def delegate(call: Call) -> object:
    spot, id = spot_of(call), call.params.get("id")
    if id is None and "title" not in (fields := await fields_of(call, spot)):
        raise StoneforgeError("INVALID_INPUT", "task.delegate needs an id, a place or a title.")
    await _apply_edits(call)
    if not (project := await setup.ready_for_agents(call)):
        return None
    await acceptance.current_target(project.smithy)
    task = await project.quarry.get(str(id), Task) if id else await task_at(project, spot)
    source = anchors.source_of(task) if task else None
    top = project.workspace.linked or project.workspace.checkout
    path = documents.inside(top, source.path) if source and top else None
    buffer = spot.buffer if spot else documents.read(call.editor, path) if path else None
    title = task.title if task else fields["title"]
    if buffer and buffer.top == top and not await _offer_commit(call, buffer, title):
        return None
    # Another call for the same comment may have got here while the user was being asked.
    if not (task := task or await task_at(project, spot)):
        fields = _without(fields, *_OF_DELEGATION) | {"backlog": True}
        task = await call.invoke("task.create", fields)
        assert task
    options = {name: call.params.get(name) for name in _OF_DELEGATION}
    return await call.invoke("task.delegate", options | {"id": task.id})


async def _offer_commit(call: Call, buffer: Buffer, title: str) -> bool:
    """Git lands nothing on a file that has local changes. False if the user thinks better of it."""
    if not await is_dirty(buffer.top, buffer.name):
        return True
    question = (
        f"{buffer.name} has changes that are not committed.\n"
        "The agent will not see them, and cannot land a change to this file until they are."
    )
    if typed_lines(files.read(buffer.path) or "") != typed_lines(buffer.text):
        question += "\nWhat you have not saved is left out of the commit."
    answer = await prompts.ask(call.editor, question, COMMIT, LEAVE, "Cancel")
    if answer == COMMIT and await is_dirty(buffer.top, buffer.name):
        await commit_file(buffer.top, buffer.name, f"Prepare for: {title}")
    return answer in (COMMIT, LEAVE)


async def ask_director(call: Call) -> object:
    spot, text = spot_of(call), _text(call, "text")
    if spot:
        about, _ = await places.describe(spot, to_do=False)
        text = f"{text or 'What should be done about this?'}\n\n{about}"
    if not text:
        raise StoneforgeError("INVALID_INPUT", "director.ask needs a text or a place.")
    if not (project := await setup.ready_for_agents(call)):
        return None
    asked = await call.invoke("director.ask", _without(call.params, *_OF_PLACE) | {"text": text})
    if spot and not call.editor.settings.input:  # With no plugin, nothing else shows the answer.
        path = await views.file_for(call.editor, project, Name("session", asked.id), fresh=True)
        await call.editor.show(path)
    return asked


async def _apply_edits(call: Call) -> None:
    """An agent gets a task or a plan as the user sees it, or not at all."""
    for view in list(call.editor.views.values()):
        if view.name.id == call.params.get("id") and view.name.editable and view.edited:
            await view.save(view.buffer.text)


async def once_trusted(call: Call) -> object:
    await _apply_edits(call)
    return await setup.ready_for_agents(call) and await call.invoke(call.name, call.params)
