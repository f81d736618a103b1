"""Turn a photo into a print or a screen, and hold it in front of the camera."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from training.liveness.corpus import Corpus, Pixels
from training.liveness.imaging import (
    CANVAS_SHAPE,
    LEVELS,
    add_noise,
    apply_curve,
    apply_gain,
    bend_levels,
    blend_images,
    blur_image,
    draw_polygon,
    fill_canvas,
    mix_channels,
    round_points,
    sample_colour,
    sample_field,
    sample_ramp,
)
from training.liveness.surroundings import CORNERS, Placement, draw_person, draw_room

SKIN_COLOURS = np.array([(170, 190, 230), (120, 150, 200), (85, 115, 165), (50, 68, 100)])


def render_print(photo: Pixels, rng: Generator) -> Pixels:
    """Return `photo` on paper: a narrower range and gamut, uneven light, grain, banding and gloss."""
    saturation = 0 if rng.random() < 0.06 else rng.uniform(0.5, 1.15)
    black, white = rng.uniform(0.03, 0.25) * np.exp(rng.normal(0, 0.12, 3)), rng.uniform(0.7, 1.05)
    density = bend_levels(LEVELS ** np.exp(rng.normal(0, 0.22) + rng.normal(0, 0.06, 3)), rng.uniform(0, 1.3))
    image = apply_curve(mix_channels(photo, rng, saturation, 0.09), black + (white - black) * density)
    gain = 1 + rng.uniform(0.01, 0.08) * sample_field(rng, 3)
    if rng.random() < 0.3:
        bands = np.sin(sample_ramp(rng, rng.integers(2) * np.pi / 2) * rng.uniform(0.3, 1.8))
        gain += rng.uniform(0.005, 0.03) * bands
    image = add_noise(apply_gain(image, gain), rng, rng.uniform(0, 5))
    return blur_image(_add_glare(image, rng) if rng.random() < 0.4 else image, rng.uniform(0.3, 1.1))


def render_screen(corpus: Corpus, photo: Pixels, rng: Generator) -> Pixels:
    """Return `photo` on a display: a second tone curve, a cold white, clipping, moire and the room's reflection."""
    coldness = rng.normal(0.08, 0.08)
    gain = rng.uniform(0.9, 1.45) * np.exp(coldness * np.array([1, 0.15, -0.8]) + rng.normal(0, 0.025, 3))
    black = rng.uniform(0, 0.14) * np.array([rng.uniform(1, 1.7), 1, 1])
    levels = bend_levels(gain * LEVELS ** np.exp(rng.normal(0.08, 0.2)), rng.uniform(0.1, 1.3))
    image = apply_curve(mix_channels(photo, rng, rng.uniform(0.7, 1.35), 0.07), black + (1 - black) * levels)
    shading = 1 + rng.uniform(0, 0.07) * sample_field(rng, 2)
    if rng.random() < 0.45:
        phase = sample_ramp(rng) * rng.uniform(0.3, 2.5) + rng.uniform(0, 6) * sample_field(rng, 3)
        shading += rng.uniform(0.01, 0.08) * np.sin(phase)
    image = apply_gain(image, shading)
    if rng.random() < 0.45:
        reflection = blur_image(draw_room(corpus, rng), rng.uniform(0.7, 2.5))
        image = np.asarray(cv2.addWeighted(image, 0.94, reflection, rng.uniform(0.04, 0.22), 0), np.uint8)
    if rng.random() < 0.4:
        image = np.asarray(cv2.addWeighted(image, 0.8, blur_image(image, 2.5), 0.25, 0), np.uint8)
    return blur_image(_add_glare(image, rng) if rng.random() < 0.3 else image, rng.uniform(0.3, 1.1))


