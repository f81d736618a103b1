"""Names, metadata, suspension and expiry."""

import base64
import json
import time
from datetime import UTC, datetime

import pytest
from harness import get_error, only_sqlite, wait_until

from service.store import user_search
from service.usecases.verification import verify


def update_user(api, user_id, **changes):
    return api.call("PATCH", f"/users/{user_id}", json=changes)


def get_profile(user):
    return [user[name] for name in ("name", "metadata", "suspended", "expires_at")]


def test_a_profile_is_set_by_enrollment_and_changed_field_by_field(api, create_key, alice):
    desk = api.with_key(create_key("enroll"))
    response = desk.enroll("alice", alice[:3], name=" Zoe\u0308 ", metadata='{"team": ["a"]}', expires_at="9999-12-31")
    assert response.json()["name"] == "Zoë"
    assert desk.enroll("alice", alice[3:4], mode="add").json()["name"] == "Zoë"
    assert get_profile(api.get_user("alice")) == ["Zoë", {"team": ["a"]}, False, "9999-12-31T23:59:59Z"]
    assert get_error(desk.enroll("alice", alice[4:5], mode="add", expires_at="2999-01-01")) == (403, "forbidden")

    user = update_user(api, "alice", metadata={"n": 2**70}, expires_at="2099-01-01T10:00+02:00").json()
    assert get_profile(user) == ["Zoë", {"n": 2**70}, False, "2099-01-01T08:00:00Z"]
    assert (
        user
        == api.get_user("alice")
        == api.get_user("alice", "/export")["user"]
        == api.get("/users").json()["users"][0]
    )
    assert update_user(api, "alice").json() == user
    assert get_profile(update_user(api, "alice", name=None, metadata=None, expires_at=None).json()) == [
        None,
        {},
        False,
        None,
    ]
    actions = [entry["action"] for entry in api.get_user("alice", "/audit", limit=2)["entries"]]
    assert actions == ["set_expiry", "update"]
    assert get_error(update_user(api, "nobody", name="x")) == (404, "unknown_user")


@only_sqlite
def test_only_a_match_reveals_the_name(api, create_key, alice, bob):
    api.enroll("alice", alice[:3], name="Alice")
    client = api.with_key(create_key("verify"))
    assert [client.verify("alice", photo).json().get("name") for photo in (alice[3], bob[0])] == ["Alice", None]
    assert [api.post_images("/identify", [photo]).json().get("name") for photo in (alice[3], bob[0])] == ["Alice", None]


@only_sqlite
def test_invalid_fields_are_named_and_4_kb_of_any_script_fits(api, alice):
    api.enroll_all(alice=alice[:1])
    invalid = {
        "name": ["x" * 201, "a\nb", "\ud800", 7],
        "metadata": [
            [1],
            "text",
            {"a": "x" * 4089},
            {"a": "x" * 50_000},
            {"a": "\ud800"},
            '{"a": NaN}',
            '{"a":' + "[" * 900 + "]" * 900 + "}",
        ],
        "suspended": [None, "perhaps"],
        "expires_at": ["tomorrow", "01/02/2027", True, 1e300],
    }
    for field, values in invalid.items():
        for value in values:
            response = api.call(
                "PATCH", "/users/alice", {"Content-Type": "application/json"}, content=json.dumps({field: value})
            )
            assert get_error(response) == (422, "invalid_request"), value
            assert response.json()["detail"].startswith(field)
    for metadata in ({"a": "x" * 4088}, {"a": "ж" * 2044}, {"a": [""] * 1363}):
        text = json.dumps({"metadata": metadata})
        assert (
            api.call("PATCH", "/users/alice", {"Content-Type": "application/json"}, content=text).json()["metadata"]
            == metadata
        )
        api.enroll("alice", alice[:1], mode="add", metadata=json.dumps(metadata, indent=2)).raise_for_status()


@only_sqlite
def test_an_idempotency_key_covers_the_profile(api, alice):
    body = {"user_id": "alice", "images": [base64.b64encode(alice[0]).decode()], "metadata": {"a": 1}}
    responses = [
        api.call("POST", "/enroll", {"Idempotency-Key": "1"}, json=body | change) for change in ({}, {}, {"name": "A"})
    ]
    assert [response.status_code for response in responses] == [201, 201, 422]


