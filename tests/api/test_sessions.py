"""What all sessions share, on passive ones, which take three frames."""

from urllib.parse import parse_qs, urlsplit

import pytest
from harness import NO_FACE, get_error, only_sqlite, run_concurrently

from service.errors import OverloadedError
from service.store import maintenance
from service.usecases.sessions import decision, frames
from service.usecases.sessions.limits import FREE_SESSION_COUNT
from service.usecases.sessions.records import SessionState, find_session


def read_replay_rate(session):
    context = session.api.http.app.state.runtime.context
    stored = find_session(context, session.creation.json()["session_id"])
    _, ciphertext = frames.sessions.find_state(context.database, stored.row)
    return SessionState.decrypt(stored.context, ciphertext).active.schedule.max_replay_rate


def test_each_action_decides_as_its_route_does(api, open_passive_session, alice, bob):
    enrollment = open_passive_session(api, "enroll", user_id="alice", name="Alice", target_far=0.0001)
    assert enrollment.stream_photos([NO_FACE, *alice[:3]])["status"] == "succeeded"
    assert [api.get_user("alice")[field] for field in ("photos", "name")] == [3, "Alice"]
    for action, fields in (("verify", {"user_id": "alice"}), ("identify", {}), ("compare", {"image": alice[0]})):
        genuine, impostor = (open_passive_session(api, action, **fields) for _ in range(2))
        genuine.stream_photos(alice[3:])
        impostor.stream_photos(bob[:3])
        assert genuine.read_report("status", "live", "match", "code") == ("succeeded", True, True, None)
        assert genuine.read_report("user_id") == (None if action == "compare" else "alice",)
        assert impostor.read_report("status", "live", "match", "code") == ("failed", True, False, "not_recognized")
    assert {entry["liveness"] for entry in api.get("/audit").json()["entries"]} == {"passive"}


@only_sqlite
def test_the_token_sees_neither_scores_nor_whether_an_id_exists(api, open_passive_session, alice, bob):
    api.enroll_all(alice=alice[:1])
    known, unknown = (open_passive_session(api, "verify", user_id=user_id) for user_id in ("alice", "nobody"))
    for session in (known, unknown):
        session.stream_photos(bob[:3])
    assert known.responses == unknown.responses
    assert "score" not in str(known.responses)
    assert (known.read_report("code"), unknown.read_report("code")) == (("not_recognized",), ("unknown_user",))


@only_sqlite
def test_a_token_opens_only_its_own_frames(api, create_key, open_passive_session, alice):
    first, second = (open_passive_session(api, "identify") for _ in range(2))
    browser = api.with_key(first.creation.json()["token"])
    refusals = [
        browser.get(first.path),
        browser.call("POST", "/sessions", json={"action": "identify"}),
        browser.call("POST", f"{second.path}/frames", files={"image": alice[0]}),
        api.call("POST", f"{first.path}/frames", files={"image": alice[0]}),
    ]
    assert {get_error(response) for response in refusals} == {(401, "unauthorized")}
    assert get_error(api.with_key(create_key("admin", "--tenant", "acme")).get(first.path)) == (404, "unknown_session")
    door = api.with_key(create_key("verify"))
    assert (
        get_error(door.get(first.path))
        == get_error(open_passive_session(door, "identify").creation)
        == (403, "forbidden")
    )


@only_sqlite
def test_only_an_admin_reads_scores(api, create_key, open_passive_session, alice):
    door = api.with_key(create_key("verify"))
    by_admin, by_door = (open_passive_session(client, "compare", image=alice[0]) for client in (api, door))
    for session in (by_admin, by_door):
        session.stream_photos(alice[1:4])
        assert "score" not in str(session.read_report(api=door))
    report = by_admin.read_report()
    assert (report["liveness_score"], report["result"]["score"] > report["result"]["threshold"]) == (5, True)


