"""Calibration: from a normalized score to a log likelihood ratio, and from a FAR to a threshold."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike, NDArray

from service.engine.results import Floats


def compute_normal_deviate(rate: float) -> float:
    """Return the value that a standard normal variable exceeds with probability `rate`."""
    return -NormalDist().inv_cdf(rate)


@dataclass(frozen=True)
class Calibration:
    """Impostor and genuine normalized scores as Gaussians. `photo_count` is a user's number of distinct photos."""

    impostor_mean: float
    impostor_std: float
    """With the mean, the Gaussian fitted to the upper tail of impostors of the same race and gender."""
    camera_margin: float
    """What impostors gain by using the camera at which the user enrolled: a 95% upper confidence bound."""
    impostor_count: int
    measured_far: float
    """The lowest FAR that the trials measure. Below it the tail is extrapolated."""
    genuine_mean: float
    """Of a user with very many photos."""
    genuine_deficit: float
    """With N photos, the genuine mean is lower by this divided by N."""
    genuine_std: float

    def compute_threshold(self, far: float) -> float:
        """Return the normalized score that impostors at the user's own camera reach with probability `far`."""
        return self.impostor_mean + self.camera_margin + self.impostor_std * compute_normal_deviate(far)

    def compute_far(self, score: float) -> float:
        """Return the FAR whose threshold is the normalized `score`: the inverse of `compute_threshold`."""
        return math.erfc((score - self.impostor_mean - self.camera_margin) / self.impostor_std / math.sqrt(2)) / 2

    def compute_llr(self, scores: ArrayLike, photo_count: float | Floats) -> NDArray[np.float64]:
        """Return the natural log of the two densities' ratio at normalized `scores`, with their variances pooled."""
        impostor, variance = self.compute_threshold(0.5), (self.genuine_std**2 + self.impostor_std**2) / 2
        gap = np.maximum(
            self._estimate_genuine_mean(photo_count) - impostor, 0.1
        )  # Keeps the ratio increasing in the score.
        return np.asarray((np.asarray(scores, np.float64) - impostor - gap / 2) * (gap / variance))

    def estimate_frr(self, far: float, photo_count: float) -> float:
        """Return the expected FRR at `far` for a user with `photo_count` photos."""
        return NormalDist(float(self._estimate_genuine_mean(photo_count)), self.genuine_std).cdf(
            self.compute_threshold(far)
        )

    def _estimate_genuine_mean(self, photo_count: float | Floats) -> float | Floats:
        return self.genuine_mean - self.genuine_deficit / photo_count
