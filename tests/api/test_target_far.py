"""The service's false accept rate, users' own rates, and the threshold routes."""

import pytest
from harness import build_user_path, get_error, only_sqlite

from service.engine import MAX_FAR, MIN_FAR


def test_users_follow_the_setting_unless_they_have_their_own_rate(start_app, alice, bob):
    before = start_app()
    followed = before.enroll("alice", alice[:2]).json()
    own = before.enroll("bob", bob[:2], target_far=0.001).json()

    after = start_app(target_far=1e-4)
    answer = after.verify("alice", alice[3]).json()
    assert answer["target_far"] == after.get_user("alice")["target_far"] == 1e-4
    assert answer["threshold"] == after.get_user("alice", "/threshold")["threshold"] > followed["threshold"]
    answer = after.verify("bob", bob[3]).json()
    assert (answer["target_far"], answer["threshold"]) == (0.001, own["threshold"])


def test_an_own_rate_survives_add_and_replace_until_it_is_cleared(api, alice):
    api.enroll_all(alice=alice[:1])
    changed = api.set_target_far("alice", 0.01).json()
    assert changed == api.get_user("alice", "/threshold")
    assert api.verify("alice", alice[1]).json()["threshold"] == changed["threshold"]
    for mode in ("add", "replace"):
        assert api.enroll("alice", alice[1:2], mode=mode).json()["target_far"] == 0.01
    cleared = api.set_target_far("alice", None).json()
    assert (cleared["target_far"], cleared["own_target_far"]) == (0.001, None)


@only_sqlite
def test_the_threshold_says_what_it_rests_on_at_any_rate(api, alice):
    api.enroll_all(alice=alice[:3])
    answers = [api.get_user("alice", "/threshold", target_far=far) for far in (MAX_FAR, 1e-3, MIN_FAR)]
    loose, default, strict = answers
    assert loose["threshold"] < default["threshold"] < strict["threshold"]
    assert 0 <= loose["expected_frr"] < strict["expected_frr"] <= 1
    assert (loose["extrapolated"], strict["extrapolated"]) == (False, True)
    assert default["impostor_count"] > 1000
    curve = {point["far"]: point["score"] for point in default["impostor_curve"]}
    assert curve[min(curve)] == pytest.approx(strict["threshold"], abs=1e-3)
    assert api.get_user("alice", "/threshold") == default


@only_sqlite
@pytest.mark.parametrize("far", [0, MIN_FAR * 0.99, MAX_FAR * 1.01, "nan", "0,001", "1%"])
def test_a_rate_out_of_range_is_rejected_by_name(api, alice, far):
    for response in (
        api.enroll("alice", alice[:1], target_far=far),
        api.set_target_far("alice", far),
        api.get(build_user_path("alice", "/threshold"), target_far=far),
    ):
        assert get_error(response) == (422, "invalid_request")
        assert response.json()["detail"].startswith("target_far: ")


@only_sqlite
def test_a_misspelled_rate_is_not_ignored(api, alice):
    assert get_error(api.enroll("alice", alice[:1], targetFar=1e-5)) == (422, "invalid_request")
    assert get_error(api.call("PUT", "/users/alice/threshold", json={})) == (422, "invalid_request")
