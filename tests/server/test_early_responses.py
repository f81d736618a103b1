"""A response that is sent before the request's body has been read must still reach the client."""

import json
import os
import shutil
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from urllib.parse import urlsplit

import httpx2
import pytest
from databases import SqliteForTest
from harness import ADMIN_KEY, TIMEOUT_SECONDS, Server, only_linux, only_sqlite, wait_until

pytestmark = only_linux

MEGABYTE = 2**20
LOW_LIMITS_SCRIPT = f"""
import sys
from service.api import body
from service.cli import main
from service.server import connection
body.MAX_BODY_BYTES = {20 * MEGABYTE}
connection.MAX_DISCARDED_BYTES = {40 * MEGABYTE}
connection.KEEP_ALIVE_SECONDS = 4
sys.exit(main())
"""
# The `location` block is the one in docs/deployment.md.
NGINX_CONFIG = """
daemon off; master_process off; pid {directory}/pid; error_log stderr;
events {{}}
http {{
    client_body_temp_path {directory}; proxy_temp_path {directory};
    fastcgi_temp_path {directory}; scgi_temp_path {directory}; uwsgi_temp_path {directory};
    server {{
        listen unix:{directory}/socket;
        access_log off;
        client_max_body_size 128m;
        location / {{
            proxy_pass {url};
            proxy_http_version 1.1;
            proxy_request_buffering off;
            proxy_max_temp_file_size 0;
        }}
    }}
}}
"""
REFUSED_UPLOADS = pytest.mark.parametrize(
    ("key", "megabytes", "status"), [("wrong", 15, 401), (ADMIN_KEY, 25, 413), ("unverifiable", 15, 503)]
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("early")
    command = [sys.executable, "-c", LOW_LIMITS_SCRIPT]
    server = Server(directory, command=command, data_dir=directory / "data", api_key=ADMIN_KEY)
    server.database = SqliteForTest(directory / "data")
    try:
        yield server.wait_until_ready()
    finally:
        server.stop()


@pytest.fixture
def headers(server, key, status):
    """For a 503, the table of API keys is unreadable during the test."""
    if status == 503:
        server.database.execute_sql("ALTER TABLE api_keys RENAME TO hidden")
    yield {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    if status == 503:
        server.database.execute_sql("ALTER TABLE hidden RENAME TO api_keys")


@pytest.fixture(scope="module")
def nginx_client(server, tmp_path_factory, skip_or_fail):
    if not (program := shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")):
        skip_or_fail("needs nginx")
    directory = tmp_path_factory.mktemp("nginx")
    (directory / "config").write_text(NGINX_CONFIG.format(directory=directory, url=server.url))
    transport = httpx2.HTTPTransport(uds=str(directory / "socket"))
    with subprocess.Popen([program, "-e", "stderr", "-c", directory / "config"]) as process:
        try:
            wait_until((directory / "socket").exists)
            with httpx2.Client(transport=transport, base_url="http://localhost", timeout=TIMEOUT_SECONDS) as client:
                yield client
        finally:
            process.kill()


@REFUSED_UPLOADS
def test_urllib_receives_the_response(server, headers, megabytes, status):
    request = urllib.request.Request(f"{server.url}/enroll", bytes(megabytes * MEGABYTE), headers)
    with pytest.raises(urllib.error.HTTPError) as caught:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=TIMEOUT_SECONDS)
    with caught.value as response:
        assert response.status == json.load(response)["status"] == status


@REFUSED_UPLOADS
def test_nginx_forwards_the_response(nginx_client, headers, megabytes, status):
    body = bytes(megabytes * MEGABYTE)
    assert {nginx_client.post("/enroll", content=body, headers=headers).status_code for _ in range(10)} == {status}


def start_unauthorized_upload(server, connection_header):
    client = socket.create_connection(("127.0.0.1", urlsplit(server.url).port), TIMEOUT_SECONDS)
    head = f"POST /enroll HTTP/1.1\r\nHost: x\r\nConnection: {connection_header}\r\nContent-Length: {2**40}\r\n\r\n"
    client.sendall(head.encode())
    assert client.recv(2**16).startswith(b"HTTP/1.1 401")
    return client


@pytest.mark.parametrize("connection_header", ["close", "keep-alive"])
def test_the_discarded_body_is_limited_in_size(server, connection_header):
    with start_unauthorized_upload(server, connection_header) as client:
        client.sendall(bytes(30 * MEGABYTE))
        with pytest.raises(ConnectionError):
            client.sendall(bytes(70 * MEGABYTE))


@pytest.mark.parametrize("connection_header", ["close", "keep-alive"])
def test_the_discarded_body_is_limited_in_time(server, connection_header):
    with start_unauthorized_upload(server, connection_header) as client, pytest.raises(ConnectionError):
        wait_until(lambda: client.sendall(b"x"))


@only_sqlite
def test_a_lingering_connection_does_not_hold_up_a_shutdown(database, start_server):
    server = start_server()
    with start_unauthorized_upload(server, "close"):
        assert server.stop() == 0
    assert [event["level"] for event in server.events] == ["info"]  # uvicorn logs an error if its timeout expires.
