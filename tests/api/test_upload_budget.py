"""Tenants' shares of a worker's memory for request bodies."""

import asyncio
import json
from contextlib import contextmanager

import pytest
from harness import get_error, only_sqlite, wait_until

from service.api import upload_budget
from service.api.body import MAX_BODY_BYTES
from service.api.upload_budget import UploadBudget

MEGABYTE = 2**20


@pytest.fixture
def api(start_app, monkeypatch):
    monkeypatch.setattr(upload_budget, "TOTAL_BYTES", 10 * MEGABYTE)
    return start_app()


@contextmanager
def pause_uploads(api, sizes):
    """Send the first `sizes` bytes of several uploads, and provide the error codes of those that were rejected."""
    codes, paused = [], []
    resumed = api.http.portal.call(asyncio.Event)

    async def upload(size):
        chunks = [b'{"image": "'.ljust(size, b"A")]

        async def receive():
            if chunks:
                return {"type": "http.request", "body": chunks.pop(), "more_body": True}
            paused.append(size)
            await resumed.wait()
            return {"type": "http.disconnect"}

        async def send(message):
            if body := message.get("body"):
                codes.append(json.loads(body)["code"])

        scope = {"type": "http", "method": "POST", "path": "/detect", "raw_path": b"/detect", "query_string": b""}
        scope["headers"] = [(b"authorization", f"Bearer {api.key}".encode()), (b"content-type", b"application/json")]
        await api.http.app(scope, receive, send)

    futures = []
    try:
        for size in sizes:
            futures.append(api.http.portal.start_task_soon(upload, size))
            wait_until(lambda: len(paused) + len(codes) == len(futures))
        yield list(codes)
    finally:
        api.http.portal.call(resumed.set)
        for future in futures:
            future.result()


def test_a_lone_tenant_can_send_a_body_of_the_maximum_size():
    budget = UploadBudget()
    budget.acquire("acme", MAX_BODY_BYTES)
    assert not budget.has_room("acme", 1)
    assert budget.has_room("globex", 25 * MEGABYTE)


@only_sqlite
def test_one_tenants_paused_uploads_leave_room_for_the_others(api, create_key, alice):
    acme = api.with_key(create_key("admin", "--tenant", "acme"))
    with pause_uploads(api, [4 * MEGABYTE, 4 * MEGABYTE, 2 * MEGABYTE]) as codes:
        assert codes == ["overloaded"]
        assert get_error(api.enroll("alice", alice[:1])) == (503, "overloaded")
        assert acme.enroll("alice", alice[:1]).status_code == 201
        assert api.get("/readyz").status_code == 200
    assert api.enroll("alice", alice[:1]).status_code == 201


@only_sqlite
def test_readiness_fails_while_no_tenant_can_upload(api, create_key):
    with pause_uploads(api, [8 * MEGABYTE]):
        assert get_error(api.get("/readyz")) == (503, "overloaded")
        acme = api.with_key(create_key("admin", "--tenant", "acme"))
        with pause_uploads(acme, [MEGABYTE]):
            assert get_error(api.get("/readyz")) == (503, "overloaded")
    assert api.get("/readyz").status_code == 200
