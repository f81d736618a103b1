"""Compose labelled scenes: a live person, or the same kind of photo as a print or on a screen."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from training.liveness.attacks import hold_medium, render_print, render_screen
from training.liveness.camera import capture_view, expose_scene
from training.liveness.corpus import Corpus, Pixels
from training.liveness.imaging import CANVAS_SIZE
from training.liveness.surroundings import Placement, draw_person

MIN_FACE_FRACTION = 0.28
"""A face's size over the side of the service's view. It is larger where the frame is too small for the whole view."""


class SceneKind(IntEnum):
    LIVE = 0
    HELD_PRINT = 1
    HELD_SCREEN = 2
    FULL_FRAME_PRINT = 3
    FULL_FRAME_SCREEN = 4


KIND_PROBABILITIES = (0.46, 0.22, 0.12, 0.1, 0.1)


class Scene(NamedTuple):
    view: Pixels
    """80x80x3 BGR."""
    kind: SceneKind
    race: str


def compose_scene(corpus: Corpus, rng: Generator) -> Scene:
    """Return a random scene of a portrait in `corpus`. The portrait and its placement do not depend on the kind."""
    kind = SceneKind(rng.choice(len(SceneKind), p=KIND_PROBABILITIES))
    portrait, placement = corpus.portraits[int(rng.integers(len(corpus.portraits)))], _sample_placement(rng)
    scene = draw_person(corpus, portrait, placement, rng)
    if kind != SceneKind.LIVE:
        photo = expose_scene(scene, placement, rng) if rng.random() < 0.4 else scene
        is_screen = kind in (SceneKind.HELD_SCREEN, SceneKind.FULL_FRAME_SCREEN)
        scene = render_screen(corpus, photo, rng) if is_screen else render_print(photo, rng)
        if kind in (SceneKind.HELD_PRINT, SceneKind.HELD_SCREEN):
            scene = hold_medium(corpus, scene, placement, rng, is_screen=is_screen)
    return Scene(capture_view(expose_scene(scene, placement, rng), rng), kind, portrait.race)


def _sample_placement(rng: Generator) -> Placement:
    is_near = rng.random() < 0.65
    fraction = MIN_FACE_FRACTION * np.exp(rng.normal(0, 0.04) + is_near * min(abs(rng.normal(0, 0.42)), 0.95))
    offset = rng.normal(0, 1, 2) * (0.08 if rng.random() < 0.2 else 0.02, 0.08 if is_near else 0.03)
    centre = CANVAS_SIZE * (complex(*(0.5 + offset.clip(-0.2, 0.2))) + 0.08j * fraction)
    return Placement(centre, CANVAS_SIZE * fraction * np.exp(1j * rng.normal(0, 0.08)))
