"""A face's position, size, roll and yaw, from its landmarks. Positions are complex numbers, x + iy."""

import cmath
import math

import cv2
import numpy as np

from service.engine.alignment import CROP_POINTS
from service.engine.results import Floats

_SHAPE = (CROP_POINTS - CROP_POINTS.mean(axis=0)) @ (1, 1j) / 100
"""An upright face of size 1 at the origin. A face's size is 100 pixels of its crop, about cheek to cheek."""
_FIT = np.array([np.full(5, 1 / 5), _SHAPE.conj() / np.vdot(_SHAPE, _SHAPE)])
_PLANE = [0, 1, 3, 4]
"""The eyes and the mouth corners lie nearly in one plane."""
NOSE_DEPTH = 0.47
"""How far an average nose tip stands out from that plane, in eye distances."""


def estimate_pose(points: Floats) -> tuple[complex, complex]:
    """Return the centre of 5x2 `points`, and a number whose modulus is the face's size and argument its roll."""
    centre, pose = (_FIT @ (points[:, 0] + 1j * points[:, 1])).tolist()
    return centre, pose


def build_landmarks(centre: complex, size: float, roll: float) -> Floats:
    """Return the 5x2 landmarks of an average face at `centre`, with `size` in pixels and `roll` in radians."""
    return np.asarray(centre + size * np.exp(1j * roll) * _SHAPE, np.complex64).view(np.float32).reshape(5, 2)


def estimate_yaw(points: Floats) -> float:
    """Return degrees toward the image's left, from the nose tip's parallax in `points`. A folded print imitates it."""
    flatten = cv2.getPerspectiveTransform(points[_PLANE], CROP_POINTS[_PLANE])
    x, _, w = (flatten @ (*points[2], 1)).tolist()
    left_eye, right_eye, nose = CROP_POINTS[:3, 0].tolist()
    return math.degrees(math.atan2((nose - x / w) / (right_eye - left_eye), NOSE_DEPTH))


def compute_box(points: Floats) -> tuple[float, float, float, float]:
    """Return left, top, width and height for `points`: cheek to cheek and forehead to chin, in any orientation."""
    centre, pose = estimate_pose(points)
    upright = abs(pose) * 1j ** round(cmath.phase(pose) / (math.pi / 2))
    first, last = (centre + upright * corner for corner in (-0.5 - 0.72j, 0.5 + 0.56j))
    return min(first.real, last.real), min(first.imag, last.imag), abs((last - first).real), abs((last - first).imag)


def is_same_face(first: Floats, second: Floats) -> bool:
    """Return True if the centres of the landmarks `first` and `second` are within half a face size."""
    (centre, pose), (other_centre, other_pose) = estimate_pose(first), estimate_pose(second)
    return abs(centre - other_centre) < 0.5 * max(abs(pose), abs(other_pose))
