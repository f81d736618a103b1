"""POST /verify, /compare, /detect and /previews."""

import base64
import io

import pytest
from harness import NO_FACE, encode_image, get_error, only_sqlite
from PIL import Image

from service.engine import NORMALIZATIONS


def test_a_match_is_exactly_a_score_at_or_over_the_threshold(api, alice, bob):
    threshold = api.enroll("alice", alice[:2]).json()["threshold"]
    for photo, expected in ((alice[3], True), (bob[0], False)):
        response = api.verify("alice", photo)
        answer = response.json()
        assert (response.status_code, answer["match"], answer["target_far"]) == (200, expected, 0.001)
        assert answer["threshold"] == threshold
        assert (answer["score"] >= threshold) is expected


@only_sqlite
def test_the_default_engine_knows_people_in_other_photos(start_app, orl):
    api = start_app(lockout_after=1000)
    assert api.get("/readyz").json()["engine"] == "builtin"
    people = dict([(person, photos) for person, photos in orl.items() if len(photos) == 10][:10])
    api.enroll_all(**{person: photos[:5] for person, photos in people.items()})
    genuine = [api.is_match(person, photo) for person, photos in people.items() for photo in photos[5:]]
    impostor = [api.is_match(person, people[other][9]) for person in people for other in people if other != person]
    assert sum(genuine) >= 0.9 * len(genuine)
    assert sum(impostor) <= 1


@only_sqlite
def test_the_face_is_reported_in_the_upright_full_size_photo(api, alice):
    api.enroll_all(alice=alice[:2])
    scene = Image.new("L", (1500, 2000), 60)
    scene.paste(Image.open(io.BytesIO(alice[3])).resize((920, 1120)), (400, 700))
    exif = Image.Exif()
    exif[0x0112] = 6
    answer = api.verify("alice", encode_image(scene.transpose(Image.Transpose.ROTATE_90), exif=exif)).json()
    assert answer["match"]
    small = api.verify("alice", alice[3]).json()["face"]["landmarks"]
    for (x, y), (small_x, small_y) in zip(answer["face"]["landmarks"], small, strict=True):
        assert abs(complex(x - 400 - 10 * small_x, y - 700 - 10 * small_y)) < 50
    assert 0 < answer["face"]["quality"]["brightness"] < 1


