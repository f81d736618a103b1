"""The shipped embedding networks: the main one and the cascade's first stage. See docs/model-card.md."""

from pathlib import Path

import numpy as np

from service.engine.alignment import CROP_POINTS, estimate_similarity, to_bgr, warp_image
from service.engine.network import Network
from service.engine.results import Floats, Pixels

SIZE = 112
_POINTS = np.array([(37.9, 51.6), (73.1, 51.6), (55.5, 71.74), (40.9, 92.3), (70.1, 92.3)], np.float32)
WINDOW = estimate_similarity(CROP_POINTS, _POINTS)
"""From a crop to the network's input, which has the layout of its teacher's."""
FIRST_STAGE_MARGIN = 16
"""Pixels at the top and sides of WINDOW that the first-stage network omits."""


def cut_window(crop: Pixels, margin: int = 0) -> Pixels:
    """Return the network input for a grey or BGR `crop`: 3xHxW BGR, without `margin` pixels at the top and sides."""
    window = warp_image(crop, WINDOW - np.array([(0, 0, margin)]), (SIZE - 2 * margin, SIZE - margin))
    return to_bgr(window).transpose(2, 0, 1).copy()


class BuiltinNetwork:
    def __init__(self, path: Path, margin: int = 0) -> None:
        self._network, self._margin = Network(path), margin

    def __call__(self, crop: Pixels) -> Floats:
        """Return the embedding of a grey or BGR `crop`. Its norm, 0 to about 1, is the network's confidence."""
        return self._network(cut_window(crop, self._margin))
