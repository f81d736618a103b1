"""Fit the impostor tail, the margin for shared cameras, and the genuine score distribution."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from service.engine.scoring import Calibration, compute_normal_deviate
from service.fitting.trials import ScoredTrials

MIN_ERROR_COUNT = 30
"""A rate counts as measured when this many pairs of people exceed it."""
TAIL_START = 0.1
"""The highest rate to which the tail is fitted."""
CAMERA_FAR = 0.01
"""The FAR at which a camera's impostors are compared with the tail. A few dozen people cannot measure a lower one."""
CONFIDENCE, RESAMPLES = 0.95, 400
PRIOR_PERSON_COUNT = 40
"""The weight of a prior calibration, as a number of people."""


def calibrate(lookalikes: ScoredTrials, cameras: Sequence[ScoredTrials], rng: np.random.Generator) -> Calibration:
    """Fit the tail to `lookalikes`, and the margin to the worst of `cameras`. Neither may have trained the scorer."""
    impostor = lookalikes.impostor
    pair_count = (
        len(np.unique(impostor.claimed_labels * (impostor.actual_labels.max() + 1) + impostor.actual_labels)) / 2
    )
    measured_far = min(MIN_ERROR_COUNT / pair_count, CAMERA_FAR)
    fars = np.geomspace(measured_far, TAIL_START, 8)
    std, mean = np.polyfit([*map(compute_normal_deviate, fars)], np.quantile(impostor.scores, 1 - fars), 1).tolist()
    calibration = Calibration(mean, std, 0, len(impostor.scores), measured_far, *_fit_genuine(cameras))
    margin = max(_bootstrap_threshold(camera, rng) for camera in cameras) - calibration.compute_threshold(CAMERA_FAR)
    return replace(calibration, camera_margin=max(margin, 0))


def adapt_calibration(prior: Calibration, site: ScoredTrials, rng: np.random.Generator) -> Calibration:
    """Return `prior` moved toward `site` by its number of people. The tail is kept, and a margin rises in full."""
    person_count = len(np.unique(site.actual_labels))
    weight = person_count / (person_count + PRIOR_PERSON_COUNT)
    change = _bootstrap_threshold(site, rng) - prior.compute_threshold(CAMERA_FAR)
    margin = max(prior.camera_margin + max(change, weight * change), 0)
    prior_values = np.array([prior.genuine_mean, prior.genuine_deficit, prior.genuine_std])
    mean, deficit, std = (prior_values + weight * (_fit_genuine([site]) - prior_values)).tolist()
    return replace(prior, camera_margin=margin, genuine_mean=mean, genuine_deficit=deficit, genuine_std=std)


def _bootstrap_threshold(camera: ScoredTrials, rng: np.random.Generator) -> float:
    """Return an upper bound on the threshold at CAMERA_FAR. A person's trials correlate, so people are resampled."""
    impostor = camera.impostor
    people, (claimed_labels, actual_labels) = np.unique(
        [impostor.claimed_labels, impostor.actual_labels], return_inverse=True
    )
    trials = np.histogram2d(claimed_labels, actual_labels, np.arange(len(people) + 1))[0]
    top = np.argsort(-impostor.scores)[: int(20 * CAMERA_FAR * len(claimed_labels)) + 1]
    thresholds = []
    for draws in rng.multinomial(len(people), np.full(len(people), 1 / len(people)), RESAMPLES):
        passed = np.cumsum(draws[claimed_labels[top]] * draws[actual_labels[top]])
        thresholds.append(impostor.scores[top[passed[:-1].searchsorted(CAMERA_FAR * draws @ trials @ draws)]])
    return float(np.quantile(thresholds, CONFIDENCE))


def _fit_genuine(cameras: Sequence[ScoredTrials]) -> tuple[float, float, float]:
    """Return the genuine mean, deficit and standard deviation: the average of each camera's least-squares line."""
    trials = [(camera.genuine.scores, 1 - 1 / camera.genuine.photo_counts) for camera in cameras]
    # Where everyone enrolled one photo the gain is unknown, and least squares leaves it at 0.
    lines = [np.linalg.lstsq(np.vander(weight, 2), scores, rcond=0.01)[0] for scores, weight in trials]
    gain, single = np.mean(lines, axis=0).tolist()
    variance = np.mean([np.mean((scores - single - gain * weight) ** 2) for scores, weight in trials])
    return single + gain, gain, float(np.sqrt(variance))
