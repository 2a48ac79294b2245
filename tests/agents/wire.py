"""The three model APIs, as far as the agents need them."""

import json
import re
import uuid

from tests.agents.steps import INPUT_TOKENS, OUTPUT_TOKENS, Call, Say, Shell, Write


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


def _text(content):
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content)
    return content or ""


def _named(events):
    return "".join(
        f"event: {kind}\ndata: {json.dumps({'type': kind, **body})}\n\n" for kind, body in events
    )


class Request:
    """`said` is what the user's side wrote, and `results` what tools returned, oldest first."""

    def __init__(self, body):
        self.body = body
        self.text = json.dumps(body, ensure_ascii=False)
        self.tools = [tool.get("function", tool).get("name") for tool in body.get("tools") or []]
        self.said, self.results = [], []
        self.read()

    def tool_named(self, name):
        return next(
            (each for each in (f"mcp__sf__{name}", f"sf_{name}") if each in self.tools), name
        )


class Messages(Request):
    """Anthropic's API, for Claude Code."""

    def read(self):
        for message in self.body["messages"]:
            content = message["content"]
            if message["role"] == "user":
                self.said.append(_text(content))
                blocks = content if isinstance(content, list) else []
                self.results += [_text(b.get("content")) for b in blocks if "tool_use_id" in b]

    def answer(self, step):
        match step:
            case Shell(command, escalate, folder):
                command = f"cd {folder} && {command}" if folder else command
                step = Call("Bash", command=command, dangerouslyDisableSandbox=escalate)
            case Write(path, text):
                step = Call("Write", file_path=path, content=text)
        if isinstance(step, Say):
            block, stop = {"type": "text", "text": ""}, "end_turn"
            delta = {"type": "text_delta", "text": step.text}
        else:
            name, stop = self.tool_named(step.name), "tool_use"
            block = {"type": "tool_use", "id": _id("toolu"), "name": name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
        message = {
            "id": _id("msg"),
            "type": "message",
            "role": "assistant",
            "model": self.body["model"],
            "content": [],
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 1},
        }
        end = {"delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT_TOKENS}}
        return _named(
            [
                ("message_start", {"message": message}),
                ("content_block_start", {"index": 0, "content_block": block}),
                ("content_block_delta", {"index": 0, "delta": delta}),
                ("content_block_stop", {"index": 0}),
                ("message_delta", end),
                ("message_stop", {}),
            ]
        )


class Responses(Request):
    """OpenAI's Responses API, for Codex."""

    def read(self):
        # Newer models get one tool, which runs JavaScript that calls the others.
        self.scripts = any(item.get("type") == "additional_tools" for item in self.body["input"])
        self.tools += ["exec"] * self.scripts
        for item in self.body["input"]:
            if item.get("role") == "user":
                self.said.append(_text(item["content"]))
            elif item.get("type", "").endswith("_call_output"):
                self.results.append(_text(item["output"]))

    def answer(self, step):
        if isinstance(step, Shell):
            leave = {"sandbox_permissions": "require_escalated", "justification": "It is needed."}
            extra = leave if step.escalate else {}
            extra |= {"workdir": step.folder} if step.folder else {}
            step = Call("exec_command", cmd=step.command, yield_time_ms=30_000, **extra)
        if isinstance(step, Say):
            content = [{"type": "output_text", "text": step.text}]
            item = {"type": "message", "role": "assistant", "id": _id("msg"), "content": content}
        elif isinstance(step, Write):
            added = re.sub("(?m)^", "+", step.text.removesuffix("\n"))
            patch = f"*** Begin Patch\n*** Add File: {step.path}\n{added}\n*** End Patch\n"
            item = {"type": "custom_tool_call", "name": "apply_patch", "input": patch}
        else:
            arguments = json.dumps(step.arguments)
            item = {"type": "function_call", "name": step.name, "arguments": arguments}
            if step.name.startswith("mcp__"):
                item["namespace"], _, item["name"] = step.name.rpartition("__")
        if "name" in item and self.scripts:
            given = item.get("arguments") or json.dumps(item["input"])
            call = f"text(await tools.{getattr(step, 'name', 'apply_patch')}({given}))"
            code = f'// @exec: {{"yield_time_ms": 60000}}\n{call}'
            item = {"type": "custom_tool_call", "name": "exec", "input": code}
        if "name" in item:
            item["call_id"] = _id("call")
        usage = {
            "input_tokens": INPUT_TOKENS,
            "output_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        }
        response = {"id": _id("resp")}
        return _named(
            [
                ("response.created", {"response": response}),
                ("response.output_item.done", {"item": item}),
                ("response.completed", {"response": {**response, "usage": usage}}),
            ]
        )


class Chat(Request):
    """OpenAI's Chat Completions API, for OpenCode."""

    def read(self):
        for message in self.body["messages"]:
            if message["role"] == "user":
                self.said.append(_text(message["content"]))
            elif message["role"] == "tool":
                self.results.append(_text(message["content"]))

    def answer(self, step):
        match step:
            case Shell(command, _, folder):
                where = {"workdir": folder} if folder else {}
                step = Call("bash", command=command, description="Run a command", **where)
            case Write(path, text):
                step = Call("write", filePath=path, content=text)
        if isinstance(step, Say):
            delta, stop = {"content": step.text}, "stop"
        else:
            function = {"name": self.tool_named(step.name), "arguments": json.dumps(step.arguments)}
            call = {"index": 0, "id": _id("call"), "type": "function", "function": function}
            delta, stop = {"tool_calls": [call]}, "tool_calls"
        chunks = [
            {"choices": [{"index": 0, "delta": delta}]},
            {
                "choices": [{"index": 0, "delta": {}, "finish_reason": stop}],
                "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS},
            },
        ]
        return "".join(f"data: {line}\n\n" for line in [*map(json.dumps, chunks), "[DONE]"])


BY_PATH = {"/v1/messages": Messages, "/v1/responses": Responses, "/v1/chat/completions": Chat}
