"""The scorer and its calibration, against SciPy's densities and on faces sampled from a known model."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

from service.engine import Gallery, Stream, Template
from service.engine.scoring import Calibration, Features, l2_normalize
from service.fitting import LabeledFeatures, align_stages, calibrate, draw_enrollments, fit_scorer, score_trials

WIDTH = 64
STDS = np.geomspace(2, 0.5, WIDTH)


def sample_photos(rng, person_count, photo_count, stream_count=1, camera=0.0, width=WIDTH):
    """Photos in which each stream sees the person through noise of its own."""
    faces = np.repeat(rng.normal(0, np.resize(STDS, width), (person_count, width)), photo_count, axis=0) + camera
    vectors = tuple(l2_normalize(np.float32(faces + rng.normal(0, 0.7, faces.shape))) for _ in range(stream_count))
    thumbnails = l2_normalize(rng.standard_normal((len(faces), 20), np.float32))
    return LabeledFeatures(Features(vectors, thumbnails), np.repeat(np.arange(person_count), photo_count))


def build_scorer(rng, stream_count=1, width=WIDTH):
    return fit_scorer(
        [Stream("synthetic", None)] * stream_count, sample_photos(rng, 400, 2, stream_count, width=width), rng
    )


def run_trials(scorer, photos, rng):
    return score_trials(scorer, photos, draw_enrollments(photos, rng))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_score_is_linear_in_the_gaussian_log_likelihood_ratio(rng):
    scorer = build_scorer(rng)
    faces = scorer.project(sample_photos(rng, 10, 5).features)
    enrolled, probes = faces.directions[0][:5].astype(float), faces.directions[0][5:]
    covariance = 4 * np.cov(enrolled.T) + scorer.prior_scatter * np.eye(WIDTH)
    user, background = (multivariate_normal(mean, covariance) for mean in (enrolled.mean(axis=0), np.zeros(WIDTH)))
    scores = scorer.score_probes(scorer.fit_user(faces[range(5)]), faces)[5:] / faces.weights[5:, 0]
    assert np.corrcoef(scores, user.logpdf(probes) - background.logpdf(probes))[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("stream_count", [1, 2, 3])
def test_impostor_scores_have_unit_variance_with_any_stream_count(rng, stream_count):
    impostor = run_trials(
        build_scorer(rng, stream_count), sample_photos(rng, 200, 1, stream_count), rng
    ).impostor.scores
    assert (impostor.mean(), impostor.std()) == pytest.approx((0, 1), abs=0.07)


@pytest.mark.parametrize(("stream_count", "early_stream_count"), [(2, 1), (3, 1), (3, 2)])
def test_early_stage_score_is_a_lower_bound_and_adds_few_false_accepts(rng, stream_count, early_stream_count):
    scorer, features = build_scorer(rng, stream_count), sample_photos(rng, 600, 1, stream_count).features
    complete, first = (
        scorer.project(features),
        scorer.project(replace(features, vectors=features.vectors[:early_stream_count])),
    )
    users, is_impostor = [scorer.fit_user(complete[[row]]) for row in range(600)], ~np.eye(600, dtype=bool)
    final_scores, early_scores = (
        np.array([scorer.score_probes(user, faces) for user in users]) for faces in (complete, first)
    )
    assert np.all(early_scores <= final_scores + 1e-6)
    threshold = np.quantile(final_scores[is_impostor], 0.999)
    assert np.mean(early_scores[is_impostor] >= threshold) < 0.0001
    assert np.all(early_scores.diagonal() >= threshold)


def test_uninformative_first_stage_changes_no_burst_score_distance_or_search(rng):
    alone, features = build_scorer(rng), sample_photos(rng, 30, 6).features
    cascaded = replace(
        alone,
        backgrounds=alone.backgrounds * 2,
        main_index=1,
        stage_gains=np.float32([1, 1]),
        stage_offsets=np.float32([-1, 0]),
    )
    noise = l2_normalize(rng.standard_normal(features.vectors[0].shape, np.float32)) / 10_000
    outcomes = []
    for scorer, vectors in ((alone, features.vectors), (cascaded, (noise, *features.vectors))):
        faces, gallery = scorer.project(replace(features, vectors=vectors)), Gallery()
        users = [scorer.fit_user(faces[[row, row + 1]]) for row in range(0, 180, 6)]
        for person, user in enumerate(users):
            gallery.put(person, Template("synthetic", 2, user))
        burst = faces[range(2, 6)]
        outcomes.append(
            [scorer.score_burst(users[0], burst), *faces.compute_distances()[0], *gallery.search([burst], 3)]
        )
    assert outcomes[1] == pytest.approx(outcomes[0], abs=1e-2)


def test_aligned_early_stage_has_a_lower_far_than_the_last_although_its_scores_are_inflated(rng):
    streams = [Stream("early", None, is_early=True), Stream("main", None)]
    scorer = fit_scorer(streams, sample_photos(rng, 400, 2, stream_count=2), rng)
    photos = sample_photos(rng, 200, 2, stream_count=2)
    early, main = photos.features.vectors
    photos = replace(photos, features=replace(photos.features, vectors=(early + np.float32(0.12), main)))

    def calibrate_scorer(scorer):
        trials = run_trials(scorer, photos, np.random.default_rng(0))
        return calibrate(trials, [trials], np.random.default_rng(0))

    last_alone = replace(scorer, stage_offsets=np.float32([-np.inf, 0]))
    expected = calibrate_scorer(last_alone).compute_threshold(0.01)
    assert calibrate_scorer(scorer).compute_threshold(0.01) > expected + 0.3
    aligned = align_stages(scorer, calibrate_scorer)
    assert calibrate_scorer(aligned).compute_threshold(0.01) == pytest.approx(expected, abs=0.1)


def test_stream_weight_follows_its_confidence(rng):
    scorer, features = build_scorer(rng, stream_count=2), sample_photos(rng, 1, 2, stream_count=2).features
    first, second = features.vectors
    faces = scorer.project(replace(features, vectors=(first, second * np.float32([[1], [1e-4]]))))
    assert faces.weights[0, 1] == pytest.approx(faces.weights[0, 0], rel=0.2)
    assert faces.weights[1, 1] < 0.001


def test_low_confidence_enrollment_scales_scores_down(rng):
    scorer, features = replace(build_scorer(rng), full_confidence=0.8), sample_photos(rng, 1, 4).features
    faces = scorer.project(replace(features, vectors=(features.vectors[0] * np.float32([[1], [0.9], [0.4], [0.4]]),)))
    usual = replace(scorer, full_confidence=0)
    ratios = [
        scorer.score_probes(scorer.fit_user(faces[[row]]), faces)
        / usual.score_probes(usual.fit_user(faces[[row]]), faces)
        for row in range(3)
    ]
    assert np.array(ratios) == pytest.approx(np.array([[1] * 4, [1] * 4, [0.5] * 4]))


def test_duplicate_photos_do_not_change_the_user_model(rng):
    scorer = build_scorer(rng)
    faces = scorer.project(sample_photos(rng, 1, 3).features)
    once, often = scorer.fit_user(faces), scorer.fit_user(faces[[0] * 50 + [1, 2]])
    assert often.distinct_photo_count == pytest.approx(once.distinct_photo_count) == pytest.approx(3)
    assert often.discriminants[0] == pytest.approx(once.discriminants[0], abs=1e-3)


def test_llr_is_the_log_ratio_of_the_calibrated_densities():
    calibration = Calibration(0.4, 1.2, 1, 1000, 0.001, genuine_mean=8, genuine_deficit=2, genuine_std=1.2)
    scores = np.linspace(0, 9, 7)
    expected = norm(7.5, 1.2).logpdf(scores) - norm(1.4, 1.2).logpdf(scores)
    assert calibration.compute_llr(scores, photo_count=4) == pytest.approx(expected)
    assert norm(1.4, 1.2).sf(calibration.compute_threshold(0.001)) == pytest.approx(0.001)


def test_camera_margin_holds_the_far_for_new_people(rng):
    scorer, camera = build_scorer(rng), rng.normal(0, 0.5, WIDTH)
    lookalikes = run_trials(scorer, sample_photos(rng, 300, 1), rng)
    unseen = run_trials(scorer, sample_photos(rng, 150, 2, camera=camera), rng).impostor.scores
    fits = [
        calibrate(lookalikes, [run_trials(scorer, sample_photos(rng, 40, 2, camera=camera), rng)], rng)
        for _ in range(10)
    ]
    without = replace(fits[0], camera_margin=0)
    assert np.mean(lookalikes.impostor.scores >= without.compute_threshold(0.01)) == pytest.approx(0.01, rel=0.15)
    assert np.mean(unseen >= without.compute_threshold(0.01)) > 0.03
    rates = [np.mean(unseen >= calibration.compute_threshold(0.01)) for calibration in fits]
    assert np.mean(np.less(rates, 0.01)) >= 0.8
    assert np.median(rates) > 0.003


@pytest.mark.parametrize("width", [WIDTH, 700])
def test_gallery_finds_each_user_after_replacements_and_removals(rng, width):
    scorer, gallery = build_scorer(rng, width=width), Gallery()
    faces = scorer.project(sample_photos(rng, 50, 2, width=width).features)
    assert gallery.search([faces[[0]]], 3) == []
    for person in (*range(50), 49, 7):
        gallery.put(person, Template("synthetic", 1, scorer.fit_user(faces[[2 * person]])))
    for person in (0, 7, 20, 20):
        gallery.remove([person])
    kept = sorted(set(range(50)) - {0, 7, 20})
    assert [gallery.search([faces[[2 * person + 1]]], 2)[0] for person in kept] == kept
    assert (len(gallery), sorted(gallery.search([faces[[0]]], 100))) == (47, kept)
