"""The table of operations, and the one way in which every adapter calls them.

An operation `noun.verb` lives in `store/` or `team/`, in `noun.py` or `noun_<anything>.py`, so that
finding it imports little else.
"""

import importlib
import os
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple, TypeVar, get_type_hints

import msgspec
from msgspec import Struct

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.roles import HUMAN, Role
from stoneforge.quarry.shapes import loose, nearest

Function = TypeVar("Function", bound=Callable[[Context, Any], Awaitable[Any]])
Columns = Sequence[str] | Mapping[str, str | Callable[[Any], object]]


class Params(Struct, frozen=True, rename="camel"):
    """Base of an operation's parameters; by itself, those of one that takes none."""


class Result(Struct, frozen=True, rename="camel"):
    """Base of a result that is not an element."""


class Operation(NamedTuple):
    name: str
    function: Callable[[Context, Any], Awaitable[Any]]
    roles: Set[Role]
    tools: Set[Role]
    workspace: bool
    positional: Sequence[str]
    flags: Mapping[str, str]
    from_file: str | None
    columns: Columns
    say: str | Callable[[Any], str] | None
    empty: str
    failed: Callable[[Any], bool] | None

    @property
    def details(self) -> str:
        return "\n".join(
            line.strip() for line in (self.function.__doc__ or "").splitlines()
        ).strip()

    @property
    def description(self) -> str:
        return self.details.partition("\n")[0]

    @property
    def params(self) -> type[Struct]:
        hints = get_type_hints(self.function)
        params: type[Struct] = hints[self.function.__code__.co_varnames[1]]
        return params


_table: dict[str, Operation] = {}


def operation(
    name: str,
    *,
    roles: Set[Role] = HUMAN,
    tools: Set[Role] = frozenset(),
    workspace: bool = True,
    positional: Sequence[str] = (),
    flags: Mapping[str, str] | None = None,
    from_file: str | None = None,
    columns: Columns = (),
    say: str | Callable[[Any], str] | None = None,
    empty: str = "None.",
    failed: Callable[[Any], bool] | None = None,
) -> Callable[[Function], Function]:
    """Declare a verb. The first line of its docstring is its description.

    `roles` may call it, and `tools` are those of them who are offered it as an agent tool. With
    `workspace=False` it also runs where there is no workspace yet.

    The rest shape the command line, and name fields in snake case. `flags` gives a field further
    spellings ("-p --prio"). `from_file` adds `--file` to fill a text field; it is no parameter, as
    an agent's tool must not read files with our rights. `columns` of a list are attribute paths, or
    headings mapped to a path or a function. `say` words the result: a function, or a template such
    as "Closed {0.id}". `empty` is said of an empty list. A result that has `failed` exits with 1.
    """

    def declare(function: Function) -> Function:
        assert name not in _table, f"{name} is declared twice"
        _table[name] = Operation(
            *(name, function, roles, tools & roles, workspace, positional, flags or {}),
            *(from_file, columns, say, empty, failed),
        )
        return function

    return declare


def _modules() -> Iterator[tuple[str, str]]:
    """Each module's noun and import name; the store's come first, as they are the lighter."""
    for area in ("store", "team"):
        for file in sorted(os.listdir(os.path.join(os.path.dirname(__file__), area))):
            if file.endswith(".py") and not file.startswith("_"):
                yield file[:-3].partition("_")[0], f"stoneforge.operations.{area}.{file[:-3]}"


def nouns() -> set[str]:
    return {noun for noun, _ in _modules()}


def find_operation(name: str) -> Operation | None:
    if name not in _table:
        for noun, module in _modules():
            if noun == name.partition(".")[0] and name not in _table:
                importlib.import_module(module)
    return _table.get(name)


def all_operations(noun: str | None = None) -> list[Operation]:
    """Every operation, or those of one noun, by name. This imports their modules."""
    for each, module in _modules():
        if noun in (None, each):
            importlib.import_module(module)
    return [_table[name] for name in sorted(_table) if noun in (None, name.partition(".")[0])]


async def invoke(ctx: Context, name: str, raw_params: object = None) -> Any:
    """Check the caller's role and the parameters, then run the operation."""
    found = find_operation(name)
    if found is None:
        raise StoneforgeError("NOT_FOUND", f"There is no operation {name!r}.")
    if ctx.caller.role not in found.roles:
        raise ctx.refusal(f"use `{name.replace('.', ' ')}`")
    return await found.function(ctx, _validated(found, raw_params))


def _validated(found: Operation, raw: object) -> Struct:
    params = found.params
    raw = {} if raw is None or raw == [] else raw  # Lua sends an empty table as a list.
    if not isinstance(raw, Mapping):
        raise StoneforgeError("INVALID_INPUT", f"{found.name} takes one object of parameters.")
    names = {loose(name): name for name in params.__struct_encode_fields__}
    for key in raw:
        if loose(key) not in names:
            guess = nearest(key, names.values())
            hint = f"Did you mean {guess}?" if guess else f"It takes: {', '.join(names.values())}."
            hint = hint if names else "It takes none."
            raise StoneforgeError("INVALID_INPUT", f"{found.name} has no parameter {key!r}. {hint}")
    given = {names[loose(key)]: value for key, value in raw.items() if value is not None}
    try:
        msgspec.json.encode(given)
        return msgspec.convert(given, params, strict=False)
    except UnicodeEncodeError:
        raise StoneforgeError("INVALID_INPUT", "The text is not valid UTF-8.") from None
    except RecursionError:
        raise StoneforgeError("INVALID_INPUT", "The parameters are nested too deeply.") from None
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$.")
        message = f"{place.rstrip('`') or found.name}: {cause}"
        raise StoneforgeError("INVALID_INPUT", message) from None


def to_json(result: object) -> bytes:
    """A result is made of structs, paths, plain values and objects with an `as_json` method."""
    return msgspec.json.encode(result, enc_hook=_encodable)


def _encodable(value: Any) -> object:
    return value.as_json() if hasattr(value, "as_json") else os.fspath(value)


def to_builtins(result: object) -> Any:
    """A result as plain dictionaries and lists, with the keys that its JSON has."""
    return msgspec.json.decode(to_json(result))
