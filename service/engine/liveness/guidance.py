"""What a liveness check tells the person at the camera."""

from dataclasses import dataclass
from typing import Literal

from service.engine.results import Advice

Prompt = Literal["face_camera", "turn_left", "turn_right"]
Verdict = Literal["live", "not_live", "abandoned", "too_many_frames"]

LOOK_STRAIGHT = Advice("look_straight", "Look straight at the camera.")
TURN_FURTHER = Advice("turn_further", "Turn a little further.")
TURN_LESS = Advice("turn_less", "Turn only half way, so that the camera still sees both eyes.")
WRONG_DIRECTION = Advice("wrong_direction", "That was the wrong direction. Follow the arrow.")
TOO_EARLY = Advice("too_early", "Keep facing the camera until you are asked to turn.")
TOO_SLOW = Advice("too_slow", "Move as soon as you are asked.")
TOO_FAST = Advice("too_fast", "Turn a little more slowly.")
FACE_LOST = Advice("face_lost", "Your face went out of view. Stay in front of the camera.")
FACE_CHANGED = Advice("face_changed", "Keep your face, and no other, in clear view.")
NO_DEPTH = Advice("no_depth", "Face the camera yourself, in good light, and turn your head about half way.")


@dataclass(frozen=True, slots=True)
class Guidance:
    """The result of one frame."""

    prompt: Prompt = "face_camera"
    advice: Advice | None = None
    verdict: Verdict | None = None
    """None while the check is running."""
    probe_index: int | None = None
    """If set, the frame is frontal and is to be scored. It replaces the probe's frames from this index on."""
