"""Turn an operation into a click command."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click
import msgspec
from click.core import ParameterSource
from msgspec import inspect

from stoneforge.cli.flags import current_flags, kebab, read_file
from stoneforge.cli.output import print_result
from stoneforge.cli.running import progress_line, run_with_context
from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.table import Operation, invoke
from stoneforge.quarry import entities
from stoneforge.quarry.shapes import Shape, choices_of, from_words, shape_of

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_STRUCTURED = inspect.DictType | inspect.StructType
_QUERY = "arg_query"
"""The one argument whose words need no quotes."""


class Words(click.ParamType):  # type: ignore[type-arg]
    """A value of a field, as it is typed."""

    def __init__(self, label: str, shape: Shape) -> None:
        self.label, self.shape = label, shape
        numeric = isinstance(shape.type, inspect.IntType | inspect.FloatType)
        self.name = "json" if isinstance(shape.type, _STRUCTURED) else "n" if numeric else "text"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            if isinstance(self.shape.type, _STRUCTURED):
                return msgspec.json.decode(value)
            return from_words(value, self.shape)
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            raise StoneforgeError("INVALID_JSON", f"{self.label}: {error}") from None
        except ValueError as error:
            raise StoneforgeError("INVALID_INPUT", f"{self.label} {error}.") from None

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        from stoneforge.cli.completing import complete_value

        noun = str(ctx.command.name).partition(" ")[0]
        return complete_value(noun, self.label, self.shape, incomplete)


class Positional(click.Argument):
    """An argument that may be left to its flag, and that has a line in the help."""

    def __init__(self, name: str, *, about: str, **settings: Any) -> None:
        super().__init__([name], required=False, **settings)
        self.about = about


def command_for(operation: Operation) -> click.Command:
    info = inspect.type_info(operation.params)
    assert isinstance(info, inspect.StructType)
    fields = {field.name: field for field in info.fields}
    params: list[click.Parameter] = [_argument(fields[name]) for name in operation.positional]
    params += [_option(field, operation) for field in info.fields]
    if operation.from_file:
        about = f"Read the {operation.from_file} from a file, or from standard input with -."
        params.append(click.Option(["--file", "-f"], type=click.Path(), help=about))

    def run(**typed: Any) -> None:
        raw = _given(operation, fields, typed)
        flags = current_flags()
        tabular = operation.workspace and not (flags.json or flags.quiet or operation.say)

        async def work(ctx: Context) -> tuple[Any, dict[str, str]]:
            result = await invoke(ctx, operation.name, raw)
            return result, await entities.names(ctx.quarry) if tabular else {}

        with progress_line() as progress:
            result, names = run_with_context(work, workspace=operation.workspace, progress=progress)
        print_result(result, flags, operation, names)
        if operation.failed and operation.failed(result):
            raise click.exceptions.Exit(1)

    return click.Command(operation.name, params=params, callback=run, help=operation.details)


def _given(
    operation: Operation, fields: dict[str, inspect.Field], typed: dict[str, Any]
) -> dict[str, Any]:
    ctx = click.get_current_context()
    raw: dict[str, Any] = {}
    for name, value in typed.items():
        if ctx.get_parameter_source(name) is not ParameterSource.COMMANDLINE or value in (None, ()):
            continue
        if name == "file" and operation.from_file:
            name, value = operation.from_file, read_file(value)
        field = fields[name.removeprefix("arg_")]
        if name == _QUERY:
            value = " ".join(value)
        elif isinstance(value, tuple):
            value = [*raw.pop(field.encode_name, ()), *value]
        if field.encode_name in raw:
            raise click.UsageError(f"The {_word(field)} is given twice.")
        raw[field.encode_name] = value
    for field in fields.values():
        if field.required and field.encode_name not in raw:
            positional = field.name in operation.positional
            what = _word(field).upper() if positional else f"--{_word(field)}"
            raise click.UsageError(f"Missing {what}.")
    return raw


def _word(field: inspect.Field) -> str:
    return kebab(field.encode_name).replace("_", "-")


def _item(shape: Shape) -> tuple[Shape, bool]:
    """The shape of one value, and whether there may be several."""
    if isinstance(shape.type, inspect.CollectionType):
        return shape_of(shape.type.item_type), True
    return shape, False


def _about(field: inspect.Field) -> str:
    shape = shape_of(field.type)
    item, several = _item(shape)
    notes = [" | ".join(map(str, choices))] if (choices := choices_of(item)) else []
    if several:
        notes.append("repeatable")
    if field.default and field.default is not msgspec.NODEFAULT:
        notes.append(f"default: {'on' if field.default is True else field.default}")
    return f"{shape.description} [{'; '.join(notes)}]" if notes else shape.description


def _argument(field: inspect.Field) -> click.Argument:
    item, several = _item(shape_of(field.type))
    name = _word(field).upper() + "..." * several
    return Positional(
        f"arg_{field.name}",
        about=_about(field),
        type=Words(_word(field), item),
        nargs=-1 if several or f"arg_{field.name}" == _QUERY else 1,
        metavar=name if field.required else f"[{name}]",
    )


def _option(field: inspect.Field, operation: Operation) -> click.Option:
    item, several = _item(shape_of(field.type))
    word = _word(field)
    others = operation.flags.get(field.name, "").split()
    about = _about(field)
    if isinstance(item.type, inspect.BoolType):
        flag = f"--{word}" if field.default is False else f"--{word}/--no-{word}"
        return click.Option([flag, *others, field.name], is_flag=True, default=None, help=about)
    return click.Option(
        [*others, f"--{word}", field.name],
        type=Words(word, item),
        multiple=several,
        hidden=field.name in operation.positional,
        help=f"{about} [required]" if field.required else about,
    )
