"""Simulated lights and cameras. The same seed gives the same condition, whatever the face."""

import functools

import cv2
import numpy as np
from numpy.typing import NDArray

from service.engine.alignment import CROP_SIZE, Warp, align_face
from service.engine.results import Floats, Pixels
from training.data import YALE_POINTS, is_frontal_light, list_samples, read_image

YALE_MARGINS = (52, 15, 40, 39)
"""The top, bottom, left and right margins of a crop that a Yale B photo does not reach."""


@functools.cache
def _measure_lamps() -> Floats:
    """Nx160x160: the log of each Yale B training photo over its person's frontally lit face, so real shading."""
    lamps = []
    yale = [sample for sample in list_samples() if sample.source == "yale" and sample.part == "training"]
    for person in sorted({sample.person for sample in yale}):
        own = [sample for sample in yale if sample.person == person]
        faces = np.array(
            [align_face(read_image(sample.path, cv2.IMREAD_GRAYSCALE), YALE_POINTS[:2]) for sample in own], "f"
        )
        frontal = faces[[is_frontal_light(sample) for sample in own]].mean(axis=0)
        lamps += [np.log(_blur_image(face + 0.5, 0.9) / _blur_image(frontal + 0.5, 0.9)) for face in faces]
    return np.array(lamps, np.float32)


@functools.cache
def _generate_noise() -> Floats:
    return np.random.default_rng(0).standard_normal((1024, 1024), np.float32)


def _blur_image(values: NDArray[np.floating], sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(values, (0, 0), sigma), np.float32)


def sample_smooth_field(rng: np.random.Generator, cells: int, size: int) -> Floats:
    """Size x size values of about unit spread that change over `cells` steps each way."""
    coarse = rng.standard_normal((cells, cells), np.float32)
    return np.asarray(cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC), np.float32)


def compute_exposure_gain(face: Pixels) -> float:
    """The gain that brings a dark face up to an ordinary exposure, so that a simulated shadow leaves some of it."""
    middle = face[len(face) // 3 : -len(face) // 3 : 2, face.shape[1] // 3 : -face.shape[1] // 3 : 2]
    return float(np.clip(120 / (middle.mean() + 1), 1, 3))


def sample_light(rng: np.random.Generator, lamp_probability: float = 0.15) -> Floats:
    """A 160x160 gain for a crop. `lamp_probability` is that of one bare lamp in a dark room."""
    kind = rng.random()
    lamp = _measure_lamps()[rng.integers(len(_measure_lamps())), :, :: rng.choice((1, -1))]
    if kind < lamp_probability:
        return np.asarray(np.exp(lamp * np.float32(rng.uniform(0.85, 1.1))), np.float32)
    if kind < lamp_probability + 0.25:  # A window or lamp to one side of a lit room.
        ambient = np.float32(rng.uniform(0.05, 0.7))
        return np.asarray(ambient + (1 - ambient) * np.exp(lamp), np.float32)
    if kind < lamp_probability + 0.32:  # A cast shadow.
        edge = sample_smooth_field(rng, 3, CROP_SIZE) * np.float32(rng.uniform(3, 25))
        return np.asarray(np.exp((np.clip(edge, -1, 1) - 1) * np.float32(rng.uniform(0.15, 0.7))), np.float32)
    return np.asarray(np.exp(sample_smooth_field(rng, 3, CROP_SIZE) * np.float32(rng.uniform(0, 0.25))), np.float32)


def simulate_camera(
    scene: Floats, rng: np.random.Generator, fault_probability: float = 0.3, zoom: float = 1, shot: int = 0
) -> Pixels:
    """A lit grey or colour scene, 0 to about 255, through a camera.

    `fault_probability` applies to each of the camera's faults, and `zoom` is the faces' size relative to a crop's.
    Each `shot` of one camera has its own noise.
    """
    height, width = scene.shape[:2]
    if rng.random() < fault_probability:
        scene = _simulate_blur(scene, rng, zoom)
    exposure = float(np.exp(rng.normal(0, 0.15)))
    flare = 0.0
    if (fault := rng.random() / fault_probability) < 0.35:  # Against the light: dark and veiled.
        exposure, flare = rng.uniform(0.15, 0.6), rng.uniform(0, 45)
    elif fault < 0.7:  # Blown highlights.
        exposure = rng.uniform(1.2, 1.9)
    noise = rng.uniform(1.5, 6) if rng.random() < fault_probability else rng.uniform(0.3, 1.5)
    room = len(_generate_noise()) - max(height, width)
    top, left = (rng.integers(0, room, 2) + shot * np.array((37, 101))) % room
    noise_image = _generate_noise()[top : top + height, left : left + width]
    noise_image = noise_image if scene.ndim == 2 else np.dstack([noise_image] * 3)
    image = np.asarray(cv2.addWeighted(scene, exposure, noise_image, noise * min(exposure, 1), flare, dtype=cv2.CV_8U))
    curve = 255.49 * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.17))
    image = cv2.LUT(image, curve.astype(np.uint8))
    if rng.random() < fault_probability / 2:
        packed = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 85))])[1]
        image = np.asarray(cv2.imdecode(packed, cv2.IMREAD_UNCHANGED))
    return np.asarray(image, np.uint8)


def _simulate_blur(scene: Floats, rng: np.random.Generator, zoom: float) -> Floats:
    """Defocus, a small face or a moving one."""
    if rng.random() < 0.8:
        return _blur_image(scene, zoom * rng.uniform(0.5, 1.7))
    streak = 2 * round(zoom * rng.integers(1, 4)) + 1
    return np.asarray(cv2.blur(scene, (streak, 1) if rng.random() < 0.7 else (1, streak)), np.float32)


def build_similarity(centre: tuple[float, float], degrees: float, scale: float, shift: NDArray[np.float64]) -> Warp:
    """A warp that turns and scales about `centre`, then shifts."""
    warp = np.asarray(cv2.getRotationMatrix2D(centre, degrees, scale), np.float64)
    warp[:, 2] += shift
    return warp
