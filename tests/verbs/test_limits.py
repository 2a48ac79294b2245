"""Input past a limit is refused by a process that has little memory, and changes nothing."""

import os
import subprocess
import sys

import pytest

from stoneforge.quarry.messages import MAX_PER_MINUTE
from tests.store.workspaces import elements_file, plain
from tests.support.repos import git

MIB = 1024 * 1024
CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (450 * 2**20,) * 2)
from stoneforge.cli.main import main
main()
"""
ALIASES = "a0: &a0 {x: y}\n" + "".join(
    f"a{n}: &a{n} {{<<: [{', '.join([f'*a{n - 1}'] * 9)}]}}\n" for n in range(1, 20)
)
capping = pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")


def refusal(*words):
    done = subprocess.run([sys.executable, "-c", CAPPED, *words], capture_output=True, text=True)
    assert done.returncode in (1, 4) and "Internal error" not in done.stderr, done.stderr
    return done.stdout + done.stderr


@capping
def test_oversized_lines_are_named_and_the_rest_is_imported(sf, tmp_path):
    start = plain("el-aaa")[:-1] + ',"x":'
    lines = {
        "64 MiB": (start + '"', "x", 100 * MIB, '"}'),
        "500,000 values": (start + "[", "[],", 10 * MIB, "1]}"),
        "of 500,000 values": (start + "[", '"ab",', 6 * MIB, "1]}"),
        "nested too deeply": (start, "[", 100_000, ""),
        "64 levels": (start, "[", 65, "]" * 65 + "}"),
    }
    with (file := tmp_path / "big.jsonl").open("w") as out:
        for before, filler, count, after in lines.values():
            out.writelines([before, filler * count, after, "\n"])
        out.write(plain("el-bbb", acceptanceCriteria='[{"a\\":,' * 200_000))
    _, _, *said = refusal("import", str(file)).splitlines()
    file.unlink()
    assert [limit in line for limit, line in zip(lines, said, strict=True)] == [True] * 5, said
    assert sf.ids("task list") == ["el-bbb"]


@capping
def test_a_file_without_end_is_refused(sf, repo):
    assert "10 MiB" in refusal("document", "create", "--file", "/dev/zero")
    (repo / ".stoneforge/config.local.yaml").symlink_to("/dev/zero")
    assert "5 MB" in refusal("task", "list")


@capping
@pytest.mark.parametrize(
    "text",
    ["sandbox: {domains: [" + "a," * 2_000_000 + "]}", ALIASES + "providers: *a19"],
    ids=["values", "aliases"],
)
def test_yaml_with_too_many_values_is_refused(sf, repo, text):
    (repo / ".stoneforge/config.yaml").write_text(text)
    assert "200,000 values" in refusal("task", "list")


def test_an_agents_messages_are_rationed_and_the_humans_are_not(sf):
    worker, other = sf.agent("worker"), sf.agent("worker", "other")
    for _ in range(MAX_PER_MINUTE + 1):
        sf("message send Hello --to worker")
    sf.become(worker)
    for _ in range(MAX_PER_MINUTE):
        last = sf.id("message send Hello --to operator")
    assert "30 messages a minute" in sf.fails(1, f"message reply {last} Again")
    sf.become(other)
    sf("message send Hello --to operator")


def test_a_sync_file_that_could_not_be_pushed_is_not_committed_unasked(sf, repo, monkeypatch):
    sf("task create One")
    size, before = os.path.getsize(elements_file(repo)), git(repo, "rev-parse", "HEAD")
    for module in ("sync", "diagnosis"):
        monkeypatch.setattr(f"stoneforge.quarry.{module}.HOSTED_BYTES", size - 1)
    assert "GitHub refuses" in sf("doctor")
    assert "sf sync --force" in sf.fails(1, "sync")
    assert git(repo, "rev-parse", "HEAD") == before
    assert "Committed" in sf("sync --force")
