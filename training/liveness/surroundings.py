"""Draw rooms, and people in them. Live scenes and the photos shown in attacks are both drawn here."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from training.liveness.corpus import PORTRAIT_SIZE, Corpus, Pixels, Portrait, decode_image
from training.liveness.imaging import (
    CANVAS_SHAPE,
    CANVAS_SIZE,
    add_noise,
    apply_gain,
    blend_images,
    blur_image,
    fill_canvas,
    round_points,
    sample_colour,
    sample_field,
    sample_ramp,
)

CORNERS = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])


class Placement(NamedTuple):
    """Where a face is on the canvas."""

    centre: complex
    pose: complex
    """Its modulus is the face's size in pixels, and its argument the roll."""


def draw_person(corpus: Corpus, portrait: Portrait, placement: Placement, rng: Generator) -> Pixels:
    """Return `portrait` at `placement`, in its own surroundings or in a drawn room."""
    mirror, scale = rng.choice([-1, 1]), placement.pose / portrait.face_size
    x_axis, y_axis = scale * mirror * np.exp(rng.normal(0, 0.03)), scale * 1j
    shift = placement.centre - x_axis * portrait.centre.real - y_axis * portrait.centre.imag
    columns = np.array([x_axis, y_axis, shift])
    warp = np.array([columns.real, columns.imag])
    photo = cv2.warpAffine(decode_image(portrait.photo), warp, CANVAS_SHAPE, borderMode=cv2.BORDER_REFLECT)
    person = np.asarray(photo, np.uint8)
    if rng.random() < 0.5:
        side_light = np.tanh(sample_ramp(rng) / rng.uniform(15, 80))
        person = apply_gain(person, 1 + rng.uniform(0, 0.4) * side_light - 0.1)
    covers_canvas = abs(scale) * PORTRAIT_SIZE > 0.9 * CANVAS_SIZE
    if rng.random() < (0.5 if covers_canvas else 0.2):
        return person
    silhouette = cv2.resize(decode_image(portrait.silhouette), (PORTRAIT_SIZE, PORTRAIT_SIZE))
    silhouette[0] = 0
    opacity = cv2.warpAffine(cv2.blur(silhouette, (5, 5)), warp, CANVAS_SHAPE, borderMode=cv2.BORDER_REPLICATE)
    return blend_images(draw_room(corpus, rng), person, (opacity / np.float32(128) - 0.5).clip(0, 1))


def draw_room(corpus: Corpus, rng: Generator) -> Pixels:
    """Return a bare wall or a furnished room. Its frames and shelves teach that a straight edge is not an attack."""
    room = fill_canvas(sample_colour(rng, 70, 250, rng.choice([0.03, 0.06, 0.2])))
    if rng.random() < 0.2:
        room = _sample_texture(corpus, rng)
    roll = np.exp(1j * rng.normal(0, 0.05))
    for _ in range(rng.choice([0, 0, 1, 2, 4, 8, 16, 30])):
        width, height = np.exp(rng.uniform(0, 4.4, 2))
        corners = (width * CORNERS.real + 1j * height * CORNERS.imag) * (1 + 0.04 * rng.normal(size=4))
        polygon = [round_points(roll * corners + complex(*rng.uniform(0, CANVAS_SIZE, 2)))]
        colour, kind = sample_colour(rng, 15, 270, rng.choice([0.05, 0.15, 0.4])), rng.random()
        if kind < 0.15 and min(width, height) > 6:
            mask = cv2.fillPoly(np.zeros(CANVAS_SHAPE, np.uint8), polygon, (1,))
            cv2.copyTo(_sample_texture(corpus, rng), mask, room)
        elif kind < 0.35:
            cv2.polylines(room, polygon, True, colour, int(rng.integers(1, 4)), cv2.LINE_AA)
        else:
            cv2.fillPoly(room, polygon, colour, cv2.LINE_AA)
    shading = 1 + rng.uniform(0.02, 0.14) * sample_field(rng, int(rng.integers(2, 5)))
    return add_noise(blur_image(apply_gain(room, shading), rng.uniform(0.4, 1.1)), rng, rng.uniform(0, 2))


def _sample_texture(corpus: Corpus, rng: Generator) -> Pixels:
    image = decode_image(corpus.backgrounds[int(rng.integers(len(corpus.backgrounds)))])
    centre = tuple(rng.uniform(0, PORTRAIT_SIZE, 2))
    warp = cv2.getRotationMatrix2D(centre, 90 * float(rng.integers(4)), rng.uniform(0.4, 1.5))
    return np.asarray(cv2.warpAffine(image, warp, CANVAS_SHAPE, borderMode=cv2.BORDER_REFLECT), np.uint8)
