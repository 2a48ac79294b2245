"""One call of a `stoneforge/` method: the workspace that it is for, and its parameters."""

from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context, caller_from
from stoneforge.operations.table import find_operation, invoke
from stoneforge_lsp import opening
from stoneforge_lsp.editor import Editor
from stoneforge_lsp.project import Folder, Project

T = TypeVar("T")


class Call(NamedTuple):
    editor: Editor
    folder: Folder
    name: str
    params: dict[str, Any]

    def read(self, kind: type[T]) -> T:
        given = {name: value for name, value in self.params.items() if value is not None}
        try:
            return msgspec.convert(given, kind, strict=False)
        except msgspec.ValidationError as error:
            raise StoneforgeError("INVALID_INPUT", f"{self.name}: {error}") from None

    async def project(self) -> Project:
        return await opening.project_of(self.editor, self.folder)

    async def invoke(self, name: str, params: dict[str, Any]) -> Any:
        """Run an operation just as the command line would."""
        found = find_operation(name)
        if found and not found.workspace and self.folder.project is None:
            options = replace(self.editor.options, path=self.folder.workspace.root)
            ctx = Context(None, await caller_from(None), options=options)
        else:
            ctx = (await self.project()).context()
        async with ctx:
            return await invoke(ctx, name, params)
