"""An image file, decoded at the lowest resolution that detection has needed so far."""

import numpy as np

from service.engine.alignment import to_grey
from service.engine.decoding import decode_image
from service.engine.results import Floats


class SourceImage:
    def __init__(self, data: bytes, *, colour: bool, min_side: int) -> None:
        """Decode `data` with a shorter side of at least `min_side` pixels. Raises as `decode_image` does."""
        self._data, self._colour = data, colour
        self._decode(min_side)

    def _decode(self, min_side: int) -> None:
        decoded = decode_image(self._data, colour=self._colour, min_side=min_side)
        self.pixels, self.scale, self._is_finest = decoded.pixels, decoded.scale, decoded.is_finest
        self.grey = to_grey(self.pixels)
        self.height, self.width = (side * self.scale for side in self.grey.shape)

    def ensure_resolution(self, zoom: float) -> bool:
        """Decode again if there are fewer than `zoom` decoded pixels per full-size one. Return True if it did."""
        min_side = int((min(self.width, self.height) - self.scale) * zoom)  # The last row may be partial.
        if is_too_coarse := not self._is_finest and min_side > min(self.grey.shape):
            self._decode(min_side)
        return is_too_coarse

    def to_decoded(self, points: Floats) -> Floats:
        return (points + np.float32(0.5)) / self.scale - np.float32(0.5)

    def to_full_size(self, points: Floats) -> Floats:
        return (points + np.float32(0.5)) * self.scale - np.float32(0.5)
