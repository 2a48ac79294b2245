"""A model that answers from scripts, on loopback."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.agents.steps import Refuse, Say
from tests.agents.wire import BY_PATH

ERROR_TYPES = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}


class Script:
    def __init__(self, cue, steps):
        self.cue, self.steps, self.requests = cue, list(steps), []

    @property
    def results(self):
        """What the agent's tools have returned so far in its conversation."""
        return self.requests[-1].results


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.scripts, self.requests, self.errors = [], [], []
        self.headers = {}  # Sent with every answer.
        self._lock = threading.Lock()

    def script(self, cue, *steps):
        """Answer with `steps`, one a request, where the user's messages hold `cue`.

        Of several cues in one conversation the earliest wins. Giving a cue again adds steps. A step
        may be a function from the request to a step; it runs on a thread, so it may block. When the
        steps run out, the model says "Done."
        """
        script = next((each for each in self.scripts if each.cue == cue), None)
        if script is None:
            self.scripts.append(script := Script(cue, []))
        script.steps += steps
        return script

    def recover(self):
        """Go on past every `Refuse` that is being given."""
        with self._lock:
            for script in self.scripts:
                if script.steps and isinstance(script.steps[0], Refuse):
                    del script.steps[0]

    def step_for(self, request):
        if not request.tools:  # A side request, such as for a title.
            return Say("Untitled")
        said = "\n".join(request.said)
        with self._lock:
            self.requests.append(request)
            cued = [script for script in self.scripts if script.cue in said]
            script = min(cued, key=lambda each: said.index(each.cue), default=Script("", []))
            script.requests.append(request)
            if not script.steps:
                return Say("Done.")
            step = script.steps[0] if isinstance(script.steps[0], Refuse) else script.steps.pop(0)
        try:
            return step(request) if callable(step) else step
        except Exception as error:
            self.errors.append(error)
            return Say("The script failed.")


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        api = BY_PATH.get(self.path.partition("?")[0])
        if api is None:
            return self._reply(404, "application/json", "{}")
        request = api(json.loads(body))
        step = self.server.step_for(request)
        if isinstance(step, Refuse):
            kind = ERROR_TYPES.get(step.status, "api_error")
            error = {"type": "error", "error": {"type": kind, "message": "No.", **step.error}}
            return self._reply(step.status, "application/json", json.dumps(error), step.headers)
        return self._reply(200, "text/event-stream", request.answer(step), self.server.headers)

    def _reply(self, status, content_type, text, headers=()):
        data = text.encode()
        with contextlib.suppress(ConnectionError):  # The agent was stopped meanwhile.
            self.send_response(status)
            sent = {"content-type": content_type, "content-length": len(data), **dict(headers)}
            for name, value in sent.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *args):
        pass
