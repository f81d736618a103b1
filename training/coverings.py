"""Drawn masks, sunglasses and clear glasses, of many shapes and colours."""

from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from service.engine.alignment import CROP_POINTS, CROP_SIZE, estimate_similarity, to_grey, transform_points
from service.engine.results import Floats, Pixels
from training.conditions import sample_smooth_field

Covering = Literal["mask", "sunglasses", "glasses"]
Outline = NDArray[np.complexfloating]
"""Points as x + iy, in eye distances from between the eyes."""

_EYES = CROP_POINTS[:2] @ (1, 1j)


def draw_covering(kind: Covering, rng: np.random.Generator) -> Floats:
    """160x160x4 for a crop: BGR from 0 to 255 times the opacity, then the opacity from 0 to 1."""
    layer = np.zeros((CROP_SIZE, CROP_SIZE, 4), np.float32)
    if kind == "mask":
        _draw_mask(layer, rng)
    else:
        _draw_glasses(layer, rng, dark=kind == "sunglasses")
    return np.asarray(cv2.GaussianBlur(layer, (0, 0), rng.uniform(0.3, 0.9)), np.float32)


def apply_covering(crop: Pixels, covering: Floats) -> Pixels:
    """A BGR crop behind a covering."""
    return np.asarray((crop * (1 - covering[..., 3:]) + covering[..., :3]).clip(0, 255), np.uint8)


def measure_eye_brightness(crop: Pixels, points: Floats) -> float:
    """The grey level just under the brighter eye, over that of the cheeks. Mostly sunglasses bring it under 0.45."""
    eyes, face = (
        transform_points(points, estimate_similarity(points, CROP_POINTS))[:2].clip(30, 120).round().astype(int),
        to_grey(crop),
    )
    lens = max(np.median(face[y + 2 : y + 13, x - 9 : x + 10]) for x, y in eyes)
    x, y = eyes.mean(axis=0).astype(int)
    return float((lens + 1) / (np.percentile(face[y + 24 : y + 36, x - 30 : x + 30], 60) + 1))


def _draw_mask(layer: Floats, rng: np.random.Generator) -> None:
    top, width, chin = rng.uniform(0.15, 0.5), rng.uniform(0.9, 1.15), rng.uniform(1.65, 2.05)
    edge = top + rng.uniform(0, 0.3)
    half = np.array([1j * top, 0.33 + 0.5j * (top + edge), width + 1j * edge, 0.93 * width + 1.2j, 0.5 + 0.92j * chin])
    outline = np.concatenate([half, [1j * chin], -half[::-1].conj()]) + rng.normal(0, 0.025, (11, 2)) @ (1, 1j)
    colour = (rng.uniform(0, 255, 3), np.full(3, rng.uniform(10, 250)), (225, 200, 150))[rng.integers(3)]
    shade = np.ones((CROP_SIZE, CROP_SIZE), np.float32)
    if rng.random() < 0.7:  # Folds and pleats, and at times a print.
        pleats = np.sin(np.arange(CROP_SIZE)[:, None] * rng.uniform(0.3, 0.8) + sample_smooth_field(rng, 4, CROP_SIZE))
        shade += rng.uniform(0, 0.12) * pleats + rng.uniform(0, 0.2) * sample_smooth_field(rng, 6, CROP_SIZE)
        shade += (rng.random() < 0.2) * 0.25 * np.sign(sample_smooth_field(rng, int(rng.integers(15, 50)), CROP_SIZE))
    _paint_shape(layer, outline, shade[..., None] * np.array(colour), 1)


def _draw_glasses(layer: Floats, rng: np.random.Generator, *, dark: bool) -> None:
    turn, squareness = np.linspace(0, 2 * np.pi, 32), rng.uniform(0.35, 1)
    across, down = (np.sign(wave) * np.abs(wave) ** squareness for wave in (np.cos(turn), np.sin(turn)))
    width, height = rng.uniform(0.37, 0.48), rng.uniform(0.24 if dark else 0.17, 0.42)
    lens = width * across * (1 - rng.uniform(0, 0.15) * down) + 1j * height * down + rng.uniform(0.5, 0.57)
    shift = complex(rng.normal(0, 0.03), rng.normal(0.06, 0.04))
    frame = rng.uniform(0, 45, 3) if rng.random() < 0.7 else rng.uniform(30, 220) * rng.uniform(0.6, 1.15, 3)
    thickness, sheen = int(rng.choice((1, 1, 2, 2, 3, 4, 5))), sample_smooth_field(rng, 12, CROP_SIZE)[..., None]
    if dark:
        tint = rng.uniform(5, 50) * rng.uniform(0.6, 1.3, 3) + rng.choice((0, 25, 70)) * (sheen - 0.7).clip(0)
        opacity = min(rng.uniform(0.75, 1.25), 1)
    else:
        tint, opacity = rng.uniform(150, 255, 3), rng.choice((0, 0, 0.1, 0.4)) * (sheen - 0.3).clip(0, 1.5)
    hinge, bridge = lens[0] - 0.5j * height, lens[15] - 0.4j * height
    arms = np.array([hinge, 1.15 + 1j * hinge.imag]), np.array([bridge, 1j * (bridge.imag - 0.03)])
    for side in (np.asarray, lambda points: -points.conj()):
        _paint_shape(layer, side(lens) + shift, tint, opacity)
        for line in (lens, *arms):
            _paint_shape(layer, side(line) + shift, frame, 1, thickness)


def _paint_shape(
    layer: Floats, outline: Outline, colour: NDArray[np.floating], opacity: Floats | float, thickness: int = 0
) -> None:
    """Lay a filled shape, or a line of that thickness, over the layer."""
    corners = 16 * (_EYES.mean() + outline * (_EYES[1] - _EYES[0]))
    points, shape = [np.column_stack([corners.real, corners.imag]).astype(np.int32)], np.zeros(layer.shape[:2], "u1")
    if thickness:
        cv2.polylines(shape, points, False, (255,), thickness, cv2.LINE_AA, 4)
    else:
        cv2.fillPoly(shape, points, (255,), cv2.LINE_AA, 4)
    alpha = (shape[..., None] * np.float32(1 / 255) * opacity).astype(np.float32)
    layer *= 1 - alpha
    layer[..., :3] += alpha * colour
    layer[..., 3:] += alpha
