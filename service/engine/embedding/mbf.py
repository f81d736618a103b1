"""Espressif's MBF, which the `full` engine fuses with the builtin embedding. See docs/model-card.md."""

from pathlib import Path

import numpy as np

from service.engine.embedding.builtin import cut_window
from service.engine.network import SHIPPED_DIRECTORY, Network
from service.engine.results import Floats, Pixels
from service.engine.scoring import compute_norms, l2_normalize

GRAPH_PATH = SHIPPED_DIRECTORY / "mbf-graph.onnx"
"""It holds none of MBF's weights, but reads them from the download by offset. Its output is in the builtin space."""
WEIGHT_BY_AGREEMENT = (0.8, 0.88), (0.0, 0.7)
"""Two cosines between the two networks' embeddings, and MBF's weight in their average at each."""


class MbfNetwork:
    def __init__(self, model_directory: Path) -> None:
        self._network = Network(GRAPH_PATH, weights_directory=model_directory)

    def __call__(self, crop: Pixels) -> Floats:
        """Return the embedding of a grey or BGR `crop`."""
        return self._network(cut_window(crop))


def fuse_embeddings(builtin: Floats, mbf: Floats) -> Floats:
    """Return a weighted mean of the directions of one face's `builtin` and `mbf` embeddings, with `builtin`'s norm.

    The builtin network predicts MBF's embedding of the undistorted face. Where the two disagree, MBF has embedded a
    distortion, which impostors can share, so it gets less weight.
    """
    first, second = l2_normalize(builtin), l2_normalize(mbf)
    weight = np.float32(np.interp(first @ second, *WEIGHT_BY_AGREEMENT))
    return l2_normalize(first + weight * (second - first)) * compute_norms(builtin)
