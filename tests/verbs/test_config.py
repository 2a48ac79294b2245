import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.config import Config, load_config
from stoneforge.quarry.config.keys import all_keys, json_schema
from stoneforge.quarry.config.text import read_config_text, with_key, without_key

CLEAN = """\
name: Café
dispatch:
  max_workers: 5
  session_timeout: 90m
merge:
  push: true
  strategy: merge
  target_branch: "1.10"
  test_command: "true"
providers:
  mine:
    command: [./agent.sh, "two words"]
"""


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "config.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        return load_config(tmp_path, **options)

    return load


def test_values_and_safe_defaults_survive_json(load):
    config = load(CLEAN)
    assert config.dispatch.session_timeout == 5400
    assert config.providers["mine"].command == ("./agent.sh", "two words")
    assert (config.agents.permission_model, config.sandbox.enabled) == ("restricted", True)
    assert (Config().merge.push, config.merge.require_approval) == (False, None)
    assert msgspec.json.decode(msgspec.json.encode(config), type=Config) == config


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("name", "\ufeffname"),
        ("name", "---\nname"),
        ("\n", "  \n\n"),
        ("max_workers: 5", "maxWorkers:\t'5'"),
        ("merge:\n", "Merge:\n"),
        ("strategy: merge", "Strategy: MERGE"),
        ("push: true", "push: Yes"),
        ("90m", "1h 30m"),
        ("90m", "1.5 Hours"),
        ('"1.10"', "1.10"),
        ('"true"', "true"),
        ('[./agent.sh, "two words"]', './agent.sh "two words"'),
        ("dispatch:", "sandbox:\nx-base: &b {max_workers: 1}\ndispatch:\n  <<: *b"),
    ],
)
def test_a_file_reads_the_same_however_it_is_typed(load, old, new):
    assert load(CLEAN.replace(old, new)) == load(CLEAN)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (
            "merge:\n  test_comand: x",
            ":2: merge.test_comand is not a known key; did you mean test_c",
        ),
        ("\ntest_command: x", ":2: test_command is not a known key; did you mean test_command ind"),
        ("budget:\n  daily: 5", ":2: budget.daily is not a known key"),
        ("merge:\n  test_timeout: 600", ":2: merge.test_timeout must be a number with its unit"),
        ("budget:\n  day_usd: 1,5", ":2: budget.day_usd must be a plain number"),
        ("budget:\n  day_usd: .inf", ":2: budget.day_usd must be a plain number"),
        ("budget:\n  day_tokens: 1.000", ":2: budget.day_tokens must be a whole number"),
        ("dispatch:\n  max_workers: 0", ":2: dispatch.max_workers must be at least 1"),
        ("merge: {push: true}\nmerge: {}", ":2: merge is already set on line 1"),
        ("merge:\n\tpush: true", ":2: not valid YAML: indent with spaces"),
        ("merge:\n  push: maybe", ":2: merge.push must be true or false"),
        ("merge:\n  test_command: ! grep -r TODO", ":2: merge.test_command starts with `!`"),
        ("name:\xa0A\nmodel: b", "no-break space"),
        ("- a", ":1: the file must hold"),
        ("providers:\n  a:\n    command: [x]\n    acp: [y]", ":4: providers.a takes command or"),
        ("a: b\nname: Café".encode("cp1252"), ":2: the file is not UTF-8"),
        pytest.param("name: " + "[" * 100_000, "nesting", id="deep"),
    ],
)
def test_a_bad_file_is_an_error_with_its_line(load, text, says):
    with pytest.raises(StoneforgeError) as raised:
        load(text)
    assert says in raised.value.message


def test_upstreams_durations_are_milliseconds_and_presets_yield_to_keys(load):
    config = load("identity: {time_tolerance: 1500}\nworkflow: {preset: review}")
    assert (config.identity.time_tolerance, config.merge.target_branch) == (
        1.5,
        "stoneforge/review",
    )
    config = load("workflow: {preset: auto}\nagents: {permission_model: restricted}")
    assert (config.agents.permission_model, config.merge.require_approval) == ("restricted", False)


def test_a_cached_reading_follows_the_text(load, tmp_path):
    for name in ("one", "one", "two"):
        assert load(f"name: {name}", cache_dir=tmp_path).name == name
    (tmp_path / "config.yaml.json").write_text("torn")
    assert load("name: two", cache_dir=tmp_path).name == "two"


def test_each_layer_beats_the_last_and_show_names_it(sf, monkeypatch):
    def provider(flags=""):
        [setting] = sf.json(f"config show provider {flags}")
        return setting["value"], setting["source"]

    assert provider() == ("claude-code", "default")
    sf("config set provider a")
    assert provider() == ("a", "config.yaml")
    sf("config set provider b --local")
    assert provider() == ("b", "config.local.yaml")
    monkeypatch.setenv("STONEFORGE_PROVIDER", "c")
    assert provider() == ("c", "STONEFORGE_PROVIDER")
    assert provider("--provider d") == ("d", "flag")
    monkeypatch.setenv("STONEFORGE_SYNC_AUTO_EXPORT", "perhaps")
    assert "STONEFORGE_SYNC_AUTO_EXPORT" in sf.fails(4, "task list")


