"""Operations on the square 8-bit BGR canvas of a scene."""

import functools

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from training.liveness.corpus import Pixels

CANVAS_SIZE = 160
CANVAS_SHAPE = (CANVAS_SIZE, CANVAS_SIZE)
STEPS = np.arange(CANVAS_SIZE, dtype=np.float32)
LEVELS = np.linspace(0, 1, 256)[:, None]
"""The input of a tone curve."""
_LUMA = np.array([0.114, 0.587, 0.299])

Field = NDArray[np.float32]
"""One value for each pixel of the canvas."""


def sample_field(rng: Generator, cell_count: int) -> Field:
    """Return smooth noise of about unit deviation, `cell_count` cells a side."""
    cells = rng.standard_normal((cell_count, cell_count), np.float32)
    return np.asarray(cv2.resize(cells, CANVAS_SHAPE, interpolation=cv2.INTER_CUBIC), np.float32)


def sample_ramp(rng: Generator, angle: float | None = None) -> Field:
    """Return the signed distance in pixels from a random line, measured along `angle` radians or a random direction."""
    angle = rng.uniform(0, 2 * np.pi) if angle is None else angle
    x, y = STEPS - rng.uniform(0, CANVAS_SIZE), STEPS - rng.uniform(0, CANVAS_SIZE)
    return np.asarray(float(np.cos(angle)) * x + float(np.sin(angle)) * y[:, None], np.float32)


def sample_colour(rng: Generator, low: float, high: float, tint: float) -> list[float]:
    """Return a BGR colour of a brightness from `low` to `high`, whose channels' log gains have deviation `tint`."""
    return list((rng.uniform(low, high) * np.exp(rng.normal(0, tint, 3))).clip(0, 255))


def fill_canvas(colour: ArrayLike) -> Pixels:
    row = np.tile(np.asarray(colour, np.uint8), (1, CANVAS_SIZE, 1))
    return row.repeat(CANVAS_SIZE, 0)


def round_points(points: ArrayLike) -> NDArray[np.int32]:
    """Return complex `points` as OpenCV's Nx2 integers."""
    values = np.asarray(points)
    return np.column_stack([values.real, values.imag]).round().astype(np.int32)


def draw_polygon(points: ArrayLike, sigma: float) -> Field:
    """Return the opacity of the polygon with those complex `points`, blurred by `sigma` pixels."""
    mask = cv2.fillPoly(np.zeros(CANVAS_SHAPE, np.uint8), [round_points(points)], (255,), cv2.LINE_AA)
    return blur_image(np.asarray(mask, np.uint8), sigma).astype(np.float32) / 255


def blend_images(back: Pixels, front: Pixels, opacity: Field) -> Pixels:
    return np.asarray(cv2.blendLinear(back, front, 1 - opacity, opacity), np.uint8)


def blur_image(image: Pixels, sigma: float) -> Pixels:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma), np.uint8)


def apply_gain(image: Pixels, gain: Field) -> Pixels:
    return np.asarray(cv2.multiply(image, cv2.merge([gain] * 3), dtype=cv2.CV_8U), np.uint8)


def apply_curve(image: Pixels, curve: NDArray[np.floating]) -> Pixels:
    """Map `image` through `curve`: the output from 0 to 1 for each of LEVELS, in one or three columns."""
    table = np.broadcast_to(255 * curve.clip(0, 1) + 0.5, (256, 3)).astype(np.uint8)
    return np.asarray(cv2.LUT(image, np.ascontiguousarray(table[:, None])), np.uint8)


def bend_levels(levels: NDArray[np.floating], contrast: float) -> NDArray[np.floating]:
    """Return `levels` through an S-curve, which is the identity at a `contrast` of 0 and inverted below it."""
    clipped = levels.clip(0, 1)
    return np.asarray(clipped + contrast * clipped * (1 - clipped) * (2 * clipped - 1))


def mix_channels(image: Pixels, rng: Generator, saturation: float, crosstalk: float) -> Pixels:
    """Scale the `saturation` of `image`, and shift its hues by random terms of deviation `crosstalk`. Grey is kept."""
    error = rng.normal(0, crosstalk, (3, 3))
    matrix = saturation * np.eye(3) + (1 - saturation) * _LUMA + error - error.mean(1, keepdims=True)
    return np.asarray(cv2.transform(image, matrix), np.uint8)


def add_noise(image: Pixels, rng: Generator, deviation: float) -> Pixels:
    top, left = rng.integers(CANVAS_SIZE, size=2)
    noise = _generate_noise()[top : top + len(image), left : left + len(image)]
    return np.asarray(cv2.addWeighted(image, 1, noise, deviation, 0, dtype=cv2.CV_8U), np.uint8)


@functools.cache
def _generate_noise() -> NDArray[np.float32]:
    """Return unit noise twice the size of the canvas, with channels correlated as after demosaicing."""
    noise = np.random.default_rng(0).standard_normal((2 * CANVAS_SIZE, 2 * CANVAS_SIZE, 4), np.float32)
    return 0.85 * noise[..., :1] + 0.5 * noise[..., 1:]
