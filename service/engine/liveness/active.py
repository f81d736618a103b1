"""Active liveness: a state machine that prompts for head turns, frame by frame.

    align -> hold -> turn -> return -> hold -> ...

It has no clock, random source or network of its own, and all of its state is JSON-serializable fields.
"""

from dataclasses import dataclass
from random import Random
from typing import Literal

from service.engine.errors import UnusableImageError
from service.engine.liveness import guidance
from service.engine.liveness.geometry import MIN_YAW, HeadGeometry, has_mirrored_sides
from service.engine.liveness.guidance import Guidance, Verdict
from service.engine.liveness.identity import Identity, IdentityTracker, Matcher
from service.engine.liveness.samples import FaceSample
from service.engine.liveness.schedule import MIN_LATENCY_SECONDS, Schedule, Turn
from service.engine.results import Advice

PROBE_FRAME_COUNT = 3
MAX_REFERENCE_YAW = 30
FRONTAL_YAW = 15
REST_RANGE = 21
"""Degrees by which the resting yaw may differ from the reference's."""
ONSET_YAW = 7
"""Degrees from rest at which a turn has begun."""
STEADY_YAW, STEADY_SECONDS = 3.5, 0.19
"""The head is steady once it has stayed within this many degrees for this long."""
SETTLE_SECONDS = 0.6
"""How long it must be steady after a turn, if it has stopped short of the reference pose or beyond it."""
OBLIQUE_SECONDS = 1.2
"""How long a head beyond FRONTAL_YAW must be steady to be the reference. By then, most have followed the prompt."""
MAX_RISE_SECONDS = 0.8
"""A turn that takes longer from ONSET_YAW to MIN_YAW is timed at MIN_YAW, or a slow drift would fit any prompt."""
TURN_TIMEOUT_SECONDS, RETURN_TIMEOUT_SECONDS = 4, 7
MAX_GAP_SECONDS = 1
"""The longest time without a usable face that does not interrupt a turn."""
ABANDON_SECONDS = 3
ADVICE_SECONDS = 1
MAX_MISTAKES = 3
MAX_TURNS = 12


@dataclass(slots=True)
class Subject:
    """The person in the reference frame."""

    identity: IdentityTracker
    geometry: HeadGeometry
    rest_yaw: float
    probe_count: int = 0
    mismatch_count: int = 0
    """Frames of a different person since the last verified one."""


