"""An agent on the official ACP library that offers only what the protocol requires, and loading."""

import asyncio
import json
import os
import subprocess
import sys

import acp
from acp import schema


class Agent:
    busy = False

    def on_connect(self, client):
        self.client = client

    async def initialize(self, **_):
        able = schema.AgentCapabilities(load_session=True)
        return acp.InitializeResponse(protocol_version=1, agent_capabilities=able)

    async def new_session(self, **_):
        if "--logged-out" in sys.argv:
            raise acp.RequestError.auth_required()
        return acp.NewSessionResponse(session_id="one")

    async def load_session(self, **_):
        await self.say("Something said long ago.")

    async def say(self, text):
        for piece in (text[:3], text[3:]):
            content = schema.TextContentBlock(type="text", text=piece)
            update = schema.AgentMessageChunk(session_update="agent_message_chunk", content=content)
            await self.client.session_update(session_id="one", update=update)

    async def prompt(self, prompt, **_):
        assert not self.busy, "one prompt at a time"
        self.busy, text = True, prompt[0].text
        if text == "Break":
            subprocess.Popen(["sleep", "600"])  # It keeps the pipes open.
            print("Out of memory", file=sys.stderr, flush=True)
            os._exit(9)
        if text == "Stammer":
            chunk = {"sessionUpdate": "agent_message_chunk", "content": {"text": "Half \ud83d, "}}
            update = {"method": "session/update", "params": {"sessionId": "one", "update": chunk}}
            print(json.dumps(update), flush=True)
        if text.endswith("Build"):
            call = schema.ToolCallUpdate(
                tool_call_id="c",
                kind="execute",
                title="Make",
                raw_input={"command": ["make", "a b"]},
            )
            options = [
                schema.PermissionOption(option_id=kind, name=kind, kind=kind)
                for kind in ("allow_always", "allow_once", "reject_once")
            ]
            answer = await self.client.request_permission(
                session_id="one", tool_call=call, options=options
            )
            text += f": {answer.outcome.option_id}"
        await self.say(text)
        self.busy = False
        return acp.PromptResponse(stop_reason="end_turn")


print("A banner, as some agents print.\n{ level: 'info' }", flush=True)
asyncio.run(acp.run_agent(Agent()))
