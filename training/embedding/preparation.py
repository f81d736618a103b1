"""Write the corpus: the training part's aligned faces, simulated lights and drawn coverings."""

import cv2
import numpy as np

from service.engine.alignment import (
    CROP_POINTS,
    CROP_SIZE,
    align_face,
    estimate_similarity,
    invert_warp,
    transform_points,
)
from service.engine.embedding.builtin import SIZE, WINDOW
from service.engine.results import Pixels
from training.conditions import build_similarity, sample_light
from training.coverings import Covering, draw_covering, measure_eye_brightness
from training.data import list_samples, read_image
from training.embedding.corpus import CORPUS_PATH, LIGHT_LEVELS_PER_LOG, UNIT_LIGHT_LEVEL, encode_images
from training.landmarks import load_landmarks

LIGHT_COUNT = 1000
"""Of each kind: ordinary lights and bare lamps."""
COVERINGS: tuple[Covering, ...] = (("glasses",) * 5 + ("sunglasses", "mask")) * 120


def write_corpus() -> None:
    """Write CORPUS_PATH from the training part of the data sets."""
    crops, shapes, groups, rng = [], [], [], np.random.default_rng(0)
    for sample, points in zip(list_samples(), load_landmarks()[:, 0], strict=True):
        if sample.part == "training" and sample.source != "yale" and not np.isnan(points).any():
            crop = align_face(read_image(sample.path), points)
            # The teacher embeds sunglasses as if they were part of the face.
            if measure_eye_brightness(crop, points) > 0.45:
                crops.append(crop)
                shapes.append(transform_points(points, estimate_similarity(points, CROP_POINTS)))
                groups.append(sample.group)
    lights = [_draw_light_image(rng, probability) for probability in np.repeat((0.06, 1), LIGHT_COUNT)]
    pixels = np.dstack([*np.meshgrid(np.arange(SIZE), np.arange(SIZE)), np.ones((SIZE, SIZE))])
    entries = {
        **encode_images("faces", crops, 88),
        **encode_images("lights", lights, 85),
        **encode_images("coverings", [_draw_covering_image(kind, rng) for kind in COVERINGS], 85),
        "landmarks": np.array(shapes),
        "groups": np.unique(groups, return_inverse=True)[1],
        "is_concealing": np.not_equal(COVERINGS, "glasses"),
        "window_grid": (pixels @ invert_warp(WINDOW).T).astype(np.float32),
    }
    np.savez(CORPUS_PATH, allow_pickle=False, **entries)


def _draw_light_image(rng: np.random.Generator, lamp_probability: float) -> Pixels:
    # Without the jitter, a lamp would show the features of the person on whom it was measured.
    warp = build_similarity((80, 96), rng.normal(0, 2), 1 + rng.normal(0, 0.03), rng.normal(0, 1.2, 2))
    gain = cv2.warpAffine(sample_light(rng, lamp_probability), warp, (CROP_SIZE,) * 2, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray((UNIT_LIGHT_LEVEL + LIGHT_LEVELS_PER_LOG * np.log(gain)).round().clip(0, 255), np.uint8)


def _draw_covering_image(kind: Covering, rng: np.random.Generator) -> Pixels:
    colour, opacity = np.split(draw_covering(kind, rng), [3], axis=2)
    return np.asarray(np.dstack([colour / opacity.clip(1e-3), 255 * opacity]).round().clip(0, 255), np.uint8)
