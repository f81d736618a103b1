"""Detect distortions that a camera or a workplace applies to everyone.

Impostors score high only if the template and the probe share a distortion. So a distorted photo is refused at
enrollment, a stored one lowers its template's scores, and probes are not checked.
"""

import numpy as np

from service.engine.embedding.builtin import cut_window
from service.engine.errors import ImageErrorCode, UnusableImageError
from service.engine.network import SHIPPED_DIRECTORY, Network
from service.engine.quality import measure_quality
from service.engine.results import Floats, Pixels

_DISTORTIONS = (
    (ImageErrorCode.IMAGE_DISTORTED, "The picture is squeezed or stretched. Correct the camera's aspect ratio."),
    (ImageErrorCode.TOO_BLURRED, "The face is blurred by motion. Hold still, or add light."),
    (ImageErrorCode.TOO_BLURRED, "The face is out of focus. Let the camera focus."),
    (ImageErrorCode.IMAGE_DISTORTED, "The picture is interlaced or doubled. Hold still, or use progressive video."),
    (ImageErrorCode.FACE_TOO_SMALL, "The face is enlarged from too few pixels. Move closer to the camera."),
    (ImageErrorCode.FACE_COVERED, "A helmet or hat hides the eyebrows. Take it off, or push it back."),
    (ImageErrorCode.FACE_COVERED, "Glare in the glasses hides the eyes. Turn away from the light, or take them off."),
    (ImageErrorCode.FACE_COVERED, "Something is in front of the face. Move it away, or clean the lens."),
)
"""The error for each of the classifier's outputs, in order. Its last, a mask or sunglasses, is left to the refiner."""
CLEAN_LOG_ODDS, DISTORTED_LOG_ODDS = -3.0, -1.0
"""Nearly all held-out news and webcam photos lie below the first. From the second, a photo is refused."""
DISTORTED_DISCOUNT = 0.7
"""The factor on the scores of a template whose photos reach DISTORTED_LOG_ODDS. It rises to 1 at CLEAN_LOG_ODDS."""
WELL_LIT_CONFIDENCE = 0.78
"""Over nine in ten news photos have a higher confidence. In good light, a lower one signals some other distortion."""
MIN_LIT_BRIGHTNESS, MAX_LIT_UNEVENNESS = 0.25, 0.4


class DistortionClassifier:
    def __init__(self) -> None:
        self._network = Network(SHIPPED_DIRECTORY / "distortions.onnx")

    def find_distortion(self, crop: Pixels) -> UnusableImageError | None:
        """Return the error that names the most likely distortion of `crop`, or None if it has none."""
        log_odds = self._compute_log_odds(crop)
        index = int(np.argmax(log_odds))
        return UnusableImageError(*_DISTORTIONS[index]) if log_odds[index] >= DISTORTED_LOG_ODDS else None

    def compute_discount(self, crop: Pixels, confidence: float) -> float:
        """Return the factor, at most 1, on the scores of a template of `crop`, whose embedding has `confidence`."""
        log_odds, quality = self._compute_log_odds(crop).max(), measure_quality(crop)
        discount = float(np.interp(log_odds, (CLEAN_LOG_ODDS, DISTORTED_LOG_ODDS), (1, DISTORTED_DISCOUNT)))
        is_well_lit = quality.brightness >= MIN_LIT_BRIGHTNESS and quality.unevenness <= MAX_LIT_UNEVENNESS
        return min(discount, confidence / WELL_LIT_CONFIDENCE) if is_well_lit else discount

    def _compute_log_odds(self, crop: Pixels) -> Floats:
        return self._network(cut_window(crop))[: len(_DISTORTIONS)]
