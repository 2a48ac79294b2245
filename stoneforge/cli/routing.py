"""From the words on a command line to the command that they name, and the help along the way."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from stoneforge.cli import catalogue
from stoneforge.cli.catalogue import ALIASES, DEFAULT_VERBS, VERB_ALIASES
from stoneforge.cli.derive import Positional
from stoneforge.cli.flags import first_word, kebab, with_global_flags
from stoneforge.cli.topics import PURPOSES, SECTIONS, VERB_SECTIONS
from stoneforge.core.ids import is_id
from stoneforge.quarry.shapes import nearest

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

ABOUT = """Run a team of AI coding agents: tasks, worktrees and a tested merge queue.

Try `sf demo`, or `sf run "what to do"` in your own repository."""


class Verb(click.Command):
    """A command as it was reached, with its arguments and any verbs below it in its help."""

    def __init__(self, name: str, command: click.Command) -> None:
        super().__init__(
            name,
            context_settings=command.context_settings,
            callback=command.callback,
            params=list(command.params),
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
        verbs = self.verbs()
        room = max(map(len, verbs), default=0)
        left = {verb: catalogue.summary(f"{self.name} {verb}") for verb in verbs}
        sections = VERB_SECTIONS.get(str(self.name), {})
        for title, words in (*sections.items(), ("Commands", " ".join(verbs))):
            rows = [(verb.ljust(room), left.pop(verb)) for verb in words.split() if verb in left]
            _section(formatter, title, rows)

    def format_arguments(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Arguments are listed by `format_options`."""

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        return _offered(dict.fromkeys(self.verbs(), ""), incomplete) + super().shell_complete(
            ctx, incomplete
        )


class Noun(Verb):
    """A word that does nothing until a verb follows it."""

    def __init__(self, name: str) -> None:
        settings = {"allow_extra_args": True}
        super().__init__(name, click.Command(name, settings, help=PURPOSES.get(name)))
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
            typed = kebab(rest[at])
            for word in filter(None, (typed, VERB_ALIASES.get(typed))):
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
        return _offered(PURPOSES, incomplete) + click.Command.shell_complete(self, ctx, incomplete)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        room, known = max(map(len, PURPOSES)), catalogue.first_words()
        for title, words in SECTIONS.items():
            rows = [(word.ljust(room), purpose) for word, purpose in words.items() if word in known]
            _section(formatter, title, rows)
        click.Command.format_options(self, ctx, formatter)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Commands are listed by `format_options`."""


def _offered(words: dict[str, str], incomplete: str) -> list[CompletionItem]:
    from click.shell_completion import CompletionItem

    found = sorted(word for word in words if word.startswith(incomplete))
    return [CompletionItem(word, help=words[word] or None) for word in found]


def _section(formatter: click.HelpFormatter, title: str, rows: list[tuple[str, str]]) -> None:
    if rows:
        with formatter.section(title):
            formatter.write_dl(rows)


def _unknown(ctx: click.Context, before: str, word: str, known: list[str]) -> click.UsageError:
    guess = f"show {word}" if is_id(word) and "show" in known else nearest(word, known)
    guesses = (not before and catalogue.with_verb(word)) or ([before + guess] if guess else [])
    hint = f" Did you mean {' or '.join(f'`sf {each}`' for each in guesses)}?" if guesses else ""
    return click.UsageError(f"There is no command `sf {before}{word}`.{hint}", ctx)


def root_command() -> click.Command:
    root = Root(
        "sf",
        help=ABOUT,
        epilog="`sf COMMAND --help` says more. Options go anywhere on the line.",
        context_settings={
            "help_option_names": ["-h", "--help"],
            "token_normalize_func": kebab,
            "max_content_width": 100,
        },
    )
    click.version_option(None, "-V", "--version", package_name="stoneforge-lsp")(root)
    return with_global_flags(root, hidden=False)
