"""A web server on loopback, for channels and indexes that the tests make."""

import base64
import re
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Server(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), partial(_Handler, directory=folder))
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        """The path of each GET so far."""
        self.headers, self.times = [], []
        """The headers of each, and when it came."""
        self.faults = {}
        self.login = None
        """`USER:PASSWORD`, without which it answers 401."""
        self.absent = 404
        self.has_ranges = False
        self.stalling, self.stopping = threading.Event(), threading.Event()

    def fail(self, path, fault, times=1000, headers=None):
        """Answer requests whose path ends so with an HTTP status and `headers`.

        Other faults: "cut" stops halfway, "stall" hangs there, and "silence" hangs at once.
        """
        self.faults[path] = [(fault, headers or {})] * times

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""


class _Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        server.headers.append(self.headers)
        server.times.append(time.monotonic())
        due = (left for end, left in server.faults.items() if self.path.endswith(end) and left)
        fault, headers = next(due, [(None, {})]).pop()
        path = Path(self.translate_path(self.path))
        if server.login and self.headers["Authorization"] != basic(server.login):
            self._answer(401)
        elif isinstance(fault, int):
            self._answer(fault, headers)
        elif fault:
            self._break_off(fault)
        elif not path.exists():
            self.send_error(server.absent)
        elif server.has_ranges and self.headers["Range"]:
            self._send_range(path.read_bytes())
        else:
            super().do_GET()

    def _answer(self, status, headers=None, body=b""):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def _break_off(self, fault):
        if fault != "silence":
            with self.send_head() as file:
                content = file.read()
            self.wfile.write(content[: len(content) // 2])
        if fault != "cut":
            self.server.stalling.set()
            self.server.stopping.wait()

    def _send_range(self, content):
        first, last = re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers["Range"]).groups()
        start = int(first) if first else max(0, len(content) - int(last))
        part = content[start : int(last) + 1 if first and last else None]
        described = f"bytes {start}-{start + len(part) - 1}/{len(content)}"
        self._answer(206, {"Content-Range": described}, part)

    def log_message(self, *arguments):
        pass


def basic(login):
    return f"Basic {base64.b64encode(login.encode()).decode()}"


@contextmanager
def serving(folder, tls=None):
    """`tls` is the `ssl.SSLContext` of a server that speaks HTTPS."""
    with Server(folder) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.url = server.url.replace("http", "https")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.stopping.set()
            server.shutdown()
