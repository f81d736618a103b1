"""`evenlight serve`: first start, workers, logs, metrics and shutdown."""

import base64
import http.client
import json
import os
import re
import shutil
import signal
import socket
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import pytest
from harness import EVENLIGHT_COMMAND, NO_FACE, only_linux, only_sqlite, wait_until
from prometheus_client.parser import text_string_to_metric_families


@only_sqlite
def test_the_first_start_shows_the_key_once_and_what_to_do_next(database, start_server, alice):
    first = start_server()
    assert f'curl {first.url}/enroll -H "Authorization: Bearer {first.key}"' in first.output
    assert str(database.data_dir) in first.output
    assert httpx2.get(f"{first.url}/users", trust_env=False).status_code == 401
    first.api.enroll_all(alice=alice[:1])
    assert first.stop() == 0

    second = start_server()
    assert first.key not in second.output + second.log
    assert second.api.with_key(first.key).is_match("alice", alice[1])


def test_replicas_that_start_together_agree_and_see_each_others_changes(
    database, start_server, create_key, run_cli, alice, bob
):
    servers = [start_server(wait=False, workers=2, lockout_after=1) for _ in range(2)]
    [admin_key] = filter(None, (server.wait_until_ready().key for server in servers))
    assert len((database.data_dir / "encryption.key").read_text().split()) == 1
    one, other = (server.api.with_key(admin_key) for server in servers)
    verify_client = other.with_key(create_key("verify"))

    one.enroll_all(alice=alice[:1])
    assert verify_client.is_match("alice", alice[1])
    one.verify("alice", bob[0])
    assert verify_client.verify("alice", alice[1]).status_code == 429
    one.delete_user("alice")
    assert verify_client.verify("alice", alice[1]).status_code == 404
    run_cli("keys", "revoke", "verify")
    assert verify_client.verify("alice", alice[1]).status_code == 401


@only_sqlite
def test_a_setup_error_is_reported_in_one_line(database, start_server, run_cli, tmp_path):
    server = start_server(wait=False, workers=2, profile_dir=tmp_path)
    assert (server.process.wait(), server.output) == (2, "")
    [line] = server.log.splitlines()
    assert line.startswith("evenlight: There is no profile")
    with socket.create_server(("127.0.0.1", 0)) as occupied:
        assert "Choose another --host or --port" in run_cli("serve", "--port", occupied.getsockname()[1], status=2)


@only_sqlite
def test_logs_are_json_with_request_ids_and_nothing_personal(database, start_server, alice):
    server = start_server(log_level="debug")
    api, user_id = server.api, "alice@example.org"
    responses = [
        api.enroll(user_id, alice[:1], {"X-Request-ID": "from-the-proxy"}),
        api.verify(user_id, alice[1]),
        api.verify(user_id, NO_FACE),
        api.get("/users", search=user_id),
        api.get(f"/users/{user_id}/nowhere"),
        api.delete_user(user_id),
    ]
    server.stop()
    logged = [(event["request_id"], event["status"]) for event in server.events]
    assert logged == [(response.headers["x-request-id"], response.status_code) for response in responses]
    assert logged[0][0] == "from-the-proxy"
    assert responses[2].json()["request_id"] == logged[2][0]
    assert "alice" not in server.log
    assert server.key not in server.log


def wait_for_two_workers(server):
    return wait_until(lambda: len(pids := server.worker_pids) == 2 and pids)


def count_verifications(api):
    samples = (
        sample for family in text_string_to_metric_families(api.get("/metrics").text) for sample in family.samples
    )
    return {
        sample.labels["outcome"]: sample.value
        for sample in samples
        if sample.name == "evenlight_requests_total" and sample.labels["route"] == "/verify"
    }


@only_linux
@only_sqlite
def test_metrics_are_summed_over_workers_and_survive_a_worker_exit(database, start_server, alice, bob):
    server = start_server(workers=2)
    api = server.api
    api.http.headers["Connection"] = "close"  # So that either worker may take a request.
    api.enroll_all(alice=alice[:1])
    for photo in (alice[1], alice[2], bob[0], alice[3], NO_FACE):
        api.verify("alice", photo)
    expected = {"match": 3, "mismatch": 1, "no_face": 1}
    wait_until(lambda: count_verifications(api) == count_verifications(api) == expected)

    os.kill(wait_for_two_workers(server)[0], signal.SIGKILL)
    wait_until(lambda: "worker_replaced" in server.log and len(server.worker_pids) == 2)
    assert all(api.is_match("alice", photo) for photo in alice[:4])
    wait_until(lambda: count_verifications(api) == expected | {"match": 7})