@dataclass(slots=True)
class ActiveCheck:
    """Times are seconds on the server's clock."""

    schedule: Schedule
    is_shared_camera: bool = False
    """Whether to end the check when the person leaves, so that the next one does not inherit their mistakes."""
    phase: Literal["align", "hold", "turn", "return"] = "align"
    phase_at: float = 0
    subject: Subject | None = None
    turn: Turn = Turn(1, 0, 1)  # noqa: RUF009
    seen_at: float = 0
    seen_yaw: float = 0
    """With `seen_at`, the last usable frame."""
    moved_at: float = 0
    moved_yaw: float = 0
    """With `moved_at`, the frame since which the head has not moved."""
    onset_at: float | None = None
    peak_yaw: float | None = None
    """The extreme of the turn from which the head is returning."""
    unverified_latency: float | None = None
    """Of a turn that is not counted yet, because no frame of it was verified."""
    advice: Advice | None = None
    """Why the last turn did not count. It is shown until the next prompt."""
    turn_count: int = 0
    mistake_count: int = 0

    @property
    def progress(self) -> float:
        return self.schedule.progress

    @property
    def is_tracking(self) -> bool:
        """Whether the subject is chosen, so that the next frame can be searched where they were."""
        return self.subject is not None

    def process_frame(
        self, frame: FaceSample | UnusableImageError, now: float, matcher: Matcher, rng: Random
    ) -> Guidance:
        """Advance by one `frame`, received at `now`. Do not call it again after a result that has a verdict."""
        if self.subject and now - self.seen_at > ABANDON_SECONDS and self.is_shared_camera:
            return Guidance(advice=guidance.FACE_LOST, verdict="abandoned")
        if self.phase in ("hold", "turn") and now - self.seen_at > MAX_GAP_SECONDS:
            # A gap does not depend on the prompt, so it costs no evidence.
            self._record_mistake(guidance.FACE_LOST, now)
        elif self.phase == "return" and now - self.seen_at > MAX_GAP_SECONDS:
            self.phase_at = now
        if isinstance(frame, UnusableImageError):
            return self._skip_frame(Advice(frame.code.value, frame.detail))
        self._update_steadiness(frame.face.yaw, now)
        if self.subject is None:
            return self._align_face(frame, now, matcher, rng)
        identity = self.subject.identity.classify_face(frame, matcher)
        if identity is Identity.DIFFERENT:
            return self._reject_face(self.subject)
        if is_verified := identity is Identity.SAME:
            self.subject.mismatch_count = 0
            self.subject.geometry.add_sample(frame)
        yaw = frame.face.yaw
        if self.phase == "return":
            result = self._follow_return(self.subject, yaw, now, rng, is_verified=is_verified)
        else:
            result = self._follow_turn(self.subject, yaw, now, is_verified=is_verified)
        self.seen_at, self.seen_yaw = now, yaw
        return result

    def _skip_frame(self, advice: Advice) -> Guidance:
        """Fast turns blur a frame or two, so an unusable frame changes nothing."""
        return self._build_guidance(guidance.TURN_LESS if self.phase == "turn" and self.onset_at else advice)

    def _align_face(self, sample: FaceSample, now: float, matcher: Matcher, rng: Random) -> Guidance:
        yaw = sample.face.yaw
        self.seen_at, self.seen_yaw = now, yaw
        is_frontal = abs(yaw) <= FRONTAL_YAW
        if abs(yaw) > MAX_REFERENCE_YAW or now - self.moved_at < (STEADY_SECONDS if is_frontal else OBLIQUE_SECONDS):
            return self._build_guidance(None if is_frontal else self.advice or guidance.LOOK_STRAIGHT)
        geometry = HeadGeometry(yaw, sample.landmark_yaw, sample.width)
        self.subject = Subject(IdentityTracker(matcher.build_reference(sample.face)), geometry, yaw)
        return self._start_hold(self.subject, yaw, now, rng, is_verified=True)

    def _reject_face(self, subject: Subject) -> Guidance:
        subject.mismatch_count += 1
        if subject.mismatch_count > 1:
            if self.is_shared_camera and not self.turn_count:
                return Guidance(advice=guidance.FACE_CHANGED, verdict="abandoned")
            self._restart(guidance.FACE_CHANGED)
        return self._build_guidance()

    def _start_hold(self, subject: Subject, yaw: float, now: float, rng: Random, *, is_verified: bool) -> Guidance:
        missing_sides = [side for side in (-1, 1) if not subject.geometry.is_continuous(side)]
        self.turn = self.schedule.draw_turn(rng, missing_sides[0] if len(missing_sides) == 1 else None)
        self.phase, self.phase_at, self.onset_at, subject.rest_yaw = "hold", now, None, yaw
        self._reveal_prompt(now)
        if not is_verified or subject.probe_count == PROBE_FRAME_COUNT:
            return self._build_guidance()
        subject.probe_count += 1
        return self._build_guidance(probe_index=subject.probe_count - 1)

    def _reveal_prompt(self, now: float) -> None:
        # A correction stays readable for a moment. That depends on earlier turns only, so it shifts all holds alike.
        if now - self.phase_at >= self.turn.hold_seconds + (ADVICE_SECONDS if self.advice else 0):
            self.phase, self.phase_at, self.advice = "turn", now, None

    def _follow_turn(self, subject: Subject, yaw: float, now: float, *, is_verified: bool) -> Guidance:
        # Motion between the resting yaw and the reference's is no turn: the head may still be settling.
        offsets = yaw - subject.rest_yaw, yaw - subject.geometry.yaw
        side = 1 if sum(offsets) > 0 else -1
        near, far = sorted(side * offset for offset in offsets)
        if near < ONSET_YAW:
            self.onset_at = None
        elif self.onset_at is None or side * (self.seen_yaw - subject.rest_yaw) < 0:
            self.onset_at = (self.seen_at + now) / 2
        is_prompted = self.phase == "turn" and side == self.turn.side
        # Hits and misses share one threshold, or a small head shake would never miss.
        if self.onset_at is not None and far >= MIN_YAW:
            onset_at = self.onset_at if now - self.onset_at <= MAX_RISE_SECONDS else now
            if self.phase == "hold" or onset_at - self.phase_at < MIN_LATENCY_SECONDS:
                return self._record_miss(guidance.TOO_EARLY, now)
            if not is_prompted:
                return self._record_miss(guidance.WRONG_DIRECTION, now)
            self.unverified_latency, self.peak_yaw = onset_at - self.phase_at, yaw
            self.phase, self.phase_at, self.turn_count = "return", now, self.turn_count + 1
            return self._conclude_turn(subject, is_verified=is_verified)
        is_stalled = self.onset_at is not None and now - self.onset_at > MAX_RISE_SECONDS
        if self.phase == "hold":
            if is_stalled and abs(offsets[1]) <= REST_RANGE:
                subject.rest_yaw, self.onset_at = yaw, None
            self._reveal_prompt(now)
        elif now - self.phase_at > TURN_TIMEOUT_SECONDS:
            return self._record_miss(guidance.TURN_FURTHER if is_prompted and is_stalled else guidance.TOO_SLOW, now)
        elif is_prompted and self.onset_at is not None and now - self.moved_at >= STEADY_SECONDS:
            return self._build_guidance(guidance.TURN_FURTHER)
        return self._build_guidance()

    def _conclude_turn(self, subject: Subject, *, is_verified: bool) -> Guidance:
        """Count the pending turn if this turned frame `is_verified`, and give the verdict if the evidence suffices."""
        if is_verified and self.unverified_latency is not None:
            self.schedule.record_response(self.turn, self.unverified_latency, is_verified=True)
            self.unverified_latency = None
        geometry = subject.geometry
        if self.schedule.is_satisfied and geometry.has_range() and all(map(geometry.is_continuous, (-1, 1))):
            if geometry.has_depth() and not has_mirrored_sides(subject.identity.textures):
                return Guidance(verdict="live")
            self._restart(guidance.NO_DEPTH)
        return self._build_guidance()

    def _follow_return(self, subject: Subject, yaw: float, now: float, rng: Random, *, is_verified: bool) -> Guidance:
        offset, is_back = yaw - subject.geometry.yaw, abs(yaw) <= MAX_REFERENCE_YAW
        if self.peak_yaw is not None:
            self.peak_yaw = max(self.peak_yaw, yaw, key=lambda value: self.turn.side * value)
            is_back &= abs(self.peak_yaw - yaw) >= ONSET_YAW
        is_back &= abs(offset) <= REST_RANGE or abs(yaw) <= FRONTAL_YAW
        if is_back and now - self.moved_at >= (STEADY_SECONDS if abs(offset) < ONSET_YAW else SETTLE_SECONDS):
            if self.unverified_latency is not None:
                self.schedule.record_response(self.turn, self.unverified_latency, is_verified=False)
                self.unverified_latency, self.advice = None, guidance.TURN_LESS
            elif self.schedule.is_satisfied and self.peak_yaw is not None and subject.geometry.has_both_sides():
                self.advice = guidance.TOO_FAST if subject.geometry.has_range() else guidance.TURN_FURTHER
            if self.turn_count >= MAX_TURNS:
                return Guidance(advice=self.advice or guidance.TOO_SLOW, verdict="not_live")
            return self._start_hold(subject, yaw, now, rng, is_verified=is_verified)
        if now - self.phase_at > RETURN_TIMEOUT_SECONDS:
            self._restart(guidance.LOOK_STRAIGHT, is_mistake=False)  # The person may have changed their posture.
            return self._build_guidance()
        if self.peak_yaw is None:
            return self._build_guidance()
        return self._conclude_turn(subject, is_verified=is_verified and self.turn.side * offset >= ONSET_YAW)

    def _record_miss(self, advice: Advice, now: float) -> Guidance:
        self.schedule.record_miss()
        self._record_mistake(advice, now)
        return self._build_guidance()

    def _record_mistake(self, advice: Advice, now: float) -> None:
        self.phase, self.phase_at, self.peak_yaw, self.advice = "return", now, None, advice
        self.mistake_count += 1

    def _restart(self, advice: Advice, *, is_mistake: bool = True) -> None:
        """Forget the subject and the evidence in their favour. Evidence against them is kept."""
        if self.unverified_latency is not None:
            self.schedule.record_response(self.turn, self.unverified_latency, is_verified=False)
        self.phase, self.subject, self.unverified_latency, self.advice = "align", None, None, advice
        self.mistake_count += is_mistake
        self.schedule.evidence = min(self.schedule.evidence, 1)

    def _update_steadiness(self, yaw: float, now: float) -> None:
        if now - self.seen_at > MAX_GAP_SECONDS or abs(yaw - self.moved_yaw) > STEADY_YAW:
            self.moved_at, self.moved_yaw = now, yaw

    def _build_guidance(self, advice: Advice | None = None, probe_index: int | None = None) -> Guidance:
        verdict: Verdict | None = "not_live" if self.mistake_count >= MAX_MISTAKES else None
        if self.phase != "turn":
            return Guidance("face_camera", (verdict and self.advice) or advice or self.advice, verdict, probe_index)
        return Guidance("turn_right" if self.turn.side > 0 else "turn_left", advice, verdict, probe_index)
