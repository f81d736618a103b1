"""The representations of the paper on the Fourier transform of the complex gradient image. Maps are 55x51 float32."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from service.engine.alignment import CROP_POINTS, warp_to_points
from service.engine.results import Floats, Pixels

SMALL_SIZE = (51, 55)
SMALL_EYES: Floats = np.array([(12, 19), (38, 19)], np.float32)
"""(x, y) of the eyes, from the paper's section 3.1. Counted from zero, they lie evenly about the middle column."""

Complex = NDArray[np.complex128]
Part = Callable[[Complex], NDArray[Any]]
"""Takes the magnitude, phase, real part or imaginary part."""


def crop_small_face(crop: Pixels) -> Floats:
    """Return the paper's geometric normalization of `crop`: a 5x5 Gaussian, then 55x51 grey levels, 0 to 255."""
    smooth = np.asarray(cv2.GaussianBlur(crop, (5, 5), 0), np.uint8)
    return warp_to_points(smooth, CROP_POINTS[:2], SMALL_EYES, SMALL_SIZE).astype(np.float32)


def compute_complex_gradient(image: Floats) -> Complex:
    """Return d/dx + i d/dy of `image`, by central differences (the paper's equation 5)."""
    gradient_y, gradient_x = np.gradient(image.astype(np.float64))
    return np.asarray(gradient_x + 1j * gradient_y, np.complex128)


def compute_spectrum(image: Floats | Complex, part: Part) -> Floats:
    """Return one `part` of the 2-D discrete Fourier transform of `image`, with frequency zero in the centre."""
    return np.asarray(part(np.fft.fftshift(np.fft.fft2(image.astype(np.complex128)))), np.float32)


def build_gradient_normalization(
    part: Part, face: Callable[[Pixels], Floats] = crop_small_face
) -> Callable[[Pixels], Floats]:
    """Return the paper's principal scheme: one `part` of the spectrum of the complex gradient of `face`."""
    return lambda crop: compute_spectrum(compute_complex_gradient(face(crop)), part)


def build_image_normalization(part: Part) -> Callable[[Pixels], Floats]:
    """Return the paper's second scheme: one `part` of the plain image's spectrum."""
    return lambda crop: compute_spectrum(crop_small_face(crop), part)
