"""Each engine's public operations, on the ORL faces."""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise, permutations

import cv2
import numpy as np
import pytest
import safetensors.numpy
from harness import make_burst

from service.engine import (
    EngineConfig,
    EngineSetupError,
    Extractor,
    Template,
    TemplateMismatchError,
    UnusableImageError,
    load_engine,
    read_profile,
)
from service.engine.network import SHIPPED_DIRECTORY
from service.engine.screening import NEAR_MISS_FAR
from service.fitting import LabeledFeatures, score_trials

SHIPPED_NORMALIZATIONS = (
    "norm1",
    "hf-norm1",
    "lbp256",
    "lbp9",
    "hf-lbp256",
    "hf-lbp9",
    "fourier-real",
    "weber-face",
    "blend",
)


@pytest.fixture(scope="module")
def people(engine, orl, embed_photos):
    """Each person's embeddings, for those with six photos or more."""
    photo_sets = [photos for photos in orl.values() if len(photos) >= 6]
    return [embed_photos(engine, photos) for photos in photo_sets]


def get_accepted(screening):
    return [error is None for error in screening.errors]


def test_error_rates_meet_the_target(engine, people, measure_error_rates):
    frr, far = measure_error_rates(engine, people, 0.01)
    assert frr < 0.04
    assert far < 0.02


@pytest.mark.parametrize("defect", ["dark", "blurred", "saturated"])
def test_degraded_impostor_photos_are_rejected_or_do_not_match(engine, orl, defect):
    degrade = {
        "dark": lambda face: face // 20,
        "blurred": lambda face: cv2.GaussianBlur(face, (0, 0), 1.7),
        "saturated": lambda face: cv2.convertScaleAbs(face, alpha=1.7),
    }[defect]
    probes, templates = {}, {}
    for person, photo_set in orl.items():
        face = degrade(cv2.imdecode(np.frombuffer(photo_set[0], np.uint8), cv2.IMREAD_GRAYSCALE))
        photo = cv2.imencode(".png", face)[1].tobytes()
        with suppress(UnusableImageError):
            [probes[person]] = engine.embed([engine.detect_face(photo).crop])
            templates[person] = engine.build_template(engine.embed([engine.detect_face(photo, enrolling=True).crop]))
    assert len(probes) > 15
    accepted = []
    for user, template in templates.items():
        scores = engine.score_probes(template, [probe for person, probe in probes.items() if person != user])
        accepted += list(scores >= engine.compute_threshold(template, 0.01).value)
    assert len(accepted) > 15 * 14
    assert np.mean(accepted) < 0.02


def test_serving_evaluation_and_fitting_give_the_same_scores(orl):
    config = EngineConfig()
    engine, extractor = load_engine(config), Extractor(config)
    crops = [engine.detect_face(photo).crop for photo in (*orl["s1"][:4], *orl["s2"][:2])]
    faces = engine.embed(crops)
    template = Template.from_bytes(engine.build_template(faces[:3]).to_bytes())
    served = [engine.decide(template, [face], 0.001).score for face in faces[3:]]

    profile = read_profile(config, extractor.name)
    photos = LabeledFeatures(extractor.extract(crops), np.array([1, 1, 1, 1, 2, 2]))
    trials = score_trials(profile.scorer, photos, [[0, 1, 2]])
    assert profile.calibration.compute_llr(trials.scores, trials.photo_counts) == pytest.approx(served, abs=1e-3)
    assert engine.score_probes(template, faces[3:]) == pytest.approx(served, abs=1e-3)


def test_burst_meets_the_target_far_with_one_impostor_or_eight(engine, people):
    one, eight = [], []
    for user, genuine in enumerate(people):
        template, impostors = engine.build_template(genuine[:3]), people[:user] + people[user + 1 :]
        one += [engine.decide(template, impostor[:8], 0.01).match for impostor in impostors]
        crowds = [[impostor[0] for impostor in impostors[start : start + 8]] for start in range(len(impostors) - 7)]
        eight += [engine.decide(template, crowd, 0.01).match for crowd in crowds]
    assert np.mean(one) < 0.02
    assert np.mean(eight) < 0.01


