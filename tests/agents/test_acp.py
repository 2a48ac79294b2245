"""An ACP agent that is not OpenCode."""

import sys
from pathlib import Path

from stoneforge.smithy.providers.session import (
    Consumed,
    FailureKind,
    PermissionAnswer,
    Provider,
    ProviderKind,
    SessionSpec,
    Text,
    TurnEnded,
)
from tests.agents.driving import run_turn, running


def spec_for(cwd, *flags, **more):
    argv = (sys.executable, str(Path(__file__).with_name("plain_acp_agent.py")), *flags)
    return SessionSpec(provider=Provider("plain", ProviderKind.ACP, argv), cwd=str(cwd), **more)


async def test_messages_wait_their_turn_and_commands_ask(tmp_path):
    spec = spec_for(tmp_path, instructions="Role.", prompt="Build")
    async with running(spec, lambda request: PermissionAnswer(True)) as (session, host):
        await session.send("/clear", "m1")
        assert await host.end() == TurnEnded("Message: /clear")
    assert [request.rule for request in host.asked] == ["shell(make 'a b')"]
    assert host.events[1:-1] == [
        Text("Role.\n\nBuild: allow_once"),
        Consumed("m1"),
        Text("Message: /clear"),
    ]


async def test_loaded_history_is_not_said_again_and_a_crash_is_explained(tmp_path):
    async with running(spec_for(tmp_path, prompt="Again", resume="one")) as (session, host):
        assert await host.end() == TurnEnded("Again")
        await session.send("Stammer")
        assert await host.end() == TurnEnded("Half ?, Stammer")
        await session.send("Break")
        crash = await host.end()
    assert host.of(Text) == [Text("Again"), Text("Half ?, Stammer")]
    assert crash.kind is FailureKind.CRASH
    assert crash.message == "plain exited with code 9: Out of memory"


async def test_an_agent_that_wants_a_login_says_so(tmp_path):
    host = await run_turn(spec_for(tmp_path, "--logged-out", prompt="Hello"))
    assert host.ended.kind is FailureKind.AUTH
