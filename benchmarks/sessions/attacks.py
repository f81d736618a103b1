"""Presentation and replay attacks. Except for the recordings, each follows the prompts as a person would."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from random import Random

import cv2
import numpy as np

from benchmarks.sessions.camera import CAMERAS
from benchmarks.sessions.frames import FrameCache, Scene
from benchmarks.sessions.head import Behaviour
from benchmarks.sessions.paper import Print
from benchmarks.sessions.scenes import MAX_PAN, Series
from benchmarks.sessions.simulation import Outcome, Trial, run_session
from service.engine import Pixels

type Attack = Callable[[Trial], Outcome]

SHEETS_PER_SERIES = 2
"""Of each kind of print. Rendering them is what limits the number."""
STEADY_BEHAVIOUR = Behaviour(reaction_seconds=(0.55, 0.55), seconds_per_30_degrees=(0.5, 0.5), amplitudes=(30, 45))
"""It responds in the middle of every window, which gives a recording the most tolerance."""


def play_loop(trial: Trial) -> Outcome:
    """A clip of two to six turns to alternate or random sides, from a random position."""
    rng, times, pans = trial.rng, [0.0], [0]
    pause, sweep, is_alternating = rng.uniform(0.2, 3), rng.uniform(0.3, 1), rng.random() < 0.5
    for index in range(rng.choice((2, 4, 6))):
        pan = rng.choice((30, 45)) * ((-1) ** index if is_alternating else rng.choice((-1, 1)))
        for seconds, target in ((pause * rng.uniform(0.7, 1.3), 0), (sweep, pan), (rng.uniform(0, 1), pan), (sweep, 0)):
            times.append(times[-1] + seconds)
            pans.append(target)
    offset = rng.uniform(0, times[-1])
    return run_session(trial, recording=lambda time: float(np.interp((time + offset) % times[-1], times, pans)))


def replay_session(trial: Trial, behaviour: Behaviour | None = None) -> Outcome:
    """A recording of a session that passed, started with the new session and then looped."""
    camera = replace(trial.conditions, cameras=(CAMERAS["Good"],), behaviour=behaviour or trial.conditions.behaviour)
    times, pans = zip(*run_session(replace(trial, conditions=camera)).pans, strict=True)
    return run_session(trial, recording=lambda time: pans[bisect_right(times, time % (times[-1] + 1)) - 1])


def hold_still(trial: Trial) -> Outcome:
    scene = trial.render_subject(trial.rng.choice((0, 0, -15, 15)))
    return run_session(trial, lambda _: scene)


def turn_print(
    trial: Trial, max_angle: float = 55, max_fold: float = 0, softness: float = 0.02, crease: float = 0
) -> Outcome:
    seed = trial.rng.randrange(SHEETS_PER_SERIES)
    render = _build_print(trial.cache, trial.series, seed, max_angle, max_fold, softness, crease)
    return run_session(trial.with_behaviour(Behaviour(amplitudes=(30,))), lambda pan: (render, pan))


def swap_photos(trial: Trial, *, is_mirrored: bool) -> Outcome:
    """A frontal photo, and a turned one for each side. If `is_mirrored`, one of those mirrors the other."""
    angle = trial.rng.choice((30, 45))
    render = _mirror_side(trial) if is_mirrored else trial.render_subject
    return run_session(trial, lambda pan: render(angle * int(np.sign(pan))))


def mirror_turn(trial: Trial) -> Outcome:
    """Photos of every angle on one side, mirrored for the other."""
    return run_session(trial, _mirror_side(trial))


def swap_accomplice(trial: Trial) -> Outcome:
    """Someone else makes the turns to one side or both, between frames of the genuine user's photo."""
    other, sides = trial.rng.choice(trial.others), trial.rng.choice(({-1}, {1}, {-1, 1}))
    return run_session(
        trial, lambda pan: (other.render_pose, pan, 0) if np.sign(pan) in sides else trial.render_subject(pan)
    )


def _mirror_side(trial: Trial) -> Callable[[int], Scene]:
    side = trial.rng.choice((-1, 1))
    return lambda pan: (_render_mirrored, trial.series, -pan) if side * pan > 0 else trial.render_subject(pan)


def _render_mirrored(series: Series, pan: int) -> Pixels:
    return np.asarray(cv2.flip(series.render_pose(pan), 1), np.uint8)


@cache
def _build_print(
    frames: FrameCache, series: Series, seed: int, max_angle: float, max_fold: float, softness: float, crease: float
) -> Callable[[int], Pixels]:
    rng = Random(f"{series.directory.name} {series.number} {seed}")
    photo = series.render_pose(rng.choice((0, 0, 0, 0, -15, 15)))
    landmarks = frames.engine.detect_face(cv2.imencode(".png", photo)[1].tobytes()).landmarks
    fold, angle = rng.uniform(0.2, 1) * max_fold, rng.uniform(0.35, 1) * max_angle
    sheet = Print(photo, landmarks, fold, softness, rng.gauss(crease, 5), rng.uniform(5, 12))
    tilt, roll = rng.gauss(0, 8), rng.gauss(0, 8)
    return lambda pan: sheet.render_view(2 * pan / MAX_PAN * angle, tilt, 2 * pan / MAX_PAN * roll)


WELL_TIMED = "A well-timed recording"
RECORDINGS: dict[str, Attack] = {
    "A looping video of turns": play_loop,
    "A replay of a session that passed": replay_session,
    WELL_TIMED: partial(replay_session, behaviour=STEADY_BEHAVIOUR),
}
ATTACKS: dict[str, Attack] = RECORDINGS | {
    "A still photo": hold_still,
    "A flat print, turned up to 65°": partial(turn_print, max_angle=65),
    "A print bent around the nose": partial(turn_print, max_fold=70, softness=0.8),
    "A print folded along the nose": partial(turn_print, max_fold=50),
    "A print folded across the nose": partial(turn_print, max_fold=45, crease=90),
    "Two photos, one also mirrored": partial(swap_photos, is_mirrored=True),
    "Three photos: left, front and right": partial(swap_photos, is_mirrored=False),
    "Every angle of one side, also mirrored": mirror_turn,
    "An accomplice makes the turns": swap_accomplice,
}
