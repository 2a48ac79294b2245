"""Upstream's `sf`, run with no network, none of the user's variables, and no agent on its PATH."""

import asyncio
import contextlib
import http.client
import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess

from tests.bench.gen_workspace import OPERATOR
from tests.bench.timing import process


class Peer:
    def __init__(self, path):
        if [name for _, name in socket.if_nameindex()] != ["lo"]:
            raise SystemExit("The peer may run only without a network: put `unshare -rn` in front.")
        self._path = path
        self._env = {"HOME": os.environ["HOME"], "PATH": os.defpath}

    def sf(self, root, *args):
        return process([self._path, *args], root, self._env)

    def clone(self, source, root):
        """Copy the sync files into a new workspace. Its `sf init` would register real agents."""
        shutil.rmtree(root / ".stoneforge", ignore_errors=True)
        shutil.copytree(source / ".stoneforge/sync", root / ".stoneforge/sync")
        (root / ".stoneforge/config.yaml").write_text(f"actor: {OPERATOR}\n")
        (root / ".stoneforge/stoneforge.db").touch()

    def tune(self, root):
        """It never runs ANALYZE itself, and without that its queries take tens of times as long."""
        with contextlib.closing(sqlite3.connect(root / ".stoneforge/stoneforge.db")) as database:
            database.execute("ANALYZE")

    @contextlib.asynccontextmanager
    async def serving(self, root, kind):
        """Start its `quarry` or `smithy` server, and wait for the first answer."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            host, port = free.getsockname()
        log = root.with_name(f"{kind}.log")
        with log.open("w") as out:
            child = subprocess.Popen(
                [self._path, "serve", kind, "--no-open", "--host", host, "--port", str(port)],
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=out,
                cwd=root,
                env=self._env,
                start_new_session=True,
            )
        try:
            server = Server(child.pid, host, port)
            while not server.answers():
                assert child.poll() is None, log.read_text()
                await asyncio.sleep(0.005)
            yield server
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()


class Server:
    def __init__(self, pid, host, port):
        self.pid, self._address = pid, (host, port)

    def ask(self, path, **body):
        with contextlib.closing(http.client.HTTPConnection(*self._address, timeout=600)) as link:
            link.request("POST" if body else "GET", path, json.dumps(body) if body else None)
            answer = link.getresponse()
            text = answer.read()
        assert answer.status < 300, text
        return text

    def answers(self):
        with contextlib.suppress(ConnectionError):
            return self.ask("/api/health")
