import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stoneforge.cli import catalogue
from stoneforge.cli.routing import root_command
from stoneforge.cli.text import clean, clean_line, table, width
from stoneforge.cli.topics import PURPOSES
from tests.support.repos import git


def test_without_a_workspace_it_says_what_to_run_and_makes_nothing(bare, repo):
    assert "sf init" in bare.fails(3, "task list")
    assert "claude-code" in bare("config show provider")
    assert git(repo, "status", "--porcelain", "--ignored") == ""


def test_a_local_workspace_leaves_no_trace_until_it_is_shared(bare, repo):
    bare("init --local")
    id = bare.id("task create Secret")
    assert git(repo, "status", "--porcelain") == ""
    bare("init")
    assert ".stoneforge" in git(repo, "status", "--porcelain")
    assert bare.ids("task list") == [id]


def test_global_flags_go_anywhere_but_a_value_stays_a_value(sf):
    id = sf.id("task create One")
    for line in ("--json task list", "task --json list", "task list --json", "todo --json"):
        assert [task["id"] for task in json.loads(sf(line))["data"]] == [id]
    assert sf("task create --title --json").endswith("  --json\n")
    assert sf.json("task create -- --force")["title"] == "--force"


def test_flags_in_camel_case_aliases_and_id_prefixes(sf):
    task = sf.json("create task --title One --acceptanceCriteria Works --type BUG")
    assert (task["acceptanceCriteria"], task["taskType"]) == ("Works", "bug")
    assert sf.id(f"task get {task['id'][3:8].upper()}") == task["id"]
    assert sf.json(f"done {task['id']}")["status"] == "closed"


@pytest.mark.parametrize(
    ("line", "code", "says"),
    [
        ("task create", 2, "Missing TITLE"),
        ("task create A --title B", 2, "given twice"),
        ("task craete A", 2, "sf task create"),
        ("tsak list", 2, "sf task"),
        ("task list --prority 1", 2, "--priority"),
        ("show el-zzzzzz", 3, "el-zzzzzz"),
        ("task create A --assignee operater", 3, "operator"),
        ("task create A --file missing.md", 3, "missing.md"),
        ("task create Bad --priority 9", 4, "at most 5"),
        ("task create A --metadata {", 4, "metadata"),
        ("task create A --metadata [1]", 4, "metadata"),
        ("task create A --deadline 01/02/2027", 4, "ambiguous"),
        ("task create ' '", 4, "title"),
        ("task create \udcff", 4, "UTF-8"),
    ],
)
def test_errors_have_upstreams_envelope_and_exit_codes(sf, line, code, says):
    reply = json.loads(sf.fails(code, f"{line} --json" if "--" in line else f"--json {line}"))
    assert (reply["success"], reply["exitCode"]) == (False, code)
    assert says in reply["error"]
    assert sf.ids("task list") == []


def test_what_a_newcomer_types_works_or_says_how(sf):
    assert "needs quotes" in sf.fails(2, "task create Build the API")
    task, plan = sf.id("task new 'Build the API'"), sf.id("plan add Rollout")
    assert (sf.ids("task ls"), sf.ids("plan ls"), sf.ids("search api build")) == (
        [task],
        [plan],
        [task],
    )
    assert (sf.id("show 'build the api'"), sf.id("show rollout")) == (task, plan)
    assert "there is no 'done'. Use one of: open," in sf.fails(4, f"task edit {task} -s done")
    sf(f"task edit {task} --title Rollout")
    assert f"task {task}, plan {plan}" in sf.fails(4, "show Rollout")
    assert "claude-code" in sf("config get provider") and sf("inbox operator --full")
    assert sf.json(f"task rm {task}")["status"] == "tombstone"


def test_a_long_chain_is_shown_in_part_and_explained_in_full(sf):
    ids = [sf.id("task create First")]
    for _ in range(15):
        ids.append(sf.id(f"task create Next --after {ids[-1]}"))
    shown = sf(f"show {ids[-1]}")
    assert ids[0] not in shown and f"sf dependency why {ids[-1]}" in shown
    assert sf(f"dependency why {ids[-1]}").endswith(f"{ids[0]} “First” (open)  <- start here\n")


def test_a_cut_list_says_so(sf):
    ids = [sf.id(f"task create T{n}") for n in range(3)]
    done = sf.run("task list -q --limit 1 --offset 1")
    assert (done.out, done.err) == (f"{ids[1]}\n", "Showing 1 of 3.\n")


def test_control_characters_never_reach_the_terminal(sf):
    text = "a\x1b]0;owned\x07\x9b2J\u202eb\rc"
    id = sf.id("task create", text, "-d", text)
    for line in ("task list", "ready -v", f"show {id} --events", "search owned", f"history {id}"):
        assert not set(sf(line)) & set("\x1b\x07\x9b\u202e\r")
    assert "\x1b" not in sf.fails(3, "show", f"{text}?")
    assert sf.json(f"show {id}")["title"] == text


