"""Model-labelled landmarks for the training sets: YuNet's, averaged over several views of each face."""

import functools

import cv2
import numpy as np

from service.engine.alignment import CROP_POINTS, estimate_similarity, invert_warp, transform_points, warp_image
from service.engine.results import Floats, Pixels
from training.cache import load_or_compute
from training.data import YALE_POINTS, list_samples, read_image
from training.paths import SHARED_DIRECTORY
from training.yunet import YuNet

MIRRORED_ORDER = [1, 0, 2, 4, 3]
"""The order of the landmarks after a horizontal flip."""
MAX_FACES = 4
MARGIN = 16
YUNET = SHARED_DIRECTORY / "models" / "face_detection_yunet_2023mar.onnx"


@functools.cache
def load_landmarks() -> Floats:
    """Nx4x5x2 for `list_samples()`: the subject, then up to three bystanders. NaN where there is no face."""
    return load_or_compute(
        "landmarks", len(list_samples()), _label_samples, key=(YUNET, [sample.path.name for sample in list_samples()])
    )


def _label_samples(span: range) -> Floats:
    detector = YuNet(YUNET)
    results = np.full((len(span), MAX_FACES, 5, 2), np.nan, np.float32)
    for row, sample in zip(results, list_samples()[span.start : span.stop], strict=True):
        if sample.source == "yale":
            row[0] = YALE_POINTS
            continue
        image = read_image(sample.path)
        margin = MARGIN if sample.source == "fairface" else 0  # YuNet misses faces that fill the frame
        faces = detector.detect(np.pad(image, ((margin, margin), (margin, margin), (0, 0)))) - margin
        faces = faces[np.argsort(np.linalg.norm(faces.mean(axis=1) - len(image) / 2, axis=1))][:MAX_FACES]
        if len(faces):
            row[: len(faces)] = faces
            row[0] = _average_landmarks(detector, image, faces[0])
    return results


def _average_landmarks(detector: YuNet, image: Pixels, points: Floats) -> Floats:
    """The mean of YuNet's landmarks over two sizes of the upright face and their mirror images."""
    views = []
    for zoom in (0.7, 0.9):
        warp = estimate_similarity(points, (CROP_POINTS - (80, 90)) * zoom + 80)
        view = warp_image(image, warp, (160, 160))
        mirrored = detector.detect(np.asarray(cv2.flip(view, 1), np.uint8))[:, MIRRORED_ORDER] * (-1, 1) + (159, 0)
        for faces in (detector.detect(view), mirrored):
            views += [
                transform_points(face, invert_warp(warp))
                for face in faces
                if np.abs(face - transform_points(points, warp)).mean() < 12
            ]
    return np.asarray(np.mean(views, axis=0) if len(views) > 1 else points * np.nan, np.float32)