def hold_medium(corpus: Corpus, medium: Pixels, placement: Placement, rng: Generator, *, is_screen: bool) -> Pixels:
    """Return `medium` cut to a sheet or a device around the face at `placement`, held in a room."""
    left, right, top, bottom = rng.uniform(0.55, 1.2) * rng.uniform(0.85, 1.25, 4) * (1, 1, 1.35, 1.25)
    if rng.random() < 0.25:
        left, right = 1.7 * left, 1.7 * right
    corners = np.array([-left - 1j * top, right - 1j * top, right + 1j * bottom, -left + 1j * bottom])
    corners += rng.uniform(0.01, 0.08) * (rng.normal(size=4) + 1j * rng.normal(size=4))
    pose = placement.pose * np.exp(1j * rng.normal(0, 0.06))
    scene = draw_room(corpus, rng)
    if rng.random() < 0.5:
        offset = rng.uniform(-1.6, 1.6) + 1j * rng.uniform(-1.6, 0.2)
        holder = Placement(placement.centre + pose * offset, pose * rng.uniform(0.7, 1.3))
        scene = draw_person(corpus, corpus.portraits[int(rng.integers(len(corpus.portraits)))], holder, rng)
    sigma, bow = rng.uniform(0.3, 1), 0 if is_screen or rng.random() < 0.5 else rng.normal(0, 0.12)
    if rng.random() < (0.9 if is_screen else 0.7):
        is_dark = is_screen and rng.random() < 0.8
        colour = sample_colour(rng, 5, 55, 0.1) if is_dark else sample_colour(rng, 150, 255, 0.03)
        width, height = np.exp(rng.uniform(-3.2, -0.6) + rng.normal((0, 0.3), 0.4))
        outer = corners + width * CORNERS.real + 1j * height * CORNERS.imag
        border = apply_gain(fill_canvas(colour), 1 + 0.1 * sample_field(rng, 3))
        outline = placement.centre + pose * _bend_outline(outer, bow)
        shadow = draw_polygon(outline + complex(*rng.normal(0, 2, 2)), 1.5)
        scene = blend_images(apply_gain(scene, 1 - rng.uniform(0, 0.4) * shadow), border, draw_polygon(outline, sigma))
    scene = blend_images(scene, medium, draw_polygon(placement.centre + pose * _bend_outline(corners, bow), sigma))
    for side in np.flatnonzero(rng.random(4) < (0.12, 0.4, 0.2, 0.4)):
        start, end = placement.centre + pose * corners[[side, (side + 1) % 4]]
        scene = _add_fingers(scene, start, end, abs(pose), rng)
    return scene


def _bend_outline(corners: NDArray[np.complex128], bow: float) -> NDArray[np.complex128]:
    """Return points along the outline of `corners`, whose top and bottom edges are curved by `bow` face sizes."""
    points = np.linspace(corners, np.roll(corners, -1), 6, endpoint=False).T.flatten()
    return np.asarray(points + 1j * bow * np.cos(1.5 * points.real) * np.sign(points.imag))


def _add_glare(image: Pixels, rng: Generator) -> Pixels:
    streak = np.exp(-np.minimum((sample_ramp(rng) / rng.uniform(4, 50)) ** 2, 20))
    opacity = (rng.uniform(0.1, 0.6) * streak * (0.8 + 0.5 * sample_field(rng, 4))).clip(0, 1)
    return blend_images(image, fill_canvas(sample_colour(rng, 220, 255, 0.04)), opacity)


def _add_fingers(scene: Pixels, start: complex, end: complex, face_size: float, rng: Generator) -> Pixels:
    """Return `scene` with a hand that grips the clockwise edge from `start` to `end`."""
    along, width = (end - start) / abs(end - start), face_size * rng.uniform(0.13, 0.4)
    outward, first = -1j * along * np.exp(1j * rng.normal(0, 0.4)), start + rng.uniform(0.2, 0.7) * (end - start)
    skin = SKIN_COLOURS[rng.integers(len(SKIN_COLOURS))] * rng.uniform(0.6, 1.1)
    colour = skin + rng.uniform(0, 0.6) * (skin.mean() - skin)
    hand, mask = fill_canvas(0.5 * colour), np.zeros(CANVAS_SHAPE, np.uint8)
    wrist = first + width * (7 * outward + 3j)
    for index in range(rng.integers(1, 5)):
        tip = first + 1.05 * index * width * along - outward * width * rng.uniform(-0.5, 1.2)
        line = [round_points([tip, tip + width * outward * complex(2.2, rng.normal(0, 0.3)), wrist])]
        cv2.polylines(mask, line, False, (255,), round(width), cv2.LINE_AA)
        cv2.polylines(hand, line, False, colour.tolist(), round(0.7 * width))
    hand = apply_gain(blur_image(hand, width / 6), 1 + 0.1 * sample_field(rng, 8))
    return blend_images(scene, hand, np.asarray(blur_image(mask, 0.7) / 255, np.float32))