@only_sqlite
def test_a_dark_photo_is_scored_and_says_what_to_fix(api, alice):
    api.enroll_all(alice=alice[:2])
    dark = encode_image(Image.open(io.BytesIO(alice[3])).point(lambda level: level // 5))
    advice = api.verify("alice", dark).json()["face"]["advice"]
    assert {item["code"]: item["detail"] for item in advice}["too_dark"]


def test_a_burst_is_one_attempt_that_skips_unusable_frames(api, alice, bob):
    api.enroll_all(alice=alice[:2])
    answer = api.post_images("/verify", [NO_FACE, *alice[2:], b"text"], user_id="alice").json()
    assert answer["match"]
    assert [image["code"] for image in answer["images"]] == ["no_face", None, None, None, None, "unreadable_image"]
    assert answer["face"] == answer["images"][answer["frame"]]["face"]
    assert not api.post_images("/verify", bob, user_id="alice").json()["match"]

    response = api.post_images("/verify", [b"text", NO_FACE, NO_FACE], user_id="alice")
    assert get_error(response) == (422, "no_face")
    assert [image["used"] for image in response.json()["images"]] == [False] * 3
    assert (api.get_user("alice")["failures"], api.get_outcomes("alice")[1:]) == (1, ["match", "mismatch", "no_face"])


@only_sqlite
def test_an_attempt_has_one_image_or_up_to_eight(api, alice):
    api.enroll_all(alice=alice[:2])
    assert api.post_images("/verify", alice[2:4] * 4, user_id="alice").json()["match"]
    assert get_error(api.post_images("/verify", alice[:3] * 3, user_id="alice")) == (413, "too_many_images")
    both = {"image": alice[2], "images": alice[3]}
    assert get_error(api.call("POST", "/verify", data={"user_id": "alice"}, files=both)) == (422, "invalid_request")
    assert get_error(api.call("POST", "/verify", json={"user_id": "alice"})) == (422, "invalid_request")


@only_sqlite
def test_detect_finds_the_face_and_its_yaw_and_stores_nothing(api, database, orl):
    def detect_face(photo):
        return api.call("POST", "/detect", files={"image": photo})

    right, left = (detect_face(photo).json()["face"]["turn"] for photo in orl["s1"][3:5])
    assert right > 15 > -15 > left
    assert get_error(detect_face(NO_FACE)) == (422, "no_face")
    assert not any(database.read_user_rows().values())


def test_verify_reports_each_error_code(api, alice):
    api.enroll_all(alice=alice[:1])
    assert get_error(api.verify("bob", alice[0])) == (404, "unknown_user")
    assert get_error(api.verify("alice", NO_FACE)) == (422, "no_face")
    assert get_error(api.verify("alice", alice[0][:400])) == (422, "unreadable_image")
    assert get_error(api.verify("alice", b"")) == (422, "unreadable_image")
    assert get_error(api.verify("alice", b"P5 50000 50000 255 ")) == (413, "image_too_large")


def test_compare_decides_as_verify_does_and_stores_only_audit_entries(api, database, alice, bob):
    same, other = (api.post_images("/compare", [alice[0], photo]).json() for photo in (alice[1], bob[0]))
    assert (same["match"], other["match"]) == (True, False)
    assert other["score"] < other["threshold"] == same["threshold"] <= same["score"]
    assert api.post_images("/compare", alice[:2], target_far=1e-5).json()["threshold"] > same["threshold"]
    assert [table for table, rows in database.read_user_rows().items() if rows] == ["audit"]


@only_sqlite
def test_only_an_admin_can_bisect_the_rate_of_a_comparison(api, create_key, alice):
    def list_rates(caller):
        requested = (0.1, 0.099, 0.0123, 0.001, 0.00099, 1e-6)
        return [caller.post_images("/compare", alice[:2], target_far=far).json()["target_far"] for far in requested]

    assert list_rates(api) == [0.1, 0.099, 0.0123, 0.001, 0.00099, 1e-6]
    assert list_rates(api.with_key(create_key("verify"))) == [0.1, 0.01, 0.01, 0.001, 0.0001, 1e-6]


@only_sqlite
def test_compare_takes_two_images_and_names_the_bad_one(api, alice):
    assert get_error(api.post_images("/compare", alice[:1])) == (422, "invalid_request")
    assert get_error(api.post_images("/compare", alice[:3])) == (413, "too_many_images")
    response = api.post_images("/compare", [alice[0], NO_FACE])
    assert get_error(response) == (422, "no_face")
    assert response.json()["detail"].startswith("Image 2 (1.jpg): ")


@only_sqlite
def test_previews_show_every_normalization(api, alice):
    answer = api.call("POST", "/previews", files={"image": alice[0]}).json()
    assert list(answer["normalizations"]) == list(NORMALIZATIONS)
    for uri in [answer["crop"], *answer["normalizations"].values()]:
        darkest, brightest = Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))).convert("L").getextrema()
        assert darkest < brightest


@only_sqlite
@pytest.mark.parametrize("path", ["/verify", "/identify"])
def test_a_burst_reports_a_frame_that_matched_and_marks_the_others(api, alice, bob, path):
    api.enroll_all(alice=alice[:3])
    fields = {"user_id": "alice"} if path == "/verify" else {}
    answer = api.post_images(path, [bob[0], NO_FACE, *alice[3:]], **fields).json()
    assert answer["match"]
    assert answer["frame"] >= 2
    assert answer["face"] == answer["images"][answer["frame"]]["face"]
    marks = [(image.get("match"), image["used"], image["code"]) for image in answer["images"]]
    assert marks == [(False, False, "different_person"), (None, False, "no_face"), *[(True, True, None)] * 3]
    assert api.get("/audit", limit=1).json()["entries"][0]["quality"] == answer["face"]["quality"]


@only_sqlite
def test_a_burst_that_does_not_match_reveals_nothing_about_its_frames_scores(api, alice, bob, carol):
    api.enroll_all(alice=alice[:3], carol=carol[:3])
    first, second = (api.post_images("/verify", bob, user_id=user_id).json() for user_id in ("alice", "carol"))
    assert (first["match"], second["match"]) == (False, False)
    assert (first["frame"], first["images"]) == (second["frame"], second["images"])
    assert not any("match" in image for image in first["images"])


def test_compare_is_audited_and_gives_the_index_of_an_unusable_image(api, alice, bob):
    pairs = [alice[:2], [alice[0], bob[0]], [b"text", alice[0]], [alice[0], NO_FACE]]
    assert [api.post_images("/compare", pair).json().get("image_index") for pair in pairs] == [None, None, 0, 1]
    entries = api.get("/audit", action="compare").json()["entries"][::-1]
    assert [entry["outcome"] for entry in entries] == ["match", "mismatch", "unreadable_image", "no_face"]
    assert {entry["user_id"] for entry in entries} == {None}
    assert entries[1]["score"] < entries[1]["threshold"]
    assert api.call("POST", "/compare", json={"images": ["AAAA", "photo.jpg"]}).json()["image_index"] == 1
