"""POST /enroll."""

import io
from functools import partial

import pytest
from harness import DAY_SECONDS, NO_FACE, encode_image, get_error, make_burst, only_sqlite, run_concurrently, wait_until
from PIL import Image

from service.engine import MIN_FAR
from service.errors import DatabaseUnavailableError
from service.store import audit


def test_each_photo_gets_a_verdict(api, alice, bob):
    response = api.enroll("alice", [alice[0], NO_FACE, alice[1], b"not a photo", bob[0], alice[2]])
    assert response.status_code == 201
    answer = response.json()
    assert (answer["user_id"], answer["photos"], answer["target_far"]) == ("alice", 3, 0.001)
    codes = [None, "no_face", None, "unreadable_image", "different_person", None]
    assert [(image["index"], image["filename"], image["used"], image["code"]) for image in answer["images"]] == [
        (index, f"{index}.jpg", code is None, code) for index, code in enumerate(codes)
    ]
    assert all(image["detail"] for image in answer["images"] if not image["used"])
    assert api.is_match("alice", alice[3])
    assert not api.is_match("alice", bob[0])


@only_sqlite
def test_two_people_are_never_one_user(api, alice, bob):
    assert get_error(api.enroll("both", [alice[0], bob[0]])) == (422, "different_people")
    assert api.list_user_ids() == []


@only_sqlite
def test_a_batch_without_a_usable_photo_names_its_images(api):
    response = api.enroll("alice", [NO_FACE, b"text"])
    assert get_error(response) == (422, "no_face")
    assert response.json()["detail"].startswith("Image 1 (0.jpg): ")
    assert [image["code"] for image in response.json()["images"]] == ["no_face", "unreadable_image"]


@only_sqlite
def test_advice_asks_for_more_photos_and_then_for_more_variety(api, alice):
    def list_advice_codes(response):
        return [item["code"] for item in response.json()["advice"]]

    assert list_advice_codes(api.enroll("alice", alice[:1])) == ["more_photos"]
    assert list_advice_codes(api.enroll("alice", make_burst(alice[0]), mode="add")) == ["more_variety"]


def test_add_keeps_the_photos_and_replace_drops_them(api, alice, bob):
    api.enroll_all(user=alice[:2])
    assert api.enroll("user", alice[2:3], mode="add").json()["photos"] == 3
    answer = api.enroll("user", bob[:1], mode="replace").json()
    assert (answer["photos"], answer["removed"]) == (1, 3)
    assert len(api.get_user("user", "/export")["crops"]) == 1
    assert api.is_match("user", bob[1])
    assert not api.is_match("user", alice[0])


@only_sqlite
def test_a_stored_photo_is_not_stored_twice(api, alice):
    assert api.enroll("alice", [alice[0], alice[1], alice[0]]).json()["photos"] == 2
    response = api.enroll("alice", alice[1:2], mode="add")
    assert (response.status_code, response.json()["photos"]) == (201, 2)
    images = api.enroll("alice", alice[1:3], mode="add").json()["images"]
    assert [(image["used"], image["code"]) for image in images] == [(False, "already_stored"), (True, None)]
    assert len(api.get_user("alice", "/photos")["photos"]) == 3


@only_sqlite
def test_a_near_miss_is_reported_to_an_admin_and_stored_only_by_force(start_app, create_key, alice, bob):
    api = start_app(target_far=1e-5)
    api.enroll_all(alice=alice[:3])
    genuine, impostor = (Image.open(io.BytesIO(photo)) for photo in (alice[3], bob[0]))
    blends = (encode_image(Image.blend(genuine, impostor, step / 20)) for step in range(20))
    near_miss = next(photo for photo in blends if not api.is_match("alice", photo))

    response = api.with_key(create_key("enroll")).enroll("alice", [near_miss], mode="add")
    assert get_error(response) == (403, "not_recognized")
    assert "near_miss" not in response.text
    response = api.enroll("alice", [bob[0], near_miss], mode="add")
    assert get_error(response) == (422, "near_miss")
    assert [image["code"] for image in response.json()["images"]] == ["different_person", "near_miss"]
    answer = api.enroll("alice", [near_miss, alice[4]], mode="add").json()
    assert [(image["used"], image["code"]) for image in answer["images"]] == [(False, "near_miss"), (True, None)]
    assert answer["photos"] == 4
    assert api.enroll("alice", [near_miss], mode="add", force=True).json()["photos"] == 5
    assert api.get_outcomes("alice")[-1] == "forced"


