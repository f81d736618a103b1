"""The face pipeline, on scenes composed of the ORL faces."""

import tracemalloc
from functools import partial

import cv2
import numpy as np
import pytest

from benchmarks.synthetic import add_mask, add_sunglasses, place_in_webcam_frame
from service.engine import EngineConfig, Face, FacePipeline, UnusableImageError
from service.engine.alignment import CROP_POINTS, estimate_similarity, transform_points


@pytest.fixture(scope="module")
def detect_face(pipeline):
    return pipeline.detect_face


@pytest.fixture(scope="module")
def faces(orl):
    return [cv2.imdecode(np.frombuffer(photos[0], np.uint8), cv2.IMREAD_GRAYSCALE) for photos in orl.values()]


def encode_png(pixels):
    return cv2.imencode(".png", np.clip(pixels, 0, 255).astype(np.uint8))[1].tobytes()


def encode_jpeg(pixels):
    return cv2.imencode(".jpg", pixels)[1].tobytes()


def build_placement(centre, width, degrees=0):
    warp = cv2.getRotationMatrix2D((46, 56), degrees, width / 92)
    warp[:, 2] += np.subtract(centre, (46, 56))
    return warp


def compose_scene(*placed, size=(640, 480)):
    background = np.full(size[::-1], 60, np.uint8)
    for face, warp in placed:
        cv2.warpAffine(face, warp, size, background, cv2.INTER_CUBIC, cv2.BORDER_TRANSPARENT)
    return background


def get_error_code(detect_face, pixels, enrolling=False):
    with pytest.raises(UnusableImageError) as raised:
        detect_face(encode_png(pixels), enrolling=enrolling)
    return raised.value.code


def test_similarity_recovers_a_known_warp_from_two_or_five_points():
    warp = build_placement((300, 200), 250, 25)
    for count in (2, 5):
        assert estimate_similarity(CROP_POINTS[:count], transform_points(CROP_POINTS, warp)) == pytest.approx(
            warp, abs=1e-3
        )


@pytest.mark.parametrize(
    ("centre", "width", "degrees", "size"),
    [
        ((320, 240), 380, 0, (640, 480)),
        ((150, 150), 64, 0, (640, 480)),
        ((320, 240), 200, 30, (640, 480)),
        ((420, 260), 130, -30, (640, 480)),
        ((700, 500), 160, 0, (1200, 1600)),
        ((320, 240), 300, 90, (640, 480)),
        ((200, 300), 130, -90, (640, 480)),
        ((400, 200), 200, 180, (640, 480)),
        ((700, 500), 300, 170, (1200, 1600)),
    ],
)
def test_landmarks_follow_the_face_through_the_frame(detect_face, faces, centre, width, degrees, size):
    warp = build_placement(centre, width, degrees)
    for face in faces[:6]:
        expected = transform_points(detect_face(encode_png(face)).landmarks, warp)
        actual = detect_face(encode_png(compose_scene((face, warp), size=size))).landmarks
        assert np.linalg.norm(actual - expected, axis=1).mean() < 0.06 * width


def test_sideways_face_gets_an_upright_crop_and_a_box_in_photo_coordinates(detect_face, faces):
    photo = compose_scene((faces[0], build_placement((400, 200), 200)))
    upright, sideways = detect_face(encode_png(photo)), detect_face(encode_png(np.rot90(photo)))
    left, top, width, height = upright.box
    assert sideways.box == pytest.approx((top, 640 - left - width, height, width), abs=8)
    assert np.corrcoef(upright.crop.ravel(), sideways.crop.ravel())[0, 1] > 0.95


def test_distant_face_is_detected_or_rejected_as_too_small(detect_face, faces):
    for face in faces[:3]:
        near, far = (
            place_in_webcam_frame(face, detect_face(encode_png(face)).landmarks, eye_distance)
            for eye_distance in (24, 12)
        )
        assert detect_face(encode_jpeg(near)).landmarks[:2].ravel() == pytest.approx((1288, 400, 1312, 400), abs=3)
        assert get_error_code(detect_face, far) == "face_too_small"


