"""The YAML files of a workspace: what is wrong in them, and what may be typed where."""

import re
from typing import TYPE_CHECKING, Literal

from msgspec import inspect

from stoneforge.quarry.config import Config
from stoneforge.quarry.shapes import Shape, choices_of, loose, shape_of
from stoneforge_lsp.buffers import Buffer

if TYPE_CHECKING:
    from stoneforge.quarry.typed_yaml import Problem

Kind = Literal["config", "playbook"]
_KEY = re.compile(r"(\s*(?:-\s+)?)([\w.-]*)(:\s*)?")


def kind_of(buffer: Buffer) -> Kind | None:
    workspace, path = buffer.folder.workspace, buffer.path
    if path in (workspace.config_file, workspace.local_config_file):
        return "config"
    shelved = path.parent == workspace.directory / "playbooks"
    named = path.stem.endswith(".playbook") and buffer.project is not None
    return "playbook" if (shelved or named) and path.suffix in (".yaml", ".yml") else None


def problems(kind: Kind, text: str) -> list["Problem"]:
    from stoneforge.quarry.config.text import read_config_text
    from stoneforge.quarry.playbooks.text import read_playbook_text

    return (read_config_text(text) if kind == "config" else read_playbook_text(text)[1]).problems


def suggestions(kind: Kind, above: list[str], before: str) -> tuple[int, dict[str, str]]:
    """The column at which the word being typed starts, and each candidate with its meaning."""
    from stoneforge.quarry.playbooks.text import PlaybookText

    typed = _KEY.match(before)
    assert typed
    path, depth = [typed[2]] * bool(typed[3]), len(typed[1])
    for line in reversed(above):
        key = _KEY.match(line)
        if key and key[3] and len(key[1]) < depth:
            path, depth = [key[2], *path], len(key[1])
    shape: Shape | None = shape_of(inspect.type_info(Config if kind == "config" else PlaybookText))
    for word in path:
        shape = shape and _below(shape, word)
    if shape is None or not re.fullmatch(r"[\w-]*", before[typed.end() :]):
        return 0, {}
    if typed[3]:
        words = ("true", "false") if isinstance(shape.type, inspect.BoolType) else choices_of(shape)
        space = " " * (typed[3] == ":")
        return typed.end(), {f"{space}{word}": shape.description for word in words}
    fields = {name: each for name, each in _fields(shape).items() if "unused" not in each.extra}
    return typed.start(2), {f"{name}: ": each.description for name, each in fields.items()}


def _fields(shape: Shape) -> dict[str, Shape]:
    kind = shape.type
    if isinstance(kind, inspect.CollectionType):
        return _fields(shape_of(kind.item_type))
    fields = kind.fields if isinstance(kind, inspect.StructType) else ()
    return {field.name: shape_of(field.type) for field in fields}


def _below(shape: Shape, word: str) -> Shape | None:
    if isinstance(shape.type, inspect.DictType):
        return shape_of(shape.type.value_type)
    return {loose(name): each for name, each in _fields(shape).items()}.get(loose(word))
