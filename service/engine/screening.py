"""Identity consistency: keep a second person out of a template."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from service.engine.errors import ImageErrorCode, UnusableImageError
from service.engine.profile import Profile
from service.engine.scoring import Embeddings

NEAR_MISS_FAR = 0.03
"""An added photo that fails at the target FAR but would match at this one is reported as a near miss."""

_NEAR_MISS = UnusableImageError(
    ImageErrorCode.NEAR_MISS, "This photo resembles the user but does not match. Check that it shows them."
)
_DIFFERENT_PERSON = UnusableImageError(
    ImageErrorCode.DIFFERENT_PERSON,
    "This photo does not match the user's others. If it shows them, take a clearer one.",
)
_DIFFERENT_PEOPLE = UnusableImageError(
    ImageErrorCode.DIFFERENT_PEOPLE, "The photos seem to show different people. Send clear photos of one person."
)


@dataclass(frozen=True)
class Screening:
    """Which of an enrollment's new photos show the user. Each tuple has an entry for each new photo."""

    errors: tuple[UnusableImageError | None, ...]
    """None where the photo can be stored."""
    duplicates: tuple[bool, ...]
    """Whether the photo repeats an enrolled one or an earlier new one."""
    recognized: bool = True
    """Whether every new photo would pass a verification against the enrolled ones, if there are any."""
    min_far: float = 0
    """The lowest FAR at which `recognized` would be True."""


def screen_additions(profile: Profile, new: Embeddings, enrolled: Embeddings, target_far: float) -> Screening:
    """Accept each `new` photo that matches `enrolled` at `target_far`, or duplicates one of them."""
    scorer, calibration = profile.scorer, profile.calibration
    scores = scorer.score_probes(scorer.fit_user(enrolled), new)
    matches = scores >= calibration.compute_threshold(target_far)
    near_matches = scores >= calibration.compute_threshold(NEAR_MISS_FAR)
    duplicates = _find_duplicates(profile, Embeddings.concatenate([enrolled, new]))[len(enrolled) :]
    accepted = matches | duplicates[:, : len(enrolled)].any(axis=1)
    errors = tuple(
        None if is_accepted else _NEAR_MISS if is_near else _DIFFERENT_PERSON
        for is_accepted, is_near in zip(accepted, near_matches, strict=True)
    )
    min_far = calibration.compute_far(float(scores.min()))
    return Screening(errors, tuple(map(any, duplicates)), bool(matches.all()), min_far)


def screen_first_photos(profile: Profile, photos: Embeddings, target_far: float) -> Screening:
    """Accept the largest identity cluster of `photos` at `target_far`, or nothing if two tie."""
    duplicates = tuple(map(any, _find_duplicates(profile, photos)))
    labels = _cluster_by_identity(profile, photos, target_far)
    counts = np.bincount(labels, np.logical_not(duplicates))
    if np.count_nonzero(counts == counts.max()) > 1:
        return Screening((_DIFFERENT_PEOPLE,) * len(photos), duplicates)
    return Screening(tuple(None if label == counts.argmax() else _DIFFERENT_PERSON for label in labels), duplicates)


def _cluster_by_identity(profile: Profile, photos: Embeddings, target_far: float) -> NDArray[np.intp]:
    """Return a cluster label for each of `photos`, by agglomerative clustering with average linkage.

    The closest two clusters merge while the smaller, as a burst, matches the larger at `target_far`. Each person's
    own photos merge first, so an impostor has one chance to join, however many photos they bring.
    """
    scorer, threshold = profile.scorer, profile.calibration.compute_threshold(target_far)
    scores = np.array([scorer.score_probes(scorer.fit_user(photos[[row]]), photos) for row in range(len(photos))])
    linkage, labels = (scores + scores.T) / 2, np.arange(len(photos))
    np.fill_diagonal(linkage, -np.inf)
    while linkage.max() > -np.inf:
        closest = np.unravel_index(linkage.argmax(), linkage.shape)
        smaller, larger = sorted(closest, key=lambda label: np.count_nonzero(labels == label))
        source, target = labels == smaller, labels == larger
        # A burst's score exceeds the clusters' average linkage, so a high linkage saves fitting a user model.
        if (
            linkage.max() < threshold
            and scorer.score_burst(scorer.fit_user(photos[target]), photos[source]) < threshold
        ):
            break
        linkage[larger] = linkage[:, larger] = np.average(linkage[[smaller, larger]], 0, (source.sum(), target.sum()))
        linkage[smaller] = linkage[:, smaller] = -np.inf
        labels[source] = larger
    return labels


def _find_duplicates(profile: Profile, photos: Embeddings) -> NDArray[np.bool_]:
    """Return NxN flags: whether each photo duplicates each earlier one."""
    return np.tril(photos.compute_distances() < profile.scorer.duplicate_distance, -1)
