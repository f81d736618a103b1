"""The findings and the recommendation with which an evaluation opens, from synthetic scores."""

import numpy as np
import pytest

from service.engine import EngineConfig
from service.evaluation.findings import build_answers
from service.evaluation.matchers import Method
from service.evaluation.summary import summarize_trials
from service.evaluation.trials import Trials

DEFAULT_SETTINGS = "EVENLIGHT_ENGINE=builtin EVENLIGHT_TARGET_FAR=0.001"


def simulate_result(person_count, engine="builtin", *, impostor_scores=(), genuine_scores=(), repeat_count=1):
    """Score all pairs. The threshold for a rate of 10^-n is n, and unspecified scores are far from any threshold."""
    method = Method(EngineConfig(engine), 0.001)
    claimed, actual = np.indices((person_count, person_count)).reshape(2, -1).repeat(repeat_count, axis=1)
    scores = np.where(claimed == actual, 9.0, -9.0)
    random = np.random.default_rng(0)
    scores[random.choice(np.flatnonzero(claimed != actual), len(impostor_scores), replace=False)] = impostor_scores
    scores[np.flatnonzero(claimed == actual)[: len(genuine_scores)]] = genuine_scores
    thresholds = {far: np.full(len(scores), -np.log10(far)) for far in method.fars}
    trials = Trials(list(map(str, range(person_count))), claimed, actual, scores, thresholds, [], person_count, {}, 0)
    return method, summarize_trials(method, trials)


def build_findings(person_count, **options):
    [answer] = build_answers([simulate_result(person_count, **options)])
    return " ".join(answer.findings), answer.settings


def test_a_target_that_held_is_kept_and_the_cost_of_a_looser_one_is_given():
    findings, settings = build_findings(100, impostor_scores=[2.5] * 20, genuine_scores=[2.5, 2.5])
    assert "accepted in 0 of 9,900 trials (0%). Genuine users were rejected in 2 of 100 trials (2%)." in findings
    assert "The target held. Keep 0.1%. Loosen it only if you can accept 1%." in findings
    assert "At that rate, impostors were accepted in 20 of 9,900" in findings
    assert settings == DEFAULT_SETTINGS


def test_too_few_trials_do_not_show_that_the_target_holds():
    assert "cannot rule out 15%. No setting is recommended: that requires at least 3,000" in build_findings(5)[0]


@pytest.mark.parametrize(
    ("person_count", "options", "reason"),
    [
        (2, {"repeat_count": 2}, "at least 3,000 impostor trials, and this run has 4."),
        (3, {"repeat_count": 1000}, "at least 10 people, and this run has 3."),
        (100, {"genuine_scores": [0] * 80}, "an FRR of 80% is too high for use. Check the photos' labels"),
        (100, {"genuine_scores": [-np.inf] * 80}, "an FRR of 80% is too high for use. Most false rejects come from"),
        (100, {"genuine_scores": [3.5] * 80, "impostor_scores": [3.5] * 200}, "an FRR of 80% is too high"),
    ],
)
def test_no_setting_is_recommended_without_supporting_data(person_count, options, reason):
    findings, settings = build_findings(person_count, **options)
    assert reason in findings
    assert settings is None
    assert not any(word in findings for word in ("Keep", "tighten", "Loosen", "set the target"))


@pytest.mark.parametrize(("person_count", "expected"), [(100, False), (180, True)])
def test_a_stricter_target_is_suggested_only_if_the_trials_can_confirm_it(person_count, expected):
    assert ("You could tighten it to 0.01%" in build_findings(person_count)[0]) == expected


@pytest.mark.parametrize(
    ("score", "advice", "expected_settings"),
    [
        (3.5, "set the target to 0.01%", "EVENLIGHT_ENGINE=builtin EVENLIGHT_TARGET_FAR=0.0001"),
        (8, "no tested target keeps the measured FAR under 0.1%", None),
    ],
)
def test_a_target_that_failed_gets_a_stricter_rate_only_if_that_works(score, advice, expected_settings):
    findings, settings = build_findings(100, impostor_scores=[score] * 200)
    assert "The target did not hold." in findings
    assert advice in findings
    assert settings == expected_settings


@pytest.mark.parametrize(("builtin_reject_count", "expected"), [(1, "builtin"), (10, "full"), (80, "full")])
def test_one_of_two_engines_is_recommended(builtin_reject_count, expected):
    results = [simulate_result(100, "full"), simulate_result(100, genuine_scores=[0] * builtin_reject_count)]
    answers = build_answers(results)
    [recommended] = [answer for answer in answers if answer.settings]
    assert recommended.settings == DEFAULT_SETTINGS.replace("builtin", expected)
    assert recommended.findings[-1].startswith(f"Use {expected}: ")
    assert sum("Keep" in answer.findings[-1] for answer in answers) == 1
