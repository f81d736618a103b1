"""Error rates from the scores of genuine and impostor trials.

Score arrays are 1-D and non-empty. A trial is accepted if its score is at least the threshold. A rejected photo scores
minus infinity, which no threshold accepts.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Scores = NDArray[np.float64]

BOOTSTRAP_SAMPLE_COUNT = 1000


@dataclass(frozen=True)
class Rate:
    """A measured error rate and its 95% interval."""

    value: float
    low: float
    high: float
    errors: int
    trials: int


def compute_eer(genuine: Scores, impostor: Scores) -> float:
    """Return the equal error rate: the minimum over thresholds of max(FAR, FRR)."""
    return float(np.maximum(*_compute_det_points(genuine, impostor)).min())


def compute_overlap(genuine: Scores, impostor: Scores) -> float:
    """Return the minimum of FAR + FRR, in [0, 1]: the area shared by two densities that cross once."""
    return float(np.add(*_compute_det_points(genuine, impostor)).min())


def compute_mean_distance(genuine: Scores, impostor: Scores) -> float:
    """Return the mean `genuine` score minus the mean `impostor` score."""
    return float(genuine.mean() - impostor.mean())


def compute_frr_at_far(genuine: Scores, impostor: Scores, fars: ArrayLike) -> NDArray[np.float64]:
    """For each of `fars`, return the minimum FRR over the thresholds whose measured FAR does not exceed it."""
    far, frr = _compute_det_points(genuine, impostor)
    return frr[np.searchsorted(-far, -np.asarray(fars))]


def compute_cllr(genuine: Scores, impostor: Scores) -> float:
    """Return the cost, in bits, of scores that are natural-log likelihood ratios: 0 is perfect, 1 uninformative."""
    return float((np.logaddexp(0, -genuine).mean() + np.logaddexp(0, impostor).mean()) / np.log(4))


def estimate_error_rate(errors: NDArray[np.bool_], claimed: ArrayLike, actual: ArrayLike) -> Rate:
    """Return the fraction of trials that are `errors`, given each trial's `claimed` and `actual` identity labels."""
    return estimate_error_rates([errors], claimed, actual)[0]


def estimate_error_rates(outcomes: Sequence[NDArray[np.bool_]], claimed: ArrayLike, actual: ArrayLike) -> list[Rate]:
    """Return `estimate_error_rate` for each of several `outcomes` of the same trials, sharing one bootstrap.

    One person's errors are correlated, so the bootstrap resamples people and weights each trial by how often its
    people were drawn. With no errors, the interval's upper bound is 3 / trials (the rule of three).
    """
    people, codes = np.unique(np.stack([np.asarray(claimed), np.asarray(actual)]), return_inverse=True)
    pairs, pair_of_trial = np.unique(np.ravel_multi_index(tuple(codes), (len(people),) * 2), return_inverse=True)
    first, second = np.divmod(pairs, len(people))
    totals = np.stack([np.bincount(pair_of_trial), *(np.bincount(pair_of_trial, errors) for errors in outcomes)])
    draws = np.random.default_rng(0).multinomial(
        len(people), np.full(len(people), 1 / len(people)), BOOTSTRAP_SAMPLE_COUNT
    )
    drawn, resampled = np.ascontiguousarray(draws.T, np.float32), np.zeros((len(totals), BOOTSTRAP_SAMPLE_COUNT))
    for claims in np.split(np.arange(len(pairs)), np.flatnonzero(np.diff(first)) + 1):
        person, others = first[claims[0]], drawn[second[claims]]
        others[second[claims] == person] = 1
        resampled += drawn[person] * (totals[:, claims].astype(np.float32) @ others)
    resampled, trials = resampled[:, resampled[0] > 0], len(pair_of_trial)
    intervals = np.quantile(resampled[1:] / resampled[0], (0.025, 0.975), axis=1).T.tolist()
    return [
        Rate(count / trials, low, high if count else min(1.0, 3 / trials), count, trials)
        for count, (low, high) in zip((int(errors.sum()) for errors in outcomes), intervals, strict=True)
    ]


def _compute_det_points(genuine: Scores, impostor: Scores) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return FAR (descending) and FRR (ascending) with each genuine score, then infinity, as the threshold."""
    genuine, impostor = np.sort(genuine), np.sort(impostor)
    thresholds = np.append(genuine[genuine > -np.inf], np.inf)
    accepted = len(impostor) - np.searchsorted(impostor, thresholds)
    return accepted / len(impostor), np.searchsorted(genuine, thresholds) / len(genuine)
