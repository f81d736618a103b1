"""What the liveness checks measure in one frame."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from service.engine.alignment import to_grey
from service.engine.detection.pose import estimate_yaw
from service.engine.network import compute_local_contrast, to_log_levels
from service.engine.results import Face, Floats

TEXTURE_SIZE = 40
_HEAD = np.s_[28:148, 20:140]
"""The part of a crop that a texture covers. It is symmetric about the face's midline."""
_INNER_FACE = np.s_[8:38, 6:34]
_TEXTURE_SCALE = 32
_DENOISING_SIGMA = 0.9


@dataclass(frozen=True, eq=False)
class FaceSample:
    """Measurements of `face`, each computed on first use."""

    face: Face

    @cached_property
    def landmark_yaw(self) -> float:
        """Degrees, from the nose tip's parallax. Unlike `Face.yaw`, a folded print can imitate it."""
        return estimate_yaw(self.face.landmarks)

    @cached_property
    def width(self) -> float:
        """The eye distance corrected for yaw, over the eyes' height above the mouth."""
        left_eye, right_eye, _, left_corner, right_corner = (self.face.landmarks @ (1, 1j)).tolist()
        height: float = ((left_corner + right_corner - left_eye - right_eye) / 2 / (right_eye - left_eye)).imag
        return 1 / (height * math.cos(math.radians(self.face.yaw)))

    @cached_property
    def texture(self) -> bytes:
        """The head's local contrast, as TEXTURE_SIZE x TEXTURE_SIZE int8 values."""
        small = cv2.resize(to_grey(self.face.crop[_HEAD]), (TEXTURE_SIZE, TEXTURE_SIZE), interpolation=cv2.INTER_AREA)
        contrast = compute_local_contrast(to_log_levels(np.asarray(small, np.uint8)), 3)
        return np.clip(contrast * _TEXTURE_SCALE, -127, 127).astype(np.int8).tobytes()


def correlate_faces(first: bytes, second: bytes) -> float:
    """Return the cosine between the inner faces of the textures `first` and `second`."""
    a, b = _unpack_texture(first)[_INNER_FACE].ravel(), _unpack_texture(second)[_INNER_FACE].ravel()
    return float(a @ b) / (math.sqrt(float(a @ a) * float(b @ b)) or 1)


def correlate_mirrored(first: bytes, second: bytes) -> float:
    """Return the correlation of the texture `first` with `second` mirrored, after affine registration.

    Registration is needed because the landmarks of a mirrored image are not exactly the mirrored landmarks.
    """
    image, other = (cv2.GaussianBlur(_unpack_texture(each), (0, 0), _DENOISING_SIGMA) for each in (first, second))
    template = np.ascontiguousarray(other[4:-4, -5:3:-1])
    _, correlation, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(image, template, cv2.TM_CCOEFF_NORMED))
    warp, criteria = np.array([[1, 0, x], [0, 1, y]], np.float32), (cv2.TERM_CRITERIA_COUNT, 8, 0)
    try:
        return cv2.findTransformECC(
            template, image, warp, cv2.MOTION_AFFINE, criteria, np.ones_like(image, np.uint8), 1
        )[0]
    except cv2.error:  # It does not converge on unrelated images.
        return correlation


def _unpack_texture(texture: bytes) -> Floats:
    return np.frombuffer(texture, np.int8).reshape(TEXTURE_SIZE, TEXTURE_SIZE).astype(np.float32)
