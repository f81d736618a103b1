"""Which events are emitted, and what they hold."""

from itertools import cycle

import pytest
from harness import NO_FACE, make_burst, only_sqlite, wait_until

from service.engine.liveness.passive import LivenessNetwork
from service.store import outbox
from service.store.database import Session
from service.store.webhooks import EventType


def wait_until_drained(database):
    wait_until(lambda: not database.execute_sql("SELECT * FROM outbox"))


def test_attempts_emit_events_without_scores(api, database, receiver, create_webhook, create_key, alice, bob):
    create_webhook(*EventType)
    create_webhook(*EventType, path="/other", tenant="acme")
    api.enroll("alice", alice[:3], name="Alice Ünal", metadata='{"desk": 7}')
    api.with_key(create_key("enroll")).enroll("alice", alice[3:4], mode="add").raise_for_status()
    api.post_images("/compare", alice[:2]).raise_for_status()
    api.verify("alice", NO_FACE)
    api.verify("nobody", alice[4])

    door = api.with_key(create_key("identify"))
    response = door.post_images("/identify", alice[4:5], source="north gate")
    [event] = receiver.wait_for_events(1)
    assert event["type"] == "attempt.matched"
    assert event["data"] == {
        "tenant": "default",
        "user_id": "alice",
        "name": "Alice Ünal",
        "action": "identify",
        "outcome": "match",
        "key_name": "identify",
        "source": "north gate",
        "request_id": response.headers["x-request-id"],
        "liveness": None,
    }

    door.post_images("/identify", bob[:1])
    api.verify("alice", bob[0])
    api.call("PATCH", "/users/alice", json={"suspended": True})
    api.verify("alice", alice[4])
    wait_until_drained(database)
    failures = [
        (event["type"], event["data"]["user_id"], event["data"]["outcome"]) for event in receiver.wait_for_events(4)[1:]
    ]
    assert len(failures) == 3
    assert set(failures) == {
        ("attempt.failed", None, "mismatch"),
        ("attempt.failed", "alice", "mismatch"),
        ("attempt.failed", "alice", "user_suspended"),
    }
    assert {delivery.path for delivery in receiver.deliveries} == {"/hook"}


def test_a_lock_and_an_erasure_are_emitted_once(
    start_app, database, receiver, create_webhook, advance_clock, alice, bob
):
    api = start_app(lockout_after=1)
    api.enroll_all(alice=alice[:1])
    create_webhook("user.locked", "user.deleted")
    for _ in range(10):
        advance_clock(3601)
        api.verify("alice", bob[0])
    assert api.verify("alice", bob[0]).status_code == 429
    wait_until_drained(database)
    api.delete_user("alice").raise_for_status()
    wait_until_drained(database)
    events = [(event["type"], event["data"]["user_id"]) for event in receiver.wait_for_events(2)]
    assert events == [("user.locked", "alice"), ("user.deleted", "alice")]


def test_a_session_emits_its_attempt_and_its_end(
    api, database, receiver, create_webhook, monkeypatch, advance_clock, alice
):
    monkeypatch.setattr(LivenessNetwork, "score_face", lambda *_: 5.0)
    api.enroll("alice", alice[:3], name="Alice")
    create_webhook(*EventType)
    session = api.call("POST", "/sessions", json={"action": "identify", "liveness": "passive"}).json()
    camera, frames = api.with_key(session["token"]), cycle(make_burst(alice[0]))

    def send_frame():
        advance_clock(0.1)
        return camera.call("POST", f"/sessions/{session['session_id']}/frames", files={"image": next(frames)}).json()

    wait_until(lambda: send_frame()["status"] != "running")
    send_frame()
    wait_until_drained(database)
    match, finished = sorted(receiver.wait_for_events(2), key=lambda event: event["type"])
    assert (match["type"], match["data"]["liveness"]) == ("attempt.matched", "passive")
    assert finished["type"] == "session.finished"
    expected = {
        "session_id": session["session_id"],
        "status": "succeeded",
        "name": "Alice",
        "live": True,
        "match": True,
    }
    assert expected.items() <= finished["data"].items()


@only_sqlite
def test_undelivered_events_keep_no_trace_of_an_erased_user(api, database, receiver, create_webhook, alice, bob):
    receiver.respond = lambda _: 500
    secret = create_webhook("attempt.failed", "user.deleted", path="/private-path")
    api.enroll_all(**{"erased-user": alice[:1]})
    api.verify("erased-user", bob[0])
    api.delete_user("erased-user").raise_for_status()
    assert database.execute_sql("SELECT event_type FROM outbox") == [("user.deleted",)]
    wait_until(lambda: b"erased-user" not in database.read_disk_bytes())
    assert not [text for text in (secret, "private-path") if text.encode() in database.read_disk_bytes()]


def test_an_event_commits_with_its_attempt_or_not_at_all(api, database, create_webhook, monkeypatch, alice):
    api.enroll_all(alice=alice[:1])
    create_webhook("attempt.matched")
    add_event = outbox.add_event

    def add_then_fail(*args, **kwargs):
        add_event(*args, **kwargs)
        raise RuntimeError

    monkeypatch.setattr(outbox, "add_event", add_then_fail)
    assert api.verify("alice", alice[1]).status_code == 500
    assert (api.get_outcomes("alice"), database.execute_sql("SELECT * FROM outbox")) == (["done"], [])


@pytest.mark.parametrize("is_match", [True, False])
def test_without_a_webhook_an_attempt_does_not_touch_the_outbox(api, monkeypatch, alice, bob, is_match):
    api.enroll("alice", alice[:3], name="Alice")
    statements, execute = [], Session.execute

    def record_statement(session, statement, **values):
        if statement is not outbox._DUE_QUEUES and "upkeep" not in str(statement):
            statements.append(str(statement))
        return execute(session, statement, **values)

    monkeypatch.setattr(Session, "execute", record_statement)
    monkeypatch.setattr(api.http.app.state.runtime._dispatcher, "_loop", "must not be called")
    assert api.is_match("alice", (alice if is_match else bob)[3]) == is_match
    assert not [sql for sql in statements if "outbox" in sql]
    assert [sql.split()[:3] for sql in statements if "webhooks" in sql] == [["INSERT", "INTO", "audit"]]
