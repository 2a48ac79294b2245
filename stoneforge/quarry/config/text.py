"""Check and edit the text of one configuration file."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.config.keys import find_key
from stoneforge.quarry.config.layers import FILE, LOCAL_FILE, read_text
from stoneforge.quarry.config.schema import Config
from stoneforge.quarry.shapes import loose
from stoneforge.quarry.typed_yaml import Reading, read_yaml


def read_config_text(text: str) -> Reading:
    """The values of a file and its `.problems`, each with a line and column. Never raises."""
    reading = read_yaml(text, Config)
    for name, provider in reading.values.get("providers", {}).items():
        if provider.get("command") and provider.get("acp"):
            key = f"providers.{name}"
            reading.complain(f"{key}.acp", f"{key} takes command or acp, not both")
    return reading


def set_config_key(directory: Path, name: str, value: object, *, local: bool = False) -> Path:
    """Set a key in the `.stoneforge` directory's file, leaving the rest of its text as it is."""
    key = find_key(name)
    return _rewrite(directory / (LOCAL_FILE if local else FILE), key.path, [key.as_written(value)])


def unset_config_key(directory: Path, name: str, *, local: bool = False) -> Path:
    """A name that is no key is refused, unless the file has it."""
    file = directory / (LOCAL_FILE if local else FILE)
    try:
        path = find_key(name).path
    except StoneforgeError:
        path = tuple(name.split("."))
        if not _has(read_text(file), path):
            raise
    return _rewrite(file, path, [])


def _has(text: str, path: Sequence[str]) -> bool:
    try:
        return without_key(text, path) != text
    except (yaml.YAMLError, RecursionError):
        return False


def _rewrite(file: Path, path: tuple[str, ...], value: list[object]) -> Path:
    old = read_text(file)
    before = read_config_text(old)
    try:
        new = with_key(old, path, value[0]) if value else without_key(old, path)
    except (yaml.YAMLError, RecursionError):
        before.require_clean(file)
        raise StoneforgeError("INVALID_INPUT", f"{file} must be edited by hand") from None
    after = read_config_text(new)
    # A file that is already bad may be mended a key at a time, but never made worse.
    if {each.message for each in after.problems} - {each.message for each in before.problems}:
        after.require_clean(file)
    if _others(before.values, path) != _others(after.values, path):
        raise StoneforgeError(
            "INVALID_INPUT", f"{file} shares this value through an anchor; edit it by hand"
        )
    if new != old:
        target = file.resolve()
        crlf = bool(old) and b"\r\n" in target.read_bytes()
        draft = target.with_name(f"{target.name}.{os.getpid()}.tmp")
        draft.write_text(new, encoding="utf-8", newline="\r\n" if crlf else "\n")
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    return file


def _others(values: dict[str, Any], path: Sequence[str]) -> dict[str, Any]:
    rest = {name: value for name, value in values.items() if name != path[0]}
    if len(path) > 1 and (inner := _others(values.get(path[0], {}), path[1:])):
        rest[path[0]] = inner
    return rest


def with_key(text: str, path: Sequence[str], value: object) -> str:
    text += "\n" if text and not text.endswith("\n") else ""
    parent, label, node, rest = _descend(text, path)
    flow = parent is not None and bool(parent.flow_style)
    if label is None and parent is not None and flow:
        at = _end(parent.value[-1][1]) if parent.value else parent.start_mark.index + 1
        entry = _flow(_nest(rest, value))[1:-1]
        return f"{text[:at]}{', ' if parent.value else ''}{entry}{text[at:]}"
    if label is None or node is None:
        if parent is None:
            return text + _block(rest, value, 0)
        at = text.index("\n", _end(parent) - 1) + 1
        return text[:at] + _block(rest, value, parent.value[0][0].start_mark.column) + text[at:]
    start = text.index(":", label.end_mark.index) + 1
    if rest and not flow and not node.value:  # A section with nothing in it yet.
        at = text.index("\n", start) + 1
        return text[:at] + _block(rest, value, label.start_mark.column + 2) + text[at:]
    written = _flow(_nest(rest, value), bare=not flow)
    if node.start_mark.line > label.start_mark.line:  # Keep a comment on the key's own line.
        written += text[start : text.index("\n", start)]
    end = max(start, len(text[: _end(node)].rstrip()))
    return f"{text[:start]} {written}{text[end:]}"


def without_key(text: str, path: Sequence[str]) -> str:
    parent, label, node, rest = _descend(text, path)
    if parent is None or label is None or node is None or rest:
        return text
    start, end = label.start_mark.index, max(_end(node), label.end_mark.index)
    if parent.flow_style:
        return text[:start] + re.sub(r"^\s*,[ ]*", "", text[end:])
    line_end = text.find("\n", end - 1) + 1 or len(text)
    return text[: text.rfind("\n", 0, start) + 1] + text[line_end:]


def _descend(
    text: str, path: Sequence[str]
) -> tuple[yaml.MappingNode | None, yaml.Node | None, yaml.Node | None, Sequence[str]]:
    """The deepest mapping on the path, its entry for the next word if any, and the words left."""
    node = yaml.compose(text, yaml.SafeLoader)
    parent = label = None
    while path and isinstance(node, yaml.MappingNode):
        parent = node
        found = [pair for pair in node.value if pair[0].value == path[0]] or [
            pair for pair in node.value if loose(str(pair[0].value)) == loose(path[0])
        ]
        if not found:
            return parent, None, None, path
        (label, node), path = found[0], path[1:]
    return parent, label, node, path


def _end(node: yaml.Node) -> int:
    """Where a node's own text ends; a block's end mark lies past the comments that follow it."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        last = node.value[-1]
        return _end(last[1] if isinstance(node, yaml.MappingNode) else last)
    return int(node.end_mark.index)


def _nest(path: Sequence[str], value: object) -> object:
    return {path[0]: _nest(path[1:], value)} if path else value


def _flow(value: object, *, bare: bool = False) -> str:
    if bare and isinstance(value, str):
        written = yaml.safe_dump({"k": value}, allow_unicode=True, width=2**30)[3:-1]
    else:
        written = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=2**30)
        written = written[1:-2]
    if written.isprintable():
        return written
    return yaml.safe_dump([value], default_flow_style=True, default_style='"', width=2**30)[1:-2]


def _block(path: Sequence[str], value: object, indent: int) -> str:
    head = f"{' ' * indent}{_flow(path[0])}:"
    if len(path) == 1:
        return f"{head} {_flow(value, bare=True)}\n"
    return f"{head}\n{_block(path[1:], value, indent + 2)}"
