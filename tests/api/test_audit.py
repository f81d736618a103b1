"""The audit trail: one user's, and everyone's."""

import time
from datetime import UTC, datetime

from harness import NO_FACE, get_error, only_sqlite


def search_audit(api, **filters):
    entries = api.get("/audit", **filters).raise_for_status().json()["entries"]
    return [(entry["user_id"], entry["outcome"]) for entry in entries]


def test_all_entries_are_filtered(api, create_key, alice, bob):
    api.enroll_all(alice=alice[:1], bob=bob[:1])
    door = api.with_key(create_key("verify"))
    for user_id, photo in (("alice", alice[1]), ("bob", alice[1]), ("bob", bob[1])):
        door.verify(user_id, photo)
    assert search_audit(api, outcome="match") == [("bob", "match"), ("alice", "match")]
    assert (
        search_audit(api, key="environment")
        == search_audit(api, action="create")
        == [("bob", "done"), ("alice", "done")]
    )
    assert search_audit(api, key="environment", outcome="match") == []
    [mismatch] = api.get("/audit", outcome="mismatch").json()["entries"]
    assert search_audit(api, since=mismatch["at"]) == [("bob", "match"), ("bob", "mismatch")]
    assert search_audit(api, until=mismatch["at"], key="verify") == [("alice", "match")]


def test_pages_lose_nothing_to_equal_times_or_a_deleted_user(api, database, alice):
    api.enroll_all(**dict.fromkeys("abcde", alice[:1]))
    database.execute_sql("UPDATE audit SET at = :now", now=round(time.time()))
    first = api.get("/audit", limit=2).json()
    api.delete_user(first["entries"][-1]["user_id"])
    second = api.get("/audit", limit=3, cursor=first["next"]).json()
    assert [entry["user_id"] for entry in first["entries"] + second["entries"]] == list("edcba")
    assert second["next"] is None
    assert get_error(api.get("/audit", cursor="nan_1")) == (422, "invalid_request")


@only_sqlite
def test_times_are_read_as_people_type_them(api, database, alice):
    api.enroll_all(alice=alice[:1])
    database.execute_sql("UPDATE audit SET at = :at", at=datetime(2040, 3, 9, 8, 30, tzinfo=UTC).timestamp())
    periods = {
        "since=2040-03-09&until=2040-03-09": True,
        "since=20400310": False,
        "until=2040-03-08": False,
        "since=2040-03-09 08:30&until=2040-03-09t08:30:01z": True,
        "since=2040-03-09T08:31": False,
        "since=2040-03-09T09:30%2B01:00": True,
        "since=2040-03-09T09:30:00.000+01:00": True,  # An unencoded plus.
        "until=2040-03-09 09:30:00 +0100": False,
        "since=2040-03-09T03:31-05:00": False,
        "since=2214894600&until=2214894601": True,
        "since=&until=": True,
    }
    assert {query: bool(api.call("GET", f"/audit?{query}").json()["entries"]) for query in periods} == periods
    for ambiguous in ("03/09/2040", "2040", "2040-02-30", "2214894600000"):
        response = api.get("/audit", since=ambiguous)
        assert get_error(response) == (422, "invalid_request")
        assert response.json()["detail"].startswith("since: must be a date or a time, such as ")


@only_sqlite
def test_a_read_key_is_shown_no_scores(api, create_key, alice, bob):
    api.enroll_all(alice=alice[:1])
    api.verify("alice", bob[0])
    reader = api.with_key(create_key("read"))
    for path in ("/audit", "/users/alice/audit"):
        redacted, full = (client.get(path).json()["entries"][0] for client in (reader, api))
        assert full["score"] < full["threshold"]
        assert redacted == full | {"score": None, "threshold": None}


def test_the_audit_trail_says_why_a_user_cannot_get_in(api, create_key, alice, bob):
    api.enroll_all(alice=alice[:2])
    door = api.with_key(create_key("verify"))
    responses = [door.verify("alice", photo) for photo in (alice[3], NO_FACE, bob[0])]

    first = api.get_user("alice", "/audit", limit=2)
    second = api.get_user("alice", "/audit", limit=2, cursor=first["next"])
    mismatch, rejected, match, created = first["entries"] + second["entries"]
    assert second["next"] is None
    assert [(entry["outcome"], entry["key_name"], entry["request_id"]) for entry in (match, rejected, mismatch)] == [
        (outcome, "verify", response.headers["x-request-id"])
        for outcome, response in zip(("match", "no_face", "mismatch"), responses, strict=True)
    ]
    assert mismatch["score"] < mismatch["threshold"] == created["threshold"]
    assert mismatch["quality"] == responses[2].json()["face"]["quality"]
    assert mismatch["engine"] == api.get("/readyz").json()["engine"]


def test_entries_have_the_source_and_the_chosen_rate(api, alice):
    api.enroll("alice", alice[:1], target_far=0.01, source="desk")
    api.set_target_far("alice", 0.0001)
    api.set_target_far("alice", None)
    api.post_images("/verify", alice[1:2], user_id="alice", source="north gate")
    entries = reversed(api.get("/audit").json()["entries"])
    assert [(entry["source"], entry["own_target_far"], entry["target_far"]) for entry in entries] == [
        ("desk", 0.01, 0.01),
        (None, 0.0001, 0.0001),
        (None, None, 0.001),
        ("north gate", None, 0.001),
    ]
    assert [entry["action"] for entry in api.get("/audit", source="north gate").json()["entries"]] == ["verify"]


def test_the_key_names_include_revoked_keys_and_no_other_tenants(api, create_key, run_cli, alice):
    api.enroll_all(alice=alice[:1])
    api.with_key(create_key("verify")).verify("alice", alice[1])
    run_cli("keys", "revoke", "verify")
    create_key("export", "--tenant", "acme")
    key_names = api.with_key(create_key("read")).get("/audit/keys").json()["key_names"]
    assert key_names == ["environment", "read", "verify"]
