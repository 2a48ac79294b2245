"""The `sf` command: find what the words name, run it, and report any error in one way."""

import copy
import gc
import os
import sys
from collections.abc import Sequence

import click
from click.shell_completion import CompletionItem

from stoneforge.cli import catalogue
from stoneforge.cli.catalogue import ALIASES, DEFAULT_VERBS
from stoneforge.cli.derive import Positional
from stoneforge.cli.flags import Flags, first_word, kebab, with_global_flags
from stoneforge.cli.output import print_error
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.shapes import nearest

ABOUT = """Run a team of AI coding agents: tasks, worktrees and a tested merge queue.

Try `sf demo`, or `sf run "what to do"` in your own repository."""
SECTIONS = {
    "Run the team": "run status serve daemon queue trust demo agent pool metrics",
    "Plan the work": "init task plan dependency show list search update delete history",
    "Write and talk": "inbox message channel document docs library workflow playbook",
}


class Verb(click.Command):
    """A command as it was reached, with its arguments and any verbs below it in its help."""

    def __init__(self, name: str, command: click.Command) -> None:
        super().__init__(
            name,
            context_settings=command.context_settings,
            callback=command.callback,
            params=copy.copy(command.params),
            help=command.help,
            epilog=command.epilog,
        )
        with_global_flags(self)

    def verbs(self) -> list[str]:
        return [] if " " in str(self.name) else catalogue.verbs_of(str(self.name))

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        arguments = [each for each in self.params if isinstance(each, Positional)]
        _section(formatter, "Arguments", [(str(a.metavar).strip("[]"), a.about) for a in arguments])
        if self.callback:
            click.Command.format_options(self, ctx, formatter)
        rows = [(verb, catalogue.summary(f"{self.name} {verb}")) for verb in self.verbs()]
        _section(formatter, "Commands", rows)

    def format_arguments(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Arguments are listed by `format_options`."""

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        verbs = [CompletionItem(verb) for verb in self.verbs() if verb.startswith(incomplete)]
        return verbs + super().shell_complete(ctx, incomplete)


class Noun(Verb):
    """A word that does nothing until a verb follows it."""

    def __init__(self, name: str) -> None:
        super().__init__(name, click.Command(name, context_settings={"allow_extra_args": True}))
        self.options_metavar = "COMMAND [ARGS]..."

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if (at := first_word(args)) is not None and not ctx.resilient_parsing:
            raise _unknown(ctx, f"{self.name} ", args[at], self.verbs())
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        click.echo(ctx.get_help())


class Root(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, rest = ALIASES.get(args[0], args[0]), args[1:]
        if (at := first_word(rest)) is not None:
            word = kebab(rest[at])
            pair = ALIASES.get(f"{args[0]} {word}") or ALIASES.get(f"{name} {word}")
            longer, *flags = (pair or f"{name} {word}").replace(" --", "\0--").split("\0")
            if (pair or " " not in name) and (command := catalogue.find_command(longer)):
                return longer, Verb(longer, command), [*flags, *rest[:at], *rest[at + 1 :]]
        command = catalogue.find_command(name)
        if name in DEFAULT_VERBS:
            command = catalogue.find_command(f"{name} {DEFAULT_VERBS[name]}")
        if command:
            return name, Verb(name, command), rest
        if name in catalogue.first_words():
            return name, Noun(name), rest
        if ctx.resilient_parsing:
            return None, None, rest
        raise _unknown(ctx, "", args[0], [*catalogue.first_words(), *ALIASES])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        words = [word for word in catalogue.first_words() if word.startswith(incomplete)]
        return [*map(CompletionItem, words), *click.Command.shell_complete(self, ctx, incomplete)]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        left = catalogue.first_words()
        for title, words in (*SECTIONS.items(), ("Keep house", " ".join(left))):
            names = [word for word in words.split() if word in left]
            left = [word for word in left if word not in names]
            _section(formatter, title, [(name, catalogue.summary(name)) for name in names])


def _section(formatter: click.HelpFormatter, title: str, rows: list[tuple[str, str]]) -> None:
    if rows:
        with formatter.section(title):
            formatter.write_dl(rows)


def _unknown(ctx: click.Context, before: str, word: str, known: list[str]) -> click.UsageError:
    guess = nearest(word, known)
    hint = f" Did you mean `sf {before}{guess}`?" if guess else ""
    return click.UsageError(f"There is no command `sf {before}{word}`.{hint}", ctx)


def root_command() -> click.Command:
    root = Root(
        "sf",
        help=ABOUT,
        context_settings={
            "help_option_names": ["-h", "--help"],
            "token_normalize_func": kebab,
            "max_content_width": 100,
        },
    )
    click.version_option(None, "-V", "--version", package_name="stoneforge-lsp")(root)
    return with_global_flags(root, hidden=False)


def run(args: Sequence[str]) -> int:
    """Run one command line and return its exit code."""
    args = list(args) or ["--help"]
    if args[0] in ("help", "version"):
        args = [*args[1:], f"--{args[0]}"]
    flags = Flags()
    try:
        code = root_command().main(
            args, "sf", standalone_mode=False, obj=flags, windows_expand_args=False
        )
        return code if isinstance(code, int) else 0
    except click.Abort:
        return 130
    except click.ClickException as error:
        message, code = error.format_message(), error.exit_code
        if isinstance(error, click.UsageError) and error.ctx:
            message += f" See `{error.ctx.command_path} --help`."
    except StoneforgeError as error:
        message, code = str(error), error.exit_code
    except OSError as error:
        message, code = str(error), 1
    except Exception as error:
        if flags.verbose:
            raise
        message, code = f"Internal error: {error!r}. Run it again with -v for the details.", 1
    flags.json |= "--json" in args  # A line that failed to parse never reached that flag.
    print_error(message, code, flags)
    return code


def main() -> None:
    # Nothing that the imports made is garbage; not searching it again shortens every command.
    gc.freeze()
    if "_SF_COMPLETE" in os.environ:
        root_command().main(prog_name="sf")
    sys.exit(run(sys.argv[1:]))