@only_sqlite
@pytest.mark.parametrize(
    ("action", "fields", "expected"),
    [
        ("verify", {}, "user_id: Field required"),
        ("compare", {}, "image: Field required"),
        ("identify", {"user_id": "alice"}, "user_id: A session to identify does not take this"),
        ("verify", {"user_id": "alice", "target_far": 0.01}, "target_far: A session to verify does not take this"),
        ("identify", {"return_url": "javascript:alert(1)"}, "return_url: URL scheme"),
    ],
)
def test_a_field_that_does_not_fit_the_action_is_named(api, open_session, action, fields, expected):
    assert open_session(api, action, **fields).creation.json()["detail"].startswith(expected)


@only_sqlite
def test_an_enrollment_that_cannot_succeed_is_refused_at_once(api, open_session, alice):
    api.enroll_all(alice=alice[:1])
    assert get_error(open_session(api, "enroll", user_id="alice").creation) == (409, "user_exists")
    assert get_error(open_session(api, "enroll", user_id="bob", mode="add").creation) == (404, "unknown_user")


@only_sqlite
def test_the_url_has_the_token_in_its_fragment_and_the_end_has_the_return_url(start_app, open_passive_session, alice):
    api = start_app(public_url="https://face.example/id/")
    session = open_passive_session(api, "enroll", user_id="alice", return_url="https://app.example/done?next=1#top")
    created = session.creation.json()
    url = urlsplit(created["url"])
    assert url._replace(fragment="").geturl() == "https://face.example/id/capture"
    assert parse_qs(url.fragment) == {"session": [created["session_id"]], "token": [created["token"]]}
    expected = f"https://app.example/done?next=1&session_id={created['session_id']}#top"
    assert session.stream_photos(alice[:3])["return_url"] == expected


@only_sqlite
def test_only_the_frames_route_allows_other_origins(api, open_passive_session):
    session = open_passive_session(api, "identify")
    preflight = api.http.options(f"{session.path}/frames")
    assert "Authorization" in preflight.headers["access-control-allow-headers"]
    for response in (preflight, session.post_frame(NO_FACE), api.http.post(f"{session.path}/frames")):
        assert response.headers["access-control-allow-origin"] == "*"
    for response in (session.creation, api.get(session.path), api.http.options("/verify")):
        assert "access-control-allow-origin" not in response.headers


def test_stored_state_is_encrypted_and_expires(api, database, clock, open_passive_session, alice):
    session = open_passive_session(api, "enroll", user_id="secret-id", name="Secret Name")
    session.stream_photos(alice[:2])
    stored = str([database.execute_sql(f"SELECT * FROM {table}") for table in ("sessions", "session_records")])
    assert not any(
        text in stored for text in ("secret-id", "Secret Name", "landmarks", session.creation.json()["token"])
    )
    clock.now += 600
    assert (session.send_frame(alice[2])["status"], *session.read_report("status")) == ("expired", "expired")
    context = api.http.app.state.runtime.context
    maintenance.delete_expired(context.database, audit_days=1)
    assert database.execute_sql("SELECT * FROM session_records") == []
    clock.now += 3600
    maintenance.delete_expired(context.database, audit_days=1)
    assert get_error(api.get(session.path)) == (404, "unknown_session")


@only_sqlite
def test_a_session_survives_key_rotation_but_not_revocation_or_erasure(
    api, create_key, run_cli, open_passive_session, alice
):
    api.enroll_all(alice=alice[:1])
    door = api.with_key(create_key("verify"))
    rotated, erased = (open_passive_session(api, "verify", user_id="alice") for _ in range(2))
    revoked = open_passive_session(door, "compare", image=alice[0])
    rotated.stream_photos(alice[:2])
    run_cli("keys", "rotate")
    assert rotated.send_frame(alice[2])["status"] == "succeeded"
    run_cli("keys", "revoke", "verify")
    api.delete_user("alice")
    assert {get_error(session.post_frame(alice[0])) for session in (rotated, erased, revoked)} == {
        (401, "unauthorized")
    }


def test_concurrent_frames_make_one_decision(start_app, open_passive_session, alice, bob):
    replicas = start_app(), start_app()
    replicas[0].enroll_all(alice=alice[:1])
    session = open_passive_session(replicas[0], "verify", user_id="alice")
    responses = run_concurrently(lambda api=api: session.post_frame(bob[0], api) for api in replicas * 4)
    assert {response.status_code for response in responses} == {200}
    assert replicas[0].get_outcomes("alice") == ["done", "mismatch"]


