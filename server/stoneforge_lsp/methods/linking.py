"""Writing a task's id into its comment, and taking it out again."""

from lsprotocol import types as lsp
from msgspec import Struct

from stoneforge.core.elements import Task
from stoneforge.core.errors import StoneforgeError
from stoneforge_lsp import comments
from stoneforge_lsp.buffers import Buffer
from stoneforge_lsp.comments import Todo
from stoneforge_lsp.methods import delegating, setup
from stoneforge_lsp.methods.call import Call
from stoneforge_lsp.places import Spot


class Link(Struct, frozen=True):
    id: str | None = None


class Unlink(Struct, frozen=True):
    id: str
    remove: bool = False


def _comment(call: Call) -> tuple[Spot, Todo]:
    spot = delegating.spot_of(call)
    if spot and (todo := comments.todo_in(spot.buffer.line(spot.first))):
        return spot, todo
    raise StoneforgeError("INVALID_INPUT", "There is no TODO or FIXME comment at that place.")


async def _edit(call: Call, buffer: Buffer, range: lsp.Range, text: str) -> None:
    if not await call.editor.edit(buffer, [lsp.TextEdit(range, text)]):
        raise StoneforgeError("EDIT_REFUSED", "The editor did not make the edit.")


def _retag(spot: Spot, todo: Todo, words: list[str]) -> tuple[lsp.Range, str]:
    line = spot.buffer.line(spot.first)
    end = todo.word_end if todo.tag is None else line.index(")", todo.word_end) + 1
    return spot.buffer.range(spot.first, todo.word_end, end), f"({', '.join(words)})" * bool(words)


def _words(todo: Todo) -> list[str]:
    return [word for each in (todo.tag or "").split(",") if (word := each.strip())]


async def link(call: Call) -> Task:
    (spot, todo), id = _comment(call), call.read(Link).id
    line, project = spot.buffer.line(spot.first), await setup.ensure(call)
    task = await project.quarry.get(id, Task) if id else await delegating.task_at(project, spot)
    if task is None:
        task = await call.invoke("task.create", await delegating.fields_of(call, spot))
        assert task
    ids = [each.id for each in comments.linked(line, spot.first)]
    dead = set(ids) - (await project.quarry.get_many(ids)).keys()
    if spot.buffer.line(spot.first) != line:
        raise StoneforgeError("EDIT_REFUSED", f"The line has changed. Its task is {task.id}.")
    if task.id not in ids:
        kept = [word for word in _words(todo) if word.lower() not in dead]
        await _edit(call, spot.buffer, *_retag(spot, todo, [*kept, task.id]))
    return task


async def unlink(call: Call) -> None:
    (spot, todo), asked = _comment(call), call.read(Unlink)
    buffer, number = spot.buffer, spot.first
    line = buffer.line(number)
    if asked.id not in [each.id for each in comments.linked(line, number)]:
        raise StoneforgeError("NOT_FOUND", f"That comment no longer names {asked.id}.")
    if not asked.remove:
        kept = [word for word in _words(todo) if asked.id not in word.lower()]
        return await _edit(call, buffer, *_retag(spot, todo, kept))
    start, end = comments.extent(line, todo)
    if line[:start].strip() or line[end:].strip():
        range = buffer.range(number, len(line[:start].rstrip()) or start, end)
    else:
        range = lsp.Range(buffer.position(number, 0), buffer.position(number + 1, 0))
    await _edit(call, buffer, range, "")
