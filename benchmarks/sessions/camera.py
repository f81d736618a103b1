"""Cameras, from good to poor."""

from dataclasses import dataclass

import cv2
import numpy as np

from service.engine import Pixels

_GRAIN = np.random.default_rng(0).standard_normal(200_003, np.float32).repeat(3)
"""Grey noise for BGR pixels. Each frame takes it from another start, which is quicker than drawing its own."""


@dataclass(frozen=True)
class Camera:
    zoom: float = 1
    blur: float = 0.3
    """Pixels of sigma, before the zoom. Half the frames have twice as much sideways, from motion."""
    gain: float = 1
    noise: float = 2
    """Grey levels of sigma."""
    quality: int = 90

    def shoot(self, scene: Pixels, rng: np.random.Generator) -> bytes:
        """A JPEG, in which the scene has moved a little since the last one."""
        height, width = scene.shape[:2]
        warp = cv2.getRotationMatrix2D((width / 2, height / 2), rng.normal(0, 2), rng.uniform(0.97, 1.03))
        warp[:, 2] = warp[:, 2] + rng.normal(0, 4, 2)
        frame = cv2.warpAffine(scene, warp, (width, height), borderMode=cv2.BORDER_REPLICATE)
        frame = cv2.GaussianBlur(frame, (0, 0), self.blur * rng.integers(1, 3), sigmaY=self.blur)
        frame = cv2.resize(frame, None, fx=self.zoom, fy=self.zoom, interpolation=cv2.INTER_AREA)
        grain = np.resize(_GRAIN[3 * rng.integers(80_000) :], frame.shape)
        frame = cv2.addWeighted(frame, self.gain, grain, self.noise, 0, dtype=cv2.CV_8U)
        return cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, self.quality])[1].tobytes()


CAMERAS = {
    "Good": Camera(),
    "Small and compressed": Camera(zoom=0.45, quality=40),
    "Blurred": Camera(blur=1.6),
    "Dark and noisy": Camera(gain=0.3, noise=6, quality=70),
    "Overexposed": Camera(gain=1.5),
}