def test_set_keeps_comments_and_line_endings_and_refuses_bad_values(sf, repo):
    file = repo / ".stoneforge/config.yaml"
    file.write_bytes(b"# Ours\r\nmerge:\r\n  push: false  # for now\r\n\r\n# End\r\n")
    sf("config set merge.push yes")
    sf("config set merge.testTimeout '90 s'")
    assert "merge.push" in sf.fails(4, "config set merge.psh true")
    sf.fails(4, "config set merge.push perhaps")
    written = b"# Ours\r\nmerge:\r\n  push: true  # for now\r\n  test_timeout: 90s\r\n\r\n# End\r\n"
    assert file.read_bytes() == written
    sf("config unset merge.push")
    assert load_config(file.parent).merge.push is False


def test_a_bad_file_stops_commands_and_can_be_mended_by_set(sf, repo):
    (repo / ".stoneforge/config.yaml").write_text("merge:\n  push: perhaps\n  mode: odd\n")
    assert "config.yaml:2" in sf.fails(4, "task list")
    done = sf.run("doctor")
    assert done.code == 1 and "config.yaml:3" in done.out
    sf.run("config set merge.push false")
    sf("config unset merge.mode")
    sf("doctor")


def test_unset_removes_a_misspelt_key_and_says_what_is_still_wrong(sf, repo):
    file = repo / ".stoneforge/config.yaml"
    file.write_text("merge:\n  psh: true\n  mode: odd\n")
    assert "Saved config.yaml, but" in sf.fails(4, "config unset merge.psh")
    assert file.read_text() == "merge:\n  mode: odd\n"
    assert "Did you mean merge.push" in sf.fails(4, "config unset merge.psh")


def test_a_program_with_spaces_in_its_path_stays_one_word(sf, repo):
    (repo / "my agent.sh").touch()
    sf("config set providers.mine.command './my agent.sh'")
    assert sf.json("config list providers")[0]["value"] == ["./my agent.sh"]
    sf("config set providers.mine.command 'sh agent.sh'")
    assert sf.json("config list providers")[0]["value"] == ["sh", "agent.sh"]


LAYOUTS = [
    "",
    "# kept",
    "merge:  # kept\n",
    "merge: {push: true, remote: o}  # kept\nname: x\n",
    "merge:\n    testCommand: |\n        a\n        b\n# kept\nname: x\n",
    "sandbox:\n  domains:  # kept\n  - a\n  - b\nmerge:\n  remote:\n  push: true\n",
    "{name: x, merge: {}}\n# kept\n",
    "---\n# kept\n",
]
TEXT = st.text(max_size=8) | st.sampled_from(["no", "null", "1.10", "a: b #c", "[x]", "a, b", "!x"])
EDITS = st.one_of(
    st.tuples(st.sampled_from([("merge", "test_command"), ("merge", "remote"), ("name",)]), TEXT),
    st.tuples(st.just(("sandbox", "domains")), st.lists(TEXT, max_size=2)),
    st.tuples(
        st.sampled_from([("merge", "test_command"), ("merge", "push"), ("name",)]), st.none()
    ),
)


def flat(text):
    reading = read_config_text(text)
    assert reading.problems == [], text
    return {
        (key, *inner): each
        for key, value in reading.values.items()
        for *inner, each in (value.items() if isinstance(value, dict) else [(value,)])
    }


@settings(max_examples=300)
@given(st.sampled_from(LAYOUTS), st.lists(EDITS, max_size=4))
def test_an_edit_changes_its_own_key_and_nothing_else(layout, edits):
    text, expected = layout, flat(layout)
    for path, value in edits:
        text = without_key(text, path) if value is None else with_key(text, path, value)
        expected = {k: v for k, v in expected.items() if k != path}
        expected |= {} if value is None else {path: value}
        assert flat(text) == expected
    assert ("# kept" in text) == ("# kept" in layout)


@settings(max_examples=200)
@given(
    st.integers(0, len(CLEAN)),
    st.integers(0, 5),
    st.text("\n\t :-[]{}&*!|>'\"#,?%<\0a1", max_size=5),
)
def test_any_damage_gives_a_configuration_or_a_problem_with_a_line(at, cut, inserted):
    text = CLEAN[:at] + inserted + CLEAN[at + cut :]
    reading = read_config_text(text)
    msgspec.convert(reading.values, Config)
    assert all(1 <= problem.line <= text.count("\n") + 1 for problem in reading.problems)


def test_every_key_is_described_for_editors():
    assert all(key.shape.description for key in all_keys())
    timeout = json_schema()["properties"]["merge"]["properties"]["test_timeout"]
    assert (timeout["type"], timeout["default"]) == (["string"], "10m")
