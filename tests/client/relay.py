"""Stands between a client and the real service, to count its calls and to spoil some of them."""

import http.client
import json
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Relay(ThreadingHTTPServer):
    """`fault(path, body)` gives None to pass a call on, a status to answer with, or "lose reply"."""

    request_queue_size = 64

    def __init__(self, service_url):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.service = urlsplit(service_url).netloc
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.fault = lambda path, body: None
        self.calls = []
        self.headers = []
        self.connections = 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def operations(self, op):
        batches = [body["operations"] for path, body in self.calls if path.endswith("/batch")]
        return [operation for batch in batches for operation in batch if operation["op"] == op]

    def spoil(self, op, *faults):
        """The next batches that carry `op` meet these faults, one each."""
        pending = list(faults)

        def fault(path, body):
            carried = any(operation["op"] == op for operation in body.get("operations", ()))
            return pending.pop(0) if carried and pending else None

        self.fault = fault

    def go_down(self):
        self.fault = lambda path, body: 503

    def come_back(self):
        self.fault = lambda path, body: None

    def process_request(self, request, address):
        self.connections += 1
        super().process_request(request, address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.loads(content or "{}")
        self.server.calls.append((self.path, body))
        self.server.headers.append(dict(self.headers))
        fault = self.server.fault(self.path, body)
        status, answer = (fault, b"") if isinstance(fault, int) else self._forward(content)
        if fault == "lose reply":
            self.close_connection = True
            return
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_GET = do_POST

    def _forward(self, content):
        path = (
            urlsplit(self.path)._replace(scheme="", netloc="").geturl()
        )  # As a proxy, it is given a whole URL.
        with closing(http.client.HTTPConnection(self.server.service)) as connection:
            connection.request(self.command, path, content or None, dict(self.headers))
            response = connection.getresponse()
            return response.status, response.read()

    def log_message(self, *arguments):
        pass
