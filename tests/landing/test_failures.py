import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stoneforge.smithy.landing.failures import places_in
from tests.support.repos import write_files

FILES = ["src/sum.test.js", "pkg/sum/sum_test.go", "src/lib.rs", "my src/a.c", "src/a.ts"]

JEST = """\
\x1b[1m FAIL \x1b[0m src/sum.test.js
  ● sums › adds two numbers

    expect(received).toBe(expected) // Object.is equality

    > 4 |   expect(sum(1, 2)).toBe(4);

      at Object.toBe (src/sum.test.js:4:21)
      at run (node_modules/jest-circus/build/run.js:316:40)
"""
GO = "--- FAIL: TestSum (0.00s)\r\n    sum_test.go:9: got 3, want 4\r\nFAIL\r\n"
CARGO_BUILD = """\
warning: unused variable: `y`
 --> src/lib.rs:1:9
error[E0308]: mismatched types
 --> src/lib.rs:2:5
"""
CARGO_TEST = "thread 'tests::adds' (7) panicked at src/lib.rs:8:9:\nassertion failed: sum == 4\n"
COMPILER = "./my src/a.c:1:2: warning: unused\n./my src/a.c:3:5: error: expected ';'\n"
TYPESCRIPT = "src\\a.ts(7,3): error TS2322: Type 'string' is not a number.\n"


@pytest.mark.parametrize(
    ("output", "place"),
    [
        (JEST, ("src/sum.test.js", 4, "sums › adds two numbers")),
        (GO, ("pkg/sum/sum_test.go", 9, "got 3, want 4")),
        (CARGO_BUILD, ("src/lib.rs", 2, "error[E0308]: mismatched types")),
        (CARGO_TEST, ("src/lib.rs", 8, "assertion failed: sum == 4")),
        (COMPILER, ("my src/a.c", 3, "error: expected ';'")),
        (TYPESCRIPT, ("src/a.ts", 7, "error TS2322: Type 'string' is not a number.")),
    ],
    ids=["jest", "go", "cargo build", "cargo test", "compiler", "tsc"],
)
def test_each_tools_failure_is_placed(output, place):
    assert [(each.path, each.line, each.message) for each in places_in(output, FILES)] == [place]


def test_what_pytest_and_python_really_print_is_placed(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    write_files(tmp_path, {"t/test_a.py": "def test_a():\n    assert 1 == 2\n\ntest = test_a\n"})
    for arguments, message in [
        (["-m", "pytest", "--color=yes", "-k", "test_a"], "assert 1 == 2"),
        (["-m", "pytest", "--tb=short"], "assert 1 == 2"),
        (["-c", "from t.test_a import test; test()"], "AssertionError"),
    ]:
        done = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True
        )
        output = (done.stdout + done.stderr).replace(f"{tmp_path}/", "")
        [place] = places_in(output, ["t/test_a.py"])
        assert (place.line, place.message) == (2, message)


PIECES = [*FILES, ":", "12", "0", "9" * 5000, "\n", " at ", "(", ")", "-->", "E ", "\x1b[", "٣"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=30))
def test_any_output_gives_only_lines_of_the_repository(pieces):
    for place in places_in("".join(pieces), FILES):
        assert place.path in FILES and place.line > 0 and place.message
