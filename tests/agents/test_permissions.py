"""Which shell lines `agents.allowed_bash_commands` covers."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stoneforge.smithy.providers.permissions import is_listed

LISTED = ["git add", "git commit", "ls", " "]


@pytest.mark.parametrize(
    "line",
    [
        "ls",
        "ls  -l | ls",
        "git add -A && git commit -m 'a; $b > c'",
        'git commit -m "It\'s (done)"',
    ],
)
def test_a_line_of_listed_commands_is_covered(line):
    assert is_listed(line, LISTED)


@pytest.mark.parametrize(
    "line",
    [
        *["", "lsof", "git", "git push", "X=1 ls", "cd .. && ls", "ls; rm a", "ls & rm a"],
        *["ls\nrm a", "ls > a", "ls $(rm a)", 'ls "`rm a`"', "ls \\'; rm a; ls \\'", "ls''x"],
        "ls # '\nrm a # '",
    ],
)
def test_anything_more_asks(line):
    assert not is_listed(line, LISTED)


@settings(max_examples=300)
@given(st.lists(st.sampled_from(["true", " ", "other", *"'\";&|\n\\$`#()"]), max_size=9))
def test_the_shell_runs_nothing_else_in_a_covered_line(pieces):
    line = "true " + "".join(pieces)
    if is_listed(line, ["true"]):
        ran = subprocess.run(
            ["sh", "-c", f"other() {{ echo ran >&2; }}\n{line}"], capture_output=True
        )
        assert b"ran\n" not in ran.stderr
