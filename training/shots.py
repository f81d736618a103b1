"""The photos that profiles are fitted to and checked on: real ones, and the same faces at simulated cameras."""

import functools
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from service.engine import EngineConfig, FacePipeline, Floats, Pixels, UnusableImageError
from service.engine.alignment import CROP_SIZE, to_bgr, to_grey
from training.conditions import build_similarity, compute_exposure_gain, sample_light, simulate_camera
from training.coverings import Covering, apply_covering, draw_covering
from training.data import Part, list_samples
from training.paths import SHARED_DIRECTORY

YALE_EYES = (0.202, 0.245, 0.780, 0.245)


class Camera(NamedTuple):
    """A kind of simulated site."""

    lamp_probability: float = 0
    """Of one bare lamp as the only light."""
    fault_probability: float = 0.2
    """Of each of the camera's faults."""
    covering: Covering | None = None
    """What everyone there wears."""


CAMERAS = {
    "ordinary camera": Camera(),
    "poor camera": Camera(fault_probability=0.85),
    "harsh light": Camera(lamp_probability=1),
    "masks": Camera(covering="mask"),
    "sunglasses": Camera(covering="sunglasses"),
    "clear glasses": Camera(covering="glasses"),
}
SITE_SIZE = 50
"""People of one race and gender at a simulated site."""
SINGLE_PHOTO_COUNT, RELIT_PHOTO_COUNT = 2500, 500
"""FairFace people in the background model: with one photo, and with one photo in three lights."""


@dataclass(frozen=True)
class Shot:
    """A photo, as it is or as a simulated camera takes it."""

    path: Path
    person: str
    aligned: bool = False
    mirrored: bool = False
    camera: Camera | None = None
    seed: int = 0
    """Shots with the same camera and seed share their light, their covering and their camera's faults."""

    def render_crop(self) -> Pixels:
        """Return the crop that the service would score, or a black one if it would refuse the photo."""
        try:
            face = to_bgr(_load_pipeline(self.aligned).detect_face(self.path.read_bytes()).crop)
        except UnusableImageError:
            return np.zeros((CROP_SIZE, CROP_SIZE, 3), np.uint8)
        face = np.ascontiguousarray(face[:, ::-1]) if self.mirrored else face
        return _simulate_site(face, self.camera, self.seed) if self.camera else face


@functools.cache
def _load_pipeline(aligned: bool) -> FacePipeline:
    return FacePipeline(EngineConfig(eyes=YALE_EYES if aligned else None))


def _simulate_site(face: Pixels, camera: Camera, seed: int) -> Pixels:
    shot = int(face.sum())
    site_rng, shot_rng = np.random.default_rng(seed), np.random.default_rng([shot, seed])
    if camera.covering:
        face = apply_covering(face, _jitter_image(draw_covering(camera.covering, site_rng), shot_rng, 1.5))
    tint = np.exp(site_rng.normal(0, 0.12, 3)).astype(np.float32)
    # Without the jitter, the features of the person on whom a lamp was measured would appear on every face.
    light = np.asarray(cv2.blur(sample_light(site_rng, camera.lamp_probability), (5, 5)), np.float32)
    light, gains = _jitter_image(light, shot_rng, 3.5), compute_exposure_gain(to_grey(face)) * tint
    scene = np.asarray(cv2.multiply(face, cv2.merge([light * gain for gain in gains]), dtype=cv2.CV_32F), np.float32)
    return simulate_camera(_jitter_image(scene, shot_rng, 0.7), site_rng, camera.fault_probability, shot=shot)


def _jitter_image(image: Floats, rng: np.random.Generator, pixels: float) -> Floats:
    """Return `image` under a random similarity transform that moves its points by about that many `pixels`."""
    warp = build_similarity((80, 96), rng.normal(0, pixels), 1 + rng.normal(0, pixels / 60), rng.normal(0, pixels, 2))
    return np.asarray(cv2.warpAffine(image, warp, (CROP_SIZE,) * 2, borderMode=cv2.BORDER_REPLICATE), np.float32)


def _list_shots(part: Part, source: str) -> list[Shot]:
    samples = [sample for sample in list_samples() if (sample.part, sample.source) == (part, source)]
    return [Shot(sample.path, sample.person, aligned=source == "yale") for sample in samples]


def select_one_per_person(shots: list[Shot]) -> list[Shot]:
    return list({shot.person: shot for shot in shots}.values())


def list_background_shots() -> list[Shot]:
    """Return the background model's photos, from the training part. FairFace balances races and genders."""
    singles, yale = select_one_per_person(_list_shots("training", "fairface")), _list_shots("training", "yale")
    singles = [singles[row] for row in np.random.default_rng(0).permutation(len(singles))]
    lights = CAMERAS["ordinary camera"], CAMERAS["harsh light"], CAMERAS["harsh light"]
    relit = [replace(shot, camera=camera) for shot in singles[-RELIT_PHOTO_COUNT:] for camera in lights]
    return [
        *singles[:SINGLE_PHOTO_COUNT],
        *(replace(shot, seed=seed) for seed, shot in enumerate(relit)),
        *yale,
        *(replace(shot, person=f"{shot.person} mirrored", mirrored=True) for shot in yale),
    ]


def list_demographic_groups(part: Part) -> dict[str, list[Shot]]:
    """Return FairFace's photos in `part`, by its race and gender labels."""
    groups = defaultdict(list)
    for sample in list_samples():
        if sample.group and sample.part == part:
            groups[sample.group].append(Shot(sample.path, sample.person))
    return dict(sorted(groups.items()))


def list_real_cameras(part: Part) -> dict[str, list[Shot]]:
    """Return the sets in `part` with several photos a person. `orl` and `pointing` are too small to split."""
    shots_by_person = defaultdict(list)
    for shot in _list_shots(part, "lfw"):
        shots_by_person[shot.person].append(shot)
    return {
        "lfw": [shot for shots in shots_by_person.values() if len(shots) > 1 for shot in shots],
        "yale-b": _list_shots(part, "yale"),
        "orl": _list_directory("orl", "*.png"),
        "pointing": _list_directory("pointing", "*tilt?[01]?_pan?[013]?.jpg"),
    }


def _list_directory(name: str, pattern: str) -> list[Shot]:
    paths = sorted((SHARED_DIRECTORY / "faces" / name).glob(f"*/{pattern}"))
    return [Shot(path, name + path.parent.name) for path in paths]


def list_simulated_sites(part: Part, kind: str) -> list[list[Shot]]:
    """Return a site with the camera `kind` for each race and gender in `part`."""
    first_seed = 100 * list(CAMERAS).index(kind)
    return [
        [replace(shot, camera=CAMERAS[kind], seed=seed) for shot in select_one_per_person(shots)[:SITE_SIZE]]
        for seed, shots in enumerate(list_demographic_groups(part).values(), first_seed)
    ]