@only_sqlite
def test_only_an_admin_can_force_any_usable_face(api, create_key, alice, bob):
    api.enroll_all(alice=alice[:2])
    assert get_error(api.with_key(create_key("enroll")).enroll("alice", bob[:1], mode="add", force=True)) == (
        403,
        "forbidden",
    )
    images = api.enroll("alice", [bob[0], NO_FACE], mode="add", force=True).json()["images"]
    assert [image["code"] for image in images] == [None, "no_face"]
    assert api.get_outcomes("alice") == ["done", "forced"]


@only_sqlite
def test_the_response_has_the_effective_far(start_app, alice):
    api = start_app(target_far=0.01)
    answers = [api.enroll("alice", alice[:1]), api.enroll("alice", alice[1:2], mode="add", target_far=0.002)]
    rates = [(answer.json()["target_far"], answer.json()["own_target_far"]) for answer in answers]
    assert rates == [(0.01, None), (0.002, 0.002)]


def test_a_rejected_enrollment_changes_nothing(api, database, alice, bob):
    api.enroll_all(alice=alice[:1])
    before = database.read_user_rows()
    assert get_error(api.enroll("alice", alice[1:2])) == (409, "user_exists")
    assert get_error(api.enroll("bob", bob[:1], mode="add")) == (404, "unknown_user")
    assert get_error(api.enroll("bob", bob[:1], mode="replace")) == (404, "unknown_user")
    assert get_error(api.enroll("alice", bob[:1], mode="add")) == (422, "different_person")
    assert get_error(api.enroll("alice", [NO_FACE], mode="replace", target_far=0.1)) == (422, "no_face")
    assert database.read_user_rows() == before


@pytest.mark.parametrize(("error", "status"), [(DatabaseUnavailableError("gone"), 503), (ValueError("secret"), 500)])
def test_an_error_in_the_last_write_undoes_the_others(api, database, alice, bob, monkeypatch, error, status):
    def raise_error(*_, **__):
        raise error

    api.enroll_all(alice=alice[:2])
    before = database.read_user_rows()
    monkeypatch.setattr(audit, "record_entry", raise_error)
    response = api.enroll("alice", bob[:1], mode="replace")
    assert response.status_code == status
    assert str(error) not in response.text
    assert database.read_user_rows() == before


@only_sqlite
def test_a_user_has_up_to_200_photos(api, orl):
    photos = [photo for person in orl.values() for photo in person]
    assert get_error(api.enroll("many", photos[:201])) == (413, "too_many_images")
    stored = api.enroll("many", photos[:200], force=True).json()["photos"]
    assert stored > 180
    assert get_error(api.enroll("many", photos[200:230], mode="add", force=True)) == (413, "too_many_images")
    assert api.get_user("many")["photos"] == stored


def test_concurrent_writes_to_one_user_all_count(start_app, alice):
    replicas = [start_app() for _ in range(3)]
    created = run_concurrently(partial(api.enroll, "alice", alice[:1]) for api in replicas)
    assert sorted(response.status_code for response in created) == [201, 409, 409]

    additions = [partial(replicas[n % 3].enroll, "alice", [alice[n]], mode="add") for n in range(1, 6)]
    responses = run_concurrently([*additions, partial(replicas[0].set_target_far, "alice", 0.01)])
    assert sorted(response.json()["photos"] for response in responses[:-1]) == [2, 3, 4, 5, 6]
    threshold = replicas[1].get_user("alice", "/threshold")
    assert (threshold["photos"], threshold["target_far"]) == (6, 0.01)
    assert len(replicas[2].get_user("alice", "/export")["crops"]) == 6


