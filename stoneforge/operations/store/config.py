"""Show and change the configuration. None of this opens the store, so a bad file can be mended."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from stoneforge.operations.context import Context
from stoneforge.operations.fields import about
from stoneforge.operations.table import Params, Result, operation, to_json
from stoneforge.quarry.config import keys, layers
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


def _changed(changed: Changed) -> str:
    lines = [f"{each.key} is {each.text} ({each.source})" for each in changed.now]
    return "\n".join(lines) or f"Saved {changed.file.name}."


class Set(Params, frozen=True):
    key: KeyName
    value: Annotated[str, about("Its value. Separate the items of a list with commas.")]
    local: Local = False


@operation("config.set", workspace=False, positional=("key", "value"), say=_changed)
async def set_key(ctx: Context, params: Set) -> Changed:
    """Set a key, keeping the file's comments."""
    from stoneforge.quarry.config.text import set_config_key

    key = keys.find_key(params.key)
    file = set_config_key(_directory(ctx), key.name, key.parse(params.value), local=params.local)
    return Changed(key.name, file, await show(ctx, Show(key.name)))


class Unset(Params, frozen=True):
    key: KeyName
    local: Local = False


@operation("config.unset", workspace=False, positional=("key",), say=_changed)
async def unset_key(ctx: Context, params: Unset) -> Changed:
    """Remove a key from the file."""
    from stoneforge.quarry.config.text import unset_config_key

    key = keys.find_key(params.key)
    file = unset_config_key(_directory(ctx), key.name, local=params.local)
    return Changed(key.name, file, await show(ctx, Show(key.name)))


def _directory(ctx: Context) -> Path:
    directory = find_workspace(ctx.options.path).directory
    directory.mkdir(exist_ok=True)
    return directory
