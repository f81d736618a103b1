"""The 100x100 face that most normalizations start from, and the filters that they share."""

import cv2
import numpy as np

from service.engine.alignment import CROP_POINTS, warp_to_points
from service.engine.results import Floats, Pixels

FACE_SIZE = (100, 100)
FACE_EYES: Floats = np.array([(20.2, 24.5), (78.0, 24.5)], np.float32)
"""Brows to mouth and cheek to cheek, so no hair or background enters. Yale B's tight crops just cover it."""


def crop_inner_face(crop: Pixels) -> Pixels:
    """Return the 100x100 face within a 160x160 grey `crop`."""
    return warp_to_points(crop, CROP_POINTS[:2], FACE_EYES, FACE_SIZE)


def build_gaussian_kernel(sigma: float) -> Floats:
    """Return a 1-D Gaussian of width `sigma` that sums to 1, truncated at three sigmas."""
    offsets = np.arange(-np.ceil(3 * sigma), np.ceil(3 * sigma) + 1)
    weights = np.exp(-(offsets**2) / (2 * sigma**2))
    return np.asarray(weights / weights.sum(), np.float32)


def convolve(image: Pixels | Floats, kernel_x: Floats, kernel_y: Floats) -> Floats:
    """Return `image` with its rows filtered by `kernel_x` and its columns by `kernel_y`, with mirrored borders."""
    return np.asarray(cv2.sepFilter2D(image, cv2.CV_32F, kernel_x, kernel_y), np.float32)


def blur(image: Pixels | Floats, sigma: float) -> Floats:
    return convolve(image, build_gaussian_kernel(sigma), build_gaussian_kernel(sigma))
