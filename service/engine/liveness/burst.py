"""The capture of a passive session: a few consecutive frontal frames of one person."""

from dataclasses import dataclass
from random import Random

from service.engine.errors import UnusableImageError
from service.engine.liveness import guidance
from service.engine.liveness.active import MAX_GAP_SECONDS, MAX_REFERENCE_YAW, PROBE_FRAME_COUNT
from service.engine.liveness.guidance import Guidance
from service.engine.liveness.identity import Identity, IdentityTracker, Matcher
from service.engine.liveness.samples import FaceSample
from service.engine.results import Advice


@dataclass(slots=True)
class BurstCheck:
    """It has the interface of `ActiveCheck`. Its verdict only says that the probe is complete."""

    identity: IdentityTracker | None = None
    probe_count: int = 0
    seen_at: float = 0

    @property
    def progress(self) -> float:
        return self.probe_count / PROBE_FRAME_COUNT

    @property
    def is_tracking(self) -> bool:
        return False

    def process_frame(
        self, frame: FaceSample | UnusableImageError, now: float, matcher: Matcher, _: Random
    ) -> Guidance:
        if now - self.seen_at > MAX_GAP_SECONDS:
            self.identity, self.probe_count = None, 0
        if isinstance(frame, UnusableImageError):
            return Guidance(advice=Advice(frame.code.value, frame.detail))
        if abs(frame.face.yaw) > MAX_REFERENCE_YAW:
            return Guidance(advice=guidance.LOOK_STRAIGHT)
        if not self.identity or self.identity.classify_face(frame, matcher) is not Identity.SAME:
            self.identity, self.probe_count = IdentityTracker(matcher.build_reference(frame.face)), 0
        self.seen_at, self.probe_count = now, self.probe_count + 1
        verdict: guidance.Verdict | None = "live" if self.probe_count == PROBE_FRAME_COUNT else None
        return Guidance(verdict=verdict, probe_index=self.probe_count - 1)
