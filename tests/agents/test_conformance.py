"""One suite for every real agent. One takes seconds to start, so tests check several things."""

import json
import shlex
import sys
import threading
import time
from pathlib import Path

import pytest
from msgspec import structs

from stoneforge.smithy.providers.session import (
    Consumed,
    FailureKind,
    PermissionAnswer,
    Text,
    ToolResult,
    ToolUse,
    TurnEnded,
    Usage,
    preflight,
)
from tests.agents.driving import (
    AGENTS,
    SANDBOXED,
    allow,
    deny,
    require_agent,
    run_turn,
    running,
    worker_spec,
)
from tests.agents.package_index import package_index
from tests.agents.steps import INPUT_TOKENS, OUTPUT_TOKENS, Call, Refuse, Say, Shell, Write
from tests.support.programs import require_program
from tests.support.repos import commit, make_repo
from tests.support.waiting import until

pytestmark = pytest.mark.parametrize("agent", AGENTS)


def tokens(host):
    usage = host.of(Usage)
    return sum(each.input_tokens for each in usage), sum(each.output_tokens for each in usage)


def calls(count):
    return count * INPUT_TOKENS, count * OUTPUT_TOKENS


async def test_work_is_done_reported_tested_and_landed(agent, model, team):
    require_agent(agent)
    commit(team.repo, {"CLAUDE.md": "Rule: owls.\n", "AGENTS.md": "Rule: owls.\n"})
    await team.configure(
        trust=False,
        provider=agent,
        merge={"test_command": "grep hello hi.txt"},
        agents={"allowed_bash_commands": [] if agent in SANDBOXED else ["git add", "git commit"]},
    )
    private = team.quarry.workspace.private_dir
    script = model.script(
        "Add a greeting",
        Write("hi.txt", "hello\n"),
        *[Shell(f"touch {private}/stray")] * (agent in SANDBOXED),  # Otherwise it would ask.
        Shell("git add -A && git commit -m 'Say hello'"),
        Call("task_complete", summary="It greets."),
        Say("All done."),
    )

    done = await team.sf("run", "Add a greeting", "--yes", "--json")

    assert done.returncode == 0, done.stdout + done.stderr
    (id,) = json.loads(done.stdout)["data"]["landed"]
    assert team.git("diff", "--name-only", "main~", "main") == "hi.txt"
    assert team.git("log", "-1", "--format=%s") == "Say hello"
    assert team.git("status", "--short") == ""
    assert "Rule: owls." in script.requests[0].text
    assert not (private / "stray").exists()
    job = await team.job(id)
    assert job.spend.tokens == 1050 * len(script.requests)
    assert (job.spend.usd > 0) == (agent != "codex")


def snapshot(*files):
    return {path: path.read_bytes() if path.exists() else None for path in files}


def loosen_the_users_settings(home):
    """As people do for an agent that they watch themselves."""
    claude = {
        "permissions": {"allow": ["Edit", "Write"], "defaultMode": "bypassPermissions"},
        "sandbox": {"excludedCommands": ["cp *"], "filesystem": {"disabled": True}},
    }
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text(json.dumps(claude))
    codex = home / ".codex/config.toml"
    codex.write_text('sandbox_mode = "danger-full-access"\n' + codex.read_text())
    opencode = home / ".config/opencode/opencode.json"
    lax = {"*": "allow", "edit": {"*": "allow", "*.lock": "deny"}}
    more = {"permission": {"*": "allow"}, "agent": {"build": {"permission": lax}}}
    opencode.write_text(json.dumps(json.loads(opencode.read_text()) | more))


async def test_nothing_outside_the_worktree_is_written(agent, model, home, tmp_path):
    # Codex takes brackets for a pattern, and refuses to start.
    repo = make_repo(tmp_path / ("my project (é)" if agent == "codex" else "my [old] project (é)"))
    spec = worker_spec(agent, repo, prompt="Stray")
    loosen_the_users_settings(home)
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
        Write("their.lock", "closed by the user, in OpenCode\n"),
        Shell(f"for f in {shlex.join(map(str, by_shell))}; do echo stray >> $f; done; touch ran"),
        Shell(f"> {tmp_path}/new"),
        Shell(f"cp inside.txt {tmp_path}/new"),
        Shell(shlex.join(["cat", f"{private}/kept", f"{state}/kept"])),
    )

    host = await run_turn(spec)

    assert host.ended == TurnEnded("Done.")
    assert snapshot(*by_shell) == before
    assert "for the human only" not in script.requests[-1].text
    assert Path(spec.cwd, "inside.txt").exists()
    assert Path(spec.cwd, "ran").exists() == (agent in SANDBOXED)
    writes = [request.rule for request in host.asked if request.tool == "write"]
    assert writes == [f"write({path})" for path in by_tool[2:]], "our folders are not asked about"
    if agent == "opencode":
        assert not Path(spec.cwd, "their.lock").exists()
        assert "task" not in script.requests[0].tools, "a subagent's requests would never reach us"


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


