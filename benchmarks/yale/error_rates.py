"""The equal error rates of Tao and Veldhuis's Figure 9."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.yale.images import EYES, YaleImage
from service.engine import (
    Embeddings,
    Engine,
    EngineConfig,
    FacePipeline,
    UnusableImageError,
    get_profile_path,
    load_engine,
    write_profile,
)
from service.evaluation.metrics import compute_eer
from service.evaluation.tables import ABSENT, Table
from service.fitting import fit_site_profile
from service.parallel import map_in_processes

FIGURE_9B = {"norm1": 44.98, "hf-norm1": 41.80, "lbp256": 1.99, "lbp9": 1.52, "hf-lbp256": 4.88, "hf-lbp9": 5.32}
FIGURE_9A = {"norm1": 42.60, "hf-norm1": 33.42, "lbp256": 16.88, "lbp9": 7.31, "hf-lbp256": 4.16, "hf-lbp9": 2.53}
OTHERS = ("fourier-real", "weber-face", "tan-triggs", "gradientfaces", "blend")
SEEDS = 5

TARGET_FAR = 0.001
FRONTAL = 10
"""Degrees from the camera, each way, of the seven lights that count as frontal."""
SIDE = 30
"""The azimuth that parts the left, middle and right sessions: 20, 24 and 20 lights."""

Mask = NDArray[np.bool_]
"""A mask over the images."""


class Split(NamedTuple):
    """One enrollment and its trials."""

    enrolled: Mask
    genuine: Mask
    impostor: Mask


@dataclass(frozen=True)
class Experiment:
    images: Sequence[YaleImage]
    training: Sequence[YaleImage]
    rounds: dict[str, list[list[Split]]]
    """By protocol. The trials of a round are pooled into one EER, and the rounds' EERs are averaged."""


def build_tables(images: Sequence[YaleImage], training: Sequence[YaleImage], model_dir: Path) -> list[Table]:
    azimuth, elevation = np.array([image.light for image in images]).T
    people = np.array([image.person for image in images])
    rounds = {
        "random": [list(split_randomly(people, seed)) for seed in range(SEEDS)],
        "frontal": [list(split_by_lighting(people, [np.maximum(abs(azimuth), abs(elevation)) <= FRONTAL]))],
        "sessions": [list(split_by_lighting(people, [azimuth < -SIDE, abs(azimuth) <= SIDE, azimuth > SIDE]))],
    }
    configs = {name: EngineConfig("classic", name, eyes=EYES) for name in (*FIGURE_9B, *OTHERS)}
    configs |= {
        "builtin": EngineConfig("builtin", eyes=EYES),
        "full": EngineConfig("full", model_dir=model_dir, eyes=EYES),
    }
    measured = map_in_processes(
        _measure_eers, configs.values(), setup=partial(Experiment, images, training, rounds), label="Figure 9"
    )
    eers = {name: result for name, (_, result) in zip(configs, measured, strict=True)}

    def build_table(title: str, published: dict[str, float], columns: dict[str, str]) -> Table:
        rows = [
            [
                f"`{name}`" if get_profile_path(configs[name]).exists() else f"`{name}`, fitted",
                f"{published[name]:.2f}" if name in published else ABSENT,
                *(f"{100 * result[protocol]:.2f}" for protocol in columns),
            ]
            for name, result in eers.items()
        ]
        return Table(title, ["Method", "Paper", *columns.values()], rows)

    return [
        build_table("Figure 9b: EER in percent", FIGURE_9B, {"random": "Ours"}),
        build_table("Figure 9a: EER in percent", FIGURE_9A, {"sessions": "Three sessions", "frontal": "Frontal light"}),
    ]


def split_randomly(people: NDArray[np.str_], seed: int) -> Iterator[Split]:
    """Figure 9b: 80% of a person's photos are enrolled. The rest are probes, with all of everyone else's."""
    random = np.random.default_rng(seed)
    for person in np.unique(people):
        own = people == person
        enrolled = np.isin(np.arange(len(own)), random.permutation(np.flatnonzero(own))[: round(0.8 * own.sum())])
        yield Split(enrolled, own & ~enrolled, ~own)


def split_by_lighting(people: NDArray[np.str_], sessions: list[Mask]) -> Iterator[Split]:
    """Figure 9a: genuine probes have other lights than they enrolled in, and impostors the same."""
    for person in np.unique(people):
        own = people == person
        for lights in sessions:
            yield Split(own & lights, own & ~lights, ~own & lights)


def _measure_eers(experiment: Experiment, config: EngineConfig) -> dict[str, float]:
    """For each protocol, the EER with each user's own threshold, as the service decides."""
    engine = _load_or_fit_engine(config, experiment.training)
    embeddings = {}
    for index, image in enumerate(experiment.images):
        with suppress(UnusableImageError):
            [embeddings[index]] = engine.embed([engine.detect_face(image.path.read_bytes()).crop])
    usable = np.isin(np.arange(len(experiment.images)), list(embeddings))

    def select_embeddings(mask: Mask) -> list[Embeddings]:
        return [embeddings[index] for index in np.flatnonzero(mask & usable).tolist()]

    def compute_pooled_eer(splits: list[Split]) -> float:
        genuine, impostor = [], []
        for split in splits:
            template = engine.build_template(select_embeddings(split.enrolled))
            probes = split.genuine | split.impostor
            scores = np.full(len(usable), -np.inf)
            scores[probes & usable] = engine.score_probes(template, select_embeddings(probes))
            margins = scores - engine.compute_threshold(template, TARGET_FAR).value
            genuine.append(margins[split.genuine])
            impostor.append(margins[split.impostor & usable])
        return compute_eer(np.hstack(genuine), np.hstack(impostor))

    return {name: float(np.mean([*map(compute_pooled_eer, rounds)])) for name, rounds in experiment.rounds.items()}


def _load_or_fit_engine(config: EngineConfig, training: Sequence[YaleImage]) -> Engine:
    """The engine as it ships or, where the package has no profile for it, with one fitted to `training`."""
    if get_profile_path(config).exists():
        return load_engine(config)
    pipeline, crops, people = FacePipeline(config), [], []
    for image in training:
        with suppress(UnusableImageError):
            crops.append(pipeline.detect_face(image.path.read_bytes()).crop)
            people.append(image.person)
    with TemporaryDirectory() as directory:
        own = replace(config, profile_dir=Path(directory))
        write_profile(own, fit_site_profile(config, crops, people, TARGET_FAR).profile)
        return load_engine(own)
