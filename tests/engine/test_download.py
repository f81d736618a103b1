"""Downloading the `full` engine's model, from a loopback server."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from service.engine import EngineSetupError
from service.engine.download import ModelFile, ensure_model

WEIGHTS = b"weights" * 1000


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            self.send_response(server.status)
            self.send_header("Content-Length", str(len(WEIGHTS)))
            self.end_headers()
            self.wfile.write(server.body)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.body = [], 200, WEIGHTS
        url = f"http://127.0.0.1:{server.server_port}"
        server.file = ModelFile("small/model.bin", url, len(WEIGHTS), hashlib.sha256(WEIGHTS).hexdigest())
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_missing_file_is_downloaded_once(server, tmp_path):
    for _ in range(2):
        ensure_model(tmp_path, server.file)
    assert server.requests == ["/small/model.bin"]
    assert [path.read_bytes() for path in (tmp_path / "small").iterdir()] == [WEIGHTS]


@pytest.mark.parametrize(
    ("status", "body"),
    [(404, WEIGHTS), (200, WEIGHTS[:100]), (200, WEIGHTS.upper())],
    ids=["absent", "truncated", "altered"],
)
def test_failed_download_leaves_no_file_and_names_the_url_and_path(server, tmp_path, status, body):
    server.status, server.body = status, body
    with pytest.raises(EngineSetupError) as raised:
        ensure_model(tmp_path, server.file)
    if status == 404:
        raised.value.__context__.close()  # urllib's error holds the connection open.
    assert server.file.url in str(raised.value)
    assert str(tmp_path / "small" / "model.bin") in str(raised.value)
    assert not any(tmp_path.iterdir())


def test_corrupt_file_is_rejected_without_a_request(server, tmp_path):
    (tmp_path / "small").mkdir()
    (tmp_path / "small" / "model.bin").write_bytes(b"something else")
    with pytest.raises(EngineSetupError, match="wrong checksum"):
        ensure_model(tmp_path, server.file)
    assert server.requests == []
