"""YuNet (Wu, Peng and Yu 2023), the teacher of our face detector."""

from pathlib import Path

import cv2
import numpy as np

from service.engine.alignment import to_bgr
from service.engine.results import Floats, Pixels


class YuNet:
    def __init__(self, path: Path) -> None:
        self._network = cv2.FaceDetectorYN.create(str(path), "", (32, 32), score_threshold=0.6)

    def detect(self, image: Pixels) -> Floats:
        """Nx5x2 landmarks of the faces in a grey or BGR image, most confident first."""
        self._network.setInputSize((image.shape[1], image.shape[0]))
        faces: Floats | None = self._network.detect(to_bgr(image))[1]  # type: ignore[assignment]
        return np.empty((0, 5, 2), np.float32) if faces is None else faces[:, 4:14].reshape(-1, 5, 2)
