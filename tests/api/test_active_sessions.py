"""Active sessions end to end, with people of Pointing'04 who follow the prompts."""

from functools import partial
from random import Random

import pytest
from harness import NO_FACE, get_error, only_sqlite
from session_client import render_frame


@pytest.fixture(autouse=True)
def _seed_prompts(monkeypatch, set_liveness_score):
    monkeypatch.setattr("service.usecases.sessions.frames._RNG", Random(1))


@pytest.fixture
def ann(shared_directory):
    return partial(render_frame, shared_directory, 1)


@pytest.fixture
def ben(shared_directory):
    return partial(render_frame, shared_directory, 3)


def test_a_verification_passes_on_two_replicas_and_leaves_no_face_data(start_app, database, open_session, ann):
    api, replica = start_app(), start_app()
    api.enroll_all(ann=[ann(0, series=2)])
    session = open_session(api, "verify", user_id="ann")
    assert session.follow_prompts(ann, (api, replica))["status"] == "succeeded"
    assert {response["prompt"] for response in session.responses} == {"face_camera", "turn_left", "turn_right", None}
    assert session.read_report("status", "user_id", "live", "match", "code") == ("succeeded", "ann", True, True, None)
    [entry, _] = api.get_user("ann", "/audit")["entries"]
    assert (entry["action"], entry["outcome"], entry["liveness"]) == ("verify", "match", "active")
    assert database.execute_sql("SELECT * FROM session_records") == []


@only_sqlite
def test_a_key_that_requires_a_challenge_decides_only_through_an_active_session(
    start_app, create_key, open_session, ann
):
    api = start_app(max_replay_rate=0.2).with_key(create_key("admin", "--require-challenge"))
    assert open_session(api, "enroll", user_id="ann").follow_prompts(ann)["status"] == "succeeded"
    assert api.get_user("ann")["photos"] >= 1
    search = open_session(api, "identify")
    search.follow_prompts(ann)
    assert search.read_report("status", "user_id") == ("succeeded", "ann")
    refusals = [
        api.verify("ann", ann(0)),
        api.post_images("/identify", [ann(0)], liveness="passive"),
        api.post_images("/compare", [ann(0), ann(0)]),
        api.enroll("other", [ann(0)]),
        open_session(api, "identify", liveness="passive").creation,
    ]
    assert {get_error(response) for response in refusals} == {(422, "challenge_required")}


@only_sqlite
def test_an_id_card_cannot_be_its_own_selfie(api, open_session, ann):
    session = open_session(api, "compare", image=ann(0))
    assert session.follow_prompts(lambda _: ann(0))["code"] == "not_live"
    assert session.read_report("status", "live", "match", "code") == ("failed", False, None, "not_live")


@only_sqlite
def test_an_accomplice_fails_and_counts_against_the_user(api, open_session, ann, ben):
    api.enroll_all(ann=[ann(0)])
    session = open_session(api, "verify", user_id="ann")
    assert session.follow_prompts(lambda pan: ben(pan) if pan else ann(0))["code"] == "not_live"
    assert (api.get_outcomes("ann"), api.get_user("ann")["failures"]) == (["done", "not_live"], 1)


@only_sqlite
@pytest.mark.parametrize(
    ("score", "options", "expected"),
    [(-9, (), "succeeded"), (-1, ("--require-liveness", "passive"), "failed")],
)
def test_the_passive_check_applies_only_if_the_key_requires_it(
    start_app, create_key, open_session, set_liveness_score, ann, score, options, expected
):
    api = start_app(max_replay_rate=0.2).with_key(create_key("verify", *options))
    set_liveness_score(score)
    assert open_session(api, "compare", image=ann(0)).follow_prompts(ann)["status"] == expected


@only_sqlite
def test_a_passer_by_ends_a_search_and_costs_no_user_a_failure(api, open_session, ann):
    session = open_session(api, "identify")
    assert session.send_frame(NO_FACE)["interval_ms"] == 500
    assert session.stream_photos([ann(0)] * 4 + [NO_FACE] * 22)["code"] == "abandoned"
    assert [entry["outcome"] for entry in api.get("/audit").json()["entries"]] == ["abandoned"]
