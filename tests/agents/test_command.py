"""Any program as an agent."""

from stoneforge.smithy.providers.command import MOST_OUTPUT
from stoneforge.smithy.providers.session import (
    FailureKind,
    Provider,
    ProviderKind,
    SessionSpec,
    Text,
    TurnEnded,
    preflight,
)
from tests.agents.driving import run_turn, running
from tests.support.waiting import until


def spec_for(cwd, *argv, **more):
    return SessionSpec(provider=Provider("mine", ProviderKind.COMMAND, argv), cwd=str(cwd), **more)


async def test_the_prompt_goes_in_and_the_output_comes_out(tmp_path):
    (tmp_path / "agent.sh").write_text('#!/bin/sh\ncat; printf "\\n$SF_TASK_ID"\n')
    (tmp_path / "agent.sh").chmod(0o755)
    more = {"instructions": "Be brief.", "prompt": "`Grüße` $HOME", "env": {"SF_TASK_ID": "el-1"}}
    host = await run_turn(spec_for(tmp_path, "./agent.sh", **more))
    said = "Be brief.\n\n`Grüße` $HOME\nel-1"
    assert "\n".join(each.text for each in host.of(Text)) == said
    assert host.ended == TurnEnded(said)


async def test_a_failure_carries_the_code_and_the_last_output(tmp_path):
    unread = "x" * 1_000_000
    host = await run_turn(spec_for(tmp_path, "sh", "-c", "echo broke >&2; exit 4", prompt=unread))
    assert host.ended.kind is FailureKind.CRASH
    assert host.ended.message == "mine exited with code 4.\nbroke"


async def test_a_missing_program_is_a_matter_of_set_up(tmp_path):
    assert await preflight(spec_for(tmp_path, "./agent.sh")) is None, "set-up may yet make it"
    spec = spec_for(tmp_path, str(tmp_path / "agent.sh"))
    problem = await preflight(spec)
    assert problem.kind is FailureKind.SETUP and "agent.sh" in problem.message
    assert (await run_turn(spec)).ended == problem


async def test_endless_output_is_cut_and_its_end_kept(tmp_path):
    flood = "head -c 9000000 /dev/zero | tr '\\0' x; echo finally"
    host = await run_turn(spec_for(tmp_path, "sh", "-c", flood))
    assert sum(len(each.text) for each in host.of(Text)) < MOST_OUTPUT + 50_000
    assert host.of(Text)[-1].text.endswith("finally\n")


async def test_an_interrupt_ends_the_program(tmp_path):
    async with running(spec_for(tmp_path, "sh", "-c", "echo up; sleep 600")) as (session, host):
        await until(lambda: host.of(Text))
        await session.interrupt()
        assert (await host.end()).interrupted