def test_tracking_ignores_a_larger_face_and_redetects_after_a_jump(pipeline, detect_face, faces):
    before = detect_face(encode_png(compose_scene((faces[0], build_placement((150, 240), 130)))))
    crowded = encode_png(
        compose_scene((faces[0], build_placement((160, 235), 130)), (faces[1], build_placement((430, 240), 260)))
    )
    jumped = encode_png(compose_scene((faces[0], build_placement((450, 240), 130))))
    assert pipeline.track_faces([crowded], before)[0].landmarks == pytest.approx(
        np.add(before.landmarks, (10, -5)), abs=4
    )
    assert pipeline.track_faces([jumped], before)[0].landmarks == pytest.approx(
        np.add(before.landmarks, (300, 0)), abs=4
    )


@pytest.mark.parametrize("light", ["from one side", "from behind"])
def test_harsh_light_does_not_prevent_detection(detect_face, faces, light):
    for face in faces[:6]:
        lit = face * np.geomspace(0.04, 1.3, 92) if light == "from one side" else face * 0.1 + 12
        assert np.abs(detect_face(encode_png(lit)).landmarks - detect_face(encode_png(face)).landmarks).mean() < 4


def test_small_bystander_is_ignored_with_advice(detect_face, faces):
    face = detect_face(
        encode_png(
            compose_scene((faces[0], build_placement((400, 240), 220)), (faces[1], build_placement((130, 180), 110)))
        )
    )
    assert face.landmarks[2] == pytest.approx((400, 270), abs=40)
    assert [advice.code for advice in face.advice] == ["other_faces"]


@pytest.mark.parametrize("width", [70, 130, 220])
def test_two_faces_of_similar_size_are_rejected(detect_face, faces, width):
    pair = compose_scene((faces[0], build_placement((200, 240), width)), (faces[1], build_placement((440, 240), width)))
    assert get_error_code(detect_face, pair) == "multiple_faces"


def test_flat_and_noise_images_have_no_face(detect_face):
    rng = np.random.default_rng(0)
    images = [np.full((480, 640), level) for level in (60, 128, 255)] + [np.full((1, 1), 99), np.full((2, 40), 99)]
    images += [cv2.resize(rng.uniform(0, 255, (side, side)), (640, 480)) for side in (16, 60, 480)]
    assert {get_error_code(detect_face, image) for image in images} == {"no_face"}


@pytest.mark.parametrize("cover", [add_mask, partial(add_sunglasses, tint=245)], ids=["mask", "sunglasses"])
def test_occluded_face_cannot_be_enrolled_and_an_occluded_probe_gets_advice(detect_face, faces, cover):
    for face in faces[:6]:
        bare = compose_scene((face, build_placement((320, 240), 200)))
        photo = cover(bare, detect_face(encode_png(bare)).landmarks)
        assert "face_covered" in {advice.code for advice in detect_face(encode_png(photo)).advice}
        assert get_error_code(detect_face, photo, enrolling=True) == "face_covered"


def test_clear_glasses_are_not_an_occlusion(detect_face, faces):
    for face in faces[:6]:
        photo = encode_png(add_sunglasses(face, detect_face(encode_png(face)).landmarks))
        assert "face_covered" not in {advice.code for advice in detect_face(photo, enrolling=True).advice}


def test_drawing_is_not_a_face(detect_face):
    drawing = np.full((300, 300), 255, np.uint8)
    cv2.ellipse(drawing, (150, 150), (85, 110), 0, 0, 360, 190, -1)
    for x in (115, 185):
        cv2.circle(drawing, (x, 125), 13, 255, -1)
        cv2.circle(drawing, (x, 125), 7, 0, -1)
        cv2.line(drawing, (x - 18, 102), (x + 18, 102), 0, 4)
    cv2.line(drawing, (140, 172), (160, 172), 60, 3)
    cv2.ellipse(drawing, (150, 195), (32, 14), 0, 0, 180, 40, 5)
    assert get_error_code(detect_face, drawing) == "no_face"


def test_covered_camera_is_too_dark(detect_face):
    noise = np.random.default_rng(0).normal(10, 4, (480, 640))
    assert {get_error_code(detect_face, frame) for frame in (np.zeros((480, 640)), noise)} == {"too_dark"}


