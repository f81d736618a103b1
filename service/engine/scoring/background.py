"""A stream's background model: a Gaussian over all faces."""

from dataclasses import dataclass

import numpy as np

from service.engine.results import Floats


@dataclass(frozen=True)
class Background:
    power: float
    """The exponent of power normalization. It is 0.5 for an image stream, so that lit parts do not dominate."""
    mean: Floats
    nuisance: Floats
    """KxD orthonormal axes of the largest within-person variation due to light. A network stream has none."""
    scale: Floats
    """D reciprocal within-person standard deviations. All 1 for a network stream."""
    axes: Floats
    """MxD principal axes of all directions, each scaled by its standard deviation."""
    residual_variance: float
    """The other axes' contribution to the variance of impostor cosines."""

    def compute_directions(self, vectors: Floats) -> Floats:
        """Return NxD `vectors` centred, with the nuisance axes projected out, scaled and L2-normalized."""
        centred = power_normalize(vectors, self.power) - self.mean
        return l2_normalize((centred - centred @ self.nuisance.T @ self.nuisance) * self.scale)

    def compute_normalizers(self, directions: Floats) -> Floats:
        """Return the half of symmetric score normalization for each of `directions`: impostor std ** -0.5.

        A typical face has high cosines with many impostors, so its cosines get less weight.
        """
        projections = directions @ self.axes.T
        return np.asarray((np.vecdot(projections, projections) + self.residual_variance) ** -0.25, np.float32)


def compute_norms(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt(np.vecdot(vectors, vectors)) + 1e-12, np.float32)


def l2_normalize(vectors: Floats) -> Floats:
    return vectors / compute_norms(vectors)[..., None]


def power_normalize(vectors: Floats, power: float) -> Floats:
    return l2_normalize(np.copysign(np.abs(vectors) ** power, vectors))
