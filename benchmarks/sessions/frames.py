"""The engine's results for simulated frames, cached so that thousands of sessions run each network once per frame."""

from collections.abc import Callable, Hashable
from functools import cache

import numpy as np

from benchmarks.sessions.camera import Camera
from service.engine import Embeddings, Engine, Face, Pixels, Template, UnusableImageError
from service.engine.liveness.identity import SAME_PERSON_FAR
from service.engine.liveness.samples import FaceSample

type Frame = FaceSample | UnusableImageError
type Scene = tuple[Callable[..., Pixels], *tuple[Hashable, ...]]
"""A function that renders a scene, and its arguments."""

VARIANT_COUNT = 2
"""Frames of each scene through each camera, which differ in noise, blur and position."""


class FrameCache:
    """Also the `Matcher` of the simulated checks."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self._rng = engine, np.random.default_rng(0)
        self._frames: dict[tuple[Scene, Camera, int], Frame] = {}
        self._templates: dict[bytes, Template] = {}
        self._embeddings: dict[int, Embeddings] = {}
        self._fars: dict[tuple[bytes, int], float] = {}
        self._render_scene = cache(lambda render, *arguments: render(*arguments))

    def get_frame(self, scene: Scene, camera: Camera, variant: int) -> Frame:
        key = scene, camera, variant % VARIANT_COUNT
        if key not in self._frames:
            photo = camera.shoot(self._render_scene(*scene), self._rng)
            [result] = self.engine.detect_faces([photo])
            self._frames[key] = FaceSample(result) if isinstance(result, Face) else result
        return self._frames[key]

    def build_reference(self, face: Face) -> bytes:
        reference = str(id(face)).encode()
        if reference not in self._templates:
            self._templates[reference] = self.engine.build_template([self._embed_face(face)])
        return reference

    def compute_far(self, reference: bytes, face: Face) -> float:
        if (key := (reference, id(face))) not in self._fars:
            decision = self.engine.decide(self._templates[reference], [self._embed_face(face)], SAME_PERSON_FAR)
            self._fars[key] = decision.far_ratio * SAME_PERSON_FAR
        return self._fars[key]

    def _embed_face(self, face: Face) -> Embeddings:
        if id(face) not in self._embeddings:
            [self._embeddings[id(face)]] = self.engine.embed([face.crop])
        return self._embeddings[id(face)]