def test_advice_names_each_quality_defect(detect_face, faces):
    def get_advice(pixels):
        return {advice.code for advice in detect_face(encode_png(pixels)).advice}

    large = cv2.resize(faces[0], None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    assert get_advice(large) == set()
    assert get_advice(large * 0.15) == {"too_dark"}
    assert get_advice(large * 1.5) == {"too_bright"}
    assert get_advice(cv2.GaussianBlur(large, (0, 0), 3.2)) == {"blurred"}
    assert get_error_code(detect_face, cv2.GaussianBlur(large, (0, 0), 6), enrolling=True) == "too_blurred"
    assert get_advice(cv2.resize(faces[0], None, fx=0.6, fy=0.6, interpolation=cv2.INTER_AREA)) == {"too_small"}
    assert (
        get_error_code(detect_face, cv2.resize(faces[0], None, fx=0.3, fy=0.3, interpolation=cv2.INTER_AREA))
        == "face_too_small"
    )


def test_saturated_face_can_be_a_probe_but_not_enrolled(detect_face, faces):
    assert detect_face(encode_png(faces[0] * 1.7)).quality.saturation > 0.6
    assert get_error_code(detect_face, faces[0] * 1.7, enrolling=True) == "too_bright"


def test_fixed_eyes_replace_detection_but_a_blank_image_is_rejected(faces):
    detect_face = FacePipeline(EngineConfig(eyes=(0.3, 0.45, 0.7, 0.45))).detect_face
    assert detect_face(encode_png(faces[0])).landmarks[:2].ravel() == pytest.approx((27.6, 50.4, 64.4, 50.4), abs=0.01)
    codes = [get_error_code(detect_face, np.full((112, 92), level)) for level in (0, 128, 255)]
    assert codes == ["too_dark", "too_blurred", "too_bright"]


@pytest.mark.parametrize("cover", [add_mask, partial(add_sunglasses, tint=245)], ids=["mask", "sunglasses"])
def test_occluded_face_cannot_be_enrolled_with_fixed_eyes(detect_face, faces, cover):
    for face in faces[:6]:
        bare = compose_scene((face, build_placement((320, 240), 200)))
        landmarks = detect_face(encode_png(bare)).landmarks
        fixed = FacePipeline(EngineConfig(eyes=tuple((landmarks[:2] / bare.shape[1::-1]).ravel()))).detect_face
        assert fixed(encode_png(bare), enrolling=True).advice == detect_face(encode_png(bare)).advice
        assert get_error_code(fixed, cover(bare, landmarks), enrolling=True) == "face_covered"


def test_batch_gives_each_photo_its_own_result_in_order(pipeline, faces):
    pair = compose_scene((faces[0], build_placement((200, 240), 130)), (faces[1], build_placement((440, 240), 130)))
    large = compose_scene((faces[2], build_placement((1200, 1000), 900)), size=(2400, 2000))
    blank = encode_png(np.full((99, 99), 128))
    photos = [encode_png(faces[0]), b"text", blank, encode_jpeg(large), encode_png(pair), encode_png(faces[1])]
    results = pipeline.detect_faces(photos)
    codes = [None if isinstance(result, Face) else result.code for result in results]
    assert codes == [None, "unreadable_image", "no_face", None, "multiple_faces", None]
    for index in (0, 3, 5):
        assert np.array_equal(results[index].crop, pipeline.detect_face(photos[index]).crop)


def test_tracking_continues_from_the_last_usable_frame(pipeline, faces):
    alone = compose_scene((faces[0], build_placement((150, 240), 130)))
    crowded = compose_scene((faces[0], build_placement((160, 235), 130)), (faces[1], build_placement((430, 240), 260)))
    first, error, last = pipeline.track_faces([encode_png(alone), b"text", encode_png(crowded)])
    assert error.code == "unreadable_image"
    assert last.landmarks == pytest.approx(np.add(first.landmarks, (10, -5)), abs=4)


def test_peak_memory_does_not_grow_with_the_number_of_large_photos(pipeline, faces):
    # The small face makes the pipeline decode each photo again, at full size.
    usable = encode_jpeg(compose_scene((faces[0], build_placement((1200, 1000), 130)), size=(2400, 2000)))
    faceless = encode_jpeg(compose_scene(size=(2400, 2000)))
    peak_bytes = []
    for count in (1, 4):
        tracemalloc.start()
        try:
            results = pipeline.detect_faces([usable, faceless] * count, enrolling=True)
            peak_bytes.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
        assert [isinstance(result, Face) for result in results] == [True, False] * count
    assert peak_bytes[1] < 1.2 * peak_bytes[0]
