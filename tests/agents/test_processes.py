"""Process trees end whole, and nothing else is touched."""

import asyncio
import subprocess
import sys

import psutil
import pytest

from stoneforge.smithy.processes import ShellRequest, Tree, end_tree, new_marker, run_shell
from tests.support.waiting import until

STUBBORN = "sh -c 'trap \"\" TERM; echo $$ > {name}; while :; do sleep 1; done'"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs setsid and setpriv")


async def process_in(file):
    await until(lambda: file.exists() and file.read_text().endswith("\n"))
    return psutil.Process(int(file.read_text()))


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
async def bystander(tmp_path):
    tree = await Tree.start(["sleep", "600"], str(tmp_path), {}, new_marker())
    with subprocess.Popen(["sleep", "600"]) as plain:
        yield
        signalled = plain.poll() is not None
        plain.kill()
    exited = asyncio.create_task(tree.exited())
    await asyncio.wait([exited], timeout=0.05)
    signalled = signalled or exited.done()
    await tree.end()
    assert not signalled


@linux_only
async def test_grandchildren_end_though_they_hide_and_ignore_sigterm(tmp_path, bystander):
    script = f"""
        (setsid {STUBBORN.format(name="detached")} &)
        (env -i {STUBBORN.format(name="unmarked")} &)
        env -i setsid {STUBBORN.format(name="both")} &
        trap 'touch warned; exit' TERM
        echo $$ > agent
        wait
    """
    marker = new_marker()
    tree = await Tree.start(["sh", "-c", script], str(tmp_path), {}, marker)
    all_of = [await process_in(tmp_path / n) for n in ("detached", "unmarked", "both", "agent")]

    await end_tree(marker, grace=1)

    assert not any(map(alive, all_of))
    assert (tmp_path / "warned").exists(), "SIGTERM comes first"
    await tree.end()


@linux_only
async def test_the_next_leader_ends_what_a_killed_one_left(tmp_path, bystander):
    marker = new_marker()
    agent = f"setsid {STUBBORN.format(name='grandchild')} & echo $$ > agent; exec sleep 600"
    leader = (
        "import asyncio, sys; from stoneforge.smithy.processes import *; "
        "asyncio.run(run_shell(ShellRequest(command=sys.argv[1], cwd='.', marker=sys.argv[2])))"
    )
    with subprocess.Popen([sys.executable, "-c", leader, agent, marker], cwd=tmp_path) as process:
        child, grandchild = [await process_in(tmp_path / n) for n in ("agent", "grandchild")]
        process.kill()

    await until(lambda: not alive(child))
    assert alive(grandchild)
    await end_tree(marker, grace=0.2)
    assert not alive(grandchild)


@linux_only
async def test_a_strangers_session_is_spared_though_it_has_our_dead_childs_number(
    tmp_path, monkeypatch
):
    tree = await Tree.start(["true"], str(tmp_path), {})
    await tree.exited()
    await asyncio.sleep(1.1)  # The system tells when a process began only to the second.
    script = "sleep 600 & echo $! > orphan"
    with subprocess.Popen(["sh", "-c", script], cwd=tmp_path, start_new_session=True) as leader:
        orphan = await process_in(tmp_path / "orphan")
    monkeypatch.setattr(tree._transport, "get_pid", lambda: leader.pid)  # As if it were reused.

    await tree.end()

    assert alive(orphan)
    orphan.kill()


@linux_only
async def test_what_a_child_left_in_its_session_ends_with_no_marker_and_no_parent(tmp_path):
    script = "env -i sh -c 'echo $$ > pid; exec sleep 600' & until [ -s pid ]; do sleep 0.05; done"
    tree = await Tree.start(["sh", "-c", script], str(tmp_path), {})
    await tree.exited()
    orphan = await process_in(tmp_path / "pid")
    await tree.end()
    assert not alive(orphan)


async def test_trees_that_end_together_share_their_looks_at_the_machine(tmp_path, monkeypatch):
    trees = [await Tree.start(["sleep", "600"], str(tmp_path), {}) for _ in range(30)]
    looks, pids = [], psutil.pids
    monkeypatch.setattr(psutil, "pids", lambda: looks.append(1) or pids())
    await asyncio.gather(*(tree.end() for tree in trees))
    assert [await tree.exited() for tree in trees] == [-15] * 30
    assert len(looks) < 30, "each alone takes two"


async def shell(tmp_path, command, **more):
    return await run_shell(ShellRequest(command=command, cwd=str(tmp_path), **more))


async def test_a_command_reports_its_code_and_both_streams(tmp_path):
    command = "cat; echo $WORD >&2; printf '\\377'; exit 3"
    result = await shell(tmp_path, command, env={"WORD": "señal"}, stdin="in\n")
    assert (result.exit_code, result.output, result.ok) == (3, "in\nseñal\n�", False)


async def test_long_output_keeps_its_start_and_its_end(tmp_path):
    result = await shell(tmp_path, "seq 500000", output_limit=400)
    assert result.ok and len(result.output) < 450
    assert result.output.startswith("1\n2\n") and result.output.endswith("499999\n500000\n")


async def test_a_server_left_running_neither_delays_the_result_nor_survives(tmp_path):
    result = await shell(tmp_path, "sleep 600 & echo $!", timeout=60)
    assert result.ok
    assert not psutil.pid_exists(pid := int(result.output)) or not alive(psutil.Process(pid))


async def test_a_command_that_runs_too_long_is_ended(tmp_path):
    result = await shell(tmp_path, "sleep 600", timeout=0.1)
    assert result.timed_out and not result.ok


async def test_a_command_that_cannot_start_is_a_result_too(tmp_path):
    assert (await shell(tmp_path / "gone", "true")).exit_code == 127
    assert (await shell(tmp_path, ("no-such-program",))).exit_code == 127


async def test_cancelling_twice_still_leaves_nothing(tmp_path):
    script = "trap 'touch ending; sleep 0.3; exit' TERM; echo $$ > pid; sleep 600 & wait"
    task = asyncio.create_task(shell(tmp_path, script))
    process = await process_in(tmp_path / "pid")
    task.cancel()
    await until((tmp_path / "ending").exists)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled() and not alive(process)


async def test_one_command_does_not_end_another_under_the_same_marker(tmp_path):
    waiting = "echo $$ > pid; until [ -e go ]; do sleep 0.05; done"
    first = asyncio.create_task(shell(tmp_path, waiting, marker="shared"))
    await process_in(tmp_path / "pid")
    await shell(tmp_path, "true", marker="shared")
    (tmp_path / "go").touch()
    assert (await first).ok
