"""The streams' raw vectors, and their projection for scoring. Both have a row for each face."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from service.engine.results import Floats

Rows = Sequence[int] | NDArray[np.intp] | NDArray[np.bool_]


@dataclass(frozen=True)
class Features:
    """The extractor's output, before any profile is applied."""

    vectors: tuple[Floats, ...]
    """NxD for each stream. A vector's norm, 0 to 1, is the stream's confidence for that face."""
    thumbnails: Floats
    """Tiny grey images with zero mean and unit norm. They keep the illumination, which the streams ignore."""

    @staticmethod
    def concatenate(parts: Sequence[Features]) -> Features:
        return Features(
            _concatenate_columns([part.vectors for part in parts]), np.concatenate([part.thumbnails for part in parts])
        )

    def __getitem__(self, rows: Rows) -> Features:
        return Features(tuple(vectors[rows] for vectors in self.vectors), self.thumbnails[rows])


@dataclass(frozen=True)
class Embeddings:
    """Features projected by a profile's background models."""

    directions: tuple[Floats, ...]
    """NxD unit vectors for each stream."""
    weights: Floats
    """NxS: each stream's weight when the face is a probe."""
    impostor_stds: Floats
    """NxS: of impostors' weighted cosines, summed over the streams that each stage fuses."""
    main_directions: Floats
    """The main stream's directions, or the latest stream's if the cascade has not reached it."""
    confidence: Floats
    """The norm of each face's vector in that stream."""
    discounts: Floats
    """The factor on the scores of a template of each face: 1, or less if the face is distorted."""
    thumbnails: Floats

    @staticmethod
    def concatenate(parts: Sequence[Embeddings]) -> Embeddings:
        if len(parts) == 1:
            return parts[0]
        directions, *others = zip(*(vars(part).values() for part in parts), strict=True)
        return Embeddings(_concatenate_columns(directions), *map(np.concatenate, others))

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: Rows) -> Embeddings:
        directions, *others = vars(self).values()
        return Embeddings(tuple(stream[rows] for stream in directions), *(field[rows] for field in others))

    def compute_distances(self) -> Floats:
        """Return NxN distances, which are 0 between duplicates and grow with any change of face or illumination."""
        directions = self.main_directions
        return np.asarray(2 - directions @ directions.T - self.thumbnails @ self.thumbnails.T)


def _concatenate_columns(parts: Sequence[tuple[Floats, ...]]) -> tuple[Floats, ...]:
    return tuple(map(np.concatenate, zip(*parts, strict=True)))