def test_genuine_burst_scores_higher_and_a_repeated_frame_does_not(engine, people):
    for genuine in people:
        template = engine.build_template(genuine[:1])
        alone = engine.score_probes(template, genuine[1:5])
        assert engine.decide(template, genuine[1:5], 0.001).score > alone.mean()
        assert engine.decide(template, genuine[1:2] * 8, 0.001).score == pytest.approx(alone[0], abs=1e-3)


def test_identification_divides_the_far_by_the_gallery_size(engine, people):
    template = engine.build_template(people[0][:3])
    search = engine.decide(template, people[0][3:4], 0.001, gallery_size=1000)
    assert search.threshold == pytest.approx(engine.compute_threshold(template, 1e-6).value)
    assert search.extrapolated
    assert engine.decide(template, people[0][3:4], 0.001, gallery_size=100_000).threshold > search.threshold


def test_lower_far_raises_the_expected_frr_and_is_flagged_as_extrapolated(engine, people):
    template = engine.build_template(people[0][:1])
    thresholds = [engine.compute_threshold(template, far) for far in (0.1, 0.01, 0.003, 1e-4, 1e-6)]
    assert np.all(np.diff([(threshold.value, threshold.expected_frr) for threshold in thresholds], axis=0) > 0)
    assert not thresholds[1].extrapolated
    assert thresholds[-1].extrapolated


def test_screening_accepts_genuine_photos(engine, people):
    assert np.mean([all(get_accepted(engine.screen(genuine[:5], target_far=0.001))) for genuine in people]) > 0.9


@pytest.mark.parametrize("count", [1, 3])
def test_screening_accepts_impostor_photos_within_the_far(engine, people, count):
    screenings = [
        engine.screen([*impostor[:count], *genuine[:5]], target_far=0.01)
        for genuine, impostor in permutations(people, 2)
    ]
    assert np.mean([any(get_accepted(screening)[:count]) for screening in screenings]) < 0.02
    assert np.mean([get_accepted(screening)[count:] for screening in screenings]) > 0.95


def test_screening_rejects_two_people_in_equal_numbers(engine, people):
    for genuine, impostor in (
        (people[0][:1], people[1][:1]),
        (people[0][:3], people[1][:3]),
        (people[0][:1] * 3, people[1][:1]),
    ):
        screening = engine.screen([*genuine, *impostor], target_far=0.001)
        assert {error.code for error in screening.errors} == {"different_people"}


def test_addition_between_the_thresholds_is_rejected_as_a_near_miss(engine, people):
    photos, codes = [photo for genuine in people for photo in genuine[1:]], set()
    for genuine in people[:5]:
        template = engine.build_template(genuine[:1])
        strict, loose = (engine.compute_threshold(template, far).value for far in (1e-6, NEAR_MISS_FAR))
        expected = [
            None if score >= strict else "near_miss" if score >= loose else "different_person"
            for score in engine.score_probes(template, photos)
        ]
        screening = engine.screen(photos, genuine[:1], target_far=1e-6)
        assert [error and error.code for error in screening.errors] == expected
        assert not screening.recognized
        codes.update(expected)
    assert codes == {None, "near_miss", "different_person"}


def test_screening_min_far_is_the_lowest_at_which_the_photos_are_recognized(engine, people):
    outcomes = set()
    for genuine, impostor in pairwise(people):
        for new in (genuine[1:3], [genuine[1], impostor[0]]):
            min_far = engine.screen(new, genuine[:1], target_far=0.001).min_far
            for far in (0.1, 1e-3, 1e-6):
                assert engine.screen(new, genuine[:1], target_far=far).recognized == (min_far <= far)
                outcomes.add(min_far <= far)
    assert outcomes == {False, True}


