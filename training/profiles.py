"""Fit the shipped profiles."""

from dataclasses import replace
from statistics import fmean

import numpy as np

from service.engine import EngineConfig, Extractor, FacePipeline, Profile, get_profile_path, pack_crop, write_profile
from service.engine.results import Face
from service.engine.scoring import Calibration, Scorer, compute_norms
from service.fitting import ScoredTrials, align_stages, calibrate, fit_scorer
from training.features import DEGRADED_SITES, SubsetFeatures, list_subset_shots
from training.paths import SHARED_DIRECTORY
from training.shots import YALE_EYES, list_demographic_groups, list_real_cameras, list_simulated_sites

CLASSIC = ("norm1", "hf-norm1", "lbp256", "lbp9", "hf-lbp256", "hf-lbp9", "fourier-real", "weber-face", "blend")
_NETWORK_ENGINES = EngineConfig("builtin"), EngineConfig("full", model_dir=SHARED_DIRECTORY / "models")
ENGINES = {
    get_profile_path(config).stem: config
    for config in (
        *_NETWORK_ENGINES,
        *(replace(config, eyes=YALE_EYES) for config in _NETWORK_ENGINES),
        *(EngineConfig("classic", normalization) for normalization in CLASSIC),
    )
}
ROUNDS = 3
"""How often each person at a real camera is enrolled, from other photos."""
DEGRADED_FAR = 0.001
"""The FAR that must hold among people who all enroll and verify at one of the DEGRADED_SITES."""


def fit_profile(name: str) -> None:
    """Write the shipped profile `name`: the scorer from the training part, and the rest from the calibration part."""
    config, rng = ENGINES[name], np.random.default_rng(0)
    extractor = Extractor(config)
    background = SubsetFeatures(config, extractor, "training").select_features(list_subset_shots("training"))
    scorer, features = fit_scorer(extractor.streams, background, rng), SubsetFeatures(config, extractor, "calibration")
    has_image_stream = any(stream.is_image for stream in extractor.streams)
    groups, cameras = list_demographic_groups("calibration"), list_real_cameras("calibration")

    def calibrate_scorer(scorer: Scorer) -> Calibration:
        lookalikes = ScoredTrials.concatenate([features.score_shots(scorer, shots) for shots in groups.values()])
        real = {camera: features.score_shots(scorer, shots, ROUNDS) for camera, shots in cameras.items()}
        # Alone, pointing's 45 pairs of people cannot measure a FAR of 1%: the bound would be their closest pair.
        sets = [ScoredTrials.concatenate([real["orl"], real["pointing"]]), real["lfw"]]
        # An image stream's confidence does not fall in harsh light, so its margin must cover that too.
        return calibrate(lookalikes, [*sets, real["yale-b"]] if has_image_stream else sets, rng)

    if len(extractor.streams) > 1:
        scorer = align_stages(scorer, calibrate_scorer)
    calibration = calibrate_scorer(scorer)
    if not has_image_stream:
        threshold, degraded = calibration.compute_threshold(DEGRADED_FAR), SubsetFeatures(config, extractor, "degraded")
        scorer = _fit_full_confidence(scorer, threshold, features, degraded)
    path = write_profile(config, Profile(extractor.name, scorer, calibration))
    print(f"{path.name}: full_confidence {scorer.full_confidence:.2f}, {calibration}", flush=True)


def _fit_full_confidence(
    scorer: Scorer, threshold: float, features: SubsetFeatures, degraded: SubsetFeatures
) -> Scorer:
    """Return `scorer` with the lowest `full_confidence` that holds DEGRADED_FAR at `threshold`.

    A refused enrollment accepts no impostor. At most a quarter of ordinary photos may be discounted.
    """
    cameras = list_real_cameras("calibration")
    ordinary = compute_norms(features.select_features(cameras["lfw"]).features.vectors[scorer.main_index])
    enrolled_fractions = [_measure_enrolled_fraction(kind) for kind in DEGRADED_SITES]
    for full_confidence in np.arange(0.3, np.quantile(ordinary, 0.25), 0.02).tolist():
        candidate = replace(scorer, full_confidence=full_confidence)
        trials = [degraded.score_sites(candidate, "calibration", kind) for kind in DEGRADED_SITES]
        trials.append(features.score_shots(candidate, cameras["yale-b"], ROUNDS))
        fars = np.multiply([np.mean(kind.impostor.scores >= threshold) for kind in trials], [*enrolled_fractions, 1])
        print(f"  full_confidence {full_confidence:.2f}: FAR", *map("{:.3%}".format, fars), flush=True)
        if fars.max() <= DEGRADED_FAR:
            return candidate
    raise SystemExit(f"No full_confidence holds a FAR of {DEGRADED_FAR} at {DEGRADED_SITES}.")


def _measure_enrolled_fraction(kind: str) -> float:
    photos = [pack_crop(shot.render_crop()) for site in list_simulated_sites("calibration", kind) for shot in site[:10]]
    return fmean(isinstance(face, Face) for face in FacePipeline(EngineConfig()).detect_faces(photos, enrolling=True))
