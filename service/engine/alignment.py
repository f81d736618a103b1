"""Alignment: warp a face so that its landmarks fall on fixed positions."""

import cv2
import numpy as np
from numpy.typing import NDArray

from service.engine.results import Floats, Pixels

CROP_SIZE = 160
"""Side of a stored crop, in pixels. It is wider than any stream reads, which leaves room for later alignments."""

CROP_POINTS: Floats = 16 + 128 * np.array(
    [(0.3156, 0.4616), (0.6826, 0.4616), (0.5003, 0.6405), (0.3495, 0.8247), (0.6534, 0.8247)], np.float32
)
"""The five landmarks' positions in a crop. Stored crops have this layout, so it cannot change."""

Warp = NDArray[np.float64]
"""A 2x3 affine matrix on (x, y), with pixel centres at whole coordinates."""


def estimate_similarity(points: Floats, targets: Floats) -> Warp:
    """Return the least-squares rotation, scale and shift from Nx2 `points` to the first N `targets`."""
    source = np.asarray(points, np.float64) @ (1, 1j)
    target = np.asarray(targets[: len(source)], np.float64) @ (1, 1j)
    centre = source.sum() / len(source)
    offsets = source - centre
    rotation = np.vdot(offsets, target) / np.vdot(offsets, offsets)
    shift = target.sum() / len(target) - rotation * centre
    return np.array([[rotation.real, -rotation.imag, shift.real], [rotation.imag, rotation.real, shift.imag]])


def transform_points(points: Floats, warp: Warp) -> Floats:
    """Return Nx2 `points` transformed by `warp`."""
    return np.asarray(points @ warp[:, :2].T + warp[:, 2], np.float32)


def invert_warp(warp: Warp) -> Warp:
    return np.asarray(cv2.invertAffineTransform(warp), np.float64)


def warp_image(image: Pixels, warp: Warp, size: tuple[int, int]) -> Pixels:
    """Return a grey or colour `image` transformed by `warp` to `size` (width, height), with replicated borders."""
    # Bilinear sampling aliases when it downscales, which turns noise and hair into false texture.
    while np.hypot(warp[0, 0], warp[0, 1]) < 0.6 and min(image.shape[:2]) > 3:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        half = cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
        image, warp = np.asarray(half, np.uint8), warp @ np.array([[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]])
    return np.asarray(cv2.warpAffine(image, warp, size, borderMode=cv2.BORDER_REPLICATE), np.uint8)


def warp_to_points(image: Pixels, points: Floats, targets: Floats, size: tuple[int, int]) -> Pixels:
    """Return `image` warped to `size` (width, height) so that two or five `points` fall on `targets`."""
    return warp_image(image, estimate_similarity(points, targets), size)


def align_face(image: Pixels, points: Floats) -> Pixels:
    """Return the crop of the face in `image` whose eyes, or five landmarks, are `points`."""
    return warp_to_points(image, points, CROP_POINTS, (CROP_SIZE, CROP_SIZE))


def to_grey(image: Pixels) -> Pixels:
    return image if image.ndim == 2 else np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.uint8)


def to_bgr(image: Pixels) -> Pixels:
    return image if image.ndim == 3 else np.asarray(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR), np.uint8)
