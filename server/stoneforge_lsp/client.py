"""What the editor can do and what its user has chosen, each as a few plain values."""

from typing import Any, Literal, Self

import msgspec
from msgspec import Struct

from stoneforge.core.errors import StoneforgeError


def dig(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


class Abilities(Struct, frozen=True):
    name: str = "an editor"
    encoding: str = "utf-16"
    apply_edit: bool = False
    versioned_edits: bool = False
    action_literals: bool = False
    markdown: bool = False
    progress: bool = False
    configuration: bool = False
    refresh_lenses: bool = False
    refresh_hints: bool = False

    @classmethod
    def of(cls, initialize: dict[str, Any]) -> Self:
        def has(path: str) -> Any:
            return dig(initialize["capabilities"], path)

        def listed(path: str) -> list[Any]:
            return found if isinstance(found := has(path), list) else []

        encodings = listed("general.positionEncodings")
        return cls(
            name=str(dig(initialize, "clientInfo.name") or "an editor"),
            encoding=next((e for e in encodings if e in ("utf-8", "utf-16", "utf-32")), "utf-16"),
            apply_edit=bool(has("workspace.applyEdit")),
            versioned_edits=bool(has("workspace.workspaceEdit.documentChanges"))
            # It checks versions without saying so.
            or dig(initialize, "clientInfo.name") == "Neovim",
            action_literals=bool(has("textDocument.codeAction.codeActionLiteralSupport")),
            markdown="markdown" in listed("textDocument.hover.contentFormat"),
            progress=bool(has("window.workDoneProgress")),
            configuration=bool(has("workspace.configuration")),
            refresh_lenses=bool(has("workspace.codeLens.refreshSupport")),
            refresh_hints=bool(has("workspace.inlayHint.refreshSupport")),
        )

    @property
    def reloads_files(self) -> bool:
        return any(word in self.name for word in ("Visual Studio Code", "VSCodium", "code-server"))


class Settings(Struct, frozen=True, rename="camel"):
    hand_over: bool | None = None
    live_views: Literal["edit", "disk"] | None = None
    announce: bool = True
    progress: bool = True
    input: bool = False

    def updated(self, given: object) -> Self:
        """With those that are given replaced. Null is the default."""
        if not isinstance(given, dict):
            return self
        values = msgspec.to_builtins(self) | given
        try:
            chosen = {name: value for name, value in values.items() if value is not None}
            return msgspec.convert(chosen, type(self), strict=False)
        except msgspec.ValidationError as error:
            raise StoneforgeError("INVALID_INPUT", f"A setting is wrong: {error}") from None
