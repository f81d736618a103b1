"""Reduce trials to the reported metrics. Field names are the keys of the JSON report."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from service.evaluation import metrics
from service.evaluation.identification import Identification, summarize_identification
from service.evaluation.matchers import Method
from service.evaluation.metrics import Rate, Scores
from service.evaluation.trials import UNREADABLE_CODES, Trials

CURVE_POINT_COUNT = 120
BIN_COUNT = 50


@dataclass(frozen=True)
class OperatingPoint:
    """What the service would have decided, with its own thresholds for `target_far`."""

    target_far: float
    far: Rate | None
    frr: Rate | None


@dataclass(frozen=True)
class Histogram:
    """The fractions of the scored genuine and impostor trials between each pair of `edges`."""

    edges: list[float]
    genuine: list[float]
    impostor: list[float]


@dataclass(frozen=True)
class Separation:
    """Threshold-independent measures of how genuine and impostor scores separate."""

    eer: float
    cllr: float | None
    overlap: float
    distance: float
    frr_at_far: dict[float, float]
    """By measured FAR, for the reported rates that the impostor trial count can resolve."""
    curve: list[tuple[float, float]]
    """FAR and FRR."""


@dataclass(frozen=True)
class RejectedFile:
    file: str
    code: str
    detail: str


@dataclass(frozen=True)
class ConfusedPair:
    people: tuple[str, str]
    accepts: int
    """False accepts in either direction, at the target FAR."""


@dataclass(frozen=True)
class Summary:
    method: str
    genuine_trials: int
    unscored_genuine_trials: int
    """Trials whose probe or enrollment was rejected."""
    impostor_trials: int
    impostor_people: int
    """The number of people on either side of the impostor trials."""
    separation: Separation | None
    """None unless both genuine and impostor trials were scored."""
    operating_points: list[OperatingPoint]
    most_confused: ConfusedPair | None
    identification: Identification | None
    histogram: Histogram
    refused_enrollments: int
    refused: list[RejectedFile]
    skipped: list[RejectedFile]


def summarize_trials(method: Method, trials: Trials) -> Summary:
    genuine = trials.claimed == trials.actual
    # Users' thresholds differ, so scores are comparable only as margins over them.
    margins = trials.scores - trials.thresholds.get(method.target_far, 0.0)
    rejections = [
        RejectedFile(str(path), error.code, error.detail) for path, error in sorted(trials.rejections.items())
    ]
    return Summary(
        method=method.name,
        genuine_trials=int(genuine.sum()),
        unscored_genuine_trials=int(np.isinf(margins).sum()),
        impostor_trials=int((~genuine).sum()),
        impostor_people=len(np.union1d(trials.claimed[~genuine], trials.actual[~genuine])),
        separation=_compute_separation(method, trials, margins),
        operating_points=_compute_operating_points(trials),
        most_confused=_find_most_confused_pair(trials, ~genuine & (margins >= 0)) if trials.thresholds else None,
        identification=summarize_identification(trials.gallery_size, trials.searches) if trials.searches else None,
        histogram=_compute_histogram(margins[genuine & np.isfinite(margins)], margins[~genuine]),
        refused_enrollments=trials.failed_enrollment_count,
        refused=[rejection for rejection in rejections if rejection.code not in UNREADABLE_CODES],
        skipped=[rejection for rejection in rejections if rejection.code in UNREADABLE_CODES],
    )


def _compute_separation(method: Method, trials: Trials, margins: Scores) -> Separation | None:
    genuine = trials.claimed == trials.actual
    scored = genuine & np.isfinite(margins)
    if not scored.any() or genuine.all():
        return None
    genuine_values, impostor_values = margins[genuine], margins[~genuine]
    fars = [far for far in method.fars if far * len(impostor_values) >= 1]
    grid = np.geomspace(1 / len(impostor_values), 1, CURVE_POINT_COUNT).tolist()
    return Separation(
        eer=metrics.compute_eer(genuine_values, impostor_values),
        cllr=None if method.uses_correlation else metrics.compute_cllr(trials.scores[scored], trials.scores[~genuine]),
        overlap=metrics.compute_overlap(margins[scored], impostor_values),
        distance=metrics.compute_mean_distance(margins[scored], impostor_values),
        frr_at_far=dict(
            zip(fars, metrics.compute_frr_at_far(genuine_values, impostor_values, fars).tolist(), strict=True)
        ),
        curve=list(zip(grid, metrics.compute_frr_at_far(genuine_values, impostor_values, grid).tolist(), strict=True)),
    )


def _compute_operating_points(trials: Trials) -> list[OperatingPoint]:
    genuine = trials.claimed == trials.actual
    errors = [(trials.scores >= thresholds) != genuine for thresholds in trials.thresholds.values()]

    def estimate_rates(mask: NDArray[np.bool_]) -> Sequence[Rate | None]:
        if not errors or not mask.any():
            return [None] * len(errors)
        return metrics.estimate_error_rates([each[mask] for each in errors], trials.claimed[mask], trials.actual[mask])

    return list(map(OperatingPoint, trials.thresholds, estimate_rates(~genuine), estimate_rates(genuine), strict=True))


def _find_most_confused_pair(trials: Trials, accepted: NDArray[np.bool_]) -> ConfusedPair | None:
    pairs = Counter(map(tuple, np.sort([trials.claimed[accepted], trials.actual[accepted]], axis=0).T.tolist()))
    for (first, second), accepts in pairs.most_common(1):
        return ConfusedPair((trials.people[first], trials.people[second]), accepts)
    return None


def _compute_histogram(genuine: Scores, impostor: Scores) -> Histogram:
    edges = np.histogram_bin_edges(np.concatenate([genuine, impostor]), BIN_COUNT)
    genuine_values, impostor_values = (
        np.histogram(scores, edges)[0] / max(len(scores), 1) for scores in (genuine, impostor)
    )
    return Histogram(edges.tolist(), genuine_values.tolist(), impostor_values.tolist())
