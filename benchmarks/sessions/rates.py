"""How often simulated people and attacks pass an active session, and how long it takes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from random import Random

import numpy as np

from benchmarks.sessions.attacks import ATTACKS, RECORDINGS, WELL_TIMED, Attack
from benchmarks.sessions.camera import CAMERAS
from benchmarks.sessions.frames import FrameCache
from benchmarks.sessions.head import Behaviour
from benchmarks.sessions.scenes import Series
from benchmarks.sessions.simulation import Conditions, Outcome, Trial, run_session
from service.evaluation.tables import Table
from service.settings import Settings

DEFAULT_REPLAY_RATE: float = Settings.model_fields["max_replay_rate"].default
OTHER_REPLAY_RATES = 0.02, 0.1, 0.2
DEFAULT_CONDITIONS = Conditions()
FAST_TURNS = Behaviour(seconds_per_30_degrees=(0.15, 0.15), amplitudes=(60,))
CONDITIONS = {
    "All five cameras": DEFAULT_CONDITIONS,
    **{f"{name} camera": Conditions(cameras=(camera,)) for name, camera in CAMERAS.items()},
    "Smooth motion, in steps of 5°": Conditions(pan_step=5, cameras=(CAMERAS["Good"],)),
    "One request in flight": Conditions(is_serial=True),
    "5 frames a second, 300 ms delay": Conditions(frame_rate=(5, 5), round_trip_seconds=(0.3, 0.3)),
    "To 60° in 0.3 s, a quarter of those frames lost": Conditions(FAST_TURNS, drop_rate=0.25),
    "Resting pose shifts by up to 10° each way": Conditions(Behaviour(rest_shift=10), (CAMERAS["Good"],), pan_step=5),
    "Resting pose shifts by up to 15° each way": Conditions(Behaviour(rest_shift=15)),
    "Quick: reacts in 0.4 s, turns 30° in 0.3 s": Conditions(Behaviour((0.4, 0.4), (0.3, 0.3))),
    "Head tilted by 15°": Conditions(tilt=15, cameras=(CAMERAS["Good"],)),
    "Turns back unprompted": Conditions(Behaviour(returns_unprompted=True)),
    "Reacts in 1 to 2 s": Conditions(Behaviour(reaction_seconds=(1, 2))),
    "One turn to the wrong side": Conditions(Behaviour(wrong_turn_count=1)),
}


@dataclass(frozen=True)
class RateBenchmark:
    cache: FrameCache
    people: Sequence[Series]
    genuine_count: int
    attack_count: int

    def build_tables(self) -> Iterator[Table]:
        rows = []
        for name, conditions in CONDITIONS.items():
            outcomes = self._run_trials(run_session, self.genuine_count, conditions)
            rows.append([name, _format_passes(outcomes), *_format_seconds(outcomes), _format_failures(outcomes)])
        yield Table("People", ["", "Passed", "Median, s", "90th percentile, s", "The others"], rows)
        rows = [[name, _format_passes(self._run_trials(attack, self.attack_count))] for name, attack in ATTACKS.items()]
        yield Table("Attacks", ["", "Passed"], rows)
        rows = []
        for rate in (DEFAULT_REPLAY_RATE, *OTHER_REPLAY_RATES):
            genuine = self._run_trials(run_session, self.genuine_count, max_replay_rate=rate)
            attacks = self._run_trials(RECORDINGS[WELL_TIMED], self.attack_count, max_replay_rate=rate)
            rows.append([f"{rate:g}", _format_passes(genuine), _format_seconds(genuine)[0], _format_passes(attacks)])
        header = ["`EVENLIGHT_MAX_REPLAY_RATE`", "People passed", "Median, s", "Well-timed recordings passed"]
        yield Table("Replay rates", header, rows)

    def _run_trials(
        self,
        run: Attack,
        count: int,
        conditions: Conditions = DEFAULT_CONDITIONS,
        max_replay_rate: float = DEFAULT_REPLAY_RATE,
    ) -> list[Outcome]:
        rng, outcomes = Random(0), []
        for series in islice(cycle(self.people), count):
            others = [other for other in self.people if other.directory != series.directory]
            outcomes.append(run(Trial(self.cache, conditions, series, others, max_replay_rate, rng)))
        return outcomes


def _format_passes(outcomes: Sequence[Outcome]) -> str:
    return f"{sum(outcome.code == 'live' for outcome in outcomes):,} of {len(outcomes):,}"


def _format_seconds(outcomes: Sequence[Outcome]) -> list[str]:
    seconds = [outcome.seconds for outcome in outcomes if outcome.code == "live"]
    return [f"{value:.1f}" for value in np.percentile(seconds or [np.nan], (50, 90))]


def _format_failures(outcomes: Sequence[Outcome]) -> str:
    codes = Counter(outcome.code for outcome in outcomes if outcome.code != "live")
    return ", ".join(f"{code} {count}" for code, count in codes.most_common())
