"""Evaluate a shipped profile on the development part, whose people no network or profile has seen.

`orl` and `pointing` are the exception: they are too small to split, and the margin for shared cameras rests on them.
"""

import re
from collections.abc import Mapping

import numpy as np

from service.engine import Extractor, Profile, read_profile
from service.engine.scoring import Calibration
from service.evaluation.metrics import compute_cllr, compute_eer
from service.fitting import ScoredTrials
from training.features import SubsetFeatures
from training.profiles import ENGINES, ROUNDS
from training.shots import CAMERAS, list_demographic_groups, list_real_cameras

FARS = (0.01, 0.001, 0.0001)
DEFAULT_FAR = 0.001


def check_profile(name: str) -> None:
    """Print the error rates of the shipped profile `name` for each group, real camera and simulated camera."""
    config = ENGINES[name]
    extractor = Extractor(config)
    profile = read_profile(config, extractor.name)
    features, scorer = SubsetFeatures(config, extractor, "development"), profile.scorer
    groups = list_demographic_groups("development")
    sets = {group: features.score_shots(scorer, shots, ROUNDS) for group, shots in groups.items()}
    for camera, shots in list_real_cameras("development").items():
        trials = features.score_shots(scorer, shots, ROUNDS)
        is_single = trials.photo_counts < 1.5
        sets |= {f"{camera}, one photo": trials[is_single], f"{camera}, more": trials[~is_single]}
    sets |= {f"simulated {kind}": features.score_sites(scorer, "development", kind) for kind in CAMERAS}
    print(f"\n{name}")
    print_error_rates(sets, profile.calibration)
    print_frr_by_yaw(profile, features)


def print_error_rates(sets: Mapping[str, ScoredTrials], calibration: Calibration) -> None:
    """Print, for each of `sets`, the measured FAR over the target, then the FRR, the EER and Cllr."""
    headings = *(f"FAR/{far}" for far in FARS), *(f"FRR {far}" for far in FARS), "EER", "Cllr", "Genuine"
    thresholds = {far: calibration.compute_threshold(far) for far in FARS}
    print(f"{'':26}", *(f"{heading:>10}" for heading in headings))
    for name, trials in sets.items():
        genuine, impostor = trials.genuine, trials.impostor
        cells = [f"{np.mean(impostor.scores >= threshold) / far:.2f}" for far, threshold in thresholds.items()]
        if genuine.scores.size:
            scores = [side.scores.astype(np.float64) for side in (genuine, impostor)]
            llrs = [calibration.compute_llr(side.scores, side.photo_counts) for side in (genuine, impostor)]
            cells += [f"{np.mean(genuine.scores < threshold):.1%}" for threshold in thresholds.values()]
            cells += [f"{compute_eer(*scores):.2%}", f"{compute_cllr(*llrs):.3f}", str(genuine.scores.size)]
        print(f"{name:26}", *(f"{cell:>10}" for cell in cells))


def print_frr_by_yaw(profile: Profile, features: SubsetFeatures) -> None:
    """Print the FRR of `pointing`'s people, enrolled from one series' frontal photo and probed with the other."""
    shots = features.filter_usable(list_real_cameras("development")["pointing"])
    photos, scorer = features.select_features(shots), profile.scorer
    series, pitch, yaw = np.array([[*map(int, re.findall(r"\d+", shot.path.stem))] for shot in shots]).T
    faces, is_rejected, yaws = scorer.project(photos.features), list[bool](), list[int]()
    for row in np.flatnonzero((pitch == 0) & (yaw == 0)).tolist():
        is_probe = (photos.labels == photos.labels[row]) & (series != series[row])
        scores = scorer.score_probes(scorer.fit_user(faces[[row]]), faces[is_probe])
        is_rejected.extend(scores < profile.calibration.compute_threshold(DEFAULT_FAR))
        yaws.extend(yaw[is_probe])
    rates = (f"{angle} degrees {np.mean(is_rejected, where=np.equal(yaws, angle)):.1%}" for angle in np.unique(yaws))
    print(f"pointing, across series, FRR {DEFAULT_FAR}:", ", ".join(rates))
