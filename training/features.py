"""Cached crops and features of the shots that profiles are fitted to and checked on."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from service.engine import EngineConfig, Extractor, Floats, Pixels
from service.engine.embedding.extractor import compute_thumbnail
from service.engine.network import SHIPPED_DIRECTORY
from service.engine.scoring import Features, Scorer
from service.fitting import LabeledFeatures, ScoredTrials, draw_enrollments, score_trials
from training.cache import compute_fingerprint, load_or_compute
from training.data import Part
from training.shots import (
    CAMERAS,
    Shot,
    list_background_shots,
    list_demographic_groups,
    list_real_cameras,
    list_simulated_sites,
)

DEGRADED_SITES = ("masks", "sunglasses", "harsh light")

Subset = Part | Literal["degraded"]
"""A part's shots, or the calibration part's people at the DEGRADED_SITES."""

_ENGINE_DIRECTORY = SHIPPED_DIRECTORY.parent


@functools.cache
def list_subset_shots(subset: Subset) -> list[Shot]:
    if subset == "training":
        return list_background_shots()
    if subset == "degraded":
        sets = [site for kind in DEGRADED_SITES for site in list_simulated_sites("calibration", kind)]
    else:
        sets = [*list_demographic_groups(subset).values(), *list_real_cameras(subset).values()]
    if subset == "development":
        sets += [site for kind in CAMERAS for site in list_simulated_sites(subset, kind)]
    return [shot for shots in sets for shot in shots]


@functools.cache
def _compute_crops_key(subset: Subset) -> str:
    """Return a key that changes with the shots, the simulated cameras and the detection networks."""
    simulation = [Path(__file__).with_name(f"{name}.py") for name in ("shots", "conditions", "coverings")]
    networks = [SHIPPED_DIRECTORY / f"{name}.onnx" for name in ("detector", "refiner")]
    return compute_fingerprint([list_subset_shots(subset), *simulation, *networks])


def load_crops(subset: Subset) -> Pixels:
    """Return a crop for each shot of `subset`, black where the service would refuse the photo."""
    count, key = len(list_subset_shots(subset)), [_compute_crops_key(subset)]
    return load_or_compute(f"crops-{subset}", count, functools.partial(_render_crops, subset), key)


def _render_crops(subset: Subset, span: range) -> Pixels:
    return np.array([shot.render_crop() for shot in list_subset_shots(subset)[span.start : span.stop]])


def _load_vectors(config: EngineConfig, names: Sequence[str], subset: Subset) -> list[Floats]:
    """Return the vectors of `subset` in the streams of `config`, which have those `names`."""
    code = sorted(_ENGINE_DIRECTORY.glob("normalization/*.py"))
    count, key = len(list_subset_shots(subset)), [_compute_crops_key(subset), *code]
    return [
        load_or_compute(
            f"vectors-{subset}", count, functools.partial(_embed_crops, config, index, subset), [name, *key]
        )
        for index, name in enumerate(names)
    ]


def _embed_crops(config: EngineConfig, index: int, subset: Subset, span: range) -> Floats:
    streams, crops = Extractor(config).streams, load_crops(subset)
    earlier = _load_vectors(config, [stream.name for stream in streams[:index]], subset)
    vectors = [streams[index].embed(crops[row], [vectors[row] for vectors in earlier]) for row in span]
    return np.array(vectors, np.float16)


class SubsetFeatures:
    """The features of a subset's shots in an engine's streams."""

    def __init__(self, config: EngineConfig, extractor: Extractor, subset: Subset) -> None:
        crops, shots = load_crops(subset), list_subset_shots(subset)
        self._rows = {shot: row for row, shot in enumerate(shots) if crops[row, ::16].any()}
        self._labels = np.unique([shot.person for shot in shots], return_inverse=True)[1]
        self._thumbnails = np.array([compute_thumbnail(crop) for crop in crops])
        self._vectors = _load_vectors(config, [stream.name for stream in extractor.streams], subset)

    def filter_usable(self, shots: Sequence[Shot]) -> list[Shot]:
        return [shot for shot in shots if shot in self._rows]

    def select_features(self, shots: Sequence[Shot]) -> LabeledFeatures:
        """Return the features of those `shots` in which a face was found."""
        rows = [self._rows[shot] for shot in self.filter_usable(shots)]
        vectors = tuple(vectors[rows].astype(np.float32) for vectors in self._vectors)
        return LabeledFeatures(Features(vectors, self._thumbnails[rows]), self._labels[rows])

    def score_shots(self, scorer: Scorer, shots: Sequence[Shot], rounds: int = 1) -> ScoredTrials:
        """Return the trials among `shots`, with `rounds` of enrollments for each person."""
        photos = self.select_features(shots)
        return score_trials(scorer, photos, draw_enrollments(photos, np.random.default_rng(0), rounds))

    def score_sites(self, scorer: Scorer, part: Part, kind: str) -> ScoredTrials:
        """Return the trials within each simulated site of `part` that has the camera `kind`."""
        return ScoredTrials.concatenate([self.score_shots(scorer, site) for site in list_simulated_sites(part, kind)])
