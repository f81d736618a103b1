"""Fit a profile to an operator's own photos, and evaluate it by cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from service.engine import EngineConfig, Extractor, Pixels, Profile, get_profile_path, read_profile
from service.engine.scoring import Calibration, Features, Scorer
from service.errors import SetupError
from service.evaluation.metrics import compute_cllr
from service.fitting.calibration import adapt_calibration, calibrate
from service.fitting.scorer import adapt_scorer, fit_scorer
from service.fitting.trials import LabeledFeatures, ScoredTrials, draw_enrollments, score_trials
from service.parallel import map_in_processes

MIN_PEOPLE = 10
"""With two or more photos each. Fewer give too few impostor pairs."""
FOLD_COUNT = 3
ENROLLMENT_COUNT = 60
"""People are enrolled repeatedly, from other photos, until there are about this many enrollments of each size."""


@dataclass(frozen=True)
class ErrorRates:
    """A profile's results on held-out people, at the target FAR."""

    far: float
    frr: float
    cllr: float


@dataclass(frozen=True)
class SiteFit:
    profile: Profile
    fitted_rates: ErrorRates
    shipped_rates: ErrorRates | None
    """None if no profile is shipped for the configuration."""
    target_far: float

    @property
    def rejection_reason(self) -> str | None:
        """Why the fitted profile should not be used, or None."""
        if self.shipped_rates is None:
            return None
        if self.fitted_rates.far > max(self.shipped_rates.far, self.target_far):
            return "its false accept rate is above the target"
        if self.shipped_rates.far > max(self.fitted_rates.far, self.target_far):
            return None  # The shipped profile exceeds the target FAR, so its FRR is not comparable.
        if self.fitted_rates.frr > self.shipped_rates.frr:
            return "its false reject rate is higher"
        return "its scores are less well calibrated" if self.fitted_rates.cllr > self.shipped_rates.cllr else None


def fit_site_profile(
    config: EngineConfig, crops: Sequence[Pixels], people: Sequence[str], target_far: float, seed: int = 0
) -> SiteFit:
    """Return a profile for `config` fitted to `crops` of `people`, with its cross-validated rates at `target_far`.

    It is adapted from the shipped profile, if there is one. Raises `SetupError` with fewer than MIN_PEOPLE.
    """
    rng = np.random.default_rng(seed)
    _, labels, counts = np.unique(people, return_inverse=True, return_counts=True)
    if (counts > 1).sum() < MIN_PEOPLE:
        raise SetupError(
            f"Training needs {MIN_PEOPLE} people with two or more usable photos each, and found {(counts > 1).sum()}."
        )
    extractor, shipped = Extractor(config), replace(config, profile_dir=None)
    prior = read_profile(shipped, extractor.name) if get_profile_path(shipped).exists() else None
    extracted = map_in_processes(_extract_features, crops, setup=partial(Extractor, config), label="Embedding")
    photos = LabeledFeatures(Features.concatenate([features for _, features in extracted]), labels)

    fitted_trials, shipped_trials, folds = [], [], _assign_folds(photos, FOLD_COUNT, rng)
    for fold in range(FOLD_COUNT):
        held_out, fitted = photos[folds == fold], _fit_profile(extractor, photos[folds != fold], prior, rng)
        enrollments = _draw_site_enrollments(held_out, rng)
        fitted_trials.append((fitted.calibration, score_trials(fitted.scorer, held_out, enrollments)))
        if prior:
            shipped_trials.append((prior.calibration, score_trials(prior.scorer, held_out, enrollments)))
    profile = _fit_profile(extractor, photos, prior, rng)
    return SiteFit(
        profile,
        _measure_error_rates(fitted_trials, target_far),
        _measure_error_rates(shipped_trials, target_far) if shipped_trials else None,
        target_far,
    )


def _extract_features(extractor: Extractor, crop: Pixels) -> Features:
    return extractor.extract([crop])


def _fit_profile(
    extractor: Extractor, photos: LabeledFeatures, prior: Profile | None, rng: np.random.Generator
) -> Profile:
    """Fit the scorer to all `photos`. For calibration, each fold in turn fits one that is tested on the others.

    A single split could miss the few close pairs that determine the FAR.
    """

    def build_scorer(subset: LabeledFeatures) -> Scorer:
        return adapt_scorer(prior.scorer, subset) if prior else fit_scorer(extractor.streams, subset, rng)

    folds, fold_trials = _assign_folds(photos, 3, rng), []
    for fold in range(3):
        held_out = photos[folds != fold]
        fold_trials.append(
            score_trials(build_scorer(photos[folds == fold]), held_out, _draw_site_enrollments(held_out, rng))
        )
    trials = ScoredTrials.concatenate(fold_trials)
    calibration = adapt_calibration(prior.calibration, trials, rng) if prior else calibrate(trials, [trials], rng)
    return Profile(extractor.name, build_scorer(photos), calibration)


def _assign_folds(photos: LabeledFeatures, fold_count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Return each photo's fold. People are assigned round-robin by photo count, so every fold has genuine pairs."""
    _, labels, counts = np.unique(photos.labels, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-counts - rng.random(len(counts))))[labels] % fold_count


def _draw_site_enrollments(photos: LabeledFeatures, rng: np.random.Generator) -> list[list[int]]:
    return draw_enrollments(photos, rng, rounds=max(ENROLLMENT_COUNT // len(np.unique(photos.labels)), 1))


def _measure_error_rates(folds: Sequence[tuple[Calibration, ScoredTrials]], target_far: float) -> ErrorRates:
    scores = np.concatenate(
        [calibration.compute_llr(trials.scores, trials.photo_counts) for calibration, trials in folds]
    )
    passed = np.concatenate(
        [trials.scores >= calibration.compute_threshold(target_far) for calibration, trials in folds]
    )
    is_genuine = np.concatenate([trials.claimed_labels == trials.actual_labels for _, trials in folds])
    return ErrorRates(
        float(passed[~is_genuine].mean()),
        float(1 - passed[is_genuine].mean()),
        compute_cllr(scores[is_genuine], scores[~is_genuine]),
    )
