"""Read YAML by the struct it should fill, keeping the line of every problem.

The field's type decides what a word means, not YAML's guesses: a branch named `1.10` or a step
named `no` stays text.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import yaml
from msgspec import Struct, inspect

from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.config.layers import MAX_FILE_BYTES
from stoneforge.quarry.shapes import Shape, from_words, loose, nearest, shape_of

MAX_DEPTH = 30
MAX_VALUES = 200_000  # Aliases can make a short text hold very many.
_ABSENT = object()


class Problem(Struct, frozen=True):
    """Lines and columns count from 1; columns count characters."""

    line: int
    column: int
    message: str
    severity: Literal["error", "warning"] = "error"
    length: int = 0


class Reading(Struct):
    """The values that could be read, by field name, and what stood in the way of the rest."""

    values: dict[str, Any] = {}
    problems: list[Problem] = []
    lines: dict[str, int] = {}

    def complain(self, key: str, message: str) -> None:
        """Add an error found later, at the line of a dotted key such as `steps.2.id`."""
        while key and key not in self.lines:
            key = key.rpartition(".")[0]
        self.problems.append(Problem(self.lines.get(key, 1), 1, message))

    def require_clean(self, path: Path) -> None:
        errors = [f"{path}:{p.line}: {p.message}" for p in self.problems if p.severity == "error"]
        if errors:
            raise StoneforgeError("INVALID_INPUT", "\n".join(errors[:20]))


class _TooLarge(Exception):
    pass


def read_yaml(text: str, struct: type[Struct]) -> Reading:
    reader = _Reader()
    try:
        if (node := _compose(text.removeprefix("\ufeff"), reader.tagged)) is not None:
            values = reader.read(node, shape_of(inspect.type_info(struct)), "")
            reader.result.values = values if isinstance(values, dict) else {}
    except _TooLarge as limit:
        return Reading(problems=[Problem(1, 1, f"the file has more than {limit}")])
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line, column = (mark.line, mark.column) if mark else (0, 0)
        rows = text.splitlines()
        message = f"not valid YAML: {error.problem} {error.context or ''}".strip()
        if line < len(rows) and "\t" in rows[line][: column + 1]:
            message = "not valid YAML: indent with spaces, not tabs"
        elif "\xa0" in "".join(rows[max(0, line - 1) : line + 1]):
            message += "; there is a no-break space on this line or the one above"
        return Reading(problems=[Problem(min(line + 1, len(rows) or 1), column + 1, message)])
    except (yaml.YAMLError, UnicodeError) as error:
        return Reading(problems=[Problem(1, 1, f"not valid YAML: {str(error).splitlines()[0]}")])
    reader.result.problems.sort(key=lambda problem: problem.line)
    return reader.result


def _compose(text: str, tagged: set[int]) -> yaml.Node | None:
    if len(text) > MAX_FILE_BYTES:
        raise _TooLarge(f"{MAX_FILE_BYTES:,} characters")
    depth = 0
    for count, event in enumerate(yaml.parse(text, yaml.CSafeLoader)):
        if count > MAX_VALUES:
            raise _TooLarge(f"{MAX_VALUES:,} values")
        # YAML drops a lone `!` without a word, which would turn a test command upside down.
        if (getattr(event, "tag", None) or "").startswith("!") and event.start_mark:
            tagged.add(event.start_mark.index)
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise _TooLarge(f"{MAX_DEPTH} levels of nesting")
    node: yaml.Node | None = yaml.compose(text, yaml.CSafeLoader)
    return node


class _Reader:
    def __init__(self) -> None:
        self.result = Reading()
        self.visited = 0
        self.tagged: set[int] = set()

    def report(self, node: yaml.Node, message: str, *, warning: bool = False) -> None:
        start, end = node.start_mark, node.end_mark
        length = end.column - start.column if start.line == end.line else 0
        severity: Literal["error", "warning"] = "warning" if warning else "error"
        problem = Problem(start.line + 1, start.column + 1, message, severity, length)
        self.result.problems.append(problem)

    def count(self) -> None:
        self.visited += 1
        if self.visited > MAX_VALUES:
            raise _TooLarge(f"{MAX_VALUES:,} values")

    def read(self, node: yaml.Node, shape: Shape, key: str) -> object:
        self.count()
        self.result.lines.setdefault(key, node.start_mark.line + 1)
        kind = shape.type
        sections = inspect.StructType | inspect.DictType
        if isinstance(node, yaml.MappingNode) and isinstance(kind, sections):
            return self.mapping(node, kind, key)
        if isinstance(node, yaml.SequenceNode) and isinstance(kind, inspect.CollectionType):
            item = shape_of(kind.item_type)
            items = [self.read(each, item, f"{key}.{n}") for n, each in enumerate(node.value)]
            if kind.max_length is not None and len(items) > kind.max_length:
                self.report(node, f"{key} has more than {kind.max_length} items")
            return _ABSENT if _ABSENT in items else items
        try:
            if node.start_mark.index in self.tagged:
                raise ValueError("starts with `!`; put it in quotes")
            return _scalar(node, shape)
        except ValueError as error:
            self.report(node, f"{key or 'the file'} {error}")
            return _ABSENT

    def pairs(
        self, node: yaml.MappingNode, depth: int = 0
    ) -> Iterator[tuple[yaml.Node, yaml.Node, bool]]:
        """Each key, its value, and whether it was inherited through `<<`. Own keys come first."""
        if depth > MAX_DEPTH:
            raise _TooLarge(f"{MAX_DEPTH} levels of nesting")
        self.count()
        for name, value in sorted(node.value, key=lambda pair: pair[0].tag.endswith(":merge")):
            if not name.tag.endswith(":merge"):
                yield name, value, depth > 0
                continue
            for base in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                if isinstance(base, yaml.MappingNode):
                    yield from self.pairs(base, depth + 1)
                else:
                    self.report(name, "<< must name a mapping")

    def mapping(
        self, node: yaml.MappingNode, kind: inspect.StructType | inspect.DictType, key: str
    ) -> dict[str, object]:
        fields = kind.fields if isinstance(kind, inspect.StructType) else ()
        known = {loose(field.name): field for field in fields}
        prefix = f"{key}." if key else ""
        values: dict[str, object] = {}
        seen: dict[str, int] = {}
        for label, value, inherited in self.pairs(node):
            if not isinstance(label, yaml.ScalarNode):
                self.report(label, "a key must be a plain word")
                continue
            if isinstance(kind, inspect.DictType):
                name, info = label.value, kind.value_type
            elif field := known.get(loose(label.value)):
                name, info = field.name, field.type
            else:
                self.unknown(label, kind, prefix)
                continue
            if name in seen:
                if not inherited:
                    self.report(label, f"{prefix}{name} is already set on line {seen[name]}")
                continue
            seen[name] = self.result.lines[prefix + name] = label.start_mark.line + 1
            if (found := self.read(value, shape_of(info), prefix + name)) is not _ABSENT:
                values[name] = found
        for field in fields:
            if field.required and field.name not in seen:
                self.report(node, f"{prefix}{field.name} is missing")
        return values

    def unknown(self, label: yaml.ScalarNode, kind: inspect.StructType, prefix: str) -> None:
        names = {field.name: field.name for field in kind.fields}
        for field in kind.fields:  # A key that lost its indentation.
            if isinstance(inner := shape_of(field.type).type, inspect.StructType):
                for each in inner.fields:
                    names.setdefault(each.name, f"{each.name} indented under {field.name}:")
        message = f"{prefix}{label.value} is not a known key"
        if guess := nearest(label.value.rpartition(".")[2], names):
            self.report(label, f"{message}; did you mean {names[guess]}?")
        elif prefix:
            self.report(label, f"{message}; use {', '.join(f.name for f in kind.fields)}")
        else:  # Another tool's section, or a place to keep anchors.
            self.report(label, f"{message} and is ignored", warning=True)


def _scalar(node: yaml.Node, shape: Shape) -> object:
    kind = shape.type
    section = isinstance(kind, inspect.StructType | inspect.DictType)
    listed = isinstance(kind, inspect.CollectionType)
    if not isinstance(node, yaml.ScalarNode):
        if section or listed:
            raise ValueError("must hold `key: value` lines" if section else "must be a list")
        raise ValueError("must be one value; put it in quotes if it is text")
    if not node.tag.endswith(":null"):
        return from_words(node.value, shape)
    if section or listed or shape.nullable:
        return None if shape.nullable else {} if section else []
    raise ValueError("needs a value")
