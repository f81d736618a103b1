"""The engine's operations: embed crops, build templates, and verify attempts with the cascade."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from service.choices import MAX_FAR, MIN_FAR
from service.engine.config import EngineConfig
from service.engine.decision import Attempt, Decision, Threshold
from service.engine.embedding.extractor import Extractor
from service.engine.embedding.streams import DESIGNS
from service.engine.errors import TemplateMismatchError
from service.engine.pipeline import FacePipeline
from service.engine.profile import get_profile_path, read_profile
from service.engine.results import Advice, Pixels
from service.engine.scoring import Embeddings, Features, UserModel
from service.engine.screening import Screening, screen_additions, screen_first_photos
from service.engine.template import Template

GOOD_PHOTO_COUNT = 3
CURVE_FARS = (0.99, 0.9, 0.7, 0.5, 0.3, 0.2, *np.logspace(-1, -6, 11).tolist())


class Engine:
    """Methods that take photos or crops run networks, on one thread at a time. The others are thread-safe.

    Methods that take a template raise `TemplateMismatchError` for another model's. Those that compute a threshold from
    `target_far` raise ValueError if it is outside [MIN_FAR, MAX_FAR].
    """

    def __init__(self, config: EngineConfig) -> None:
        self.name: str = config.name
        self._extractor = Extractor(config)
        self._profile, path = read_profile(config, self._extractor.name), get_profile_path(config)
        self._scorer, self._calibration = self._profile.scorer, self._profile.calibration
        self.model_id = f"{path.stem}-{hashlib.sha256(path.read_bytes()).hexdigest()[:12]}"
        pipeline = FacePipeline(config, needs_colour=DESIGNS[config.name].needs_colour)
        self._distortion_classifier = pipeline.distortion_classifier
        self.detect_faces = pipeline.detect_faces
        self.detect_face = pipeline.detect_face
        self.detect_all_faces = pipeline.detect_all_faces
        self.track_faces = pipeline.track_faces

    def embed(self, crops: Sequence[Pixels]) -> list[Embeddings]:
        """Return the embeddings of each of `crops`, in every stream."""
        if not crops:
            return []
        # Projected one at a time, so that rounding does not depend on how photos were batched.
        features, embeddings = self._extractor.extract(crops), []
        for row, crop in enumerate(crops):
            face = self._scorer.project(features[[row]])
            face.discounts[0] = self._distortion_classifier.compute_discount(crop, face.confidence.item())
            embeddings.append(face)
        return embeddings

    def verify(self, attempts: Sequence[Attempt]) -> list[Decision]:
        """Return a decision for each of `attempts`. Each stage runs one stream, then early accepts leave the batch."""
        features: dict[int, Sequence[Features]] = dict.fromkeys(range(len(attempts)), ())
        decisions = {}
        for _ in self._extractor.streams:
            features = {index: self._extractor.extend(attempts[index].crops, features[index]) for index in features}
            for index in list(features):
                decision = decisions[index] = self._decide_stage(attempts[index], features[index])
                # A frame that fails at this stage may pass at the next, so it must not be reported as a mismatch yet.
                if decision.match and all(decision.frame_matches):
                    del features[index]
        return list(decisions.values())

    def complete_decisions(self, attempts: Sequence[Attempt], decisions: Sequence[Decision]) -> list[Decision]:
        """Return `decisions` as `verify` would give them for `attempts` without early accepts."""
        completed = []
        for attempt, decision in zip(attempts, decisions, strict=True):
            result = decision
            while result.early_accept:
                result = self._decide_stage(attempt, self._extractor.extend(attempt.crops, result.features))
            completed.append(result)
        return completed

    def decide(
        self, template: Template, frames: Sequence[Embeddings], target_far: float, gallery_size: int = 1
    ) -> Decision:
        """Return whether one attempt's `frames` match `template`, at `target_far` over `gallery_size` users."""
        far, calibration = _compute_far_per_user(target_far, gallery_size), self._calibration
        user_model, burst = self._get_user_model(template), Embeddings.concatenate(frames)
        burst_score = self._scorer.score_burst(user_model, burst)
        single_scores = self._scorer.score_probes(user_model, burst).tolist() if len(burst) > 1 else [burst_score]
        normalized = burst_score, calibration.compute_threshold(far), *single_scores
        score, threshold, *frame_scores = calibration.compute_llr(normalized, template.distinct_photo_count).tolist()
        return Decision(
            match=score >= threshold,
            score=score,
            threshold=threshold,
            extrapolated=far < calibration.measured_far,
            frame_scores=tuple(frame_scores),
            far_ratio=calibration.compute_far(burst_score) / far,
        )

    def screen(self, new: Sequence[Embeddings], enrolled: Sequence[Embeddings] = (), *, target_far: float) -> Screening:
        """Return which `new` photos show one person at `target_far`: the one in `enrolled`, unless that is empty."""
        photos = Embeddings.concatenate(new)
        if enrolled:
            return screen_additions(self._profile, photos, Embeddings.concatenate(enrolled), target_far)
        return screen_first_photos(self._profile, photos, target_far)

    def build_template(self, embeddings: Sequence[Embeddings]) -> Template:
        """Return the template for the `embeddings` of one user's photos."""
        photos = Embeddings.concatenate(embeddings)
        return Template(self.model_id, len(photos), self._scorer.fit_user(photos))

    def score_probes(self, template: Template, probes: Sequence[Embeddings]) -> NDArray[np.float64]:
        """Return the score against `template` that `decide` gives each of `probes` as an attempt of its own."""
        scores = self._scorer.score_probes(self._get_user_model(template), Embeddings.concatenate(probes))
        return self._calibration.compute_llr(scores, template.distinct_photo_count)

    def compute_threshold(self, template: Template, target_far: float, gallery_size: int = 1) -> Threshold:
        """Return the threshold of `template` at `target_far` over `gallery_size` users."""
        far, calibration = _compute_far_per_user(target_far, gallery_size), self._calibration
        return Threshold(
            value=self._compute_score_at(template, far),
            target_far=target_far,
            impostor_count=calibration.impostor_count,
            extrapolated=far < calibration.measured_far,
            expected_frr=calibration.estimate_frr(far, template.distinct_photo_count),
        )

    def compute_impostor_curve(self, template: Template) -> list[tuple[float, float]]:
        """Return (score, FAR) pairs for look-alike impostors against `template`, in order of rising score."""
        return [(self._compute_score_at(template, far), far) for far in CURVE_FARS]

    def get_enrollment_advice(self, template: Template) -> tuple[Advice, ...]:
        """Return what would lower the FRR of `template`."""
        if template.photo_count < GOOD_PHOTO_COUNT:
            return (Advice("more_photos", "Add photos: three to five cut false rejects by half or more."),)
        if round(template.distinct_photo_count) == 1:
            return (Advice("more_variety", "The photos are nearly the same. Add some in another light or pose."),)
        return ()

    def _decide_stage(self, attempt: Attempt, features: Sequence[Features]) -> Decision:
        frames = [self._scorer.project(frame) for frame in features]
        decision = self.decide(attempt.template, frames, attempt.target_far, attempt.gallery_size)
        is_complete = len(features[0].vectors) == len(self._extractor.streams)
        return decision if is_complete else replace(decision, early_accept=True, features=features)

    def _compute_score_at(self, template: Template, far: float) -> float:
        photo_count = self._get_user_model(template).distinct_photo_count
        return float(self._calibration.compute_llr(self._calibration.compute_threshold(far), photo_count))

    def _get_user_model(self, template: Template) -> UserModel:
        if template.model_id != self.model_id:
            raise TemplateMismatchError(f"template.model_id is {template.model_id}, expected {self.model_id}")
        return template.user_model


def _compute_far_per_user(target_far: float, gallery_size: int) -> float:
    if not MIN_FAR <= target_far <= MAX_FAR:
        raise ValueError(f"target_far must be in [{MIN_FAR}, {MAX_FAR}], got {target_far}")
    return target_far / max(gallery_size, 1)


def load_engine(config: EngineConfig) -> Engine:
    """Return the engine for `config`. Raises `EngineSetupError` if a model or profile is missing or invalid."""
    return Engine(config)
