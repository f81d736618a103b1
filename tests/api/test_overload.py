"""A worker under overload."""

import asyncio
import base64
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import TIMEOUT_SECONDS, get_error, only_sqlite, wait_until

from service.api import runtime as runtime_module
from service.api.scheduler import TIME_SLICE_SECONDS, Scheduler

pytestmark = only_sqlite


@pytest.fixture
def pool():
    with ThreadPoolExecutor() as pool:
        yield pool


def test_a_full_queue_rejects_at_once_while_health_checks_respond(start_app, pool, monkeypatch, alice):
    api = start_app(queue_size=2)
    api.enroll_all(alice=alice[:1])
    runtime, unblocked = api.http.app.state.runtime, threading.Event()
    engine, verify = runtime.context.engine, runtime.context.engine.verify
    monkeypatch.setattr(engine, "verify", lambda attempts: unblocked.wait(TIMEOUT_SECONDS) and verify(attempts))
    queued = [pool.submit(api.is_match, "alice", alice[1]) for _ in range(2)]
    wait_until(lambda: runtime.engine_scheduler.free_slots == 0)

    response = api.verify("alice", alice[1])
    probes = [api.get(path).status_code for path in ("/healthz", "/readyz", "/metrics")]
    unblocked.set()
    assert get_error(response) == (503, "overloaded")
    assert response.headers["retry-after"] == "1"
    assert probes == [200, 200, 200]
    assert [future.result() for future in queued] == [True, True]
    assert api.is_match("alice", alice[1])


def test_the_queue_is_bounded_in_bytes_too(api, alice):
    budget = api.http.app.state.runtime.upload_budget
    budget.free_bytes = free_bytes = 2 * len(alice[0])
    assert get_error(api.enroll("alice", alice)) == (503, "overloaded")
    assert api.enroll("alice", alice[:1]).status_code == 201
    assert budget.free_bytes == free_bytes


def test_a_request_that_waited_too_long_changes_nothing(api, pool, alice):
    api.enroll_all(alice=alice[:1])
    runtime, busy, unblocked = api.http.app.state.runtime, threading.Event(), threading.Event()
    runtime.engine_scheduler.close()
    runtime.engine_scheduler = scheduler = Scheduler("engine", thread_count=1, capacity=2, timeout_seconds=0.2)
    pool.submit(api.http.portal.call, scheduler.run, lambda: busy.set() or unblocked.wait(TIMEOUT_SECONDS))
    busy.wait(TIMEOUT_SECONDS)
    response = api.set_target_far("alice", 0.1)
    assert scheduler.is_hung()
    unblocked.set()
    scheduler.close()
    assert not scheduler.is_hung()
    assert get_error(response) == (503, "overloaded")
    assert api.get_user("alice")["own_target_far"] is None


def test_an_abandoned_enrollment_stops_at_its_next_photo(api, monkeypatch, alice):
    engine, calls = api.http.app.state.runtime.context.engine, []
    detect_faces, disconnected = engine.detect_faces, threading.Event()

    def detect_slowly(photos, **options):
        calls.append(disconnected.wait(TIMEOUT_SECONDS))
        time.sleep(TIME_SLICE_SECONDS)
        return detect_faces(photos, **options)

    monkeypatch.setattr(engine, "detect_faces", detect_slowly)
    fields = {"user_id": "alice", "images": [base64.b64encode(photo).decode() for photo in alice]}
    messages = [{"type": "http.disconnect"}, {"type": "http.request", "body": json.dumps(fields).encode()}]

    async def receive():
        if len(messages) == 1:
            disconnected.set()
        return messages.pop()

    scope = {"type": "http", "method": "POST", "path": "/enroll", "raw_path": b"/enroll", "query_string": b""}
    scope["headers"] = [(b"authorization", f"Bearer {api.key}".encode()), (b"content-type", b"application/json")]
    api.http.portal.call(api.http.app, scope, receive, lambda _: asyncio.sleep(0))
    assert len(calls) <= 1
    assert api.list_user_ids() == []


def test_maintenance_continues_after_an_unexpected_exception(start_app, monkeypatch):
    monkeypatch.setattr(runtime_module, "MAINTENANCE_INTERVAL_SECONDS", 0.01)
    database, calls = start_app().http.app.state.runtime.context.database, []
    monkeypatch.setattr(database, "run_maintenance", lambda final=False: final or calls.append(1) or 1 / 0)
    wait_until(lambda: len(calls) > 1)
