"""The `model` fixture: real agents, a scripted model, and no way out.

    from tests.agents.harness import model
    from tests.agents.steps import Call, Shell, Write

    def test_it(model, repo):
        model.script("Add a greeting", Write("hi.txt", "hi\\n"), Call("task_complete"))
        ...  # Start `sf`, an editor or a session as usual.

The test, and all that it starts after this fixture, runs in a network namespace that has only
loopback. Its environment is the empty one that every test gets, with a temporary HOME, plus dummy
keys that point Claude Code, Codex and OpenCode at the model.
"""

import contextlib
import ctypes
import fcntl
import json
import os
import socket
import struct
import sys
import threading

import pytest

from tests.agents.model import ScriptedModel

CLONE_NEWNET, SIOCSIFFLAGS, IFF_UP = 0x40000000, 0x8914, 1

CODEX_CONFIG = """\
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features = {{ plugins = false, apps = false }}

[model_providers.scripted]
name = "Scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "SCRIPTED_API_KEY"
"""


@contextlib.contextmanager
def loopback_only():
    """Move this thread into a new network namespace, which its threads and children inherit.

    That takes root on Linux. Elsewhere the agents have only their settings to keep them local.
    """
    libc = ctypes.CDLL(None)
    with contextlib.ExitStack() as stack:
        if sys.platform == "linux":
            before = stack.enter_context(open("/proc/thread-self/ns/net"))
            if libc.unshare(CLONE_NEWNET) == 0:
                stack.callback(libc.setns, before.fileno(), CLONE_NEWNET)
                with socket.socket() as probe:
                    fcntl.ioctl(probe, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        if os.environ.get("CI") or os.geteuid() == 0:
            assert [name for _, name in socket.if_nameindex()] == ["lo"], "not isolated"
        yield


def point_agents_at(url, home, monkeypatch):
    (home / ".codex").mkdir(exist_ok=True)
    (home / ".codex/config.toml").write_text(CODEX_CONFIG.format(url=url))
    priced = {"cost": {"input": 3, "output": 15}}
    scripted = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
        "models": {"model": priced, "other": priced},
    }
    (home / ".config/opencode").mkdir(parents=True, exist_ok=True)
    (home / ".config/opencode/opencode.json").write_text(
        json.dumps({"model": "scripted/model", "provider": {"scripted": scripted}})
    )
    environment = {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "SCRIPTED_API_KEY": "dummy",
        "OPENCODE_PURE": "1",
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def model(home, monkeypatch):
    with loopback_only(), ScriptedModel() as server:
        point_agents_at(server.url, home, monkeypatch)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()
    if server.errors:
        raise server.errors[0]
