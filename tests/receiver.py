"""A webhook receiver on a free loopback port."""

import json
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import NamedTuple

from harness import wait_until


class Delivery(NamedTuple):
    path: str
    headers: dict[str, str]
    body: bytes
    received_at: float

    @property
    def event(self):
        return json.loads(self.body)


class Receiver(ThreadingHTTPServer):
    """Records each POST in `deliveries`, and answers with the status that `respond(delivery)` returns."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.deliveries = f"http://127.0.0.1:{self.server_port}", []
        self.respond = lambda _: 204
        Thread(target=self.serve_forever, args=[0.01]).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """The sender may have timed out and closed the connection."""

    def wait_for_events(self, count):
        wait_until(lambda: len(self.deliveries) >= count)
        return [delivery.event for delivery in self.deliveries]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        delivery = Delivery(self.path, headers, self.rfile.read(int(headers["content-length"])), time.time())
        self.server.deliveries.append(delivery)
        self.send_response(self.server.respond(delivery))
        self.send_header("Location", f"{self.server.url}/redirected")
        self.end_headers()

    def log_message(self, *_):
        pass
