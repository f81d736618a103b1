"""Genuine and impostor trials on labeled photos."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from service.engine import Floats
from service.engine.scoring import Features, Scorer

Labels = NDArray[np.intp]
"""For each photo or trial, the index of a person."""

PHOTO_COUNTS = (1, 3, 9, 30)
"""The sizes of the trial enrollments."""


@dataclass(frozen=True)
class LabeledFeatures:
    features: Features
    labels: Labels

    def __getitem__(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> LabeledFeatures:
        return LabeledFeatures(self.features[rows], self.labels[rows])


@dataclass(frozen=True)
class ScoredTrials:
    """Each field has an entry for each trial."""

    scores: Floats
    photo_counts: Floats
    """The number of distinct photos enrolled."""
    claimed_labels: Labels
    actual_labels: Labels

    @staticmethod
    def concatenate(parts: Sequence[ScoredTrials]) -> ScoredTrials:
        return ScoredTrials(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __getitem__(self, rows: NDArray[np.bool_]) -> ScoredTrials:
        return ScoredTrials(*(column[rows] for column in vars(self).values()))

    @property
    def genuine(self) -> ScoredTrials:
        return self[self.claimed_labels == self.actual_labels]

    @property
    def impostor(self) -> ScoredTrials:
        return self[self.claimed_labels != self.actual_labels]


def draw_enrollments(photos: LabeledFeatures, rng: np.random.Generator, rounds: int = 1) -> list[list[int]]:
    """Return `rounds` of enrollments as rows of `photos`, in each possible size: half random, half in similar light."""
    enrollments, thumbnails = [], photos.features.thumbnails
    for label in np.repeat(np.unique(photos.labels), rounds):
        rows = np.flatnonzero(photos.labels == label)
        for count in (count for count in PHOTO_COUNTS if count < max(len(rows), 2)):
            rows = rng.permutation(rows)
            if rng.random() < 0.5:
                rows = rows[np.argsort(-thumbnails[rows] @ thumbnails[rows[0]])]
            enrollments.append(rows[:count].tolist())
    return enrollments


def score_trials(scorer: Scorer, photos: LabeledFeatures, enrollments: Sequence[list[int]]) -> ScoredTrials:
    """Return the normalized score of each of `enrollments` against every other row of `photos`."""
    embeddings, parts = scorer.project(photos.features), []
    for rows in enrollments:
        user = scorer.fit_user(embeddings[rows])
        scores, actual_labels = np.delete(scorer.score_probes(user, embeddings), rows), np.delete(photos.labels, rows)
        photo_counts = np.full_like(scores, user.distinct_photo_count)
        claimed_labels = np.full_like(actual_labels, photos.labels[rows[0]])
        parts.append(ScoredTrials(scores, photo_counts, claimed_labels, actual_labels))
    return ScoredTrials.concatenate(parts)
