"""A printed face, flat, bent or folded, as a camera sees it."""

from dataclasses import dataclass

import cv2
import numpy as np

from service.engine import Floats, Pixels

BACKGROUND = (150, 150, 150)


@dataclass(frozen=True)
class Print:
    photo: Pixels
    landmarks: Floats
    fold: float = 0
    """Degrees that each side is bent back from a crease through the nose."""
    softness: float = 0.02
    """The crease's width in eye distances: a fold near 0, an even bend from 1."""
    crease: float = 0
    """Degrees from the line of the nose."""
    distance: float = 8
    """From the camera, in eye distances."""

    def render_view(self, yaw: float = 0, pitch: float = 0, roll: float = 0) -> Pixels:
        """Return the print at `yaw` (toward the image's left), `pitch` and `roll`, all in degrees."""
        height, width = self.photo.shape[:2]
        unit, nose = np.linalg.norm(self.landmarks[1] - self.landmarks[0]), self.landmarks[2]
        # In the sheet's own axes the crease runs along y, so each ray meets one point of a curve in x + iz.
        along = np.linspace(-6, 6, 1201)
        curve = np.cumsum(np.exp(1j * np.radians(self.fold) * np.tanh(along / self.softness))) * (along[1] - along[0])
        curve -= curve[len(curve) // 2]
        axes = (
            _build_rotation(2, roll)
            @ _build_rotation(1, yaw)
            @ _build_rotation(0, pitch)
            @ _build_rotation(2, self.crease)
        )
        camera = np.array((0, 0, -self.distance)) @ axes
        x, y = ((np.arange(width) - nose[0]) / unit)[None], ((np.arange(height) - nose[1]) / unit)[:, None]
        ray_x, ray_y, ray_z = (x * a + y * b + self.distance * c for a, b, c in axes.T)
        bearings = np.maximum.accumulate(np.arctan2(curve.real - camera[0], curve.imag - camera[2]))
        across = np.interp(np.arctan2(ray_x, ray_z), bearings, along, left=-99, right=99)
        down = camera[1] + ray_y * (np.interp(across, along, curve.imag) - camera[2]) / ray_z
        source = complex(*nose) + unit * (across + 1j * down) * np.exp(1j * np.radians(self.crease))
        maps = source.real.astype(np.float32), source.imag.astype(np.float32)
        return np.asarray(cv2.remap(self.photo, *maps, cv2.INTER_LINEAR, borderValue=BACKGROUND), np.uint8)


def _build_rotation(axis: int, degrees: float) -> Floats:
    return np.asarray(cv2.Rodrigues(np.radians(degrees) * np.eye(3)[axis])[0], np.float32)
