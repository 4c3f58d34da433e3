"""A web server on loopback, for channels and indexes that the tests make."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


class Server(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), partial(_Handler, directory=folder))
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        """The path of each GET so far."""
        self.faults = {}

    def fail(self, path, fault, times=1000):
        """Answer requests whose path ends so with an HTTP status, or "cut" them off halfway."""
        self.faults[path] = [fault] * times


class _Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        due = (left for end, left in self.server.faults.items() if self.path.endswith(end) and left)
        fault = next(due, [None]).pop()
        if fault is None:
            super().do_GET()
        elif fault == "cut":
            with self.send_head() as file:
                content = file.read()
            self.wfile.write(content[: len(content) // 2])
        else:
            self.send_error(fault)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(folder):
    with Server(folder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
