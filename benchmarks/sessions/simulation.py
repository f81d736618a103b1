"""One session between a simulated client and the active liveness check, on a simulated clock."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import NamedTuple

from benchmarks.sessions.camera import CAMERAS, Camera
from benchmarks.sessions.frames import FrameCache, Scene
from benchmarks.sessions.head import Behaviour, Head
from benchmarks.sessions.scenes import Series
from service.engine import ImageErrorCode, UnusableImageError
from service.engine.liveness.active import ActiveCheck
from service.engine.liveness.schedule import Schedule

MAX_SECONDS = 120
MAX_DETECTABLE_SPEED = 90
"""Degrees a second. Above it, motion blur may cost a frame."""
_DROPPED_FRAME = UnusableImageError(ImageErrorCode.NO_FACE, "")


@dataclass(frozen=True)
class Conditions:
    """A pair is the range of a uniform distribution, drawn once for each session."""

    behaviour: Behaviour = field(default_factory=Behaviour)
    cameras: tuple[Camera, ...] = tuple(CAMERAS.values())
    frame_rate: tuple[float, float] = 5, 15
    round_trip_seconds: tuple[float, float] = 0, 0.3
    is_serial: bool = False
    """Whether the client waits for each response before it sends the next frame."""
    pan_step: int = 15
    """Degrees between the poses that are rendered."""
    tilt: int = 0
    drop_rate: float = 0
    """The fraction of frames in which a fast-moving face is not detected."""


@dataclass(frozen=True)
class Trial:
    cache: FrameCache
    conditions: Conditions
    series: Series
    others: Sequence[Series]
    """Other people's series."""
    max_replay_rate: float
    rng: Random

    def render_subject(self, pan: int) -> Scene:
        return self.series.render_pose, pan, self.conditions.tilt

    def with_behaviour(self, behaviour: Behaviour) -> Trial:
        return replace(self, conditions=replace(self.conditions, behaviour=behaviour))


class Outcome(NamedTuple):
    code: str
    """Either "live" or the code of the last advice."""
    seconds: float
    pans: list[tuple[float, float]]
    """The time and the pan of each frame."""


def run_session(
    trial: Trial, render: Callable[[int], Scene] | None = None, recording: Callable[[float], float] | None = None
) -> Outcome:
    """Run one session. `render` maps a pan to a scene, and `recording`, if given, maps time to the pan."""
    rng, conditions, render = trial.rng, trial.conditions, render or trial.render_subject
    head, camera = Head(conditions.behaviour, rng), rng.choice(conditions.cameras)
    interval, round_trip = 1 / rng.uniform(*conditions.frame_rate), rng.uniform(*conditions.round_trip_seconds)
    interval = max(interval, round_trip) if conditions.is_serial else interval
    check, pans = ActiveCheck(Schedule(trial.max_replay_rate)), [(0.0, 0.0)]
    for index in range(round(MAX_SECONDS / interval)):
        time = index * interval
        pan = recording(time) if recording else head.move_to(time)
        scene = render(conditions.pan_step * round(pan / conditions.pan_step))
        frame = trial.cache.get_frame(scene, camera, rng.getrandbits(8))
        if abs(pan - pans[-1][1]) > MAX_DETECTABLE_SPEED * interval and rng.random() < conditions.drop_rate:
            frame = _DROPPED_FRAME
        pans.append((time, pan))
        # The server's clock has an arbitrary origin.
        result = check.process_frame(frame, MAX_SECONDS + time + round_trip / 2, trial.cache, rng)
        if result.verdict:
            return Outcome(result.advice.code if result.advice else result.verdict, time + round_trip, pans)
        head.show_prompt(result.prompt, time + round_trip)
    return Outcome("unfinished", MAX_SECONDS, pans)
