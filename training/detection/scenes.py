"""Compose grey scenes for the face detector: training faces, relit and sometimes covered, over backgrounds."""

import functools
from typing import NamedTuple

import cv2
import numpy as np

from service.engine.alignment import (
    CROP_POINTS,
    CROP_SIZE,
    Warp,
    align_face,
    estimate_similarity,
    invert_warp,
    to_bgr,
    to_grey,
    transform_points,
    warp_image,
)
from service.engine.detection.pose import build_landmarks, estimate_yaw
from service.engine.results import Floats, Pixels
from training.conditions import YALE_MARGINS, compute_exposure_gain, sample_light, sample_smooth_field
from training.coverings import Covering, draw_covering, measure_eye_brightness
from training.data import Source, list_faceless_paths, list_samples, read_image
from training.detection.prints import simulate_bent_print
from training.landmarks import MIRRORED_ORDER, load_landmarks

SOURCE_PROBABILITIES: dict[Source, float] = {"fairface": 0.6, "lfw": 0.36, "yale": 0.04}
COVERINGS: tuple[Covering, ...] = "glasses", "glasses", "sunglasses", "mask"


class Photo(NamedTuple):
    image: Pixels
    faces: Floats
    """Nx5x2: the subject's landmarks, then the bystanders'."""
    covered: float
    """Model-labelled: 1 for sunglasses, 0 for bare eyes, and NaN where it is unclear."""


class PaintedFaces(NamedTuple):
    faces: Floats
    covered: float
    yaw: float
    """Of the pictured head, in degrees, whatever was done to its picture."""


class SceneComposer:
    """Holds the training photos in memory and composes scenes from them."""

    def __init__(self) -> None:
        self._photos: dict[Source, list[Photo]] = {source: [] for source in SOURCE_PROBABILITIES}
        for sample, faces in zip(list_samples(), load_landmarks(), strict=True):
            if sample.part == "training" and not np.isnan(faces[0]).any():
                image = read_image(sample.path, cv2.IMREAD_GRAYSCALE)
                eye_brightness = (
                    1
                    if sample.source == "yale"
                    else measure_eye_brightness(to_bgr(align_face(image, faces[0])), faces[0])
                )
                covered = 1 if eye_brightness < 0.3 else np.nan if eye_brightness < 0.56 else 0
                self._photos[sample.source].append(Photo(image, faces[~np.isnan(faces).any(axis=(1, 2))], covered))
        rng = np.random.default_rng(0)
        coverings = [draw_covering(COVERINGS[index % len(COVERINGS)], rng) for index in range(1600)]
        self._coverings = [np.dstack([cv2.cvtColor(layer, cv2.COLOR_BGRA2GRAY), layer[..., 3]]) for layer in coverings]
        head = cv2.ellipse(np.zeros((CROP_SIZE, CROP_SIZE), np.float32), (80, 84), (58, 72), 0, 0, 360, (1,), -1)
        self._head = cv2.GaussianBlur(head, (0, 0), 2)

    def add_face(self, scene: Floats, pose: Floats, rng: np.random.Generator, *, whole: bool) -> PaintedFaces:
        """Paint a face at the 5x2 `pose`: its `whole` photo, or the head alone."""
        source = list(SOURCE_PROBABILITIES)[
            rng.choice(len(SOURCE_PROBABILITIES), p=list(SOURCE_PROBABILITIES.values()))
        ]
        image, faces, covered = self._photos[source][rng.integers(len(self._photos[source]))]
        if rng.random() < 0.5:
            image, faces = image[:, ::-1].copy(), faces[:, MIRRORED_ORDER] * (-1, 1) + (image.shape[1] - 1, 0)
        faces = faces.astype(np.float32)
        yaw = 0 if source == "yale" else estimate_yaw(faces[0])
        if len(faces) == 1 and rng.random() < (0.4 if abs(yaw) < 15 else 0.12):
            image, faces[0] = simulate_bent_print(image, faces[0], rng)
        if source != "yale" and rng.random() < 0.15:
            image, faces = _crop_tightly(image, faces[0], rng)
        size = scene.shape[1], scene.shape[0]
        warp, from_crop = estimate_similarity(faces[0], pose), estimate_similarity(CROP_POINTS, pose)
        layer = warp_image(image, warp, size).astype(np.float32)
        if source != "yale":
            layer *= compute_exposure_gain(image)
            if abs(yaw) < 35 and rng.random() < 0.26:
                index = int(rng.integers(len(self._coverings)))
                _add_covering(layer, self._coverings[index], transform_points(faces[0], warp))
                covered = covered if COVERINGS[index % len(COVERINGS)] == "glasses" else 1
            layer *= cv2.warpAffine(
                sample_light(rng, lamp_probability=0.1), from_crop, size, borderMode=cv2.BORDER_REPLICATE
            )
        if whole:
            scene += (_compute_coverage(image, warp, size) if rng.random() < 0.4 else 1) * (layer - scene)
        else:
            exposure, faces = np.float32(np.exp(rng.normal(-0.2, 0.4))), faces[:1]
            scene += cv2.warpAffine(self._head, from_crop, size) * (layer * exposure - scene)
        return PaintedFaces(transform_points(faces, warp), covered, yaw)