def test_screening_tells_a_duplicate_from_a_new_frame(engine, orl, embed_photos):
    first, second, third = embed_photos(engine, make_burst(orl["s1"][0])[:3])
    screening = engine.screen([first, second, second, third], [first], target_far=0.001)
    assert (screening.duplicates, all(get_accepted(screening))) == ((True, False, True, False), True)


def test_added_photos_must_match_the_enrolled_ones(engine, people):
    screening = engine.screen([people[0][4], people[1][0]], people[0][:4], target_far=0.001)
    assert (get_accepted(screening), screening.recognized) == ([True, False], False)


def test_advice_asks_for_more_photos_then_for_more_variety(engine, people, orl, embed_photos):
    photo_sets = people[0][:1], embed_photos(engine, make_burst(orl["s1"][0])), people[0]
    advice = [engine.get_enrollment_advice(engine.build_template(photos)) for photos in photo_sets]
    assert [[item.code for item in items] for items in advice] == [["more_photos"], ["more_variety"], []]


def test_one_face_in_three_lights_counts_as_distinct_photos(engine, orl):
    crop, ramp = engine.detect_face(orl["s1"][0]).crop, np.linspace(0.2, 1, 160)[:, None]
    lit = [(crop.T * light).T.astype(np.uint8) for light in (1, ramp, ramp[::-1])]
    assert engine.get_enrollment_advice(engine.build_template(engine.embed(lit))) == ()


def test_template_of_another_model_is_never_scored(engine, people):
    template = replace(engine.build_template(people[0]), model_id="builtin-000000000000")
    with pytest.raises(TemplateMismatchError):
        engine.score_probes(template, people[0])


@pytest.mark.parametrize("normalization", SHIPPED_NORMALIZATIONS)
def test_each_shipped_classic_profile_identifies_people(orl, embed_photos, normalization):
    engine = load_engine(EngineConfig("classic", normalization))
    people = [embed_photos(engine, orl[name]) for name in list(orl)[:8]]
    people = [genuine for genuine in people if len(genuine) > 3]
    scores = [engine.score_probes(engine.build_template(genuine[1:]), [p[0] for p in people]) for genuine in people]
    assert np.mean(np.argmax(scores, axis=1) == np.arange(len(people))) >= 0.7


def test_shipped_files_are_within_their_size_limits():
    assert sum(path.stat().st_size for path in SHIPPED_DIRECTORY.glob("*.onnx")) < 8e6
    assert sum(path.stat().st_size for path in SHIPPED_DIRECTORY.glob("classic-*.profile")) < 10e6


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no profile"),
        (b"half a file", "cannot be read"),
        ("classic-lbp9.profile", "another release's networks"),
        *((safetensors.numpy.save({"format": np.array(old)}), "another release's scorer") for old in (1, 2)),
    ],
    ids=["absent", "damaged", "other networks", "format 1", "format 2"],
)
def test_invalid_profile_raises_a_setup_error_with_a_remedy(tmp_path, content, cause):
    if content:
        data = content if isinstance(content, bytes) else (SHIPPED_DIRECTORY / content).read_bytes()
        (tmp_path / "builtin.profile").write_bytes(data)
    with pytest.raises(EngineSetupError, match=f"{cause}.*evenlight train.*shipped profile"):
        load_engine(EngineConfig(profile_dir=tmp_path))


@pytest.mark.parametrize("old_format", [1, 2])
def test_template_in_an_older_record_format_is_not_parsed(engine, people, old_format):
    tensors = safetensors.numpy.load(engine.build_template(people[0]).to_bytes())
    with pytest.raises(ValueError, match=f"format {old_format}"):
        Template.from_bytes(safetensors.numpy.save(tensors | {"format": np.array(old_format)}))


def test_embeddings_do_not_depend_on_the_batch(engine, orl):
    crops = [face.crop for face in engine.detect_faces(orl["s1"][:3])]
    separate = [embeddings for crop in crops for embeddings in engine.embed([crop])]
    assert engine.build_template(engine.embed(crops)).to_bytes() == engine.build_template(separate).to_bytes()
    assert engine.embed([]) == engine.verify([]) == engine.detect_faces([]) == []