def test_a_retry_gets_the_first_response(start_app, alice):
    replicas, headers = [start_app(), start_app()], {"Idempotency-Key": "first"}
    responses = run_concurrently(partial(api.enroll, "alice", alice[:1], headers) for api in replicas)
    assert [response.status_code for response in responses] == [201, 201]
    assert responses[0].json() == responses[1].json()

    for api in replicas:
        assert api.enroll("alice", alice[1:2], {"Idempotency-Key": "second"}, mode="add").json()["photos"] == 2
    assert get_error(api.enroll("alice", alice[2:3], headers)) == (422, "idempotency_key_reused")
    assert api.get_user("alice")["photos"] == 2


@only_sqlite
def test_an_idempotency_key_belongs_to_its_api_key(api, create_key, alice, bob):
    headers = {"Idempotency-Key": "1"}
    assert api.enroll("alice", alice[:1], headers).status_code == 201
    assert api.with_key(create_key("enroll")).enroll("bob", bob[:1], headers).json()["user_id"] == "bob"


def test_a_retry_is_recognized_for_a_day(start_app, database, advance_clock, alice):
    api, headers = start_app(), {"Idempotency-Key": "1"}
    api.enroll("alice", alice[:1], headers)
    advance_clock(DAY_SECONDS + 1)
    start_app()
    wait_until(lambda: not database.read_user_rows()["receipts"])
    assert get_error(api.enroll("alice", alice[:1], headers)) == (409, "user_exists")


@only_sqlite
def test_an_admin_does_not_add_a_colleague_from_the_same_camera(api, shared_directory):
    def read_photo(person, number):
        return (shared_directory / f"faces/caltech/{person}/image_{number:04}.jpg").read_bytes()

    api.enroll_all(p06=[read_photo("p06", number) for number in (106, 98, 107)])
    assert api.enroll("p06", [read_photo("p20", 323)], mode="add").status_code == 422
    assert api.get_user("p06")["photos"] == 3
    assert not api.is_match("p06", read_photo("p20", 323))


@only_sqlite
def test_not_recognized_says_which_photos_failed(api, create_key, alice, bob):
    api.enroll_all(alice=alice[:3])
    client = api.with_key(create_key("enroll"))

    def list_codes():
        response = client.enroll("alice", [alice[3], bob[0], NO_FACE], mode="add")
        assert get_error(response) == (403, "not_recognized")
        assert not any(image["used"] for image in response.json()["images"])
        return [image["code"] for image in response.json()["images"]]

    assert list_codes() == [None, "different_person", "no_face"]
    api.set_target_far("alice", MIN_FAR)  # Which cannot be divided among several photos.
    assert list_codes() == ["different_person", "different_person", "no_face"]


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_write_conflict_does_not_count_an_attempt_twice(start_app, create_key, alice, bob, is_replaced):
    api, replica = start_app(), start_app()
    api.enroll_all(alice=alice[:3])
    engine = api.http.app.state.runtime.context.engine

    def build_after_concurrent_write(embeddings):
        monkeypatch.undo()
        photos, mode = (bob[:3], "replace") if is_replaced else (alice[4:5], "add")
        replica.enroll("alice", photos, mode=mode).raise_for_status()
        return engine.build_template(embeddings)

    client = api.with_key(create_key("enroll"))
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(engine, "build_template", build_after_concurrent_write)
        response = client.enroll("alice", alice[3:4], mode="add", unique=True)
    outcomes = [entry["outcome"] for entry in reversed(api.get("/audit", key="enroll").json()["entries"])]
    # The first match says nothing about photos that replaced the ones it was scored against.
    assert (response.status_code, outcomes) == (
        (403, ["match", "mismatch"]) if is_replaced else (201, ["match", "done"])
    )
    assert api.get_user("alice")["failures"] == is_replaced
