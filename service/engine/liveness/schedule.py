"""Random prompts, and the evidence that the responses to them give against a recording.

The test is a betting martingale. Each response multiplies `evidence` by a payoff whose expected value is at most 1 for
any video that does not depend on the prompts. By Ville's inequality such a video ever reaches 1 / p with probability
at most p, however it is timed and however many retries it gets.
"""

import math
from dataclasses import dataclass, field
from random import Random
from statistics import fmean

WINDOW_SECONDS = 1.2
"""The width of the response window. Holds differ by multiples of it, so a recorded turn fits only one of them."""
TYPICAL_LATENCY_SECONDS = 0.85
"""From a prompt to the onset of the turn, with network delay. The window is centred on it, then on the person's own."""
MIN_LATENCY_SECONDS = 0.15
"""No human responds sooner."""
WINDOW_STAKES = {0: 0.9, 1: 0.06, -1: 0.01}
"""The fraction of the evidence that is bet on a turn to the prompted side: in the window, the next or the previous."""
MISS_PAYOFF = 1 - sum(WINDOW_STAKES.values())
HOLD_WEIGHTS = 8, 5, 3, 3
"""The relative probability of a hold of 0, 1, 2 and 3 windows."""
MAX_FINAL_HOLDS = 6
"""The most holds from which a turn is drawn so that it can be the last."""


@dataclass(frozen=True, slots=True)
class Turn:
    side: int
    """-1 for the person's left, 1 for their right."""
    hold_seconds: float
    probability: float
    """That of drawing this side and hold."""


@dataclass(slots=True)
class Schedule:
    max_replay_rate: float
    """The probability with which a recording may pass."""
    evidence: float = 1
    latencies: list[float] = field(default_factory=list)

    @property
    def is_satisfied(self) -> bool:
        return self.evidence * self.max_replay_rate >= 1

    @property
    def progress(self) -> float:
        return min(max(math.log(self.evidence) / -math.log(self.max_replay_rate), 0), 1)

    def draw_turn(self, rng: Random, missing_side: int | None) -> Turn:
        """Return the next turn. If it can be the last, it has the shortest holds that suffice, and `missing_side`."""
        required = 1 / (self.evidence * self.max_replay_rate * WINDOW_STAKES[0])
        sides = [missing_side] if missing_side and required <= MAX_FINAL_HOLDS else [-1, 1]
        hold_count = math.ceil(required / len(sides))
        weights = [1] * hold_count if hold_count <= MAX_FINAL_HOLDS else HOLD_WEIGHTS
        [index] = rng.choices(range(len(weights)), weights)
        return Turn(rng.choice(sides), index * WINDOW_SECONDS, weights[index] / sum(weights) / len(sides))

    def record_response(self, turn: Turn, latency: float, *, is_verified: bool) -> None:
        """Count a turn to `turn.side` that began `latency` seconds after its prompt. It gains only if `is_verified`."""
        centre = max(fmean([TYPICAL_LATENCY_SECONDS, *self.latencies[-3:]]), MIN_LATENCY_SECONDS + WINDOW_SECONDS / 2)
        payoff = MISS_PAYOFF + WINDOW_STAKES.get(round((latency - centre) / WINDOW_SECONDS), 0) / turn.probability
        self.evidence *= payoff if is_verified else min(payoff, 1)
        self.latencies.append(latency)

    def record_miss(self) -> None:
        """Count a turn to the wrong side, a turn before its prompt, or no turn."""
        self.evidence *= MISS_PAYOFF
