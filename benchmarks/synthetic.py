"""Synthetic occlusions and framing, applied to a photo with 5x2 landmarks. None is used in training."""

import cv2
import numpy as np

from service.engine import Floats, Pixels
from service.engine.alignment import CROP_POINTS, CROP_SIZE, estimate_similarity, to_bgr, warp_image

_EYES = [(round(x), round(y)) for x, y in CROP_POINTS[:2].tolist()]


def add_mask(photo: Pixels, landmarks: Floats, colour: tuple[int, int, int] = (215, 205, 190)) -> Pixels:
    layer = np.zeros((CROP_SIZE, CROP_SIZE, 4), np.uint8)
    cv2.ellipse(layer, (80, 122), (46, 35), 0, 0, 360, (*colour, 255), -1)
    for pleat in (110, 122, 134):
        cv2.line(layer, (44, pleat), (116, pleat), (*(0.85 * level for level in colour), 255))
    return _overlay_layer(photo, landmarks, layer)


def add_sunglasses(photo: Pixels, landmarks: Floats, tint: int = 0) -> Pixels:
    """Thick black frames. `tint` is the lenses' opacity, up to 255."""
    layer = np.zeros((CROP_SIZE, CROP_SIZE, 4), np.uint8)
    cv2.line(layer, (76, 72), (84, 72), (15, 15, 15, 255), 3)
    for x, y in _EYES:
        cv2.ellipse(layer, (x, y + 2), (20, 15), 0, 0, 360, (25, 20, 20, tint), -1)
        cv2.ellipse(layer, (x, y + 2), (20, 15), 0, 0, 360, (15, 15, 15, 255), 3)
    return _overlay_layer(photo, landmarks, layer)


def _overlay_layer(photo: Pixels, landmarks: Floats, layer: Pixels) -> Pixels:
    """Composite a BGRA `layer`, in crop coordinates, over the face."""
    placed = cv2.warpAffine(layer, estimate_similarity(CROP_POINTS, landmarks), photo.shape[1::-1]) / 255
    return np.asarray(to_bgr(photo) * (1 - placed[..., 3:]) + 255 * placed[..., :3] * placed[..., 3:], np.uint8)


def place_in_webcam_frame(photo: Pixels, landmarks: Floats, eye_distance: float) -> Pixels:
    """A 1080p frame with that many pixels between the eyes, which are centred on (1300, 400)."""
    eyes = np.array([(1300 - eye_distance / 2, 400), (1300 + eye_distance / 2, 400)], np.float32)
    return warp_image(photo, estimate_similarity(landmarks[:2], eyes), (1920, 1080))
