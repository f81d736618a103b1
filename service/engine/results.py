"""The results of the face pipeline."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from service.engine.errors import UnusableImageError

Pixels = NDArray[np.uint8]
Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Quality:
    """Measurements of an aligned face."""

    brightness: float
    """Median grey level, 0 to 1."""
    sharpness: float
    """Fine detail relative to coarse detail: under 0.35 when blurred, and about 0.6 when crisp."""
    unevenness: float
    """Spread of the log illumination over the face: about 0.2 in frontal light, over 0.8 in hard side light."""
    saturation: float
    """The fraction of the face that is overexposed, 0 to 1."""


@dataclass(frozen=True)
class Advice:
    """Something that would improve a photo or an enrollment. `code` is stable; an app can show `detail`."""

    code: str
    detail: str


@dataclass(frozen=True)
class Face:
    """The subject of one photo. Positions are pixels of the photo at full size, after its EXIF orientation."""

    crop: Pixels
    """The aligned face: 160x160x3 BGR, or 160x160 grey for a probe of an engine that ignores colour."""
    box: tuple[float, float, float, float]
    """Left, top, width, height."""
    landmarks: Floats
    """5x2: the eyes, the nose tip and the mouth corners, each pair from left to right as the upright face is seen."""
    yaw: float
    """Degrees toward the person's own right, which is the left of a photo that is not mirrored."""
    quality: Quality
    advice: tuple[Advice, ...]
    liveness_score: float | None = None
    """The log odds of a live face against a print or a screen. None unless detected with `score_liveness`."""


type FaceResult = Face | UnusableImageError
