import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from service.evaluation import metrics

# Few values, so that ties are common.
impostor_scores = st.lists(st.integers(-3, 3), min_size=1, max_size=20).map(lambda scores: np.array(scores, float))
genuine_scores = st.lists(st.integers(-3, 3) | st.just(-math.inf), min_size=1, max_size=20).map(np.array)


def count_error_rates(genuine, impostor):
    return [((impostor >= threshold).mean(), (genuine < threshold).mean()) for threshold in np.arange(-4, 5, 0.5)]


def sample_normal(mean, deviation=1.0):
    return stats.norm.ppf(np.linspace(0, 1, 20_001)[1:-1], mean, deviation)


@given(genuine_scores, impostor_scores, st.floats(0, 1))
def test_rates_agree_with_counting_at_every_threshold(genuine, impostor, limit):
    rates = count_error_rates(genuine, impostor)
    assert metrics.compute_eer(genuine, impostor) == min(map(max, rates))
    assert metrics.compute_frr_at_far(genuine, impostor, [limit])[0] == min(frr for far, frr in rates if far <= limit)


def test_two_normal_densities_give_their_known_figures():
    genuine, impostor = sample_normal(2), sample_normal(0)
    assert metrics.compute_eer(genuine, impostor) == pytest.approx(stats.norm.cdf(-1), abs=1e-3)
    assert metrics.compute_overlap(genuine, impostor) == pytest.approx(2 * stats.norm.cdf(-1), abs=1e-3)
    assert metrics.compute_mean_distance(genuine, impostor) == pytest.approx(2)


def test_cllr_is_one_bit_for_scores_that_say_nothing():
    assert metrics.compute_cllr(np.zeros(3), np.zeros(5)) == pytest.approx(1)


@pytest.mark.parametrize(("gain", "shift"), [(2, 0), (0.5, 0), (1, 1), (1, -1)])
def test_cllr_is_least_for_true_log_likelihood_ratios(gain, shift):
    genuine, impostor = sample_normal(2, 2), sample_normal(-2, 2)
    assert metrics.compute_cllr(genuine, impostor) < metrics.compute_cllr(
        gain * genuine + shift, gain * impostor + shift
    )


def test_with_one_trial_a_person_the_interval_is_binomial():
    people = np.arange(400)
    rate = metrics.estimate_error_rate(people < 100, people, people)
    assert (rate.value, rate.errors, rate.trials) == (0.25, 100, 400)
    assert (rate.low, rate.high) == pytest.approx(np.divide(stats.binom.interval(0.95, 400, 0.25), 400), abs=0.01)


def test_errors_that_come_from_one_pair_of_people_leave_a_wide_interval():
    claimed, actual = np.repeat(np.nonzero(1 - np.eye(20)), 50, axis=1)
    one_pair = metrics.estimate_error_rate((claimed == 0) & (actual == 1), claimed, actual)
    spread_out = metrics.estimate_error_rate(np.arange(len(claimed)) % 380 == 0, claimed, actual)
    assert one_pair.value == spread_out.value
    assert one_pair.low == 0 < spread_out.low
    assert one_pair.high > 2 * spread_out.high


def test_no_errors_do_not_prove_a_rate_of_zero():
    rate = metrics.estimate_error_rate(np.zeros(300, bool), ["ann"] * 300, ["bob"] * 300)
    assert (rate.value, rate.low, rate.high) == (0, 0, 0.01)
