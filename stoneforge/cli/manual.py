"""Rewrite the generated parts of the manual: `python -m stoneforge.cli.manual`, in the checkout."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import click
from msgspec import inspect

from stoneforge.cli import catalogue
from stoneforge.cli.derive import Positional
from stoneforge.cli.flags import GLOBAL_FLAGS
from stoneforge.operations.roles import AGENTS
from stoneforge.operations.table import find_operation, to_json
from stoneforge.operations.tools import tools_for
from stoneforge.quarry.config.keys import Key, all_keys
from stoneforge.quarry.shapes import choices_of

MARK = "<!-- What follows is written by `python -m stoneforge.cli.manual`. -->"
_KINDS = {inspect.BoolType: "true, false", inspect.IntType: "integer", inspect.FloatType: "number"}


def _table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [headings, ("---",) * len(headings), *rows]
    return "\n".join(f"| {' | '.join(c.replace('|', '/') for c in line)} |" for line in lines)


def _code(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def _command(name: str, command: click.Command) -> Iterator[str]:
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    context = click.Context(command)
    yield f"### {' '.join(['sf', name, *(each.make_metavar(context) for each in arguments)])}"
    about = " ".join((command.help or "").replace("\b", "").split())
    operation = find_operation(name.replace(" ", "."))
    if operation and (agents := sorted(operation.roles & AGENTS)):
        about += f" Open to {'agents' if len(agents) == len(AGENTS) else ' and '.join(agents)}."
    yield about
    lines = [
        f"- `{str(each.metavar).strip('[]')}`: {each.about}"
        for each in arguments
        if isinstance(each, Positional) and each.about
    ] + [
        f"- {_code([*each.opts, *each.secondary_opts])}: {each.help or ''}".rstrip()
        for each in command.params
        if isinstance(each, click.Option) and not each.hidden
    ]
    if lines:
        yield "\n".join(lines)


def commands() -> Iterator[str]:
    yield "## Global flags"
    yield _table(("Flag", "Meaning"), [(_code(names), about) for names, _, about in GLOBAL_FLAGS])
    yield "## Aliases"
    meanings = sorted(set(catalogue.ALIASES.values()))
    aliases = catalogue.ALIASES.items()
    rows = [(_code(a for a, m in aliases if m == each), f"`{each}`") for each in meanings]
    yield _table(("Alias", "Command"), rows)
    verbs = ", ".join(f"`{alias}` for `{verb}`" for alias, verb in catalogue.VERB_ALIASES.items())
    yield f"After a noun that has no such verb of its own: {verbs}."
    yield "## Agent tools"
    tools = [(role, _code(tool.name for tool in tools_for(role))) for role in sorted(AGENTS)]
    yield _table(("Role", "Tools"), tools)
    yield "## Commands"
    for noun in catalogue.first_words():
        for name in (noun, *(f"{noun} {verb}" for verb in catalogue.verbs_of(noun))):
            if command := catalogue.find_command(name):
                yield from _command(name, command)


def _kind(key: Key) -> str:
    if choices := choices_of(key.shape):
        return ", ".join(choices)
    if "duration" in key.shape.extra:
        return "duration"
    if isinstance(key.shape.type, inspect.CollectionType):
        return "list"
    return _KINDS.get(type(key.shape.type), "text")


def _default(key: Key) -> str:
    value = key.as_written(key.default)
    if value is None or value == []:
        return ""
    return f"`{value if isinstance(value, str) else to_json(value).decode()}`"


def keys() -> Iterator[str]:
    settings = [key for key in all_keys() if not key.is_section]
    used = [key for key in settings if "unused" not in key.shape.extra]
    yield "## Keys"
    rows = [(f"`{key.name}`", _kind(key), _default(key), key.shape.description) for key in used]
    yield _table(("Key", "Value", "Default", "Meaning"), rows)
    unused = _code(key.name for key in settings if key not in used)
    yield f"These keys of upstream's are accepted, and have no effect: {unused}."


PAGES: dict[str, Callable[[], Iterator[str]]] = {"cli.md": commands, "configuration.md": keys}


def current(page: Path) -> str:
    """The page's own text, followed by what the code says today."""
    written = page.read_text(encoding="utf-8").partition(MARK)[0]
    return written + "\n\n".join([MARK, *PAGES[page.name]()]) + "\n"


if __name__ == "__main__":
    for name in PAGES:
        path = Path("docs", name)
        path.write_text(current(path), encoding="utf-8", newline="\n")
