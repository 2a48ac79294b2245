"""One atomic write: all of its changes are stored, or none."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar, overload

import msgspec

from stoneforge.core.codec import E
from stoneforge.core.edges import Edge, EdgeType
from stoneforge.core.elements import Element, Task
from stoneforge.core.timestamps import now
from stoneforge.quarry.editing import Editor
from stoneforge.storage.draft import Draft
from stoneforge.storage.engine import Engine

T = TypeVar("T")


class Batch:
    """Made by `Quarry.write`. A step that fails changes nothing, and the batch can go on."""

    def __init__(self, engine: Engine, draft: Draft, actor: str) -> None:
        self.actor = actor
        self.now = now()
        self._engine, self._draft = engine, draft
        self._editor = Editor(draft, actor)

    async def step(self, edit: Callable[[Editor], T]) -> T:
        """Make any number of edits in one visit to the store's thread."""
        return await self._engine.edit(self._draft, lambda: edit(self._editor))

    async def create(self, element: E) -> E:
        """Store a new element. An id, times and creator are filled in where it has none."""
        return await self.step(lambda editor: editor.create(element))

    async def create_task(
        self,
        task: Task,
        description: str | None = None,
        *,
        blocked_by: Iterable[str] = (),
        parent: str | None = None,
    ) -> Task:
        def edit(editor: Editor) -> Task:
            reference = editor.description(description) if description else task.description_ref
            created = editor.create(msgspec.structs.replace(task, description_ref=reference))
            for blocker in dict.fromkeys(blocked_by):
                editor.add_edge(created.id, blocker, EdgeType.BLOCKS, None)
            if parent:
                editor.add_edge(created.id, parent, EdgeType.PARENT_CHILD, None)
            return created

        return await self.step(edit)

    @overload
    async def update(
        self, target: E, /, *, expect: str | None = None, force: bool = False, **changes: Any
    ) -> E: ...
    @overload
    async def update(
        self, target: str, /, *, expect: str | None = None, force: bool = False, **changes: Any
    ) -> Element: ...
    async def update(
        self,
        target: Element | str,
        /,
        *,
        expect: str | None = None,
        force: bool = False,
        **changes: Any,
    ) -> Element:
        """Set fields by their Python names. None clears one; `merge_metadata` patches metadata.

        Given an element, or its `updated_at` as `expect`, this fails if someone else has changed
        it since. `force` allows any change of status.
        """
        id, version = _version(target, expect)
        return await self.step(lambda editor: editor.update(id, version, force, changes))

    async def delete(self, target: Element | str, reason: str | None = None) -> Element:
        """Leave a tombstone, and remove the element's edges."""
        id, version = _version(target, None)
        return await self.step(lambda editor: editor.delete(id, reason, version))

    @overload
    async def describe(self, target: E, text: str) -> E: ...
    @overload
    async def describe(self, target: str, text: str) -> Element: ...
    async def describe(self, target: Element | str, text: str) -> Element:
        """Replace the description, making its document if there is none."""
        return await self.step(lambda editor: editor.describe(_version(target, None)[0], text))

    async def add_edge(
        self,
        blocked: str,
        blocker: str,
        type: str = EdgeType.BLOCKS,
        metadata: dict[str, Any] | None = None,
    ) -> Edge:
        return await self.step(lambda editor: editor.add_edge(blocked, blocker, type, metadata))

    async def update_edge(
        self, blocked: str, blocker: str, type: str, metadata: dict[str, Any]
    ) -> Edge:
        return await self.step(lambda e: e.update_edge(e.edge(blocked, blocker, type), metadata))

    async def remove_edge(self, blocked: str, blocker: str, type: str = EdgeType.BLOCKS) -> Edge:
        return await self.step(lambda e: e.remove_edge(e.edge(blocked, blocker, type)))


def _version(target: Element | str, expect: str | None) -> tuple[str, str | None]:
    return (target, expect) if isinstance(target, str) else (target.id, expect or target.updated_at)
