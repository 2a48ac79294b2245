"""The flags that every command takes, anywhere on the line."""

import re
from pathlib import Path
from typing import Any

import click
from msgspec import Struct

from stoneforge.core.errors import StoneforgeError
from stoneforge.core.rules import MAX_CONTENT_BYTES
from stoneforge.operations.context import Options


class Flags(Struct):
    json: bool = False
    quiet: bool = False
    verbose: bool = False
    actor: str | None = None
    db: str | None = None
    provider: str | None = None
    sign_key: str | None = None
    sign_key_file: str | None = None

    def options(self, path: Path | None = None) -> Options:
        overrides = {"provider": self.provider} if self.provider else {}
        key = read_file(self.sign_key_file).strip() if self.sign_key_file else self.sign_key
        return Options(path, self.actor, overrides, key, self.db)


# Each flag's spellings, the name of its value if it takes one, and its help.
GLOBAL_FLAGS = [
    (("--json",), None, "Print JSON."),
    (("--quiet", "-q"), None, "Print ids only."),
    (("--verbose", "-v"), None, "Print every field, and the cause of an internal error."),
    (("--actor", "--from"), "NAME", "Act as this entity."),
    (("--provider",), "NAME", "Agent provider, in place of the configured one."),
    (("--db",), "PATH", "Upstream's database to read from. It is never written."),
    (("--sign-key",), "KEY", "Private key to sign writes with."),
    (("--sign-key-file",), "PATH", "File that holds that key."),
]


def current_flags() -> Flags:
    return click.get_current_context().ensure_object(Flags)


def with_global_flags(command: click.Command, *, hidden: bool = True) -> click.Command:
    """Add the global flags, but for any whose spelling the command uses for itself."""
    taken = {spelling for param in command.params for spelling in param.opts}
    for spellings, metavar, about in GLOBAL_FLAGS:
        if free := [each for each in spellings if each not in taken]:
            option = click.Option(
                [*free, "global_" + spellings[0][2:].replace("-", "_")],
                is_flag=metavar is None,
                metavar=metavar,
                help=about,
                hidden=hidden,
                expose_value=False,
                callback=_remember,
            )
            command.params.append(option)
    return command


def _remember(ctx: click.Context, param: click.Parameter, value: Any) -> None:
    if value and param.name:
        setattr(ctx.ensure_object(Flags), param.name.removeprefix("global_"), value)


def first_word(args: list[str]) -> int | None:
    """The place of the first argument that is not a global flag or its value."""
    widths = {each: 2 if metavar else 1 for names, metavar, _ in GLOBAL_FLAGS for each in names}
    at = 0
    while at < len(args):
        name, equals, _ = args[at].partition("=")
        if kebab(name) not in widths:
            return None if name.startswith("-") else at
        at += 1 if equals else widths[kebab(name)]
    return None


def kebab(name: str) -> str:
    return re.sub(r"(?<=[a-z])[A-Z]", lambda found: f"-{found[0].lower()}", name)


def read_file(path: str) -> str:
    """The text of a file named on the command line, where `-` is standard input."""
    try:
        with click.open_file(path, encoding="utf-8-sig") as stream:
            text = str(stream.read(MAX_CONTENT_BYTES + 1))
    except UnicodeDecodeError:
        message = f"{path} is not UTF-8 text; save it with that encoding."
        raise StoneforgeError("INVALID_INPUT", message) from None
    except OSError as error:
        code = "NOT_FOUND" if isinstance(error, FileNotFoundError) else "INVALID_INPUT"
        raise StoneforgeError(code, f"Cannot read {path}: {error.strerror}.") from None
    if len(text) > MAX_CONTENT_BYTES:
        raise StoneforgeError("INVALID_INPUT", f"{path} is over the limit of 10 MiB.")
    return text
