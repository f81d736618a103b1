"""Quality: measure an aligned face, reject what cannot be scored, and advise on the rest."""

import cv2
import numpy as np

from service.engine.alignment import CROP_POINTS, to_grey
from service.engine.detection.subject import FaceDetection
from service.engine.errors import ImageErrorCode, UnusableImageError
from service.engine.network import to_log_levels
from service.engine.results import Advice, Pixels, Quality

_INNER_FACE = np.s_[60:140, 44:116]
_WHITE = 250
_EYE_DISTANCE = float(CROP_POINTS[1, 0] - CROP_POINTS[0, 0]) / 100
"""In face sizes."""
_COVERED_DETAIL = "Part of the face is covered. Take off any mask or sunglasses."

MIN_EYE_DISTANCE = 14
"""Pixels. Below it the networks see less than half the detail that they read."""
GOOD_EYE_DISTANCE = 30
MIN_LEVELS = 3
"""The least range of grey levels in a face. It is low because the normalizations recover very dark faces."""
MIN_SHARPNESS, STORED_SHARPNESS, GOOD_SHARPNESS = 0.28, 0.35, 0.38
MAX_SATURATION, STORED_SATURATION, GOOD_SATURATION = 0.85, 0.6, 0.25
"""A stored face has stricter limits: impostors score high only if both faces are blurred or saturated."""
GOOD_YAW = 35
"""Degrees."""
DARK_FRAME = 24
"""The mean grey level below which a missing face is attributed to darkness. Video black is 16."""


def measure_quality(crop: Pixels) -> Quality:
    """Return the quality measurements of an aligned `crop`."""
    face = to_grey(crop[_INNER_FACE])
    cumulative_counts = np.bincount(face[::2, ::2].ravel(), minlength=256).cumsum()
    total = int(cumulative_counts[-1])
    levels = cv2.resize(to_log_levels(face), (36, 40), interpolation=cv2.INTER_AREA)
    smooth = cv2.blur(levels, (3, 3))
    fine, coarse = (cv2.norm(a, b, cv2.NORM_L1) for a, b in ((levels, smooth), (smooth, cv2.blur(smooth, (7, 7)))))
    light = cv2.resize(levels, (4, 4), interpolation=cv2.INTER_AREA)
    return Quality(
        brightness=int(cumulative_counts.searchsorted(total // 2, "right")) / 255,
        sharpness=min(fine / (coarse + 1), 1),
        unevenness=float(cv2.meanStdDev(light)[1].item()),
        saturation=1 - int(cumulative_counts[_WHITE - 1]) / total,
    )


def explain_missing_face(frame: Pixels) -> UnusableImageError:
    """Return the error for a grey `frame` in which no face was detected."""
    if cv2.mean(frame)[0] < DARK_FRAME:
        return UnusableImageError(
            ImageErrorCode.TOO_DARK, "It is too dark to see a face. Turn on a light, or uncover the camera."
        )
    return UnusableImageError(ImageErrorCode.NO_FACE, "No face was found. Come closer, and face the camera uncovered.")


def check_quality(face: FaceDetection, crop: Pixels, quality: Quality, *, enrolling: bool) -> None:
    """Raise `UnusableImageError` if `face` cannot be scored or, when `enrolling`, stored."""
    if face.size * _EYE_DISTANCE < MIN_EYE_DISTANCE:
        raise UnusableImageError(ImageErrorCode.FACE_TOO_SMALL, "The face is too small. Move closer to the camera.")
    if quality.brightness < 0.1 and np.ptp(to_grey(crop[_INNER_FACE])) < MIN_LEVELS:
        raise UnusableImageError(ImageErrorCode.TOO_DARK, "The face is too dark to see. Turn on a light.")
    if quality.saturation > (STORED_SATURATION if enrolling else MAX_SATURATION):
        raise UnusableImageError(ImageErrorCode.TOO_BRIGHT, "The face is washed out. Move out of the direct light.")
    if quality.sharpness < (STORED_SHARPNESS if enrolling else MIN_SHARPNESS):
        raise UnusableImageError(
            ImageErrorCode.TOO_BLURRED, "The face is too blurred. Hold still and let the camera focus."
        )
    if enrolling and face.covered:
        raise UnusableImageError(ImageErrorCode.FACE_COVERED, _COVERED_DETAIL)


def get_quality_advice(face: FaceDetection, quality: Quality, *, alone: bool) -> tuple[Advice, ...]:
    """Return what would improve a usable `face`. `alone` is False if there are bystanders."""
    is_small = face.size * _EYE_DISTANCE < GOOD_EYE_DISTANCE
    defects = (
        (face.covered, "face_covered", _COVERED_DETAIL),
        (quality.brightness < 0.16, "too_dark", "The face is dark. Turn toward a light."),
        (quality.saturation > GOOD_SATURATION, "too_bright", "The face is partly washed out. Avoid direct light."),
        (quality.sharpness < GOOD_SHARPNESS, "blurred", "The face is blurred. Hold still and let the camera focus."),
        (is_small, "too_small", "The face is small. Move closer to the camera."),
        (abs(face.yaw) > GOOD_YAW, "turned_away", "The face is turned away. Look straight at the camera."),
        (not alone, "other_faces", "Someone else is in view, and was ignored. Take the photo alone if you can."),
    )
    return tuple(Advice(code, detail) for applies, code, detail in defects if applies)
