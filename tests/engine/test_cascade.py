"""The cascade over a batch of attempts, on the ORL faces."""

from itertools import pairwise

import pytest

from service.engine import Attempt
from service.engine.embedding.builtin import BuiltinNetwork


@pytest.fixture(scope="module")
def crops(pipeline, orl):
    """Four crops each of eight people."""
    photo_sets = [photos for photos in orl.values() if len(photos) >= 6][:8]
    return [[face.crop for face in pipeline.detect_faces([photos[0], *photos[-3:]])] for photos in photo_sets]


@pytest.fixture(scope="module")
def templates(engine, crops):
    return [engine.build_template(engine.embed(person[:1])) for person in crops]


@pytest.fixture
def network_calls(monkeypatch):
    """The network of each inference, in order."""
    calls, run_network = [], BuiltinNetwork.__call__

    def record_call(network, crop):
        calls.append(network)
        return run_network(network, crop)

    monkeypatch.setattr(BuiltinNetwork, "__call__", record_call)
    return calls


@pytest.mark.parametrize("frame_count", [1, 3])
@pytest.mark.parametrize(("far", "gallery_size"), [(0.1, 1), (0.001, 1), (0.001, 100_000)])
def test_cascade_decides_as_all_streams_do(engine, crops, templates, frame_count, far, gallery_size):
    matches = []
    for index, person in enumerate(crops):
        burst, claimed = person[-frame_count:], (templates[index], templates[index - 1])
        attempts, frames = [Attempt(template, burst, far, gallery_size) for template in claimed], engine.embed(burst)
        expected = [engine.decide(template, frames, far, gallery_size) for template in claimed]
        decisions = engine.verify(attempts)
        assert engine.complete_decisions(attempts, decisions) == expected
        for actual, complete in zip(decisions, expected, strict=True):
            assert (actual.match, actual.threshold) == (complete.match, complete.threshold)
            assert actual.frame_matches == complete.frame_matches
            assert actual.match and actual.score <= complete.score if actual.early_accept else actual == complete
            matches.append(actual.match)
    assert 0 < sum(matches) < len(matches)


def test_batch_runs_stage_by_stage_and_early_accepts_leave_it(engine, crops, templates, network_calls):
    attempts = [Attempt(templates[0], person[:1], 0.001) for person in (crops[1], crops[0], crops[2])]
    decisions = engine.verify(attempts)
    assert [(decision.match, decision.early_accept) for decision in decisions] == [
        (False, False),
        (True, True),
        (False, False),
    ]
    first_stage, main = dict.fromkeys(network_calls)
    assert network_calls == [first_stage] * 3 + [main] * 2

    network_calls.clear()
    assert decisions[1].matches_among(10)
    assert network_calls == []
    engine.complete_decisions(attempts, decisions)
    assert network_calls == [main]


def test_matches_among_agrees_with_a_decision_at_the_lower_far(engine, crops, templates):
    outcomes = set()
    for person in crops:
        frames = engine.embed(person[-1:])
        for template in templates:
            decision = engine.decide(template, frames, 0.1)
            for user_count in (1, 3, 100, 10**6, 10**12):
                expected = engine.decide(template, frames, 0.1, user_count).match
                assert decision.matches_among(user_count) == expected
                outcomes.add((decision.match, expected))
    assert outcomes == {(False, False), (True, False), (True, True)}


@pytest.mark.parametrize("impostor_index", [0, 3])
def test_burst_reports_a_genuine_frame_and_marks_the_impostors(engine, crops, templates, impostor_index):
    match_count = 0
    for template, (genuine, impostor) in zip(templates, pairwise(crops), strict=False):
        burst = genuine[1:]
        burst.insert(impostor_index, impostor[0])
        [decision] = engine.verify([Attempt(template, burst, 0.001)])
        assert decision.frame_scores == pytest.approx(engine.score_probes(template, engine.embed(burst)), abs=1e-3)
        assert not decision.frame_matches[impostor_index]
        if decision.match:
            match_count += 1
            assert decision.frame_matches[decision.best_frame]
    assert match_count > len(crops) / 2
