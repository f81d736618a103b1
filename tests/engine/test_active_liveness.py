"""The active liveness check, on synthetic faces whose yaw and identity the tests choose."""

from functools import cache
from random import Random
from statistics import fmean

import numpy as np
import pytest
from pydantic import TypeAdapter

from benchmarks.sessions.head import Behaviour, Head
from service.engine import ImageErrorCode, UnusableImageError
from service.engine.liveness.active import MAX_MISTAKES, ActiveCheck
from service.engine.liveness.burst import BurstCheck
from service.engine.liveness.samples import TEXTURE_SIZE
from service.engine.liveness.schedule import WINDOW_SECONDS, Schedule
from service.usecases.sessions.records import Record

NO_FACE = UnusableImageError(ImageErrorCode.NO_FACE, "")


class FakeSample:
    """Stands in for both a `FaceSample` and its face."""

    def __init__(self, yaw, person="ann", width=1.0):
        self.face, self.yaw, self.landmark_yaw, self.person, self.width = self, yaw, yaw, person, width
        self.texture = make_texture(person, round(yaw))


class FakeMatcher:
    """It cannot recognize a face beyond 50 degrees."""

    def build_reference(self, face):
        return face.person.encode()

    def compute_far(self, reference, face):
        return 1e-6 if reference == face.person.encode() and abs(face.yaw) <= 50 else 0.5


@cache
def make_texture(person, yaw):
    return Random(f"{person} {yaw}").randbytes(TEXTURE_SIZE**2)


def run_check(render=FakeSample, behaviour=Behaviour(), recording=None, seed=0, interval=0.1, max_replay_rate=0.005):  # noqa: B008
    """Return the result of every frame. `recording` maps time to a yaw, in place of a head that follows prompts."""
    rng, check, results = Random(seed), ActiveCheck(Schedule(max_replay_rate)), []
    head = Head(behaviour, rng)
    for time in np.arange(0, 200, interval).tolist():
        frame = render(recording(time) if recording else head.move_to(time))
        results.append(check.process_frame(frame, 1000 + time, FakeMatcher(), rng))
        if results[-1].verdict:
            return results
        head.show_prompt(results[-1].prompt, time + 0.1)
    raise AssertionError("the check gave no verdict in 200 seconds")


def list_advice(results):
    return {result.advice.code for result in results if result.advice}


@pytest.mark.parametrize("interval", [1 / 5, 1 / 15])
@pytest.mark.parametrize(
    "behaviour",
    [
        Behaviour(),
        Behaviour(seconds_per_30_degrees=(0.15, 0.15), amplitudes=(60,)),
        Behaviour(rest_shift=15, amplitudes=(45,)),
        Behaviour(returns_unprompted=True),
        Behaviour(reaction_seconds=(1.5, 2)),
    ],
    ids=["typical", "60 degrees in 0.3 s", "resting yaw shifts", "returns unprompted", "slow to react"],
)
def test_a_person_passes(behaviour, interval):
    verdicts = [run_check(behaviour=behaviour, seed=seed, interval=interval)[-1].verdict for seed in range(20)]
    assert verdicts.count("live") >= 19


def test_frames_that_lose_the_face_mid_turn_are_ignored():
    results = run_check(lambda yaw: NO_FACE if 33 < abs(yaw) < 42 else FakeSample(yaw), Behaviour(amplitudes=(45,)))
    assert results[-1].verdict == "live"


def test_three_frontal_frames_are_chosen_for_the_probe():
    assert [result.probe_index for result in run_check() if result.probe_index is not None] == [0, 1, 2]


def test_a_person_who_follows_the_prompts_gets_no_advice_in_a_short_check():
    assert [list_advice(run_check(seed=seed, max_replay_rate=0.2)) for seed in range(10)] == [set()] * 10


def test_a_wrong_turn_is_named_and_can_be_made_up_for():
    results = run_check(behaviour=Behaviour(wrong_turn_count=1))
    assert (list_advice(results), results[-1].verdict) == ({"wrong_direction"}, "live")
    assert run_check(behaviour=Behaviour(wrong_turn_count=MAX_MISTAKES))[-1].verdict == "not_live"


