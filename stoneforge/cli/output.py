"""Print a result or an error: as JSON, as ids, or for a person."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any

import click
import msgspec

from stoneforge.cli.flags import Flags
from stoneforge.cli.text import clean, clean_line, table
from stoneforge.operations.paging import Page, Stored
from stoneforge.operations.table import Columns, Operation, to_builtins, to_json
from stoneforge.operations.wording import local_time

_TIME = r"\d{4}-\d\d-\d\dT[\d:.]{12}Z"
_VERBATIM = ("id", "title", "text")
_NOTHING: tuple[object, ...] = (None, "", [], {}, ())


def print_result(
    result: Any,
    flags: Flags,
    operation: Operation | None = None,
    names: Mapping[str, str] | None = None,
) -> None:
    """In a table, `names` stand in for the ids of entities."""
    data = result.items if isinstance(result, Page) else result
    listed = isinstance(data, list | tuple | Stored)
    if flags.json:
        print_json({"success": True, "data": data})
    elif flags.quiet:
        ids = [_id(each) for each in (data if listed else [data])]
        _echo("\n".join(filter(None, ids)))
    elif operation and operation.say and not flags.verbose:
        say = operation.say
        _echo(say.format(result) if isinstance(say, str) else say(result))
    elif listed and not data:
        _echo(operation.empty if operation else "None.")
    elif listed and not flags.verbose:
        heading, *rows = _rows(data, operation.columns if operation else (), names or {})
        click.secho(heading, bold=True)
        _echo("\n".join(rows))
    elif data is not None:
        records = to_builtins(data if listed else [data])
        _echo("\n\n".join("\n".join(_describe(each)) for each in records))
    if isinstance(result, Page) and len(data) < result.total:
        click.echo(f"Showing {len(data)} of {result.total}.", err=True)


def print_json(value: object, *, err: bool = False) -> None:
    encoded = msgspec.json.format(to_json(value), indent=2)
    on_terminal = (sys.stderr if err else sys.stdout).isatty()
    click.echo(clean(encoded.decode()) if on_terminal else encoded, err=err)


def print_error(message: str, exit_code: int, flags: Flags) -> None:
    if flags.json:
        print_json({"success": False, "error": clean(message), "exitCode": exit_code}, err=True)
    else:
        click.echo(f"{click.style('Error:', fg='red', bold=True)} {clean(message)}", err=True)


def _echo(text: str) -> None:
    if text.startswith("diff --git ") and sys.stdout.isatty():
        click.echo("\n".join(map(_coloured, clean(text).split("\n"))))
    elif text:
        click.echo(clean(text))


def _coloured(line: str) -> str:
    """A line of a diff."""
    if line.startswith(("diff --git ", "+++ ", "--- ")):
        return click.style(line, bold=True)
    colour = {"+": "green", "-": "red", "@": "cyan"}.get(line[:1])
    return click.style(line, fg=colour) if colour else line


def _id(item: object) -> str | None:
    if isinstance(item, str):
        return item
    item = getattr(item, "element", item)
    found = item.get("id") if isinstance(item, dict) else getattr(item, "id", None)
    return found if isinstance(found, str) else None


def _rows(items: Sequence[Any], columns: Columns, names: Mapping[str, str]) -> list[str]:
    if not columns:
        return _plain_rows(to_builtins(items))
    if not isinstance(columns, Mapping):
        columns = {path.rpartition(".")[2].replace("_", " "): path for path in columns}
    getters: list[Callable[[Any], object]] = [
        attrgetter(each) if isinstance(each, str) else each for each in columns.values()
    ]
    values = {heading: list(map(get, items)) for heading, get in zip(columns, getters, strict=True)}
    return _table(values, names)


def _named(value: object, names: Mapping[str, str]) -> object:
    if isinstance(value, list | tuple):
        return [_named(each, names) for each in value]
    if isinstance(value, str) and names:
        timed = len(value) == 24 and re.fullmatch(_TIME, value)
        return local_time(value) if timed else names.get(value, value)
    return value


def _plain_rows(items: list[Any]) -> list[str]:
    if not all(isinstance(item, dict) for item in items):
        return _table({"value": items}, {})
    keys = {key: None for item in items for key, value in item.items() if not _nested(value)}
    return _table({_label(key): [item.get(key) for item in items] for key in keys}, {})


def _table(values: Mapping[str, list[Any]], names: Mapping[str, str]) -> list[str]:
    columns = [
        [heading.upper(), *_cells(column, {} if heading in _VERBATIM else names)]
        for heading, column in values.items()
    ]
    used = [column for column in columns if any(column[1:])] or columns
    return table(list(zip(*used, strict=True)), _room())


def _cells(column: list[Any], names: Mapping[str, str]) -> list[str]:
    # Most columns of a long list hold the same few objects again and again.
    distinct = {id(value): value for value in column}
    worded = {key: _cell(_named(value, names)) for key, value in distinct.items()}
    return [worded[id(value)] for value in column]


def _room() -> int | None:
    import shutil  # It brings three compression libraries with it.

    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def _cell(value: object) -> str:
    if isinstance(value, str):
        return clean_line(value)
    if value is None or value is msgspec.UNSET:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(map(_cell, value))
    if isinstance(value, dict | msgspec.Struct):
        return clean_line(to_json(value).decode())
    return clean_line(f"{value:.10g}" if isinstance(value, float) else str(value))


def _nested(value: object) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(map(_nested, value)))


def _label(key: str) -> str:
    return clean_line(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", key).lower())


def _describe(record: object) -> Iterator[str]:
    """One `key  value` line for each field that has a value, with what is nested indented."""
    if not isinstance(record, dict):
        yield record if isinstance(record, str) else _cell(record)
        return
    fields = {_label(key): value for key, value in record.items() if value not in _NOTHING}
    room = max(map(len, fields), default=0)
    for label, value in fields.items():
        if isinstance(value, dict):
            inner = list(_describe(value))
        elif _nested(value):
            inner = _plain_rows(value)
        elif isinstance(value, str) and "\n" in value:
            inner = value.splitlines()
        else:
            yield f"{label:{room}}  {_cell(value)}"
            continue
        yield label
        yield from (f"  {line}" for line in inner)
