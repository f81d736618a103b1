"""`all_faces` on /detect and /identify."""

import io

import pytest
from harness import NO_FACE, encode_image, get_error, only_sqlite
from PIL import Image, ImageFilter

from service.engine.liveness.passive import LivenessNetwork

CELL_SIZE = 240
pytestmark = only_sqlite


def make_group_photo(*photos, blurred_index=None):
    """Return `photos` side by side, up to five in a row."""
    column_count = min(len(photos), 5)
    group = Image.new("L", (CELL_SIZE * column_count, CELL_SIZE * -(-len(photos) // column_count)), 60)
    for index, photo in enumerate(photos):
        face = Image.open(io.BytesIO(photo)).resize((161, 196), Image.Resampling.BICUBIC)
        face = face.filter(ImageFilter.GaussianBlur(7)) if index == blurred_index else face
        group.paste(face, (index % column_count * CELL_SIZE + 40, index // column_count * CELL_SIZE + 22))
    return encode_image(group)


def post_group(api, path, photo, **fields):
    return api.call("POST", path, data={"all_faces": True, **fields}, files={"image": photo})


def get_faces(response):
    """Return the faces from left to right."""
    return sorted(response.raise_for_status().json()["faces"], key=lambda face: face["box"][0])


@pytest.mark.parametrize(("face_count", "expected_count"), [(1, 1), (2, 2), (8, 8), (10, 8)])
def test_detect_reports_up_to_eight_faces(api, orl, face_count, expected_count):
    photo = make_group_photo(*(photos[0] for photos in list(orl.values())[:face_count]))
    result = post_group(api, "/detect", photo).json()
    cells = {
        ((left + width / 2) // CELL_SIZE, (top + height / 2) // CELL_SIZE)
        for left, top, width, height in (face["box"] for face in result["faces"])
    }
    assert len(cells) == len(result["faces"]) == expected_count
    assert result["face"] == result["faces"][0]["face"]


def test_each_face_is_identified_and_audited_at_its_share_of_the_far(api, create_key, alice, bob, carol):
    api.enroll("alice", alice[:3], name="Alice")
    api.enroll_all(bob=bob[:3])
    photo = make_group_photo(alice[3], carol[3], bob[3])
    faces = get_faces(post_group(api, "/identify", photo))
    assert [(face["user_id"], face.get("name"), face["match"]) for face in faces] == [
        ("alice", "Alice", True),
        (None, None, False),
        ("bob", None, True),
    ]
    assert faces[0]["threshold"] == pytest.approx(
        api.get_user("alice", "/threshold", target_far=0.001 / 6)["threshold"]
    )
    assert sorted(entry["outcome"] for entry in api.get("/audit", action="identify").json()["entries"]) == [
        "match",
        "match",
        "mismatch",
    ]

    api.set_target_far("alice", 0.00003)
    threshold = get_faces(post_group(api, "/identify", photo))[0]["threshold"]
    assert threshold == pytest.approx(api.get_user("alice", "/threshold", target_far=0.00001)["threshold"])
    assert (
        not {"score", "threshold"}
        & get_faces(post_group(api.with_key(create_key("identify")), "/identify", photo))[0].keys()
    )


def test_one_faces_error_does_not_refuse_the_others(api, alice, bob, carol):
    api.enroll_all(alice=alice[:3], bob=bob[:3])
    api.call("PATCH", "/users/bob", json={"suspended": True})
    response = post_group(api, "/identify", make_group_photo(alice[3], bob[3], carol[3], blurred_index=2))
    faces = [(face["user_id"], face["code"]) for face in get_faces(response)]
    assert faces == [("alice", None), (None, "user_suspended"), (None, "too_blurred")]
    assert response.json()["user_id"] == "alice"
    assert get_error(post_group(api, "/identify", make_group_photo(bob[3]))) == (403, "user_suspended")


def test_a_user_is_named_only_once(api, alice):
    api.enroll_all(alice=alice[:3])
    faces = get_faces(post_group(api, "/identify", make_group_photo(alice[4], alice[0])))
    assert [face["user_id"] for face in faces] == [None, "alice"]
    assert api.get("/audit", outcome="ambiguous").json()["entries"]


def test_each_face_must_pass_the_liveness_check_by_itself(api, create_key, monkeypatch, alice, bob):
    def score_left_face_as_live(_, image, points):
        return 9.0 if points[0, 0] < image.shape[1] / 2 else -9.0

    monkeypatch.setattr(LivenessNetwork, "score_face", score_left_face_as_live)
    api.enroll_all(alice=alice[:3], bob=bob[:3])
    photo = make_group_photo(alice[3], bob[3])
    door = api.with_key(create_key("identify", "--require-liveness", "passive"))
    for response in (post_group(door, "/identify", photo), post_group(api, "/identify", photo, liveness="passive")):
        assert [(face["user_id"], face["code"]) for face in get_faces(response)] == [
            ("alice", None),
            (None, "not_live"),
        ]
    strict = api.with_key(create_key("admin", "--require-challenge"))
    assert get_error(post_group(strict, "/identify", photo)) == (422, "challenge_required")


def test_a_request_without_one_usable_photo_is_refused(api, alice):
    for path in ("/detect", "/identify"):
        assert get_error(post_group(api, path, NO_FACE)) == (422, "no_face")
        assert get_error(post_group(api, path, b"text")) == (422, "unreadable_image")
    assert get_error(api.post_images("/identify", alice[:2], all_faces=True)) == (422, "invalid_request")
    assert "faces" not in api.post_images("/identify", alice[:1]).json()