@functools.cache
def _load_faceless_images() -> list[Pixels]:
    return [to_grey(read_image(path)) for path in list_faceless_paths()]


def draw_background(rng: np.random.Generator, side: int) -> Floats:
    """A square without a face: part of a photo of things, a patchwork of two, drawn shapes, or a plain wall."""
    kind = rng.random()
    if kind < 0.55:
        image = _load_faceless_images()[rng.integers(len(_load_faceless_images()))]
        image = 255 - image if rng.random() < 0.25 else image
        centre = complex(*(rng.uniform(0.25, 0.75, 2) * image.shape[::-1]))
        tilt = rng.uniform(-np.pi, np.pi) if rng.random() < 0.6 else rng.normal(0, 0.2)
        seen = build_landmarks(centre, min(image.shape) * np.exp(rng.uniform(-1.8, 0.3)), tilt)
        warp = estimate_similarity(seen, build_landmarks(side * (0.5 + 0.5j), side, 0))
        return warp_image(image, warp, (side, side))[:, :: rng.choice((1, -1))].astype(np.float32)
    if kind < 0.72:  # Symmetric patterns cause many false positives.
        first = draw_background(rng, side)
        second = first[:, ::-1] if rng.random() < 0.5 else draw_background(rng, side)
        share = (
            np.clip(sample_smooth_field(rng, 4, side) * 3, -1, 1)
            if rng.random() < 0.5
            else np.arange(side) * 2 // side * 2 - 1
        )
        return np.asarray(first + (second - first) * (share + 1) / 2, np.float32)
    scene = rng.uniform(10, 245) + sample_smooth_field(rng, int(rng.integers(2, 24)), side) * rng.exponential(12)
    for _ in range(rng.integers(0, 14) if kind < 0.9 else 0):
        corner, extent = rng.integers(0, side, 2).tolist(), rng.integers(1, side // 3, 2).tolist()
        if rng.random() < 0.5:
            cv2.ellipse(scene, corner, extent, rng.uniform(0, 180), 0, 360, (rng.uniform(0, 255),), -1)
        else:
            cv2.rectangle(scene, (*corner, *extent), (rng.uniform(0, 255),), -1)
    return np.asarray(scene.clip(0, 255), np.float32)


def _add_covering(layer: Floats, covering: Floats, points: Floats) -> None:
    """Put a 160x160x2 covering, grey and opacity, on the face at `points`."""
    warp = cv2.getAffineTransform(*(np.vstack([face[:2], face[3:].mean(axis=0)]) for face in (CROP_POINTS, points)))
    sharp = cv2.warpAffine(covering, 2 * warp + ((0, 0, 0.5), (0, 0, 0.5)), (2 * layer.shape[1], 2 * len(layer)))
    paint, opacity = cv2.split(cv2.resize(sharp, layer.shape[::-1], interpolation=cv2.INTER_AREA))
    layer += paint - opacity * layer


def _compute_coverage(image: Pixels, warp: Warp, size: tuple[int, int]) -> Floats:
    return np.asarray(cv2.warpAffine(np.ones(image.shape, np.float32), warp, size), np.float32)


def _crop_tightly(image: Pixels, points: Floats, rng: np.random.Generator) -> tuple[Pixels, Floats]:
    """The photo cut down until the face fills it, at most as tightly as Yale B's."""
    top, bottom, left, right = np.array(YALE_MARGINS) * rng.uniform(0.3, 1.05)
    corners = np.array([(left, top), (CROP_SIZE - right, CROP_SIZE - bottom)], np.float32)
    corners = transform_points(corners, invert_warp(estimate_similarity(points, CROP_POINTS)))
    start = np.minimum(corners[0], points.min(axis=0) - 2).clip(0).astype(int)
    end = np.maximum(corners[1], points.max(axis=0) + 4).astype(int)
    return image[start[1] : end[1], start[0] : end[0]], (points - start).astype(np.float32)[None]
