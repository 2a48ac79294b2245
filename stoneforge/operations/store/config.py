"""Show and change the configuration. None of this opens the store, so a bad file can be mended."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.fields import about
from stoneforge.operations.table import Params, Result, operation, to_json
from stoneforge.quarry.config import keys, layers
from stoneforge.quarry.config.providers import nearest_provider, provider_meant
from stoneforge.storage.workspace import find_workspace, locate

KeyName = Annotated[str, about("A dotted key, such as merge.test_command.")]
Local = Annotated[bool, about("Use config.local.yaml, which git ignores.")]


class Setting(Result, frozen=True):
    key: str
    value: Any
    source: str

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else to_json(self.value).decode()


class Show(Params, frozen=True):
    key: Annotated[str | None, about("Only this key or section.")] = None


@operation(
    "config.show",
    workspace=False,
    positional=("key",),
    columns={"key": "key", "value": "text", "source": "source"},
    empty="Not set.",
)
async def show(ctx: Context, params: Show) -> list[Setting]:
    """Show each setting and where its value comes from."""
    wanted = keys.find_key(params.key).name if params.key else ""
    found = {
        key.name: Setting(key.name, key.as_written(key.default), "default")
        for key in keys.all_keys()
        if not key.is_section
        and keys.ANY_NAME not in key.path
        and (wanted or "unused" not in key.shape.extra)
    }
    directory = locate(ctx.options.path).directory
    for layer in layers.load_layers(directory, overrides=ctx.options.overrides):
        for name, value in _flat(layer.values):
            written = (
                value if name.startswith("providers.") else keys.find_key(name).as_written(value)
            )
            found[name] = Setting(name, written, layer.source)
    return [
        each for name, each in found.items() if not wanted or f"{name}.".startswith(f"{wanted}.")
    ]


def _flat(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


class Changed(Result, frozen=True):
    key: str
    file: Path
    now: list[Setting]
    warning: str | None = None


def _changed(changed: Changed) -> str:
    lines = [f"{each.key} is {each.text} ({each.source})" for each in changed.now]
    lines = lines or [f"{changed.key} is not set in {changed.file.name}."]
    return "\n".join(filter(None, (*lines, changed.warning)))


class Set(Params, frozen=True):
    key: KeyName
    value: Annotated[str, about("Its value. Separate the items of a list with commas.")]
    local: Local = False


@operation("config.set", workspace=False, positional=("key", "value"), say=_changed)
async def set_key(ctx: Context, params: Set) -> Changed:
    """Set a key, keeping the file's comments."""
    from stoneforge.quarry.config.text import set_config_key

    key, directory = keys.find_key(params.key), _directory(ctx)
    value, warning = key.parse(params.value), None
    if key.name == "provider":
        value, warning = _provider(directory, params.value)
    elif "argv" in key.shape.extra and os.path.isfile(directory.parent / params.value):
        value = [params.value]  # A program's path is one word, whatever spaces it has.
    file = set_config_key(directory, key.name, value, local=params.local)
    _require_mended(file)
    return Changed(key.name, file, await show(ctx, Show(key.name)), warning)


def _provider(directory: Path, typed: str) -> tuple[str, str | None]:
    """A misspelling is refused. Any other name gets a warning, as it may be defined next."""
    config = layers.load_config(directory)
    try:
        return provider_meant(config, typed), None
    except StoneforgeError as error:
        if nearest_provider(config, typed) or not typed.strip():
            raise
        return typed, str(error)


class Unset(Params, frozen=True):
    key: KeyName
    local: Local = False


@operation("config.unset", workspace=False, positional=("key",), say=_changed)
async def unset_key(ctx: Context, params: Unset) -> Changed:
    """Remove a key from the file, even a misspelt one."""
    from stoneforge.quarry.config.text import unset_config_key

    file = unset_config_key(_directory(ctx), params.key, local=params.local)
    _require_mended(file)
    try:
        key = keys.find_key(params.key)
    except StoneforgeError:
        return Changed(params.key, file, [])
    return Changed(key.name, file, await show(ctx, Show(key.name)))


def _require_mended(saved: Path) -> None:
    try:
        layers.load_config(saved.parent)
    except StoneforgeError as error:
        message = f"Saved {saved.name}, but this is still wrong:\n{error.message}"
        raise StoneforgeError(error.code, message) from None


def _directory(ctx: Context) -> Path:
    directory = find_workspace(ctx.options.path).directory
    directory.mkdir(exist_ok=True)
    return directory
