"""The active liveness check with the real networks, on two of the people on whom it was tuned."""

from random import Random

import pytest

from benchmarks.sessions.attacks import ATTACKS, RECORDINGS
from benchmarks.sessions.camera import CAMERAS
from benchmarks.sessions.frames import FrameCache
from benchmarks.sessions.scenes import list_series
from benchmarks.sessions.simulation import Conditions, Trial, run_session
from service.engine import EngineConfig, load_engine


@pytest.fixture(scope="module")
def count_passes(shared_directory):
    cache, people = FrameCache(load_engine(EngineConfig())), list_series(shared_directory, "tuning")[1:5:3]
    conditions = Conditions(cameras=(CAMERAS["Good"],))

    def count(run):
        trials = (
            Trial(cache, conditions, people[seed % 2], [people[1 - seed % 2]], 0.005, Random(seed))
            for seed in range(10)
        )
        return sum(run(trial).code == "live" for trial in trials)

    return count


def test_people_pass(count_passes):
    assert count_passes(run_session) == 10


@pytest.mark.parametrize("name", [name for name in ATTACKS if name not in RECORDINGS])
def test_an_attack_fails(count_passes, name):
    assert count_passes(ATTACKS[name]) == 0