def test_the_search_finds_names_and_treats_spaces_and_underscores_alike(api, alice):
    names = {
        "1001": "José García",
        "1002": "Ann_Garcia",
        "ann_garcia": None,
        "Garcia Ann": "Ann Garcia",
        "1003": "100%",
    }
    for user_id, name in names.items():
        api.enroll(user_id, alice[:1], **({"name": name} if name else {})).raise_for_status()
    assert (
        api.list_user_ids(search="ann garcia")
        == api.list_user_ids(search="ANN_garcía")
        == ["1002", "ann_garcia", "Garcia Ann"]
    )
    assert api.list_user_ids(search="%") == ["1003"]
    pages = [api.get("/users", search="garcia", limit=3).json()]
    pages.append(api.get("/users", search="garcia", limit=3, cursor=pages[0]["next"]).json())
    assert [user["user_id"] for page in pages for user in page["users"]] == ["1001", "1002", "ann_garcia", "Garcia Ann"]
    assert [(page["total"], page["next"]) for page in pages] == [(4, "ann_garcia"), (4, None)]

    update_user(api, "1001", suspended=True, expires_at="2020-01-01")
    update_user(api, "1002", expires_at="2020-01-01")
    update_user(api, "1003", expires_at="2999-01-01")
    api.delete_user("ann_garcia")
    totals = {status: api.get("/users", status=status).json()["total"] for status in ("active", "suspended", "expired")}
    assert (totals, api.get("/users").json()["total"]) == ({"active": 2, "suspended": 1, "expired": 1}, 4)
    assert api.list_user_ids(status="expired", search="garcia") == ["1002"]


@only_sqlite
def test_a_search_of_too_many_users_matches_ids_and_says_so(api, monkeypatch, alice):
    monkeypatch.setattr(user_search, "MAX_NAME_SEARCH_USERS", 2)
    monkeypatch.setattr(user_search, "NAME_SCAN_PAGE_SIZE", 1)
    results = []
    for user_id in ("1", "2", "ann"):
        api.enroll(user_id, alice[:1], name="Ann")
        page = api.get("/users", search="ann").json()
        results.append((page["total"], page.get("names_skipped")))
    assert results == [(1, None), (2, None), (1, True)]


@pytest.mark.parametrize("status", ["suspended", "expired"])
def test_a_suspended_or_expired_user_matches_on_no_replica(start_app, create_key, advance_clock, alice, bob, status):
    api, replica = start_app(), start_app()
    api.enroll_all(alice=alice[:3])
    update_user(api, "alice", expires_at=datetime.fromtimestamp(time.time() + 3600, UTC).isoformat())
    assert replica.post_images("/identify", alice[3:4]).json()["user_id"] == "alice"
    if status == "suspended":
        update_user(api, "alice", suspended=True)
    else:
        advance_clock(3600)

    api.unlock_user("alice")
    api.enroll("alice", alice[:3], mode="replace").raise_for_status()
    responses = (
        replica.verify("alice", alice[3]),
        replica.verify("alice", bob[0]),
        replica.post_images("/identify", alice[3:4]),
        replica.with_key(create_key("enroll")).enroll("alice", alice[3:4], mode="add"),
    )
    assert {*map(get_error, responses)} == {(403, f"user_{status}")}
    assert (api.get_user("alice")["status"], api.get_user("alice")["failures"]) == (status, 0)

    update_user(api, "alice", suspended=False, expires_at=None)
    assert replica.is_match("alice", alice[3])
    assert [api.get_outcomes("alice").count(outcome) for outcome in ("match", f"user_{status}")] == [2, 4]


def test_a_suspension_during_scoring_withholds_the_match(start_app, monkeypatch, alice):
    api, replica = start_app(), start_app()
    api.enroll_all(alice=alice[:3])
    score_probes = verify._score_probes

    def suspend_then_score(requests):
        update_user(replica, "alice", suspended=True).raise_for_status()
        score_probes(requests)

    monkeypatch.setattr(verify, "_score_probes", suspend_then_score)
    assert get_error(api.verify("alice", alice[3])) == (403, "user_suspended")


@only_sqlite
def test_a_profile_is_encrypted_bound_to_its_user_and_erased(api, database, alice, bob):
    api.enroll("alice", alice[:3], name="Secret Name", metadata='{"consent": "secret-form"}')
    api.enroll_all(bob=bob[:3])
    assert b"ecret" not in database.read_disk_bytes().replace(b"secret_", b"")
    [(name, metadata)] = database.execute_sql(
        "SELECT sealed_name, sealed FROM users JOIN user_metadata ON ref = user_ref"
    )
    database.execute_sql("UPDATE users SET sealed_name = :name", name=name)
    assert (api.get_user("bob")["name"], api.is_match("bob", bob[3])) == (None, True)
    update_user(api, "bob", name=None)
    api.delete_user("alice")
    wait_until(lambda: not any(record in database.read_disk_bytes() for record in (name, metadata)))
