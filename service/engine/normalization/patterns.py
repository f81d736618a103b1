"""The six schemes of Tao and Veldhuis, "A Study on Illumination Normalization for 2D Face Verification" (2008).

Each scheme takes the 160x160 grey crop and gives a 100x100 float32 map.
"""

import cv2
import numpy as np

from service.engine.normalization.face import build_gaussian_kernel, convolve, crop_inner_face
from service.engine.results import Floats, Pixels

SIGMA_X, SIGMA_Y = 5.0, 1.0
"""The horizontal filter's widths in pixels of the 100x100 face, from the paper's section 5."""

_NEIGHBOURS = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))
"""Rows and columns in a 3x3 block, clockwise from the top left: the bit order of the paper's Figure 5."""


def _build_second_derivative_kernel(sigma: float) -> Floats:
    kernel = build_gaussian_kernel(sigma)
    squares = (np.arange(len(kernel)) - len(kernel) // 2) ** 2
    # The sampled kernel's variance, in place of sigma squared, makes the taps sum to zero as the null space needs.
    return np.asarray((squares - squares @ kernel) * kernel / sigma**4, np.float32)


_KERNEL_X, _KERNEL_Y = build_gaussian_kernel(SIGMA_X), _build_second_derivative_kernel(SIGMA_Y)


def standardize(image: Pixels | Floats) -> Floats:
    """NORM1: zero mean and unit variance. A flat image gives zeros."""
    centred = image - image.mean()
    return np.asarray(centred / max(centred.std(), 1e-3), np.float32)


def apply_horizontal_filter(image: Pixels | Floats) -> Floats:
    """HF: the second derivative down the image of a wide, flat Gaussian. It keeps brows, eyes and lips."""
    return convolve(image, _KERNEL_X, _KERNEL_Y)


def compute_lbp_codes(image: Pixels | Floats) -> Floats:
    """LBP-256: for each pixel, a bit for each of its 8 neighbours that is at least as bright. 0 to 255."""
    codes = np.zeros(image.shape, np.uint8)
    for bit in _compare_neighbours(image):
        codes += codes + bit
    return codes.astype(np.float32)


def compute_lbp_counts(image: Pixels | Floats) -> Floats:
    """LBP-9: for each pixel, how many of its 8 neighbours are at least as bright. 0 to 8."""
    counts = np.zeros(image.shape, np.uint8)
    for bit in _compare_neighbours(image):
        counts += bit
    return counts.astype(np.float32)


def _compare_neighbours(image: Pixels | Floats) -> list[Pixels]:
    height, width = image.shape
    padded = cv2.copyMakeBorder(image, 1, 1, 1, 1, cv2.BORDER_REFLECT_101)
    return [(padded[y : y + height, x : x + width] >= image).view(np.uint8) for y, x in _NEIGHBOURS]


def norm1(crop: Pixels) -> Floats:
    return standardize(crop_inner_face(crop))


def hf_norm1(crop: Pixels) -> Floats:
    return standardize(apply_horizontal_filter(crop_inner_face(crop)))


def lbp256(crop: Pixels) -> Floats:
    return compute_lbp_codes(crop_inner_face(crop))


def lbp9(crop: Pixels) -> Floats:
    return compute_lbp_counts(crop_inner_face(crop))


def hf_lbp256(crop: Pixels) -> Floats:
    return compute_lbp_codes(apply_horizontal_filter(crop_inner_face(crop)))


def hf_lbp9(crop: Pixels) -> Floats:
    return compute_lbp_counts(apply_horizontal_filter(crop_inner_face(crop)))