@given(st.lists(st.tuples(st.text(), st.text(max_size=200)), min_size=1, max_size=4))
def test_a_table_is_safe_and_fits_its_terminal(rows):
    lines = table([[clean_line(cell) for cell in row] for row in rows], 40)
    assert all(width(line) <= 40 and clean(line) == line and "\n" not in line for line in lines)


def test_a_diff_is_coloured_on_a_terminal_only(sf, monkeypatch):
    diff = "diff --git a/x b/x\n@@ -1 +1 @@\n-old\n+new\x1b[2J"
    id = sf.id("document create --content", diff)
    assert "\x1b" not in sf(f"document show {id}")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert sf(f"document show {id}").endswith("\x1b[32m+new\\u001b[2J\x1b[0m\n")


def test_tables_give_names_and_the_derived_status(sf):
    sf("entity register ana --type human")
    first = sf.id("task create First -a Ana")
    sf(f"task create Second --after {first}")
    _, second, first = (line.split()[1:] for line in sf("task list").splitlines())
    assert second == ["blocked", "3", "task", "Second"]
    assert first == ["open", "3", "task", "ana", "First"]


def test_a_file_saved_on_windows_is_read_as_clean_text(sf, tmp_path):
    file = tmp_path / "notes.md"
    file.write_bytes("\ufeffcafé\r\nline\r\n".encode())
    id = sf.id("task create One --file", str(file))
    assert sf.json(f"show {id}")["description"] == "café\nline\n"
    file.write_bytes("café".encode("cp1252"))
    assert "not UTF-8" in sf.fails(4, "task create Two --file", str(file))


def test_every_command_has_help_and_distinct_flags(bare):
    for noun in catalogue.first_words():
        for name in (noun, *(f"{noun} {verb}" for verb in catalogue.verbs_of(noun))):
            assert f"Usage: sf {noun}" in bare(f"{name} --help") or name in catalogue.ALIASES
            if command := catalogue.find_command(name):
                flags = [flag for param in command.params for flag in param.opts]
                assert command.help and len(flags) == len(set(flags)), name
    for meaning in catalogue.ALIASES.values():
        assert catalogue.find_command(meaning.partition(" --")[0]) or catalogue.verbs_of(meaning)


def test_the_help_gives_every_first_word_a_purpose_on_one_line(bare):
    rows = [line.split(None, 1) for line in bare("--help").splitlines() if line.strip()]
    for word in catalogue.first_words():
        assert [word, PURPOSES.get(word)] in rows, f"Add `{word}` to stoneforge/cli/topics.py."


def test_a_pipe_that_cannot_take_a_character_is_no_error(sf, monkeypatch):
    sf("task create 登录é")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    listed = subprocess.check_output([sys.executable, "-m", "stoneforge", "ready"])
    assert listed.decode("cp1252").endswith("\\u767b\\u5f55é\n")


def test_shell_completion(sf):
    from click.shell_completion import ShellComplete

    def offered(line, word):
        shell = ShellComplete(root_command(), {}, "sf", "_SF_COMPLETE")
        return [item.value for item in shell.get_completions(line.split(), word)]

    id = sf.id("task create One")
    assert offered("", "dep") == ["dependency"]
    assert offered("task", "cr") == ["create"]
    assert offered("task create", "--pri") == ["--priority"]
    assert offered("task create --type", "b") == ["bug"]
    assert offered("task create --assignee", "") == ["operator"]
    assert offered("task close", id[:6]) == [id]
    assert offered("task approve", "") == [id] and "el-0000" in offered("show", "")
    assert offered("task delegate --provider", "c") == ["claude-code", "codex"]
    assert offered("config set", "merge.test_c") == ["merge.test_command"]
    assert "_SF_COMPLETE" in sf("completion zsh")


def test_everyday_commands_import_nothing_heavy(sf):
    sf("config set merge.test_command pytest")
    id = sf.id("task create One")
    script = f"""
import sys
from stoneforge.cli.main import run
for line in "task create Two", "show {id}", "task ready --json", "task list":
    assert run(line.split()) == 0
heavy = "yaml rich git stoneforge.smithy cryptography filelock watchdog psutil".split()
sys.exit(" ".join(name for name in heavy if name in sys.modules) or 0)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_command_that_lacks_a_word_is_told_which(sf):
    assert "`sf task revert`" in sf.fails(2, "revert el-abc")
    assert "`sf daemon start` or `sf plan start`" in sf.fails(2, "start")
    assert "`sf review show el-abc`" in sf.fails(2, "review el-abc")
    assert "bash, zsh, fish. See" in sf.fails(2, "completion")


def test_the_loop_cannot_sleep_until_the_past(sf):
    assert "already passed" in sf.fails(4, "daemon sleep --until 2020-01-01")
    sf("daemon sleep --until 10m")
    assert "Nothing starts until" in sf("daemon status")
