"""Making OpenCode ask us before it edits, runs or fetches anything."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from stoneforge.smithy.providers.rpc import Json
from stoneforge.smithy.providers.session import SessionSpec

ASKED = ("edit", "bash", "webfetch", "websearch")

_GATE = """\
#!/bin/sh
for allowed in "${{0%/*}}"/allowed-*; do
    printf %s "$2" | cmp -s - "$allowed" && rm "$allowed" && exec {shell} "$@"
done
echo "Not run, because nobody was asked about it. Begin it with a command, such as true." >&2
exit 126
"""


def session_rules(spec: SessionSpec, theirs: list[Json], denied: list[str]) -> list[Json]:
    """These come after the user's own, and the last match decides. What they deny stays denied."""

    def rules() -> Iterator[tuple[str, str, str]]:
        for name in ASKED:
            yield name, "*", "ask"
            for rule in theirs:
                if fnmatchcase(name, rule["permission"]):
                    yield name, rule["pattern"], "deny" if rule["action"] == "deny" else "ask"
        for path in denied:
            yield "external_directory", f"{path}/*", "deny"
            yield "read", f"{os.path.relpath(path, os.path.realpath(spec.cwd))}/*", "deny"
        # ACP carries no questions, nor a subagent's requests: either would wait for ever.
        for name in ("question", "task", *["edit"] * spec.read_only):
            yield name, "*", "deny"

    return [{"permission": name, "pattern": what, "action": how} for name, what, how in rules()]


class ShellGate:
    """A shell that runs only what was allowed.

    OpenCode asks about the commands in a line, so it would run a bare `> file` unasked.
    """

    def __init__(self, scratch: Path) -> None:
        self._folder = scratch / ".opencode"  # A guarded name, so that an edit in here asks.
        self._folder.mkdir()
        usual = os.environ.get("SHELL", "")
        real = usual if Path(usual).name in ("bash", "zsh") else shutil.which("bash") or "/bin/sh"
        self.program = self._folder / Path(real).name
        self.program.write_text(_GATE.format(shell=shlex.quote(real)), "utf-8")
        self.program.chmod(0o700)

    def allow_once(self, command: str) -> None:
        with tempfile.NamedTemporaryFile(prefix="allowed-", dir=self._folder, delete=False) as file:
            file.write(command.encode())
