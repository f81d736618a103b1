"""`liveness=passive` on the plain routes."""

import pytest
from harness import get_error, only_sqlite

ROUTES = {"/verify": {"user_id": "alice"}, "/identify": {}, "/compare": {}, "/enroll": {"user_id": "new"}}


@only_sqlite
@pytest.mark.parametrize("path", ROUTES)
def test_a_print_is_refused_only_if_the_check_is_on(api, set_liveness_score, alice, path):
    api.enroll_all(alice=alice[:1])
    set_liveness_score(-4)
    refusal = api.post_images(path, alice[1:3], liveness="passive", **ROUTES[path])
    assert (get_error(refusal), refusal.json()["liveness_score"]) == ((422, "not_live"), -4)
    assert "liveness_score" not in api.post_images(path, alice[1:3], **ROUTES[path]).raise_for_status().json()
    set_liveness_score(4)
    fields = ROUTES[path] | ({"user_id": "other"} if path == "/enroll" else {})
    assert api.post_images(path, alice[1:3], liveness="passive", **fields).json()["liveness_score"] == 4
    entries = api.get("/audit").json()["entries"]
    assert [entry["liveness"] for entry in entries[:3]] == ["passive", None, None]
    assert entries[2]["outcome"] == "not_live"


@only_sqlite
def test_a_key_can_require_it_and_learns_nothing_from_a_refusal(api, create_key, set_liveness_score, alice, bob):
    api.enroll_all(alice=alice[:1])
    door = api.with_key(create_key("verify", "--require-liveness", "passive"))
    assert door.get("/key").json()["require_liveness"] == "passive"
    accepted = door.verify("alice", alice[1]).json()
    assert (accepted["match"], "liveness_score" in accepted) == (True, False)
    set_liveness_score(-4)
    genuine, impostor = (door.verify("alice", photo).json() | {"request_id": None} for photo in (alice[1], bob[0]))
    assert (genuine["code"], "liveness_score" in genuine, genuine) == ("not_live", False, impostor)
    assert api.get_user("alice")["failures"] == 2


@only_sqlite
def test_the_network_runs_only_on_probes_that_need_it(api, monkeypatch, alice):
    calls = []
    monkeypatch.setattr("service.engine.liveness.passive.LivenessNetwork.score_face", lambda *_: calls.append(1) or 4.0)
    api.enroll_all(alice=alice[:1])
    assert (api.is_match("alice", alice[1]), calls) == (True, [])
    assert (api.post_images("/compare", alice[:2], liveness="passive").json()["match"], calls) == (True, [1])
