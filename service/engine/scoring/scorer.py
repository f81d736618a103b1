"""From features to normalized scores, for serving, fitting and evaluation alike.

A normalized score is in standard deviations of impostor scores. It is linear in the probe's direction, as is the log
of the ratio of two Gaussian densities with one covariance (Tao and Veldhuis 2008).
"""

from dataclasses import dataclass

import numpy as np

from service.engine.results import Floats
from service.engine.scoring.background import Background, compute_norms, l2_normalize
from service.engine.scoring.embeddings import Embeddings, Features


@dataclass(frozen=True)
class UserModel:
    discriminants: tuple[Floats, ...]
    """For each stream, the user's mean direction times the inverse of their covariance, normalized."""
    main_index: int
    distinct_photo_count: float
    """The number of photos, with each set of near duplicates counted once."""


@dataclass(frozen=True)
class Scorer:
    backgrounds: tuple[Background, ...]
    main_index: int
    """Each stream before this one is scored alone, for early accepts. Those after it are fused with it."""
    correlation: Floats
    """Between impostor scores in the main stream and those after it."""
    stage_gains: Floats
    stage_offsets: Floats
    """For each stage of the cascade, the linear map of its score to a lower bound on the final one."""
    genuine_cosine: float
    """The mean cosine between two photos of one person, in the main stream."""
    full_confidence: float = 0
    """If a user's photos have a lower mean confidence than this, their scores are scaled down in proportion.

    Occluded faces resemble each other. An occluded probe alone gains nothing, so only the enrolled side is penalized.
    """
    prior_scatter: float = 0.1
    """A user's covariance is their photos' scatter plus this on the diagonal. Chosen on held-out Yale B people."""
    near_duplicate_distance: float = 0.1
    """Photos closer than about this count as one: consecutive frames of a still face, but not other lighting."""
    duplicate_distance: float = 0.0005
    """Photos closer than this are the same image."""

    def project(self, features: Features) -> Embeddings:
        """Return the embeddings for `features`, which may hold every stream or only the first few."""
        directions = tuple(map(Background.compute_directions, self.backgrounds, features.vectors, strict=False))
        normalizers = np.column_stack(
            [*map(Background.compute_normalizers, self.backgrounds, directions, strict=False)]
        )
        confidence = np.column_stack([compute_norms(vectors) for vectors in features.vectors])
        stds, fused = confidence.copy(), confidence[:, self.main_index :]
        if (count := fused.shape[1]) > 1:
            # Each sum of streams is scaled so that impostor scores keep unit variance, whichever stream dominates.
            products = fused[:, None] * self.correlation[:count, :count] * fused[..., None]
            stds[:, self.main_index :] = np.sqrt(products.cumsum(1).cumsum(2).diagonal(0, 1, 2))
        main = min(self.main_index, len(directions) - 1)
        weights, discounts = confidence * normalizers, np.ones(len(confidence), np.float32)
        return Embeddings(
            directions, weights, stds, directions[main], confidence[:, main], discounts, features.thumbnails
        )

    def fit_user(self, photos: Embeddings) -> UserModel:
        """Return the user model for one person's `photos`."""
        duplicate_counts = self.count_near_duplicates(photos)
        confidence, discount = np.average([photos.confidence, photos.discounts], 1, 1 / duplicate_counts).tolist()
        discount, discriminants = min(discount, confidence / max(confidence, self.full_confidence)), []
        for background, directions in zip(self.backgrounds, photos.directions, strict=True):
            # The covariance is inverted among the N photos, not the D values (Woodbury's identity).
            gram = directions @ directions.T + np.diag(self.prior_scatter * duplicate_counts)
            direction = l2_normalize(np.linalg.solve(gram, np.ones_like(duplicate_counts)) @ directions)
            discriminants.append(direction * background.compute_normalizers(direction) * discount)
        return UserModel(tuple(discriminants), self.main_index, float(np.sum(1 / duplicate_counts)))

    def score_probes(self, user: UserModel, probes: Embeddings) -> Floats:
        """Return the normalized score of each of `probes` against `user`: a lower bound if they lack streams."""
        return self._select_best_stage(self._compute_stage_scores(user, probes))

    def score_burst(self, user: UserModel, frames: Embeddings) -> float:
        """Return the normalized score against `user` of the mean direction of `frames`, renormalized as one face.

        Different impostors would average to a typical face, so the gain is capped at that of one person's frames.
        """
        stage_scores = self._compute_stage_scores(user, frames)
        if len(frames) > 1:
            stage_scores = stage_scores.mean(axis=0, keepdims=True)
            if len(frames.directions) > self.main_index:  # An early stage has no burst gain.
                stage_scores[:, self.main_index :] *= self._compute_burst_gain(frames.main_directions)
        return float(self._select_best_stage(stage_scores)[0])

    def count_near_duplicates(self, photos: Embeddings) -> Floats:
        """Return 1 for each of `photos` that is unlike the others, and N for each of N near duplicates."""
        return np.asarray(
            np.exp(-((photos.compute_distances() / self.near_duplicate_distance) ** 4)).sum(axis=1), np.float32
        )

    def _select_best_stage(self, stage_scores: Floats) -> Floats:
        count = stage_scores.shape[1]
        return np.asarray(
            (stage_scores * self.stage_gains[:count] + self.stage_offsets[:count]).max(axis=1), np.float32
        )

    def _compute_burst_gain(self, directions: Floats) -> float:
        background, mean = self.backgrounds[self.main_index], directions.mean(axis=0)
        squared_norm = max(float(mean @ mean), self.genuine_cosine + (1 - self.genuine_cosine) / len(directions))
        return float(
            background.compute_normalizers(l2_normalize(mean))
            / background.compute_normalizers(directions).mean()
            / squared_norm**0.5
        )

    def _compute_stage_scores(self, user: UserModel, probes: Embeddings) -> Floats:
        """Return NxS scores: of each early stream alone, of the main one, and of that fused with each later one."""
        cosines = [*map(np.matmul, probes.directions, user.discriminants, strict=False)]
        scores = probes.weights * np.column_stack(cosines)
        scores[:, self.main_index :] = scores[:, self.main_index :].cumsum(axis=1)
        return np.asarray(scores / probes.impostor_stds, np.float32)
