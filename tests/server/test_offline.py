"""The service makes no outbound connection."""

import sys
from pathlib import Path

import pytest
from harness import only_linux, only_sqlite

# Blocks and reports every outbound network call from Python. The forked workers inherit the hook.
AUDIT_HOOK_SCRIPT = """
import os, sys

def block_outbound(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname", "urllib.Request"):
        os.write(2, f"outbound: {event}\\n".encode())
        raise PermissionError(event)

sys.addaudithook(block_outbound)
from service.cli import main
sys.exit(main())
"""


def list_local_ports(pid):
    """Return the local ports of the process's TCP and UDP sockets, including those of native libraries."""
    socket_inodes = {str(link.readlink()) for link in Path(f"/proc/{pid}/fd").iterdir() if link.is_socket()}
    tables = filter(Path.exists, (Path(f"/proc/{pid}/net/{kind}") for kind in ("tcp", "tcp6", "udp", "udp6")))
    rows = (line.split() for table in tables for line in table.read_text().splitlines()[1:])
    return {int(row[1].partition(":")[2], 16) for row in rows if f"socket:[{row[9]}]" in socket_inodes}


@only_linux
@only_sqlite
@pytest.mark.parametrize("engine", ["builtin", "full"])
def test_the_service_opens_no_outbound_connection(
    database, start_server, request, monkeypatch, tmp_path, alice, engine
):
    monkeypatch.delenv("CI", raising=False)  # The runtimes' telemetry is disabled by these variables.
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))  # It is also disabled by an opt-out file here.
    models = {"model_dir": request.getfixturevalue("full_model_directory")} if engine == "full" else {}
    server = start_server(command=[sys.executable, "-c", AUDIT_HOOK_SCRIPT], workers=2, engine=engine, **models)
    server.api.enroll_all(alice=alice[:2])
    assert server.api.is_match("alice", alice[3])
    assert server.api.get("/readyz").json()["engine"] == engine
    assert set().union(*map(list_local_ports, server.worker_pids)) == {server.api.http.base_url.port}
    assert server.stop() == 0
    assert "outbound" not in server.log
    # ONNX Runtime's telemetry is native and uploads later, but it first writes a device id and a queue here.
    assert not list(tmp_path.rglob("*"))
