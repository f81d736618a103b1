"""Identity continuity: whether each frame of a session shows the person in its reference frame."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, Protocol

from service.engine.decision import Attempt
from service.engine.liveness.samples import FaceSample, correlate_faces
from service.engine.results import Face
from service.engine.template import Template

if TYPE_CHECKING:
    from service.engine.engine import Engine

SAME_PERSON_FAR = 0.001
"""The rate at which an accomplice's frame may pass for the reference person's."""
DIFFERENT_PERSON_FAR = 0.05
"""A frame that does not match even at this rate shows someone else. Between the two rates it is inconclusive."""
MAX_CONCLUSIVE_YAW = 35
"""Degrees. Beyond it genuine frames can score as low as impostors, so a mismatch is inconclusive."""
DUPLICATE_CORRELATION = 0.8
"""A face that correlates this well with a verified one needs no embedding. It is above what impostor pairs reach."""
YAW_BIN_DEGREES, MAX_YAW_BIN = 10, 5


class Identity(Enum):
    SAME = auto()
    INCONCLUSIVE = auto()
    DIFFERENT = auto()


class Matcher(Protocol):
    def build_reference(self, face: Face) -> bytes:
        """Return a serialized template of `face`."""

    def compute_far(self, reference: bytes, face: Face) -> float:
        """Return the lowest FAR at which `face` matches `reference`, or any FAR up to SAME_PERSON_FAR if lower."""


@dataclass(frozen=True)
class EngineMatcher:
    engine: Engine

    def build_reference(self, face: Face) -> bytes:
        return self.engine.build_template(self.engine.embed([face.crop])).to_bytes()

    def compute_far(self, reference: bytes, face: Face) -> float:
        [decision] = self.engine.verify([Attempt(Template.from_bytes(reference), [face.crop], SAME_PERSON_FAR)])
        return decision.far_ratio * SAME_PERSON_FAR


@dataclass(slots=True)
class IdentityTracker:
    reference: bytes
    textures: dict[int, bytes] = field(default_factory=dict)
    """The latest texture that the matcher verified, for each yaw in units of YAW_BIN_DEGREES."""

    def classify_face(self, sample: FaceSample, matcher: Matcher) -> Identity:
        """Return whether `sample` shows the reference person. Duplicates of a verified face skip `matcher`."""
        yaw_bin = min(max(round(sample.face.yaw / YAW_BIN_DEGREES), -MAX_YAW_BIN), MAX_YAW_BIN)
        if (texture := self.textures.get(yaw_bin)) and correlate_faces(
            texture, sample.texture
        ) >= DUPLICATE_CORRELATION:
            return Identity.SAME
        far = matcher.compute_far(self.reference, sample.face)
        if far <= SAME_PERSON_FAR:
            self.textures[yaw_bin] = sample.texture
            return Identity.SAME
        is_different = far > DIFFERENT_PERSON_FAR and abs(sample.face.yaw) <= MAX_CONCLUSIVE_YAW
        return Identity.DIFFERENT if is_different else Identity.INCONCLUSIVE
