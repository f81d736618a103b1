"""POST /identify, and `unique` on /enroll."""

import json
import time
from functools import partial

from harness import NO_FACE, get_error, only_sqlite, run_concurrently

from service.logs import configure_logs
from service.store import galleries
from service.usecases.identification import gallery


def identify_user(api, *photos):
    return api.post_images("/identify", photos).raise_for_status().json()["user_id"]


def list_audit_outcomes(api, action):
    entries = api.get("/audit", action=action).json()["entries"]
    return [(entry["user_id"], entry["outcome"]) for entry in reversed(entries)]


def test_a_search_names_the_user_or_nobody_and_is_audited(api, create_key, alice, bob, carol):
    door = api.with_key(create_key("identify"))
    assert identify_user(door, alice[3]) is None
    api.enroll_all(alice=alice[:3], bob=bob[:3])
    assert [identify_user(door, alice[3]), identify_user(door, NO_FACE, *bob[3:]), identify_user(door, carol[0])] == [
        "alice",
        "bob",
        None,
    ]
    assert get_error(door.post_images("/identify", [NO_FACE])) == (422, "no_face")
    assert {"score", "threshold", "users"}.isdisjoint(door.post_images("/identify", alice[3:4]).json())
    assert list_audit_outcomes(api, "identify")[1:-1] == [
        ("alice", "match"),
        ("bob", "match"),
        (None, "mismatch"),
        (None, "no_face"),
    ]
    assert api.get_user("alice")["matched_at"]
    assert api.get_user("alice")["failures"] == api.get_user("bob")["failures"] == 0


@only_sqlite
def test_the_threshold_rises_with_the_number_of_users(api, orl, alice):
    api.enroll_all(alice=alice[:3])
    alone = api.post_images("/identify", alice[3:4]).json()
    assert alone["threshold"] == api.verify("alice", alice[3]).json()["threshold"]
    api.enroll_all(**{f"s{number}": orl[f"s{number}"][:1] for number in range(1, 5)})
    among_five = api.post_images("/identify", alice[3:4]).json()
    assert (among_five["user_id"], among_five["users"], among_five["target_far"]) == ("alice", 5, 0.001)
    assert among_five["threshold"] > alone["threshold"]


@only_sqlite
def test_nobody_is_named_if_two_users_match(api, alice):
    api.enroll_all(alice=alice[:3], twin=alice[2:5])
    answer = api.post_images("/identify", alice[5:]).json()
    assert (answer["user_id"], answer["match"]) == (None, False)
    assert list_audit_outcomes(api, "identify") == [(None, "ambiguous")]


@only_sqlite
def test_a_users_own_rate_only_raises_the_threshold(api, alice):
    def get_threshold():
        return api.post_images("/identify", alice[3:4]).json()["threshold"]

    api.enroll_all(alice=alice[:3])
    default = get_threshold()
    strict = api.set_target_far("alice", 1e-6).json()["threshold"]
    assert get_threshold() == strict > default
    api.set_target_far("alice", 0.1)
    assert get_threshold() == default


@only_sqlite
def test_a_search_does_not_bypass_a_lockout(start_app, alice, bob):
    api = start_app(lockout_after=1)
    api.enroll_all(alice=alice[:3])
    assert not api.is_match("alice", bob[0])
    response = api.post_images("/identify", alice[3:4])
    assert get_error(response) == (429, "user_waiting")
    assert "alice" not in response.text
    api.unlock_user("alice")
    assert identify_user(api, alice[3]) == "alice"


def test_changes_on_one_replica_hold_for_the_next_search_on_another(start_app, alice, bob, carol):
    desk, door = start_app(), start_app()
    desk.enroll_all(alice=alice[:3])
    assert (identify_user(door, alice[3]), identify_user(door, bob[3])) == ("alice", None)
    desk.enroll_all(bob=bob[:3])
    desk.delete_user("alice")
    assert (identify_user(door, alice[3]), identify_user(door, bob[3])) == (None, "bob")
    desk.enroll("bob", carol[:3], mode="replace")
    assert (identify_user(door, bob[3]), identify_user(door, carol[3])) == (None, "bob")
    assert door.post_images("/identify", carol[3:4]).json()["users"] == 1


def test_a_long_first_load_resumes_in_the_next_search(api, database, monkeypatch, alice, bob, carol):
    api.enroll_all(alice=alice[:3], bob=bob[:3], carol=carol[:3])
    database.execute_sql("DELETE FROM templates")  # As after an upgrade.
    database.execute_sql("DELETE FROM search_codes")
    database.execute_sql("UPDATE users SET stamp = 0")
    monkeypatch.setattr(gallery, "LOAD_TIMEOUT_SECONDS", 0)
    for rebuilt in (1, 2):
        assert get_error(api.post_images("/identify", alice[3:4])) == (503, "overloaded")
        assert len(database.read_user_rows()["templates"]) == rebuilt
    assert [identify_user(api, person[3]) for person in (alice, bob, carol)] == ["alice", "bob", "carol"]


