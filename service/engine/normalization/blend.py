"""Our blend of the first paper's filters: the default of `classic`, and the texture stream."""

import cv2
import numpy as np

from service.engine.network import to_log_levels
from service.engine.normalization.face import blur, build_gaussian_kernel, convolve, crop_inner_face
from service.engine.normalization.patterns import compute_lbp_counts, standardize
from service.engine.results import Floats, Pixels

_RIDGE = np.convolve(build_gaussian_kernel(1.0), (-1, 2, -1)).astype(np.float32)


def blend(crop: Pixels) -> Floats:
    """Three 50x50 maps side by side: LBP-9 of the face, LBP-9 of its horizontal ridges, and the ridges' sign.

    Two changes to the first paper's settings each lower the error on the Yale B training subjects: a
    slight blur before LBP-9, since in shadow neighbours differ mostly by noise, and a narrower horizontal filter.
    """
    face = crop_inner_face(crop)
    ridges = convolve(to_log_levels(face), build_gaussian_kernel(1.25), _RIDGE)
    maps = compute_lbp_counts(blur(face, 0.7)), compute_lbp_counts(ridges), np.sign(ridges)
    return np.hstack([standardize(np.asarray(cv2.resize(values, (50, 50)), np.float32)) for values in maps])
