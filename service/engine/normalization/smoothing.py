"""Anisotropic smoothing: Gross and Brajovic, "An Image Preprocessing Algorithm for Illumination Invariant Face
Recognition" (2003). The Fourier paper uses it as its photometric normalization."""

import numpy as np

from service.engine.normalization.fourier import crop_small_face
from service.engine.results import Floats, Pixels

SMOOTHNESS = 1.0
"""Lambda: the weight of the smoothness term."""
MIN_CONTRAST = 0.05
"""Added to the Weber contrast, so that equal neighbours have a finite weight."""


def estimate_luminance(image: Floats) -> Floats:
    """Return the illumination of a positive HxW `image`: smooth, except across edges of high contrast such as shadows'.

    It minimizes sum (L - I)^2 + sum w (L - L')^2 over neighbours, with w = SMOOTHNESS / contrast. Each row is coupled
    only to the next, so block elimination solves the system exactly.
    """
    rows = image.astype(np.float64)
    horizontal = _compute_edge_weights(rows[:, 1:], rows[:, :-1])
    vertical = np.pad(_compute_edge_weights(rows[1:], rows[:-1]), ((1, 1), (0, 0)))
    diagonal = (
        1 + vertical[:-1] + vertical[1:] + np.pad(horizontal, ((0, 0), (1, 0))) + np.pad(horizontal, ((0, 0), (0, 1)))
    )
    inverses = []
    inverse, carried = np.zeros((rows.shape[1],) * 2), np.zeros(rows.shape[1])
    for y, above in enumerate(vertical[:-1]):
        block = np.diag(diagonal[y]) - np.diag(horizontal[y], 1) - np.diag(horizontal[y], -1)
        inverse = np.linalg.inv(block - above[:, None] * inverse * above)
        carried = rows[y] = inverse @ (rows[y] + above * carried)
        inverses.append(inverse)
    for y in reversed(range(len(rows) - 1)):
        rows[y] += inverses[y] @ (vertical[y + 1] * rows[y + 1])
    return rows.astype(np.float32)


def _compute_edge_weights(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.asarray(SMOOTHNESS / (MIN_CONTRAST + np.abs(first - second) / np.minimum(first, second)))


def anisotropic(crop: Pixels) -> Floats:
    """The reflectance of the Fourier paper's 55x51 face: the image over its luminance, near 1."""
    face = crop_small_face(crop) + 1
    return face / estimate_luminance(face)
