"""Limits that apply to a connection before authentication."""

import base64
import http.client
import json
import socket
import sys
import time
from contextlib import ExitStack, closing, suppress
from urllib.parse import urlsplit

import pytest
from harness import ADMIN_KEY, TIMEOUT_SECONDS, Server, only_linux, wait_until

pytestmark = only_linux

KEEP_ALIVE_SECONDS = 3
LOW_LIMITS_SCRIPT = f"""
import resource, sys
from service.cli import main
from service.server import connection
connection.KEEP_ALIVE_SECONDS = {KEEP_ALIVE_SECONDS}
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
connection.FIRST_REQUEST_TIMEOUT_SECONDS = 3
sys.exit(main())
"""
REQUEST_HEAD = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("low-limits")
    server = Server(
        directory, command=[sys.executable, "-c", LOW_LIMITS_SCRIPT], data_dir=directory / "data", api_key=ADMIN_KEY
    )
    try:
        yield server.wait_until_ready()
    finally:
        server.stop()


def open_connection(server):
    return socket.create_connection(("127.0.0.1", urlsplit(server.url).port), TIMEOUT_SECONDS)


def send_raw_request(server, request):
    """Send `request` and return all bytes received until the server closes the connection."""
    received = b""
    with open_connection(server) as connection, suppress(ConnectionError):
        connection.sendall(request)
        while chunk := connection.recv(2**16):
            received += chunk
    return received


@pytest.mark.parametrize("chunked", [False, True])
def test_an_http2_upgrade_is_declined_and_the_request_answered(server, alice, chunked):
    """Java's HttpClient and `curl --http2` make one."""
    headers = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}
    headers |= {"Authorization": f"Bearer {ADMIN_KEY}", "Content-Type": "application/json"}
    body = json.dumps({"images": [base64.b64encode(alice[0]).decode()] * 2}).encode()
    with closing(http.client.HTTPConnection(urlsplit(server.url).netloc)) as connection:
        for _ in range(2):
            connection.request("POST", "/compare", iter([body]) if chunked else body, headers)
            assert json.load(connection.getresponse())["match"]


def test_headers_are_limited_in_size_and_number(server):
    head_end = b"Connection: close\r\n\r\n"
    assert b"200 OK" in send_raw_request(server, REQUEST_HEAD + b"Cookie: " + b"x" * 30_000 + b"\r\n" + head_end)
    for headers in (b"Cookie: " + b"x" * 33_000 + b"\r\n", b"A: b\r\n" * 100):
        assert b"at most 100 headers" in send_raw_request(server, REQUEST_HEAD + headers + head_end)
    trailer = b"Transfer-Encoding: chunked\r\n\r\n0\r\nA: " + b"x" * 70_000
    assert b"at most 100 headers" in send_raw_request(server, REQUEST_HEAD + trailer)


def test_requests_can_be_pipelined_up_to_a_limit(server):
    assert (
        send_raw_request(server, (REQUEST_HEAD + b"\r\n") * 9 + REQUEST_HEAD + b"Connection: close\r\n\r\n").count(
            b"200 OK"
        )
        == 10
    )
    assert send_raw_request(server, (REQUEST_HEAD + b"\r\n") * 500).startswith(b"HTTP/1.1 400")


def test_idle_connections_are_evicted_and_time_out(server):
    with ExitStack() as stack:
        idle_connections = [stack.enter_context(open_connection(server)) for _ in range(600)]
        idle_connections[-1].sendall(REQUEST_HEAD)
        assert server.api.get("/readyz").status_code == 200
        idle_connections[0].settimeout(1)
        for connection in (idle_connections[0], idle_connections[-1]):
            with suppress(ConnectionResetError):
                assert connection.recv(1) == b""


def test_a_reused_connection_has_no_keep_alive_timer_during_a_request(server):
    """uvicorn's `_unset_keepalive_if_required` cancels it. Otherwise it would close the connection mid-upload."""
    with closing(http.client.HTTPConnection(urlsplit(server.url).netloc)) as connection:
        connection.request("GET", "/healthz")
        connection.getresponse().read()

        def generate_slow_body():
            yield b"{"
            time.sleep(KEEP_ALIVE_SECONDS + 0.5)
            yield b"}"

        headers = {"Authorization": f"Bearer {ADMIN_KEY}", "Content-Type": "application/json"}
        connection.request("POST", "/compare", generate_slow_body(), headers)
        with connection.getresponse() as response:
            assert response.status == 422


def test_a_client_that_does_not_read_its_responses_is_disconnected(server):
    """Depends on uvicorn's `flow` and `cycle`, through `pause_writing`."""
    with open_connection(server) as connection, pytest.raises(ConnectionError):
        connection.sendall(b"GET /console/swagger-ui-bundle.js HTTP/1.1\r\nHost: localhost\r\n\r\n" * 20)
        assert connection.recv(100).startswith(b"HTTP/1.1 200")
        wait_until(lambda: connection.sendall(b"\r\n"))


def test_a_response_larger_than_the_socket_buffers_reaches_a_slow_client(server):
    """Depends on uvicorn's `flow` and `cycle`, through `resume_writing`."""
    request = b"GET /console/swagger-ui-bundle.js HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with open_connection(server) as connection, connection.makefile("rb") as stream:
        connection.sendall(request * 20 + REQUEST_HEAD + b"Connection: close\r\n\r\n")
        time.sleep(0.3)
        assert stream.read().count(b"HTTP/1.1 200 OK") == 21
    assert '"error"' not in server.log
