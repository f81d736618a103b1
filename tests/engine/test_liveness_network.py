"""Passive liveness: the network's view, pooling, and the shipped network on real frames."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

from service.engine import MAX_FRAMES, EngineConfig, Face, FacePipeline, UnusableImageError
from service.engine.detection.pose import build_landmarks
from service.engine.liveness import passive
from service.engine.liveness.passive import VIEW_SIZE, crop_view, decide_passive_liveness

TARGET_MISSED = pytest.mark.xfail(reason="The shipped network misses this target.", raises=AssertionError, strict=True)


@pytest.fixture(scope="module")
def score_faces(pipeline, alice):
    face = pipeline.detect_face(alice[0])
    return lambda *scores: [replace(face, liveness_score=score) for score in scores]


@pytest.fixture(scope="module")
def colour_frame(shared_directory):
    return min(shared_directory.glob("faces/nuaa-dev/live/*/*.jpg")).read_bytes()


def build_coordinate_image(width, height):
    """Each pixel's blue is its x, and its green its y."""
    return np.dstack([*np.meshgrid(np.arange(width), np.arange(height)), np.zeros((height, width))]).astype(np.uint8)


@pytest.mark.parametrize(
    ("centre", "face_size", "expected_left", "expected_top", "expected_side"),
    [
        (120 + 100j, 40, 49, 26, 142),
        (10 + 190j, 40, 0, 58, 142),
        (200 + 100j, 100, 50, 0, 200),
    ],
    ids=["centred", "shifted", "shrunk"],
)
def test_view_is_a_square_inside_the_frame(centre, face_size, expected_left, expected_top, expected_side):
    view = crop_view(build_coordinate_image(250, 200), build_landmarks(centre, face_size, 0))
    assert view.shape == (VIEW_SIZE, VIEW_SIZE, 3)
    assert view[0, 0, :2].tolist() == pytest.approx([expected_left, expected_top], abs=2)
    assert view[-1, -1, :2].tolist() == pytest.approx(
        [expected_left + expected_side, expected_top + expected_side], abs=2
    )


@pytest.mark.parametrize("quarter_turns", range(4))
def test_view_is_upright_in_any_orientation(quarter_turns):
    points = build_landmarks(100 + 100j, 50, quarter_turns * math.pi / 2)
    view = crop_view(cv2.circle(np.zeros((200, 200), np.uint8), points[0].round().astype(int), 5, 255, -1), points)
    rows, columns = np.nonzero(view[..., 0])
    assert (columns.mean(), rows.mean()) == pytest.approx((34, 36), abs=1.5)


def test_single_frame_is_decided_by_its_own_score(score_faces):
    decisions = [decide_passive_liveness(score_faces(score)) for score in (-0.1, 0.1)]
    assert [(decision.live, decision.score) for decision in decisions] == [(False, -0.1), (True, 0.1)]


def test_one_doubtful_frame_is_outvoted(score_faces):
    assert decide_passive_liveness(score_faces(3, 3, -1, 3, 3)).live


def test_live_frames_cannot_hide_a_print(score_faces):
    assert not decide_passive_liveness(score_faces(*[1000] * (MAX_FRAMES - 1), -2.5)).live


def test_repeating_a_frame_does_not_change_the_score(score_faces):
    assert decide_passive_liveness(score_faces(*[-0.5] * MAX_FRAMES)).score == pytest.approx(-0.5)


@pytest.mark.parametrize("scores", [(), (None,), (5, None)])
def test_unscored_faces_are_an_error_and_never_live(score_faces, scores):
    with pytest.raises(ValueError, match="score_liveness=True"):
        decide_passive_liveness(score_faces(*scores))


def test_network_is_loaded_only_when_asked_for(monkeypatch, alice):
    paths, load_network = [], passive.Network
    monkeypatch.setattr(passive, "Network", lambda path: paths.append(path) or load_network(path))
    pipeline = FacePipeline(EngineConfig())
    assert [face.liveness_score for face in pipeline.detect_faces(alice[:2]) + pipeline.track_faces(alice[:1])] == [
        None
    ] * 3
    assert not paths
    faces = pipeline.detect_faces(alice[:2], score_liveness=True) + pipeline.track_faces(alice[:1], score_liveness=True)
    assert all(math.isfinite(face.liveness_score) for face in faces)
    assert len(paths) == 1


def test_unusable_photo_keeps_its_error_in_a_scored_batch(pipeline, alice):
    error, face = pipeline.detect_faces([b"not a photo", alice[0]], score_liveness=True)
    assert isinstance(error, UnusableImageError)
    assert face.liveness_score == pipeline.detect_face(alice[0], score_liveness=True).liveness_score


def test_engine_that_ignores_colour_gives_the_same_score(pipeline, colour_frame):
    pipelines = pipeline, FacePipeline(EngineConfig(), needs_colour=False)
    expected, actual = (each.detect_face(colour_frame, score_liveness=True).liveness_score for each in pipelines)
    assert actual == expected


@pytest.mark.parametrize(
    ("pattern", "step", "min_pass_rate", "max_pass_rate"),
    [
        ("nuaa-dev/print", 1, 0, 0.02),
        ("nuaa-dev/live", 1, 0.97, 1),
        pytest.param("pointing", 7, 0.97, 1, marks=TARGET_MISSED),
        ("caltech", 3, 0.97, 1),
    ],
)
def test_pass_rate_on_real_frames(pipeline, shared_directory, pattern, step, min_pass_rate, max_pass_rate):
    photos = [path.read_bytes() for path in sorted(shared_directory.glob(f"faces/{pattern}/*/*.jpg"))[::step]]
    faces = [result for result in pipeline.detect_faces(photos, score_liveness=True) if isinstance(result, Face)]
    assert len(faces) > 0.7 * len(photos)
    assert min_pass_rate <= np.mean([decide_passive_liveness([face]).live for face in faces]) <= max_pass_rate


def test_every_persons_prints_are_refused_and_their_live_frames_pass_as_a_burst(pipeline, shared_directory):
    directories = sorted(shared_directory.glob("faces/nuaa-dev/*/*"))
    assert len(directories) == 10
    for directory in directories:
        photos = [path.read_bytes() for path in sorted(directory.iterdir())[::5][:MAX_FRAMES]]
        decision = decide_passive_liveness(pipeline.detect_faces(photos, score_liveness=True))
        assert decision.live == (directory.parent.name == "live"), directory
