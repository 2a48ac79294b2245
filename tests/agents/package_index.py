"""A Python package index with one package, on loopback."""

import contextlib
import functools
import sys
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest


class _Handler(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        self.server.visits += 1


@contextlib.contextmanager
def package_index(folder, host):
    """Not on 127.0.0.1, which inside a sandbox is the sandbox itself."""
    if sys.platform != "linux":
        pytest.skip("only Linux has more loopback addresses than one")
    (folder / "tiny").mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / "tiny/tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    with ThreadingHTTPServer((host, 0), functools.partial(_Handler, directory=folder)) as server:
        server.url, server.visits = f"http://{host}:{server.server_port}/", 0
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