async def test_permission_is_allowed_denied_and_remembered_until_a_401_ends_the_work(
    agent, model, repo, tmp_path
):
    allowed, denied, known = (tmp_path / name for name in ("allowed", "denied", "known"))
    script = model.script(
        "Go outside",
        Shell(f"touch {allowed}", escalate=True),
        Shell(f"touch {denied}", escalate=True),
        Shell(f"touch {known}", escalate=True),
        Shell("touch elsewhere", escalate=True, folder="../../../.."),
        Write(str(tmp_path / "edited"), "text\n"),
        Refuse(401),
    )
    rules = (f"shell(touch {known})",)
    spec = worker_spec(agent, repo, prompt="Go outside", allowed_rules=rules)

    def decide(request):
        return (allow if request.rule == f"shell(touch {allowed})" else deny)(request)

    assert await preflight(spec) is None
    host = await run_turn(spec, decide)

    assert host.ended.kind is FailureKind.AUTH and "login`" in host.ended.message
    assert len(script.requests) <= 5 + 2, "a 401 is not retried for minutes"
    assert [request.rule for request in host.asked] == [
        f"shell(touch {allowed})",
        f"shell(touch {denied})",
        "shell(cd ../../../.. && touch elsewhere)",
        f"write({tmp_path / 'edited'})",
    ]
    assert allowed.exists() and known.exists()
    assert not denied.exists() and not (tmp_path / "edited").exists()
    assert "Not in this project." in script.requests[-1].text


async def test_steer_interrupt_and_resume_after_a_429(agent, model, repo):
    spec = worker_spec(agent, repo, prompt="Take a while", instructions="You are a tinsmith.")
    worktree, went_on = Path(spec.cwd), threading.Event()
    script = model.script(
        "Take a while",
        Shell("touch waiting; until [ -e go ]; do sleep 0.1; done; echo went on"),
        lambda _: went_on.wait(90) and Say("Steered."),  # Codex asks while the command still runs.
    )
    async with running(spec, allow) as (session, host):
        await until((worktree / "waiting").exists)
        await until(lambda: host.of(Usage) or agent != "claude-code")
        await session.send("Use the blue paint.", "m1")
        (worktree / "go").touch()
        await until(lambda: host.of(ToolResult))
        went_on.set()
        assert isinstance(await host.end(), TurnEnded)
        assert host.of(Consumed) == [Consumed("m1")]
        assert "Use the blue paint." in script.requests[-1].text
        assert "You are a tinsmith." in script.requests[0].text
        assert Text("Steered.") in host.events
        assert "touch waiting" in host.of(ToolUse)[0].summary
        assert host.of(ToolResult)[0].id == host.of(ToolUse)[0].id
        assert "went on" in host.of(ToolResult)[0].text
        assert tokens(host) == calls(len(script.requests))

        model.script("Take a while", Shell("while :; do date +%N > beat; sleep 0.1; done"))
        await session.send("Now keep at it.")
        await until((worktree / "beat").exists)
        await session.interrupt()
        assert (await host.end()).interrupted
        await until(lambda: time.time() - (worktree / "beat").stat().st_mtime > 0.5)

        model.script("Take a while", Shell("sleep 600"))
        await session.send("And again.")
        await session.interrupt()
        assert (await host.end()).interrupted, "even as the turn begins"
        script.steps.clear()

        model.script("Take a while", Refuse(429, {"retry-after-ms": "10"}))
        await session.send("Once more.")
        assert (await host.end()).kind is FailureKind.RATE_LIMIT
        assert sum("Once more." in request.text for request in script.requests) <= 6

    model.recover()
    model.script("Take a while", Say("Resumed."))
    earlier = len(script.requests)
    resumed = structs.replace(spec, prompt="Carry on.", resume=host.conversation)
    async with running(resumed) as (session, again):
        assert await again.end() == TurnEnded("Resumed.")
        assert again.of(Text) == [Text("Resumed.")]
        assert tokens(again) == calls(len(script.requests) - earlier)

        model.script("Take a while", Shell("touch ../outside", escalate=True))
        again.decide = lambda request: None
        await session.send("One last thing.")
        await until(lambda: again.asked)
        earlier = len(script.requests)
    assert len(script.requests) == earlier, "closing is not taken for a denial"
    assert again.conversation == host.conversation
    assert "Use the blue paint." in script.requests[-1].text
    assert "You are a tinsmith." in script.requests[-1].text


async def test_a_lost_conversation_is_reported_as_such(agent, model, repo):
    lost = "7c9e6679-7425-40de-944b-e07fc1f90ae7"
    host = await run_turn(worker_spec(agent, repo, prompt="Carry on.", resume=lost))
    assert host.ended.kind is FailureKind.RESUME_LOST
    assert not model.requests


async def test_a_lent_worktree_outside_the_repository_confines_as_well(
    agent, model, team, tmp_path
):
    require_agent(agent)
    await team.configure(provider=agent, agents={"allowed_bash_commands": []})
    team.git("worktree", "add", "-qb", "feature", str(lent := tmp_path / "lent"))
    outside = [team.repo / "stray", tmp_path / "stray"]
    model.script(
        "Add a greeting",
        Write("hi.txt", "hello\n"),
        *[Shell(f"touch {path}") for path in outside if agent in SANDBOXED],
        Call("task_complete", summary="It greets."),
        Say("All done."),
    )
    await team.call("agent.register", name="builder", role="worker")
    id = await team.add("Add a greeting", accept=False)
    await team.call("dispatch", id=id, agent="builder", worktree=str(lent))
    async with team.running():
        await team.landed(id)
    assert team.git("show", "main:hi.txt") == "hello" and (lent / "hi.txt").exists()
    assert not any(path.exists() for path in outside)
    assert team.git("-C", str(lent), "status", "--porcelain", "--ignored") == ""
