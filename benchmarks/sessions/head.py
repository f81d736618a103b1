"""A simulated person's head, which follows the prompts."""

from collections import deque
from dataclasses import dataclass
from random import Random

from benchmarks.sessions.scenes import MAX_PAN

_SIDES = {"turn_left": -1, "face_camera": 0, "turn_right": 1}


@dataclass(frozen=True)
class Behaviour:
    """A pair is the range of a uniform distribution."""

    reaction_seconds: tuple[float, float] = 0.3, 1
    """Drawn for each prompt."""
    seconds_per_30_degrees: tuple[float, float] = 0.3, 1.2
    amplitudes: tuple[int, ...] = 30, 45, 60
    rest_shift: float = 0
    """Degrees by which the resting pan may differ after each turn."""
    returns_unprompted: bool = False
    wrong_turn_count: int = 0


class Head:
    def __init__(self, behaviour: Behaviour, rng: Random) -> None:
        self._behaviour, self._rng = behaviour, rng
        self._speed = 30 / rng.uniform(*behaviour.seconds_per_30_degrees)
        self._amplitude = rng.choice(behaviour.amplitudes)
        self._wrong_turn_count = behaviour.wrong_turn_count
        self._prompt, self._targets = "face_camera", deque[tuple[float, float]]()
        self._time = self._pan = self._target = self._rest = 0.0

    def show_prompt(self, prompt: str, at: float) -> None:
        """Make the head react to `prompt`, which appears at time `at`, if it is a new one."""
        if prompt == self._prompt:
            return
        self._prompt, side = prompt, _SIDES[prompt]
        if side and self._wrong_turn_count:
            side, self._wrong_turn_count = -side, self._wrong_turn_count - 1
        if not side:
            self._rest = self._behaviour.rest_shift * self._rng.randint(-1, 1)
        target = min(max(self._rest + side * self._amplitude, -MAX_PAN), MAX_PAN)
        self._targets.append((at + self._rng.uniform(*self._behaviour.reaction_seconds), target))

    def move_to(self, time: float) -> float:
        """Advance to `time`, and return the pan in degrees."""
        while self._targets and self._targets[0][0] <= time:
            start, target = self._targets.popleft()
            self._advance(start)
            self._target = target
        self._advance(time)
        return self._pan

    def _advance(self, time: float) -> None:
        reach, self._time = self._speed * max(time - self._time, 0), max(time, self._time)
        self._pan = min(max(self._target, self._pan - reach), self._pan + reach)
        if self._behaviour.returns_unprompted and self._pan == self._target:
            self._target = self._rest
