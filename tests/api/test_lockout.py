"""Waits and locks after failed attempts."""

from collections import Counter
from functools import partial

from harness import DAY_SECONDS, NO_FACE, get_error, only_sqlite, run_concurrently


def send_mismatches(api, user_id, photo, count):
    for _ in range(count):
        assert not api.is_match(user_id, photo)


def test_five_failures_bring_waits_that_grow_and_fifty_a_lock(api, advance_clock, alice, bob):
    api.enroll_all(alice=alice[:1])
    send_mismatches(api, "alice", bob[0], 5)
    waits = []
    for _ in range(45):
        response = api.verify("alice", alice[1])
        assert get_error(response) == (429, "user_waiting")
        waits.append(int(response.headers["retry-after"]))
        advance_clock(waits[-1])
        send_mismatches(api, "alice", bob[0], 1)
    assert [round(wait / 30) * 30 for wait in waits] == [30, 60, 120, 240, 480, 960, 1920] + [3600] * 38

    advance_clock(10**8)
    response = api.verify("alice", alice[1])
    assert get_error(response) == (429, "user_locked")
    assert "retry-after" in response.headers
    assert (api.get_user("alice")["status"], api.get_user("alice")["failures"]) == ("locked", 50)
    assert api.unlock_user("alice").json()["status"] == "active"
    assert api.is_match("alice", alice[1])


def test_only_consecutive_scored_mismatches_count(api, alice, bob):
    api.enroll_all(alice=alice[:1], bob=bob[:1])
    send_mismatches(api, "alice", bob[0], 4)
    assert api.is_match("alice", alice[1])
    send_mismatches(api, "alice", bob[0], 4)
    for photo in (NO_FACE, b"text"):
        assert api.verify("alice", photo).status_code == 422
    assert (api.get_user("alice")["status"], api.get_user("alice")["failures"]) == ("active", 4)
    send_mismatches(api, "alice", bob[0], 1)
    assert api.verify("alice", bob[0]).status_code == 429
    assert (api.get_user("alice")["status"], api.get_user("alice")["failures"]) == ("waiting", 5)
    assert api.get_outcomes("alice")[-4:] == ["no_face", "unreadable_image", "mismatch", "user_waiting"]
    assert api.is_match("bob", bob[1])


def test_parallel_guesses_gain_nothing(start_app, alice, bob):
    replicas = [start_app() for _ in range(4)]
    replicas[0].enroll_all(alice=alice[:1])
    responses = run_concurrently(partial(api.verify, "alice", bob[0]) for api in replicas * 6)
    assert Counter(response.status_code for response in responses) == {200: 5, 429: 19}


def test_a_match_is_withheld_if_the_wait_began_while_it_was_scored(start_app, monkeypatch, alice, bob):
    api, other = start_app(), start_app()
    api.enroll_all(alice=alice[:1])
    engine = api.http.app.state.runtime.context.engine
    verify = engine.verify
    monkeypatch.setattr(
        engine, "verify", lambda attempts: send_mismatches(other, "alice", bob[0], 5) or verify(attempts)
    )
    response = api.verify("alice", alice[1])
    assert get_error(response) == (429, "user_waiting")
    assert api.get_user("alice")["failures"] == 5


@only_sqlite
def test_an_enroll_key_does_not_bypass_a_lockout(start_app, create_key, alice, bob):
    api = start_app(lockout_after=1)
    api.enroll_all(alice=alice[:1])
    send_mismatches(api, "alice", bob[0], 1)
    desk = api.with_key(create_key("enroll"))
    for photos in (alice[:1], bob[:1]):
        assert get_error(desk.enroll("alice", photos, mode="replace")) == (429, "user_waiting")


def test_a_clock_set_back_does_not_lengthen_a_wait_or_lift_a_lock(start_app, advance_clock, alice, bob):
    api = start_app(lockout_after=1)
    api.enroll_all(alice=alice[:3], bob=bob[:3])
    for _ in range(10):
        advance_clock(3600)
        send_mismatches(api, "bob", alice[0], 1)
    send_mismatches(api, "alice", bob[0], 1)
    advance_clock(-DAY_SECONDS)
    assert api.is_match("alice", alice[3])
    assert get_error(api.verify("bob", bob[3])) == (429, "user_locked")


@only_sqlite
def test_a_long_wait_is_reported_in_minutes(start_app, advance_clock, alice, bob):
    api = start_app(lockout_after=1)
    api.enroll_all(alice=alice[:1])
    for _ in range(4):
        advance_clock(3600)
        send_mismatches(api, "alice", bob[0], 1)
    assert api.verify("alice", alice[1]).json()["detail"].endswith("Try again in 4 minutes.")


@only_sqlite
def test_the_failure_that_starts_a_lockout_reports_it(start_app, create_key, advance_clock, alice, bob):
    api = start_app(lockout_after=2)
    api.enroll_all(alice=alice[:1])
    assert "lockout" not in api.verify("alice", bob[0]).json()
    assert api.verify("alice", bob[0]).json()["lockout"] == {"code": "user_waiting", "retry_after": 30}
    advance_clock(30)
    response = api.with_key(create_key("enroll")).enroll("alice", bob[:1], mode="add")
    assert response.json()["lockout"] == {"code": "user_waiting", "retry_after": 60}
