"""The conditions of event triggers. They are parsed and walked, never run as code."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from stoneforge.core.errors import StoneforgeError

MAX_LENGTH = 500

Test = Callable[[Mapping[str, Any]], Any]

# Upstream's conditions are written as JavaScript.
_SPELLINGS = {"===": "==", "!==": "!=", "&&": " and ", "||": " or ", "!": " not ", "?.": "."}
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[=!]==?|&&|\|\||!|\?\.""")
_CONSTANTS = {"true": True, "false": False, "null": None, "undefined": None}
_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda part, whole: part in whole,
    ast.NotIn: lambda part, whole: part not in (whole or ()),
}
_METHODS: dict[str, Callable[[Any, Any], Any]] = {
    "includes": operator.contains,
    "startsWith": str.startswith,
    "endsWith": str.endswith,
}


def compile_condition(text: str) -> Test:
    """A function of a payload. A missing field is null, and a senseless comparison is false."""
    if len(text) > MAX_LENGTH:
        raise StoneforgeError("INVALID_INPUT", f"A condition has at most {MAX_LENGTH} characters.")
    source = _TOKEN.sub(lambda token: _SPELLINGS.get(token[0], _literal(token[0])), text)
    try:
        return _compiled(ast.parse(" ".join(source.splitlines()).strip(), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        why = error.msg if isinstance(error, SyntaxError) else str(error)
        raise StoneforgeError(
            "INVALID_INPUT",
            f"The condition {text!r} cannot be read: {why}. "
            "One that can: task.priority <= 2 and 'docs' in task.tags",
        ) from None


def _literal(token: str) -> str:
    """In a string, a backslash only makes the next character plain."""
    return repr(re.sub(r"\\(.)", r"\1", token[1:-1])) if token[0] in "'\"" else token


def _compiled(node: ast.expr) -> Test:
    match node:
        case ast.Constant(value=value):
            return lambda _: value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return lambda _: -number
        case ast.Name(id=name):
            return lambda payload: _CONSTANTS.get(name, payload.get(name))
        case (
            ast.Attribute(value=owner, attr=key)
            | ast.Subscript(value=owner, slice=ast.Constant(value=str() as key))
        ):
            whole = _compiled(owner)
            return lambda payload: _field(whole(payload), key)
        case ast.List(elts=elements) | ast.Tuple(elts=elements):
            items = [_compiled(each) for each in elements]
            return lambda payload: [item(payload) for item in items]
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            inner = _compiled(operand)
            return lambda payload: not inner(payload)
        case ast.BoolOp(op=joint, values=values):
            parts, join = list(map(_compiled, values)), all if isinstance(joint, ast.And) else any
            return lambda payload: join(part(payload) for part in parts)
        case ast.Compare(left=left, ops=[sign], comparators=[right]) if type(sign) in _COMPARISONS:
            return _applied(_COMPARISONS[type(sign)], left, right)
        case ast.Call(func=ast.Attribute(value=left, attr=name), args=[right], keywords=[]) if (
            name in _METHODS
        ):
            return _applied(_METHODS[name], left, right)
    raise ValueError(f"`{ast.unparse(node)}` is not allowed")


def _applied(function: Callable[[Any, Any], Any], left: ast.expr, right: ast.expr) -> Test:
    first, second = _compiled(left), _compiled(right)

    def test(payload: Mapping[str, Any]) -> bool:
        try:
            return bool(function(first(payload), second(payload)))
        except TypeError:
            return False

    return test


def _field(whole: object, key: str) -> object:
    if isinstance(whole, Mapping):
        return whole.get(key)
    return len(whole) if key == "length" and isinstance(whole, str | list | tuple) else None