def test_a_small_turn_is_told_to_go_further_while_its_prompt_stands():
    results = run_check(behaviour=Behaviour(amplitudes=(11,)))
    first = next(result for result in results if result.advice)
    assert (first.advice.code, first.prompt[:4], results[-1].verdict) == ("turn_further", "turn", "not_live")


@pytest.mark.parametrize(
    ("render", "expected"),
    [
        (lambda yaw: FakeSample(0), "too_slow"),
        (lambda yaw: FakeSample(30 * int(np.sign(yaw))), "too_fast"),
        (lambda yaw: FakeSample(yaw, width=0.7 if abs(yaw) > 10 else 1), "no_depth"),
        (lambda yaw: FakeSample(yaw, "ben" if yaw else "ann"), "face_changed"),
    ],
    ids=["still", "no angles between", "narrows like a print", "accomplice"],
)
def test_an_attack_that_sees_the_prompts_fails(render, expected):
    for seed in range(5):
        last = run_check(render, Behaviour(amplitudes=(30,)), seed=seed)[-1]
        assert (last.verdict, last.advice.code) == ("not_live", expected)


@pytest.mark.parametrize("amplitude", [18, 40])
@pytest.mark.parametrize("period", [2, 4, 7])
def test_a_head_shake_passes_no_more_often_than_the_replay_rate(amplitude, period):
    def shake_head(time):
        return amplitude * np.sin(2 * np.pi * time / period) ** 5

    verdicts = [run_check(recording=shake_head, seed=seed, max_replay_rate=0.1)[-1].verdict for seed in range(40)]
    assert verdicts.count("live") <= 4


@pytest.mark.parametrize("evidence", [0.1, 1, 30, 150])
@pytest.mark.parametrize("missing_side", [None, 1])
def test_no_recorded_turn_gains_evidence_on_average(evidence, missing_side):
    rng = Random(0)
    turns = [Schedule(0.005, evidence).draw_turn(rng, missing_side) for _ in range(2000)]
    probabilities = {turn: turn.probability for turn in turns}
    assert sum(probabilities.values()) == pytest.approx(1)
    for turn, probability in probabilities.items():
        assert fmean(drawn == turn for drawn in turns) == pytest.approx(probability, abs=0.04)
    for onset in np.arange(0.2, 8 * WINDOW_SECONDS, 0.13):
        expected_evidence = 0
        for turn, probability in probabilities.items():
            schedule = Schedule(0.005)
            if turn.side == 1 and onset > turn.hold_seconds:
                schedule.record_response(turn, onset - turn.hold_seconds, is_verified=True)
            else:
                schedule.record_miss()
            expected_evidence += probability * schedule.evidence
        assert expected_evidence <= 1 + 1e-9


def test_the_state_survives_serialization_after_every_frame():
    adapter = TypeAdapter(list[ActiveCheck], config=Record.model_config)
    rng, check, verdict = Random(0), ActiveCheck(Schedule(0.005)), None
    head = Head(Behaviour(), rng)
    for time in (index / 10 for index in range(len(run_check()))):
        result = check.process_frame(FakeSample(head.move_to(time)), 1000 + time, FakeMatcher(), rng)
        head.show_prompt(result.prompt, time + 0.1)
        [check], verdict = adapter.validate_json(adapter.dump_json([check])), result.verdict
    assert verdict == "live"


def test_a_burst_restarts_for_another_person_or_after_a_gap():
    check, frames = BurstCheck(), [(0, "ann"), (0.1, "ann"), (0.2, "ben"), (5, "ben"), (5.1, "ben"), (5.2, "ben")]
    results = [check.process_frame(FakeSample(0, name), 1000 + time, FakeMatcher(), Random()) for time, name in frames]
    assert [result.probe_index for result in results] == [0, 1, 0, 0, 1, 2]
    assert [result.verdict for result in results] == [None] * 5 + ["live"]
