"""From a function step and its variables to a program. A value is never parsed as code."""

import ast
import re
import shutil
import sys
from collections.abc import Mapping

from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.playbooks.rules import PLACE, Value, as_text
from stoneforge.quarry.workflows import FunctionStep

Values = Mapping[str, Value]

_SHELL_TEXT = re.compile(
    r"""(?P<intro><<-?[ \t]*(?P<literal>['"\\]?)(?P<end>[A-Za-z_]\w*)['"]?[^\n]*\n)
            (?P<document>.*?^\t*(?P=end)$)
        | (?<!\S)\#[^\n]* | '[^']*' | "(?:\\.|[^"\\])*" | \\. | \{\{[\w\s]*\}\}""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_MARK = re.compile(r"__sf_(\w+?)_fs__")


def source_of(step: FunctionStep) -> tuple[str, str]:
    """The language and the text that would run."""
    if step.runtime == "shell" or not step.code:
        return "shell", step.command or step.code or ""
    return step.runtime, step.code


def environment(values: Values) -> dict[str, str]:
    return {f"SF_VAR_{name}": as_text(value) for name, value in values.items()}


def program(step: FunctionStep, values: Values) -> tuple[tuple[str, ...], str]:
    """The command line, and its standard input. It needs `environment`."""
    language, text = source_of(step)
    text = text.replace("\r\n", "\n")
    if language == "shell":
        return ("sh", "-ec", _shell(text, values)), ""
    if language == "python":
        return (shutil.which("python3") or sys.executable, "-u", "-"), _python(text, values)
    raise StoneforgeError(
        "INVALID_INPUT", f"Step {step.id} is {language}; only shell and python steps can run."
    )


def _shell(text: str, values: Values) -> str:
    """Each place becomes a reference to the environment, which the shell does not parse again."""

    def filled(part: str, form: str) -> str:
        def reference(place: re.Match[str]) -> str:
            value = values.get(place[1])
            if isinstance(value, int | float):
                return as_text(value)
            return place[0] if value is None else form.replace("NAME", f"SF_VAR_{place[1]}")

        return PLACE.sub(reference, part)

    # One word both inside and outside double quotes, which nest in ways that we cannot follow.
    word = '${NAME+"$NAME"}'

    def converted(part: re.Match[str]) -> str:
        if part["document"] is None:
            return filled(part[0], f"'{word}'" if part[0][0] == "'" else word)
        document = filled(part["document"], "${NAME}")
        if part["literal"] and document != filled(part["document"], ""):
            raise StoneforgeError(
                "INVALID_INPUT",
                f"No variable is filled in under a quoted <<'{part['end']}'. Drop the quotes.",
            )
        return f"<{_shell(part['intro'][1:], values)}{document}"

    return _SHELL_TEXT.sub(converted, text)


def _python(text: str, values: Values) -> str:
    """Each place becomes a constant, or a part of the string that it stands in."""
    marked = PLACE.sub(lambda at: f"__sf_{at[1]}_fs__" if at[1] in values else at[0], text)
    if marked == text:
        return text

    class Filling(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.AST:
            mark = _MARK.fullmatch(node.id)
            return ast.Constant(values[mark[1]]) if mark and mark[1] in values else node

        def visit_Constant(self, node: ast.Constant) -> ast.AST:
            if not isinstance(node.value, str):
                return node
            return ast.Constant(_MARK.sub(lambda at: as_text(values.get(at[1])), node.value))

    try:
        return ast.unparse(Filling().visit(ast.parse(marked)))
    except (SyntaxError, ValueError, RecursionError) as error:
        raise StoneforgeError("INVALID_INPUT", f"The step is not valid Python: {error}") from None
