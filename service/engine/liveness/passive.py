"""Passive liveness: detect a print or a screen from single frames, with no action from the person."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from service.engine.alignment import to_bgr
from service.engine.detection.pose import compute_box, estimate_pose
from service.engine.network import SHIPPED_DIRECTORY, Network
from service.engine.results import Face, Floats, Pixels

VIEW_SIZE = 80
VIEW_TO_FACE_RATIO = 3.55
"""The view's side in face sizes. It takes in a sheet's edges, a device's bezel and the hand that holds them."""
LIVE_THRESHOLD = 0.0
"""The teachers' own decision boundary, at even odds."""


@dataclass(frozen=True)
class PassiveDecision:
    live: bool
    score: float
    """The pooled log odds of a live face. It would guide an attacker, so only admins may see it."""


class LivenessNetwork:
    def score_face(self, image: Pixels, points: Floats) -> float:
        """Return the log odds that the face at the 5x2 `points` of the whole BGR `image` is live."""
        return float(self._network(crop_view(image, points).transpose(2, 0, 1))[0])

    @cached_property
    def _network(self) -> Network:
        return Network(SHIPPED_DIRECTORY / "liveness.onnx")


def crop_view(image: Pixels, points: Floats) -> Pixels:
    """Return the upright 80x80x3 square around the face at `points`, shrunk and shifted to fit inside `image`."""
    (left, top, width, height), (_, pose) = compute_box(points), estimate_pose(points)
    side = min(math.ceil(VIEW_TO_FACE_RATIO * abs(pose)), *image.shape[:2])
    x = min(max(round(left + (width - side) / 2), 0), image.shape[1] - side)
    y = min(max(round(top + (height - side) / 2), 0), image.shape[0] - side)
    # No low-pass filter: it would remove the fine detail that a recaptured photo lacks.
    view = np.asarray(cv2.resize(image[y : y + side, x : x + side], (VIEW_SIZE, VIEW_SIZE)), np.uint8)
    return np.rot90(to_bgr(view), round(cmath.phase(pose) / (math.pi / 2)))


def decide_passive_liveness(faces: Sequence[Face]) -> PassiveDecision:
    """Return whether one attempt's `faces` are live. Raises ValueError if there are none or one is not scored.

    The frames' odds of an attack are averaged: one doubtful frame is outvoted, but live frames cannot hide a print.
    """
    scores = [face.liveness_score for face in faces]
    if not scores or None in scores:
        raise ValueError("faces must be non-empty and detected with score_liveness=True")
    score = math.log(len(scores)) - float(np.logaddexp.reduce(-np.array(scores, np.float64)))
    return PassiveDecision(score >= LIVE_THRESHOLD, score)
