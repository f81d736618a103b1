"""`evenlight train` on a directory of ORL faces."""

import subprocess

import cv2
import pytest
from harness import EVENLIGHT_COMMAND

from service import cli
from service.engine import EngineConfig, load_engine, pack_crop
from service.fitting import ErrorRates, SiteFit


def prepare_arguments(people, directory):
    for person, photos in people.items():
        (directory / "photos" / person).mkdir(parents=True)
        for index, photo in enumerate(photos):
            (directory / "photos" / person / f"{index}.png").write_bytes(photo)
    return ["train", str(directory / "photos"), "--out", str(directory / "profiles")]


def run_train(people, directory, *options):
    return subprocess.run(
        [*EVENLIGHT_COMMAND, *prepare_arguments(people, directory), *options], capture_output=True, text=True
    )


@pytest.fixture
def measure_held_out_rates(measure_error_rates, embed_photos):
    def measure(config, people):
        """The FRR and the FAR, at a target of 0.01, of those after the first 24."""
        engine, unseen = load_engine(config), [photos for photos in list(people.values())[24:] if len(photos) > 3]
        return measure_error_rates(engine, [embed_photos(engine, photos) for photos in unseen], 0.01)

    return measure


def test_training_restores_the_far_among_lookalikes(pipeline, orl, tmp_path, measure_held_out_rates):
    ancestor = pipeline.detect_face(orl["s1"][0]).crop
    family = {
        person: [
            pack_crop(cv2.addWeighted(pipeline.detect_face(photo).crop, 0.6, ancestor, 0.4, 0)) for photo in photos[:6]
        ]
        for person, photos in list(orl.items())[1:]
    }
    result = run_train(dict(list(family.items())[:24], broken=[b"not a photo"]), tmp_path)
    assert result.returncode == 0, result.stderr
    assert "Skipped" in result.stderr
    assert all(text in result.stdout for text in ("| Shipped", "| New", f"EVENLIGHT_PROFILE_DIR={tmp_path}"))

    frr, far = measure_held_out_rates(EngineConfig(profile_dir=tmp_path / "profiles"), family)
    assert far < 0.02 < measure_held_out_rates(EngineConfig(), family)[1]
    assert frr < 0.2


def test_normalization_without_a_shipped_profile_gets_one(orl, tmp_path, measure_held_out_rates):
    result = run_train(dict(list(orl.items())[:24]), tmp_path, "--engine", "classic", "--normalization", "tan-triggs")
    assert result.returncode == 0, result.stderr
    frr, far = measure_held_out_rates(EngineConfig("classic", "tan-triggs", profile_dir=tmp_path / "profiles"), orl)
    assert frr < 0.6
    assert far < 0.02


def test_rejected_profile_is_not_written(orl, tmp_path, monkeypatch, capsys):
    worse = SiteFit(
        None, fitted_rates=ErrorRates(0, 0.7, 2.6), shipped_rates=ErrorRates(0, 0.55, 0.27), target_far=0.001
    )
    monkeypatch.setattr("service.cli.train.fit_site_profile", lambda *_: worse)
    assert cli.main(prepare_arguments({"s1": orl["s1"][:1]}, tmp_path)) == cli.EXIT_FAILURE
    output = capsys.readouterr()
    assert all(figure in output.out for figure in ("55%", "70%"))
    assert "false reject rate is higher" in output.err
    assert not (tmp_path / "profiles").exists()


def test_too_few_people_are_rejected_with_the_minimum(orl, tmp_path):
    result = run_train(dict(list(orl.items())[:3]), tmp_path)
    assert result.returncode != 0
    assert "needs 10 people" in result.stderr
    assert not (tmp_path / "profiles").exists()


@pytest.mark.parametrize(
    ("shipped", "fitted", "rejection_reason"),
    [
        ((0, 0.05, 0.2), (0.001, 0.02, 0.1), None),
        ((0, 0.05, 0.2), (0.002, 0.02, 0.1), "false accept"),
        ((0, 0.05, 0.2), (0, 0.06, 0.1), "false reject"),
        ((0, 0.05, 0.2), (0, 0.05, 0.3), "calibrated"),
        ((0.02, 0.05, 0.2), (0.001, 0.1, 0.3), None),
    ],
    ids=["better", "higher FAR", "more false rejects", "worse scores", "the shipped one exceeds the target"],
)
def test_profile_with_worse_error_rates_is_rejected(shipped, fitted, rejection_reason):
    actual = SiteFit(None, ErrorRates(*fitted), ErrorRates(*shipped), target_far=0.001).rejection_reason
    assert rejection_reason in actual if rejection_reason else actual is None
