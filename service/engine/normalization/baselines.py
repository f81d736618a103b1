"""The usual later baselines, at their usual settings. Each takes the 160x160 grey crop and gives 100x100 float32."""

import numpy as np

from service.engine.normalization.face import blur, convolve, crop_inner_face
from service.engine.results import Floats, Pixels

_EPSILON = 1e-3
"""Keeps flat and black areas from dividing by zero."""


def tan_triggs(crop: Pixels) -> Floats:
    """Tan and Triggs (2010): gamma 0.2, a difference of Gaussians, then contrast equalization. -10 to 10."""
    alpha, tau = 0.1, 10.0
    corrected = crop_inner_face(crop).astype(np.float32) ** 0.2
    band = blur(corrected, 1.0) - blur(corrected, 2.0)
    for ceiling in (np.inf, tau):
        band /= max(np.mean(np.minimum(np.abs(band), ceiling) ** alpha) ** (1 / alpha), _EPSILON)
    return np.asarray(tau * np.tanh(band / tau), np.float32)


def gradientfaces(crop: Pixels) -> Floats:
    """Zhang, Tang, Fang, Shang and Liu (2009): the direction of the smoothed gradient. 0 to 2 pi."""
    gradient_y, gradient_x = np.gradient(blur(crop_inner_face(crop), 0.75))
    return np.asarray(np.arctan2(gradient_y, gradient_x) % (2 * np.pi), np.float32)


def weber_face(crop: Pixels) -> Floats:
    """Wang, Li, Yang and Liao (2011): each pixel's excess over its 8 neighbours, relative to itself. Within pi / 2."""
    alpha, box_kernel = 2.0, np.ones(3, np.float32)
    smooth = blur(crop_inner_face(crop), 1.0)
    excess = 9 * smooth - convolve(smooth, box_kernel, box_kernel)
    return np.asarray(np.arctan(alpha * excess / (smooth + _EPSILON)), np.float32)
