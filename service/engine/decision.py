"""The input and the result of a verification."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from service.engine.results import Pixels
from service.engine.scoring import Features
from service.engine.template import Template

MAX_FRAMES = 8
"""The maximum number of frames scored in one attempt."""


@dataclass(frozen=True)
class Attempt:
    """One or more aligned `crops`, to be compared with `template`."""

    template: Template
    crops: Sequence[Pixels]
    target_far: float
    gallery_size: int = 1
    """In 1:N identification, the number of users who share `target_far`."""


@dataclass(frozen=True)
class Decision:
    """Whether an attempt matches a template."""

    match: bool
    score: float
    """The natural log of the likelihood ratio: the genuine user against a look-alike impostor."""
    threshold: float
    extrapolated: bool
    """Whether the FAR is below the lowest that the calibration measured."""
    frame_scores: tuple[float, ...]
    """Each frame's score as an attempt of its own."""
    far_ratio: float
    """The lowest FAR at which the attempt would match, divided by the FAR at which it was decided."""
    early_accept: bool = False
    """Whether the cascade skipped stages, which makes the scores lower bounds."""
    features: Sequence[Features] = field(default=(), repr=False, compare=False)
    """After an early accept, each frame's vectors so far, from which `Engine.complete_decisions` resumes."""

    @property
    def frame_matches(self) -> tuple[bool, ...]:
        """Whether each frame would match on its own. A burst can match although no frame does."""
        return tuple(score >= self.threshold for score in self.frame_scores)

    @property
    def best_frame(self) -> int:
        """The index of the frame with the highest score."""
        return self.frame_scores.index(max(self.frame_scores))

    def matches_among(self, user_count: int) -> bool:
        """Return True if the attempt also matches at a FAR `user_count` times lower."""
        return self.match and (user_count <= 1 or self.far_ratio * user_count <= 1)


@dataclass(frozen=True)
class Threshold:
    """A user's threshold at `target_far`."""

    value: float
    target_far: float
    impostor_count: int
    """The number of look-alike impostor trials to which the tail was fitted."""
    extrapolated: bool
    """Whether the FAR is below the lowest that those trials measured."""
    expected_frr: float