HANGING_ENGINE_SCRIPT = """
import sys, threading
from service.api import scheduler
from service.cli import main
from service.engine import Engine
from service.server import supervisor
supervisor.HEARTBEAT_TIMEOUT_SECONDS = 5
original_init = scheduler.Scheduler.__init__
scheduler.Scheduler.__init__ = lambda *args, **kwargs: original_init(*args, **kwargs | {"timeout_seconds": 1})
Engine.compute_impostor_curve = lambda *_: threading.Event().wait()
sys.exit(main())
"""


@only_linux
@only_sqlite
def test_a_worker_that_is_frozen_or_whose_engine_hangs_is_replaced(database, start_server, alice):
    server = start_server(workers=2, command=[sys.executable, "-c", HANGING_ENGINE_SCRIPT])
    server.api.http.headers["Connection"] = "close"
    server.api.enroll_all(alice=alice[:3])
    hung = wait_for_two_workers(server)
    os.kill(hung[0], signal.SIGSTOP)
    assert server.api.get("/users/alice/threshold").status_code == 503
    wait_until(lambda: not set(hung) & set(server.worker_pids))
    assert server.api.is_match("alice", alice[3])
    assert [event["cause"] for event in server.events if event["event"] == "worker_replaced"][:2] == ["It hung."] * 2


@only_linux
@only_sqlite
def test_a_replacement_that_cannot_start_keeps_trying(database, start_server, alice):
    server = start_server()
    server.api.http.headers["Connection"] = "close"
    server.api.enroll_all(alice=alice[:3])
    key_file = database.data_dir / "encryption.key"
    moved = key_file.rename(key_file.with_suffix(".moved"))
    os.kill(server.worker_pids[0], signal.SIGKILL)
    wait_until(lambda: "worker_failed" in server.log)
    moved.rename(key_file)
    assert server.api.is_match("alice", alice[3])


def is_port_closed(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) != 0


@only_linux
@only_sqlite
@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGINT", "SIGHUP"])
@pytest.mark.parametrize("send_signal", [os.kill, getattr(os, "killpg", None)], ids=["process", "group"])
def test_a_shutdown_finishes_the_requests_in_progress(database, start_server, alice, signal_name, send_signal):
    server = start_server()
    body = json.dumps({"user_id": "alice", "images": [base64.b64encode(alice[0]).decode()]}).encode()
    headers = {"Authorization": f"Bearer {server.key}", "Content-Type": "application/json", "Expect": "100-continue"}
    connection = http.client.HTTPConnection(urlsplit(server.url).netloc)
    connection.request("POST", "/enroll", headers=headers | {"Content-Length": len(body)})
    assert connection.sock.recv(100).startswith(b"HTTP/1.1 100")

    send_signal(server.process.pid, getattr(signal, signal_name))
    wait_until(lambda: is_port_closed(server.url))
    connection.send(body)
    with closing(connection), connection.getresponse() as response:
        assert response.status == 201
    assert server.process.wait() == 0
    assert [event["level"] for event in server.events] == ["info"]


@only_linux
@only_sqlite
def test_workers_exit_when_the_supervisor_is_killed(database, start_server):
    server = start_server(workers=2)
    programs = [f"/proc/{pid}/exe" for pid in wait_for_two_workers(server)]  # Even a zombie has lost its program.
    assert all(map(os.path.exists, programs))
    server.process.kill()
    wait_until(lambda: not any(map(os.path.exists, programs)))


@only_linux
@only_sqlite
def test_sighup_is_ignored_under_nohup(database, start_server, alice):
    server = start_server(command=["nohup", *EVENLIGHT_COMMAND])
    server.api.enroll_all(alice=alice[:1])
    worker_pids = server.worker_pids
    os.killpg(server.process.pid, signal.SIGHUP)
    for pid in (server.process.pid, *worker_pids):
        ignored_signals = re.search(r"SigIgn:\s*(\w+)", Path(f"/proc/{pid}/status").read_text())[1]
        assert int(ignored_signals, 16) >> (signal.SIGHUP - 1) & 1
    assert server.api.is_match("alice", alice[1])
    assert server.worker_pids == worker_pids


@only_linux
@only_sqlite
def test_metrics_and_worker_replacement_survive_a_cleared_dev_shm(database, start_server, alice):
    server = start_server()
    api = server.api
    api.http.headers["Connection"] = "close"
    api.enroll_all(alice=alice[:1])
    [worker_pid] = server.worker_pids
    directory = wait_until(lambda: re.search(r"(/\S+)/counter_", Path(f"/proc/{worker_pid}/maps").read_text()))[1]
    shutil.rmtree(directory)
    wait_until(lambda: "metrics_reset" in server.log)
    api.verify("alice", alice[1])
    wait_until(lambda: count_verifications(api) == {"match": 1})

    os.kill(worker_pid, signal.SIGSTOP)
    shutil.rmtree(directory)
    os.kill(worker_pid, signal.SIGKILL)
    api.verify("alice", NO_FACE)
    wait_until(lambda: count_verifications(api) == {"no_face": 1})
    assert server.stop() == 0
    assert not Path(directory).exists()
