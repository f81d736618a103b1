"""The camera that photographs both classes alike, so that its resampling, noise and compression tell nothing."""

import cv2
import numpy as np
from numpy.random import Generator

from training.liveness.corpus import Pixels, decode_image, encode_jpeg
from training.liveness.imaging import CANVAS_SIZE, LEVELS, add_noise, apply_curve, bend_levels, blur_image, mix_channels
from training.liveness.surroundings import Placement

VIEW_SIZE = 80


def expose_scene(scene: Pixels, placement: Placement, rng: Generator) -> Pixels:
    """Return `scene` with a camera's exposure, white balance and tone curve, metered partly on the face."""
    x, y, reach = int(placement.centre.real), int(placement.centre.imag), int(abs(placement.pose) / 3)
    face_level = float(scene[y - reach : y + reach, x - reach : x + reach].mean()) + 5
    gain = (115 / face_level) ** rng.uniform(0, 0.6) * np.exp(rng.normal(-0.05, 0.22))
    balance = rng.normal(0.025, 0.06) * np.array([1, 0, -1]) + rng.normal(0, 0.02, 3)
    flare = rng.uniform(0, 0.16) * (rng.random() < 0.4)
    levels = bend_levels((gain * np.exp(balance) * LEVELS) ** np.exp(rng.normal(-0.05, 0.14)), rng.normal(-0.1, 0.3))
    return apply_curve(mix_channels(scene, rng, rng.uniform(0.5, 1.1), 0.03), flare + (1 - flare) * levels)


def capture_view(scene: Pixels, rng: Generator) -> Pixels:
    """Return the network's view of `scene`, after focus, noise, sharpening, JPEG and resampling."""
    if rng.random() < 0.2:
        scene = blur_image(scene, rng.uniform(0.4, 1.1))
    scene = add_noise(scene, rng, float(np.exp(rng.uniform(-0.7, 1.7))))
    if rng.random() < 0.6:
        amount = rng.uniform(0.2, 1.5)
        scene = np.asarray(cv2.addWeighted(scene, 1 + amount, blur_image(scene, 0.8), -amount, 0), np.uint8)
    if rng.random() < 0.6:
        scene = decode_image(encode_jpeg(scene, int(rng.integers(70, 98))))
    # The service subsamples a larger image without a low-pass filter, so the canvas is subsampled at any phase too.
    step = CANVAS_SIZE / VIEW_SIZE
    warp = np.array([[step, 0, rng.uniform(0, 0.5)], [0, step, rng.uniform(0, 0.5)]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(scene, warp, (VIEW_SIZE, VIEW_SIZE), flags=flags), np.uint8)
