"""The schema as a flat list of dotted keys, for flags, variables, the manual and completion."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect

from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.config.schema import Config
from stoneforge.quarry.shapes import (
    Shape,
    choices_of,
    format_duration,
    from_words,
    loose,
    nearest,
    shape_of,
)

ANY_NAME = "<name>"


class Key(NamedTuple):
    path: tuple[str, ...]
    shape: Shape
    default: object

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def is_section(self) -> bool:
        return isinstance(self.shape.type, inspect.StructType | inspect.DictType)

    def parse(self, text: str, origin: str = "") -> object:
        if self.shape.nullable and text.strip().lower() in ("", "null"):
            return None
        try:
            return from_words(text, self.shape)
        except ValueError as error:
            raise StoneforgeError("INVALID_INPUT", f"{origin}{self.name} {error}") from None

    def as_written(self, value: object) -> object:
        """The value as a file would give it."""
        if "duration" in self.shape.extra and isinstance(value, float):
            return format_duration(value)
        if isinstance(value, float) and value.is_integer():
            return int(value)
        return list(value) if isinstance(value, tuple) else value


def _below(parent: Key) -> Iterator[Key]:
    kind = parent.shape.type
    if isinstance(kind, inspect.StructType):
        for field in kind.fields:
            default = None if field.default is msgspec.NODEFAULT else field.default
            yield Key((*parent.path, field.name), shape_of(field.type), default)
    elif isinstance(kind, inspect.DictType):
        shape = shape_of(kind.value_type)._replace(description=parent.shape.description)
        yield Key((*parent.path, ANY_NAME), shape, None)


@cache
def _root() -> Key:
    return Key((), shape_of(inspect.type_info(Config)), None)


def all_keys(parent: Key | None = None) -> Iterator[Key]:
    """Every section and key, in the schema's order; a provider's name appears as `<name>`."""
    for key in _below(parent or _root()):
        yield key
        yield from all_keys(key)


def find_key(name: str) -> Key:
    """The key for a dotted name in snake, camel or kebab case."""
    key = _root()
    for word in name.split("."):
        below = [each for each in _below(key) if word]
        named = [each for each in below if each.path[-1] == ANY_NAME]
        if named:
            key = named[0]._replace(path=(*key.path, word))
        elif found := [each for each in below if loose(each.path[-1]) == loose(word)]:
            key = found[0]
        else:
            names = {each.path[-1]: each.name for each in all_keys()}
            names |= {each.name: each.name for each in all_keys()}
            guess = nearest(name, names)
            hint = f"Did you mean {names[guess]}?" if guess else "`sf config show` lists them."
            raise StoneforgeError("INVALID_INPUT", f"{name} is not a configuration key. {hint}")
    return key


def json_schema(key: Key | None = None) -> dict[str, Any]:
    """A JSON Schema of the file as it is written."""
    key = key or _root()
    kind = key.shape.type
    schema: dict[str, Any] = {"description": key.shape.description} if key.path else {}
    below = {each.path[-1]: json_schema(each) for each in _below(key)}
    if key.is_section:
        others = below.pop(ANY_NAME, False)
        return schema | {"type": "object", "properties": below, "additionalProperties": others}
    schema["default"] = key.as_written(key.default)
    null = [None] if key.shape.nullable else []
    if choices := choices_of(key.shape):
        return schema | {"enum": [*choices, *null]}
    if isinstance(kind, inspect.CollectionType):
        return schema | {"type": "array", "items": {"type": "string"}}
    names = {inspect.BoolType: "boolean", inspect.IntType: "integer", inspect.FloatType: "number"}
    types = [name for cls, name in names.items() if isinstance(kind, cls)] or ["string"]
    if unit := key.shape.extra.get("duration"):
        types = ["string", "integer"] if unit == "milliseconds" else ["string"]
    return schema | {"type": types + ["null"] * len(null)}
