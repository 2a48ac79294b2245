"""Provider names as people type them, and what `sf doctor` says that agents lack."""

from stoneforge.quarry.config import providers
from stoneforge.smithy.providers.session import BUILT_IN
from tests.support.repos import git


def checks(sf):
    rows = [line.split(maxsplit=2) for line in sf.run("doctor").out.splitlines()]
    return {name: (status, message) for status, name, message in rows}


def test_the_names_are_those_that_can_be_launched():
    assert tuple(BUILT_IN) == providers.BUILT_IN


def test_set_refuses_a_misspelling_and_warns_of_a_name_not_yet_defined(sf):
    assert "Did you mean claude-code?" in sf.fails(4, "config set provider clade")
    assert sf.json("config show provider")[0]["source"] == "default"
    assert sf("config set provider Claude") == "provider is claude-code (config.yaml)\n"
    assert "providers.mine.command" in sf("config set provider mine")
    sf("config set providers.mine.command true")
    assert sf("config set provider mine") == "provider is mine (config.yaml)\n"


def test_a_misspelling_is_never_written_on_a_task(sf):
    id = sf.id("task create One")
    assert "Did you mean codex?" in sf.fails(4, f"task delegate {id} --provider codx")
    assert "Did you mean codex?" in sf.fails(4, f"--provider codx task delegate {id}")
    assert not sf.json(f"show {id}").get("metadata")


def test_the_doctor_finds_what_would_stop_an_agent(sf, repo):
    assert {status for status, _ in checks(sf).values()} == {"ok"}
    sf("config set provider mine")
    assert checks(sf)["provider"][0] == "error"
    sf("config set providers.mine.command ./agent.sh")
    assert "missing or not executable" in checks(sf)["provider"][1]
    (repo / "agent.sh").touch(mode=0o755)
    assert checks(sf)["provider"][0] == "ok"

    git(repo, "checkout", "--detach")
    assert "No branch is checked out" in checks(sf)["target"][1]
    sf("config set merge.target_branch mian")
    assert "no branch here" in checks(sf)["target"][1]

    sf("config set merge.reviewer reader")
    assert checks(sf)["reviewer"][0] == "warning"
    sf(checks(sf)["reviewer"][1].partition(": sf ")[2])
    assert checks(sf)["reviewer"][0] == "ok"