@only_sqlite
def test_one_damaged_user_does_not_stop_the_search(api, database, alice, bob):
    api.enroll_all(bob=bob[:3])
    database.execute_sql("UPDATE templates SET sealed = :garbage", garbage=bytes(100))
    api.enroll_all(alice=alice[:3])
    assert (identify_user(api, alice[3]), identify_user(api, bob[3])) == ("alice", None)


def test_unique_rejects_another_users_face_and_tells_only_an_admin_whose(api, create_key, alice, bob):
    desk = api.with_key(create_key("enroll"))
    assert desk.enroll("alice", alice[:3], unique=True).status_code == 201
    assert desk.enroll("alice", alice[3:4], unique=True, mode="add").status_code == 201
    assert desk.enroll("bob", bob[:3], unique=True).status_code == 201

    response = desk.enroll("second", alice[4:], unique=True)
    assert get_error(response) == (409, "duplicate_face")
    assert "alice" not in response.text
    assert api.enroll("bob", alice[4:], unique=True, mode="replace").json()["user_id"] == "alice"
    assert list_audit_outcomes(api, "create")[-1] == (None, "duplicate_face")
    assert (api.list_user_ids(), identify_user(api, bob[3])) == (["alice", "bob"], "bob")


def test_unique_holds_in_a_race(start_app, alice):
    replicas = [start_app() for _ in range(3)]
    responses = run_concurrently(
        partial(api.enroll, f"u{n}", alice[n : n + 3], unique=True) for n, api in enumerate(replicas)
    )
    assert sorted(response.status_code for response in responses) == [201, 409, 409]


def test_unique_sees_an_enrollment_that_commits_after_its_search(start_app, monkeypatch, alice, bob):
    api, other = start_app(), start_app()
    api.enroll_all(bob=bob[:1])
    find = galleries.find_templates

    def find_after_concurrent_enrollment(*args):
        monkeypatch.setattr(galleries, "find_templates", find)
        other.enroll_all(first=alice[:3])
        return find(*args)

    monkeypatch.setattr(galleries, "find_templates", find_after_concurrent_enrollment)
    assert get_error(api.enroll("second", alice[3:], unique=True)) == (409, "duplicate_face")


def test_unique_is_rate_limited_as_a_search_whatever_it_finds(start_app, create_key, monkeypatch, alice, bob):
    monkeypatch.setattr(time, "time", partial(float, time.time()))  # The bucket does not drain.
    api = start_app(slow_key_after=1)
    api.enroll_all(alice=alice[:3])
    client = api.with_key(create_key("enroll"))
    assert get_error(client.enroll("second", alice[3:4], unique=True)) == (409, "duplicate_face")
    assert get_error(client.enroll("second", alice[3:4], unique=True)) == (429, "key_slowed")
    assert get_error(client.enroll("bob", bob[:1], unique=True)) == (429, "key_slowed")
    assert list_audit_outcomes(api, "create")[-2:] == [(None, "key_slowed")] * 2
    assert client.enroll("bob", bob[:1]).status_code == 201
    assert get_error(api.enroll("second", alice[3:4], unique=True)) == (409, "duplicate_face")


@only_sqlite
def test_unique_tells_a_non_admin_key_nothing_of_a_locked_users_face(
    start_app, create_key, advance_clock, capsys, alice, bob, carol
):
    api = start_app(lockout_after=1)
    api.enroll_all(alice=alice[:3])
    client = api.with_key(create_key("enroll"))
    for _ in range(10):
        advance_clock(3600)
        assert not api.is_match("alice", bob[0])
    assert api.enroll("second", alice[3:], unique=True).json()["user_id"] == "alice"

    configure_logs("warning")
    hit, miss = client.enroll("hit", alice[3:], unique=True), client.enroll("miss", carol[3:], unique=True)
    assert (hit.status_code, hit.json().keys()) == (miss.status_code, miss.json().keys()) == (201, hit.json().keys())
    assert api.get_outcomes("hit") == api.get_outcomes("miss") == ["done"]
    assert api.get_user("alice")["status"] == "locked"
    [warning] = [json.loads(line) for line in capsys.readouterr().err.splitlines() if "locked_user_duplicated" in line]
    assert warning["request_id"] == hit.headers["x-request-id"]


@only_sqlite
def test_unique_refuses_a_waiting_or_suspended_users_face_like_an_active_ones(start_app, create_key, alice, bob):
    api = start_app(lockout_after=1)
    api.enroll_all(alice=alice[:3])
    client = api.with_key(create_key("enroll"))

    def get_refusal():
        response = client.enroll("second", alice[3:], unique=True)
        return *get_error(response), response.json()["detail"], response.headers.get("retry-after")

    expected = get_refusal()
    assert expected[:2] == (409, "duplicate_face")
    assert not api.is_match("alice", bob[0])
    assert (api.get_user("alice")["status"], get_refusal()) == ("waiting", expected)
    api.call("PATCH", "/users/alice", json={"suspended": True}).raise_for_status()
    assert get_refusal() == expected
