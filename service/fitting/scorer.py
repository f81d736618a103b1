"""Fit the scorer to labeled features."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from service.engine import Floats, Stream
from service.engine.scoring import Background, Calibration, Scorer, power_normalize
from service.fitting.trials import LabeledFeatures, Labels

EARLY_ACCEPT_MARGIN = 1.0
"""An early stage's score minus this margin is a lower bound on the final score, which makes early accepts exact.

Impostors that far above a threshold are rare, and most would pass the last stage too. Calibration includes them.
"""
NUISANCE_AXES, IMAGE_AXES = 32, 16
"""Axes kept of an image stream's two covariances. More gained little on held-out Yale B subjects."""
IMAGE_POWER = 0.5
SAMPLE_SIZE = 500
"""Photos whose pairs measure a variance or a correlation."""
PRIOR_PERSON_COUNT = 20
"""The weight of a prior scorer's mean, as a number of people."""


def fit_scorer(streams: Sequence[Stream], photos: LabeledFeatures, rng: np.random.Generator) -> Scorer:
    """Return a scorer for `streams`, with its background models and correlations fitted to `photos`."""
    sample = rng.permutation(len(photos.labels))[:SAMPLE_SIZE]
    is_impostor_pair = photos.labels[sample, None] != photos.labels[sample]
    backgrounds, impostor_cosines, main_index = [], [], sum(stream.is_early for stream in streams)
    for stream, vectors in zip(streams, photos.features.vectors, strict=True):
        background = _fit_transform(vectors, photos.labels, rng, is_image=stream.is_image)
        directions = background.compute_directions(vectors)
        axes, stds = _compute_principal_axes(directions, IMAGE_AXES if stream.is_image else vectors.shape[1], rng)
        cosines, explained = (
            (rows @ rows.T)[is_impostor_pair] for rows in (directions[sample], directions[sample] @ axes.T)
        )
        residual_variance = float(np.mean(np.square(cosines - explained)))
        backgrounds.append(replace(background, axes=axes * stds[:, None], residual_variance=residual_variance))
        impostor_cosines.append(cosines)
    deviations, degrees_of_freedom = _compute_deviations(
        backgrounds[main_index].compute_directions(photos.features.vectors[main_index]), photos.labels
    )
    correlation = np.atleast_2d(np.corrcoef(impostor_cosines[main_index:])).astype(np.float32)
    genuine_cosine = float(1 - np.square(deviations).sum() / degrees_of_freedom)
    gains, offsets = np.ones(len(streams), np.float32), np.zeros(len(streams), np.float32)
    offsets[:-1] = -EARLY_ACCEPT_MARGIN
    return Scorer(tuple(backgrounds), main_index, correlation, gains, offsets, genuine_cosine)


def align_stages(scorer: Scorer, calibrate_scorer: Callable[[Scorer], Calibration]) -> Scorer:
    """Return `scorer` with each early stage's scores mapped to the last stage's at equal FAR, less the margin."""
    is_stage = np.eye(len(scorer.stage_gains), dtype=bool)
    alone = (replace(scorer, stage_offsets=np.where(row, 0, -np.inf).astype(np.float32)) for row in is_stage)
    calibrations = [calibrate_scorer(stage_scorer) for stage_scorer in alone]
    medians, stds = np.array([(c.compute_threshold(0.5), c.impostor_std) for c in calibrations], np.float32).T
    gains = stds[-1] / stds
    return replace(scorer, stage_gains=gains, stage_offsets=scorer.stage_offsets + medians[-1] - gains * medians)


def adapt_scorer(prior: Scorer, site: LabeledFeatures) -> Scorer:
    """Return `prior` with each mean moved toward that of `site` by its number of people, discounting shared traits."""
    backgrounds, count = [], len(np.unique(site.labels))
    for background, vectors in zip(prior.backgrounds, site.features.vectors, strict=True):
        shift = _compute_balanced_mean(power_normalize(vectors, background.power), site.labels) - background.mean
        backgrounds.append(replace(background, mean=background.mean + shift * (count / (count + PRIOR_PERSON_COUNT))))
    return replace(prior, backgrounds=tuple(backgrounds))


def _fit_transform(vectors: Floats, labels: Labels, rng: np.random.Generator, *, is_image: bool) -> Background:
    """Return a background without its covariance. Only an image stream needs illumination projected out."""
    power = IMAGE_POWER if is_image else 1
    vectors, nuisance, scale = power_normalize(vectors, power), vectors[:0], np.ones_like(vectors[0])
    if is_image:
        deviations, degrees_of_freedom = _compute_deviations(vectors, labels)
        nuisance, _ = _compute_principal_axes(deviations, min(NUISANCE_AXES, degrees_of_freedom // 4), rng)
        variance = np.square(deviations - deviations @ nuisance.T @ nuisance).mean(axis=0)
        scale = 1 / np.sqrt(variance / variance.mean() + 0.1)
    return Background(
        power, _compute_balanced_mean(vectors, labels), nuisance, scale, axes=vectors[:0], residual_variance=0
    )


def _compute_principal_axes(rows: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Up to `count` leading axes about the origin, and the standard deviation along each.

    A randomized SVD (Halko, Martinsson and Tropp 2011): an exact one of 10,000 pixels takes minutes.
    """
    count = min(count, len(rows) // 4)
    sketch = rng.standard_normal((rows.shape[1], 2 * count), np.float32)
    for _ in range(3):
        sketch = np.linalg.qr(rows.T @ (rows @ sketch))[0]
    _, stds, rotation = np.linalg.svd(rows @ sketch, full_matrices=False)
    return rotation[:count] @ sketch.T, stds[:count] / len(rows) ** 0.5


def _compute_balanced_mean(vectors: Floats, labels: Labels) -> Floats:
    """Return the mean of `vectors` in which each of `labels` has equal weight."""
    _, indices, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return np.asarray((1 / counts[indices] / len(counts)).astype(np.float32) @ vectors)


def _compute_deviations(vectors: Floats, labels: Labels) -> tuple[Floats, int]:
    """Return the within-person deviations of people with several rows, and their degrees of freedom."""
    indices, counts = np.unique(labels, return_counts=True)
    groups = [vectors[labels == label] for label in indices[counts > 1]]
    return np.concatenate([group - group.mean(axis=0) for group in groups]), len(labels) - len(indices)
