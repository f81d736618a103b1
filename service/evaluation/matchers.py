"""Systems under test: an engine as the service runs it, or a normalization scored by correlation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from service.engine import (
    MIN_FAR,
    NORMALIZATIONS,
    Embeddings,
    EngineConfig,
    FacePipeline,
    Floats,
    Pixels,
    Template,
    UnusableImageError,
    load_engine,
)
from service.engine.alignment import to_grey
from service.engine.normalization.patterns import standardize
from service.evaluation.metrics import Scores

REPORTED_FARS = (0.1, 0.01, 0.001, 0.0001)


@dataclass(frozen=True)
class Reference:
    """One user's enrollment."""

    template: Any = None
    """None when no photo could be used."""
    thresholds: dict[float, float] = field(default_factory=dict)
    """By target FAR."""
    errors: Sequence[UnusableImageError | None] = ()
    """For each embedding, the reason for its rejection. Empty when all were used."""


class Matcher(Protocol):
    """The stages of a trial. Each implementation has its own embedding and template types."""

    def extract_crop(self, photo: bytes, *, enrolling: bool) -> Pixels: ...
    def embed(self, crops: Sequence[Pixels]) -> list[Any]: ...
    def enroll(self, embeddings: Sequence[Any]) -> Reference: ...
    def concatenate(self, embeddings: Sequence[Any]) -> Any: ...
    def score(self, template: Any, probes: Any) -> Scores: ...


@dataclass(frozen=True)
class Method:
    """The picklable configuration of a matcher."""

    config: EngineConfig
    target_far: float
    uses_correlation: bool = False
    """Compare `config.normalization` by normalized correlation, which has no likelihood ratios and no thresholds."""

    @property
    def name(self) -> str:
        if self.uses_correlation:
            return f"correlation {self.config.normalization}"
        return f"classic {self.config.normalization}" if self.config.name == "classic" else self.config.name

    @property
    def fars(self) -> list[float]:
        """The target FARs to report, descending. One is stricter than `target_far`, in case that is not met."""
        stricter = max(float(f"{self.target_far / 10:g}"), MIN_FAR)
        return sorted({*REPORTED_FARS, self.target_far, stricter}, reverse=True)

    def load_matcher(self) -> Matcher:
        return CorrelationMatcher(self.config) if self.uses_correlation else EngineMatcher(self)


class EngineMatcher:
    """Makes the same engine calls as /enroll and /verify."""

    def __init__(self, method: Method) -> None:
        self.engine = load_engine(method.config)
        self._method = method

    def extract_crop(self, photo: bytes, *, enrolling: bool) -> Pixels:
        return self.engine.detect_face(photo, enrolling=enrolling).crop

    def embed(self, crops: Sequence[Pixels]) -> list[Embeddings]:
        return self.engine.embed(crops)

    def enroll(self, embeddings: Sequence[Embeddings]) -> Reference:
        screening = self.engine.screen(embeddings, target_far=self._method.target_far)
        verdicts = zip(embeddings, screening.errors, screening.duplicates, strict=True)
        if not (used := [embedding for embedding, error, is_duplicate in verdicts if not error and not is_duplicate]):
            return Reference(errors=screening.errors)
        # The service scores a template after a round trip through storage.
        template = Template.from_bytes(self.engine.build_template(used).to_bytes())
        thresholds = {far: self.engine.compute_threshold(template, far).value for far in self._method.fars}
        return Reference(template, thresholds, screening.errors)

    def concatenate(self, embeddings: Sequence[Embeddings]) -> Embeddings:
        return Embeddings.concatenate(embeddings)

    def score(self, template: Template, probes: Embeddings) -> Scores:
        return self.engine.score_probes(template, [probes])


class CorrelationMatcher:
    """The Fourier paper's comparison: a probe's mean normalized correlation with the enrolled photos."""

    def __init__(self, config: EngineConfig) -> None:
        self._pipeline = FacePipeline(config)
        self._normalize = NORMALIZATIONS[config.normalization]

    def extract_crop(self, photo: bytes, *, enrolling: bool) -> Pixels:
        return self._pipeline.detect_face(photo).crop

    def embed(self, crops: Sequence[Pixels]) -> list[Floats]:
        return [standardize(self._normalize(to_grey(crop))).ravel() for crop in crops]

    def enroll(self, embeddings: Sequence[Floats]) -> Reference:
        return Reference(np.mean(embeddings, axis=0))

    def concatenate(self, embeddings: Sequence[Floats]) -> Floats:
        return np.stack(embeddings)

    def score(self, template: Floats, probes: Floats) -> Scores:
        return np.asarray(probes @ template / len(template), np.float64)
