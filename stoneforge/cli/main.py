"""The `sf` command: run what the words name, and report any error in one way.

Nothing is imported up here, so that `main` can hold the garbage collector off while it loads.
"""

import gc
import io
import os
import sys


def run(args: list[str]) -> int:
    """Run one command line and return its exit code."""
    import click

    from stoneforge.cli.flags import Flags
    from stoneforge.cli.output import print_error
    from stoneforge.cli.routing import root_command
    from stoneforge.core.errors import StoneforgeError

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
        message, code = error.format_message().replace("\n\t", " "), error.exit_code
        if message.startswith("Got unexpected extra"):
            message += ". Text with spaces needs quotes."
        if isinstance(error, click.UsageError) and error.ctx:
            message += "" if message.endswith((".", "?", ")")) else "."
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
    # Imports make no garbage, and what is left at exit needs no collecting. Searching for it would
    # be a sixth of a short command's time.
    gc.disable()
    from stoneforge.cli.routing import root_command

    gc.freeze()
    gc.enable()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe on Windows cannot take every character.
        sys.stdout.reconfigure(errors="backslashreplace")
    if "_SF_COMPLETE" in os.environ:
        root_command().main(prog_name="sf")
    code = run(sys.argv[1:])
    gc.freeze()
    sys.exit(code)