@only_sqlite
def test_a_decision_that_meets_overload_is_made_on_the_next_frame(api, open_passive_session, monkeypatch, alice):
    session = open_passive_session(api, "identify")
    session.stream_photos(alice[:2])
    with monkeypatch.context() as patch:
        patch.setattr(decision, "identify_users", lambda _: [OverloadedError()])
        assert get_error(session.post_frame(alice[2])) == (503, "overloaded")
    assert session.send_frame(NO_FACE)["code"] == "not_recognized"


@only_sqlite
def test_failures_lock_the_user_out_of_open_and_new_sessions(
    start_app, open_passive_session, set_liveness_score, alice
):
    api = start_app(lockout_after=1)
    api.enroll_all(alice=alice[:1])
    attack, genuine = (open_passive_session(api, "verify", user_id="alice") for _ in range(2))
    set_liveness_score(-5)
    assert attack.stream_photos(alice[:3])["code"] == "not_live"
    assert attack.read_report("live", "lockout") == (False, {"code": "user_waiting", "retry_after": 30})
    set_liveness_score(5)
    assert genuine.stream_photos(alice[:3])["code"] == "not_recognized"
    assert genuine.read_report("status", "code") == ("failed", "user_waiting")
    assert get_error(open_passive_session(api, "verify", user_id="alice").creation) == (429, "user_waiting")


@only_sqlite
def test_frames_are_limited_in_count_and_size(api, open_passive_session, monkeypatch):
    monkeypatch.setattr(frames, "MAX_FRAME_COUNT", 2)
    session = open_passive_session(api, "identify")
    assert get_error(session.post_frame(bytes(5 * 2**20))) == (413, "body_too_large")
    assert session.stream_photos([b"not an image", NO_FACE, NO_FACE])["code"] == "too_many_frames"
    assert [response["advice"][0]["code"] for response in session.responses[:2]] == ["unreadable_image", "no_face"]


@pytest.mark.parametrize(("action", "fields"), [("identify", {}), ("verify", {"user_id": "alice"})])
def test_new_sources_do_not_reset_the_limit_on_sessions(
    start_app, create_key, clock, open_session, alice, action, fields
):
    api = start_app(slow_key_after=2)
    api.enroll_all(alice=alice[:1])
    door = api.with_key(create_key(action))
    responses = [open_session(door, action, source=str(index), **fields).creation for index in range(30)]
    assert (responses[0].status_code, get_error(responses[-1])) == (201, (429, "key_slowed"))
    clock.now += int(responses[-1].headers["retry-after"])
    assert open_session(door, action, **fields).creation.status_code == 201


@only_sqlite
def test_live_people_do_not_fill_the_limit(start_app, create_key, open_passive_session, alice):
    door = start_app(slow_key_after=2).with_key(create_key("verify"))
    for _ in range(8):
        assert open_passive_session(door, "compare", image=alice[0]).stream_photos(alice[:3])["status"] == "succeeded"


@only_sqlite
def test_unfinished_sessions_tighten_only_their_own_user(
    api, create_key, open_session, open_passive_session, alice, bob
):
    api.enroll_all(alice=alice[:1], bob=bob[:1])
    door, kiosk = api.with_key(create_key("verify")), api.with_key(create_key("identify"))
    rates = [read_replay_rate(open_session(door, "verify", user_id="alice")) for _ in range(FREE_SESSION_COUNT + 1)]
    assert rates == [0.005] * FREE_SESSION_COUNT + [0.0025]
    assert read_replay_rate(open_session(door, "verify", user_id="bob")) == 0.005
    assert {read_replay_rate(open_session(kiosk, "identify")) for _ in range(6)} == {0.005}
    open_passive_session(door, "verify", user_id="alice").stream_photos(alice[:3])
    assert read_replay_rate(open_session(door, "verify", user_id="alice")) == 0.005
