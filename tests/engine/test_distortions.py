"""Distortions that impostors can share, on the ORL faces."""

import cv2
import numpy as np
import pytest

from service.engine import Face, pack_crop


@pytest.fixture(scope="module")
def crops(pipeline, orl):
    """One crop of each person."""
    return [pipeline.detect_face(photos[0]).crop for photos in orl.values()]


def halve_width(crop):
    return cv2.warpAffine(crop, np.float32([[0.6, 0, 32], [0, 1.15, -14]]), (160, 160), borderMode=cv2.BORDER_REPLICATE)


def blur_horizontally(crop):
    return cv2.blur(crop, (17, 1))


def interlace_rows(crop):
    combed = crop.copy()
    combed[::2] = np.roll(crop[::2], 8, axis=1)
    return combed


def enlarge_in_blocks(crop):
    small = cv2.resize(crop, (32, 32), interpolation=cv2.INTER_AREA)
    return cv2.resize(small, (160, 160), interpolation=cv2.INTER_NEAREST)


def add_helmet(crop):
    return cv2.ellipse(crop.copy(), (80, 63), (72, 70), 0, 180, 360, (40, 200, 230), -1)


CAUSES = {
    halve_width: "squeezed",
    blur_horizontally: "motion",
    interlace_rows: "interlaced",
    enlarge_in_blocks: "too few pixels",
    add_helmet: "helmet",
}


@pytest.mark.parametrize("distort", CAUSES)
def test_distorted_photo_is_refused_at_enrollment_with_its_cause_but_is_a_usable_probe(pipeline, crops, distort):
    photos = [pack_crop(distort(crop)) for crop in crops[:10]]
    enrolled, probes = pipeline.detect_faces(photos, enrolling=True), pipeline.detect_faces(photos)
    assert sum(not isinstance(result, Face) and CAUSES[distort] in result.detail for result in enrolled) >= 8
    assert sum(isinstance(result, Face) for result in probes) >= 8


def test_undistorted_photos_are_not_refused(pipeline, crops):
    assert not any(map(pipeline.distortion_classifier.find_distortion, crops))


@pytest.mark.parametrize("distort", CAUSES)
def test_template_of_a_stored_distorted_crop_holds_the_far(engine, crops, distort):
    faces = engine.embed([distort(crop) for crop in crops[:24]])
    templates = [engine.build_template([face]) for face in faces]
    matches = np.array([engine.score_probes(t, faces) >= engine.compute_threshold(t, 0.01).value for t in templates])
    assert matches.diagonal().all()
    assert matches[~np.eye(len(faces), dtype=bool)].mean() <= 0.02


def test_thin_lines_over_a_face_are_not_a_covering(pipeline, crops):
    for crop in crops[:10]:
        lined = crop.copy()
        lined[::7] = lined[::7] // 2 + 50
        assert "face_covered" not in {advice.code for advice in pipeline.detect_face(pack_crop(lined)).advice}
