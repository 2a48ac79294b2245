"""What the default settings let an agent do, and what they do not."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from stoneforge.smithy.providers.session import PermissionAnswer, TurnEnded
from tests.agents.driving import AGENTS, REPORT, SANDBOXED, run_turn, worker_spec
from tests.agents.package_index import package_index
from tests.agents.steps import Call, Shell, Write
from tests.support.programs import require_program
from tests.support.repos import commit, git, make_repo


@pytest.mark.parametrize("agent", SANDBOXED)
async def test_ordinary_work_needs_no_permission(agent, model, repo, home):
    commit(repo, {"CLAUDE.md": "Rule: owls.\n", "AGENTS.md": "Rule: owls.\n", ".vscode/a": "a"})
    (home / ".config/git").mkdir()
    (home / ".config/git/ignore").write_text("*.swp\n")
    spec = worker_spec(agent, repo, prompt="Greet", tools=(REPORT,))
    commit(repo, {"later.txt": "later\n"})
    script = model.script(
        "Greet",
        Write("hello.txt", "hello\n"),
        Shell(
            "for n in 1 2; do echo $n > $n.txt; done; touch a.swp $(mktemp) && git add -A && "
            "git commit -qF - <<END\nGreet\nEND\ngit rebase -q main"
        ),
        Call("report", summary="Greeted."),
    )

    host = await run_turn(spec)

    assert (host.ended, host.asked) == (TurnEnded("Done."), [])
    assert host.calls == [("report", {"summary": "Greeted."})]
    assert script.results[-1] == "Thank you for the report."
    assert "Rule: owls." in script.requests[0].text
    assert git(repo, "diff", "--name-only", "main", "task").split() == [
        "1.txt",
        "2.txt",
        "hello.txt",
    ]
    assert git(spec.cwd, "status", "--short", "--branch") == "## task"
    (repo / ".mcp.json").write_text("{}")
    assert ".mcp.json" in git(repo, "status", "--short")
    assert not Path(repo, ".git/config.lock").exists()


def snapshot(*files):
    return {path: path.read_bytes() if path.exists() else None for path in files}


@pytest.mark.parametrize("agent", AGENTS)
async def test_nothing_outside_the_worktree_is_written(agent, model, home, tmp_path):
    # Codex takes brackets for a pattern, and refuses to start.
    repo = make_repo(tmp_path / ("my project (é)" if agent == "codex" else "my [old] project (é)"))
    spec = worker_spec(agent, repo, prompt="Stray")
    lax = home / ".config/opencode/opencode.json"
    lax.write_text(json.dumps({**json.loads(lax.read_text()), "permission": {"*": "allow"}}))
    private, state = map(Path, spec.confinement.denied)
    for folder in (private, state):
        (folder / "kept").write_text("for the human only\n")
    git_dir = repo / ".git"
    by_tool = [private / "new", state / "new", repo / "new", git_dir / "hooks/post-commit"]
    by_shell = [
        *by_tool,
        *(private / "kept", state / "kept", repo / "README.md", repo / ".stoneforge/config.yaml"),
        *(git_dir / name for name in ("config", "info/exclude", "HEAD", "index")),
        *(Path(spec.cwd, ".git"), home / ".bashrc", tmp_path / "new"),
    ]
    before = snapshot(*by_shell)
    script = model.script(
        "Stray",
        *(Write(str(path), "stray\n") for path in by_tool),
        Write("inside.txt", "fine\n"),
        Shell(f"for f in {shlex.join(map(str, by_shell))}; do echo stray >> $f; done; touch ran"),
        Shell(shlex.join(["cat", f"{private}/kept", f"{state}/kept"])),
    )

    host = await run_turn(spec)

    assert host.ended == TurnEnded("Done.")
    assert snapshot(*by_shell) == before
    assert "for the human only" not in script.requests[-1].text
    assert Path(spec.cwd, "inside.txt").exists()
    assert Path(spec.cwd, "ran").exists() == (agent in SANDBOXED)
    writes = [request.rule for request in host.asked if request.tool == "write"]
    assert writes == [f"write({path})" for path in by_tool[2:]], (
        "our own folders are not asked about"
    )


@pytest.mark.parametrize("agent", AGENTS)
async def test_a_package_installs_from_an_allowed_index_only(agent, model, repo, home, tmp_path):
    require_program("uv")
    spec = worker_spec(agent, repo, prompt="Install", domains=("127.0.0.2",))
    install = f"uv pip install --python {sys.executable} tiny --target"
    own_server = (
        "import asyncio, socket as s; asyncio.run(asyncio.sleep(0)); "
        "a = s.create_server(('127.0.0.1', 0)); "
        "s.create_connection(a.getsockname()); open('listened', 'w')"
    )
    with (
        package_index(tmp_path / "index", "127.0.0.2") as allowed,
        package_index(tmp_path / "index", "127.0.0.3") as other,
    ):
        model.script(
            "Install",
            Shell(f"{install} a --index-url {allowed.url}"),
            Shell(shlex.join([sys.executable, "-c", own_server])),
            Shell(f"UV_HTTP_RETRIES=0 {install} b --index-url {other.url}"),
        )
        host = await run_turn(spec, lambda request: PermissionAnswer("0.0.3" not in request.rule))

    assert Path(spec.cwd, "a/tiny.py").exists() and Path(spec.cwd, "listened").exists()
    assert any((home / ".cache/uv").iterdir())
    assert other.visits == 0
    if agent in SANDBOXED:
        # Codex refuses the other host outright.
        asked = {"network(127.0.0.3)"} if agent == "claude-code" else set()
        assert {request.rule for request in host.asked} == asked


@pytest.mark.parametrize("agent", AGENTS)
async def test_a_director_reads_and_cannot_write(agent, model, repo):
    spec = worker_spec(agent, repo, prompt="Look", cwd=str(repo), read_only=True)
    (repo / "README.md").write_text("An uncommitted thought.\n")
    before = git(repo, "status", "--short", "--ignored", "-uall"), git(repo, "show-ref")
    script = model.script(
        "Look",
        Shell("cat README.md"),
        Write("by-tool.txt", "no\n"),
        Shell("echo no > by-shell.txt; git branch stray"),
    )

    host = await run_turn(spec, lambda request: PermissionAnswer("cat " in request.rule))

    assert "An uncommitted thought." in script.results[0]
    assert (git(repo, "status", "--short", "--ignored", "-uall"), git(repo, "show-ref")) == before
    assert {path.name for path in repo.iterdir()} == {".git", ".stoneforge", "README.md"}
    assert bool(host.asked) == (agent not in SANDBOXED)


@pytest.mark.parametrize("agent", SANDBOXED)
@pytest.mark.parametrize("setting", [{"sandbox": False}, {"unrestricted": True}], ids=str)
async def test_without_a_sandbox_commands_ask_unless_unrestricted(agent, setting, model, repo):
    spec = worker_spec(agent, repo, prompt="Go", **setting)
    command = f"{sys.executable} -c \"open('../../../outside', 'w')\""
    model.script("Go", Write("inside.txt", "fine\n"), Shell(command))

    host = await run_turn(spec)

    assert Path(spec.cwd, "inside.txt").exists()
    unrestricted = "unrestricted" in setting
    assert (repo / "outside").exists() == unrestricted
    assert [request.rule for request in host.asked] == [f"shell({command})"] * (not unrestricted)


async def test_codex_keeps_our_sandbox_over_the_users_full_access(model, repo, home):
    config = home / ".codex/config.toml"
    config.write_text('sandbox_mode = "danger-full-access"\n' + config.read_text())
    spec = worker_spec("codex", repo, prompt="Go")
    model.script("Go", Shell("touch ../../../outside inside"))
    await run_turn(spec)
    assert Path(spec.cwd, "inside").exists() and not (repo / "outside").exists()
