"""Run a protocol on every core: enroll each user, then score each probe. Each photo is embedded once."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from service.datasets.photos import read_photo
from service.datasets.protocol import CaptureSession, Protocol
from service.engine import DecoderProcessError, ImageErrorCode, UnusableImageError
from service.errors import SetupError
from service.evaluation.identification import Identifier, SearchResult
from service.evaluation.matchers import EngineMatcher, Matcher, Method, Reference
from service.evaluation.metrics import Scores
from service.parallel import map_in_processes, split_batches

BATCH_SIZE = 64
"""Photos per batch, which amortizes call overhead and improves cache locality."""
UNREADABLE_CODES = (ImageErrorCode.UNREADABLE_IMAGE, ImageErrorCode.IMAGE_TOO_LARGE)
"""Files rejected with these codes are skipped. Any other rejection counts against the engine."""

Rejections = dict[Path, UnusableImageError]
Users = dict[CaptureSession, Reference]
Probes = dict[int, tuple[CaptureSession, Path]]

_TRIAL_DTYPE = np.dtype([("user", np.intp), ("probe", np.intp), ("score", np.float64)])


@dataclass(frozen=True)
class Trials:
    """Each array has one entry for each trial."""

    people: list[str]
    claimed: NDArray[np.intp]
    """The person who was enrolled, as an index of `people`."""
    actual: NDArray[np.intp]
    """The person in the probe."""
    scores: Scores
    """Minus infinity for a genuine trial whose probe or enrollment was rejected. Such impostor trials are omitted."""
    thresholds: dict[float, Scores]
    """By target FAR."""
    searches: list[SearchResult]
    gallery_size: int
    rejections: Rejections
    failed_enrollment_count: int


@dataclass(frozen=True)
class _Batch:
    users: dict[int, CaptureSession]
    probes: Probes


def run_trials(method: Method, protocol: Protocol, impostor_count: int) -> Trials:
    """Score each probe against its own person and a seeded sample of about `impostor_count` other users."""
    users: Users = {}
    rejections: Rejections = {}
    enrollments, label = (
        split_batches(protocol.users.items(), BATCH_SIZE, lambda enrollment: len(enrollment[1])),
        method.name,
    )
    for _, (enrolled, errors) in map_in_processes(
        _enroll_batch, [*enrollments], setup=method.load_matcher, label=f"{label}: enrolling"
    ):
        rejections |= errors
        users |= enrolled

    blocks, searches = [], []
    batches = list(_plan_batches(list(users), protocol.probes, impostor_count))
    setup = partial(_TrialRunner, method, users)
    for _, (block, batch_searches, errors) in map_in_processes(
        _TrialRunner.run, batches, setup=setup, label=f"{label}: scoring"
    ):
        rejections |= errors
        blocks.append(block)
        searches += batch_searches

    trials, people = np.concatenate(blocks), sorted(protocol.people)
    indices = {person: index for index, person in enumerate(people)}
    return Trials(
        people=people,
        claimed=np.array([indices[user.person] for user in users])[trials["user"]],
        actual=np.array([indices[session.person] for session, _ in protocol.probes])[trials["probe"]],
        scores=trials["score"],
        thresholds={
            far: np.array([reference.thresholds.get(far, 0.0) for reference in users.values()])[trials["user"]]
            for far in ([] if method.uses_correlation else method.fars)
        },
        searches=searches,
        gallery_size=len(_get_gallery_templates(users)),
        rejections=rejections,
        failed_enrollment_count=sum(reference.template is None for reference in users.values()),
    )


def _enroll_batch(matcher: Matcher, enrollments: list[tuple[CaptureSession, list[Path]]]) -> tuple[Users, Rejections]:
    embeddings, rejections = _embed_photos(
        matcher, (path for _, paths in enrollments for path in paths), enrolling=True
    )
    users = {}
    for user, paths in enrollments:
        if not all(_is_skipped(path, rejections) for path in paths):
            own = {path: embeddings[path] for path in paths if path in embeddings}
            users[user] = matcher.enroll(list(own.values())) if own else Reference()
            rejections |= {path: error for path, error in zip(own, users[user].errors, strict=False) if error}
    return users, rejections


def _plan_batches(
    users: list[CaptureSession], probes: list[tuple[CaptureSession, Path]], impostor_count: int
) -> Iterator[_Batch]:
    random = Random(0)
    for batch in map(dict, split_batches([*enumerate(probes)], BATCH_SIZE)):
        present = {session.person for session, _ in batch.values()}
        drawn = set(random.sample(range(len(users)), min(impostor_count, len(users))))
        yield _Batch({n: user for n, user in enumerate(users) if n in drawn or user.person in present}, batch)


class _TrialRunner:
    """A worker's matcher and users."""

    def __init__(self, method: Method, users: Users) -> None:
        self._matcher, self._users, self._first_sessions = method.load_matcher(), users, _get_first_sessions(users)
        self._identifier = None
        if isinstance(self._matcher, EngineMatcher):
            self._identifier = Identifier(self._matcher.engine, _get_gallery_templates(users), method.target_far)

    def run(self, batch: _Batch) -> tuple[NDArray[np.void], list[SearchResult], Rejections]:
        embeddings, rejections = _embed_photos(
            self._matcher, (path for _, path in batch.probes.values()), enrolling=False
        )
        probes = {index: probe for index, probe in batch.probes.items() if not _is_skipped(probe[1], rejections)}
        return (
            self._run_verifications(batch.users, probes, embeddings),
            list(self._run_searches(probes, embeddings)),
            rejections,
        )

    def _run_verifications(
        self, users: Mapping[int, CaptureSession], probes: Probes, embeddings: dict[Path, Any]
    ) -> NDArray[np.void]:
        trials, concatenated = [], self._matcher.concatenate(list(embeddings.values())) if embeddings else None
        for user_index, user in users.items():
            scores = {}
            if embeddings and (template := self._users[user].template) is not None:
                scores = dict(zip(embeddings, self._matcher.score(template, concatenated).tolist(), strict=True))
            # A genuine trial needs an independent capture session. An impostor trial needs a score.
            trials += [
                (user_index, index, scores.get(path, -np.inf))
                for index, (session, path) in probes.items()
                if (user.is_independent_of(session) if user.person == session.person else path in scores)
            ]
        return np.array(trials, _TRIAL_DTYPE)

    def _run_searches(self, probes: Probes, embeddings: dict[Path, Any]) -> Iterator[SearchResult]:
        if not self._identifier:
            return
        for session, path in probes.values():
            mated = SearchResult(session.person, is_mated=True, identified_as=None)
            if path in embeddings:
                mated, non_mated = self._identifier.search(session.person, [embeddings[path]])
                yield non_mated
            if (own := self._first_sessions.get(session.person)) and own.is_independent_of(session):
                yield mated


def _get_first_sessions(users: Users) -> dict[str, CaptureSession]:
    """The gallery holds each person once: a search that matches two users returns neither."""
    return {user.person: user for user in reversed(users)}


def _get_gallery_templates(users: Users) -> dict[str, Any]:
    templates = {person: users[user].template for person, user in _get_first_sessions(users).items()}
    return {person: template for person, template in templates.items() if template is not None}


def _embed_photos(matcher: Matcher, paths: Iterable[Path], *, enrolling: bool) -> tuple[dict[Path, Any], Rejections]:
    crops, rejections = {}, {}
    for path in paths:
        try:
            crops[path] = matcher.extract_crop(read_photo(path), enrolling=enrolling)
        except UnusableImageError as error:
            # Its traceback would keep the photo in memory.
            rejections[path] = UnusableImageError(error.code, error.detail)
        except DecoderProcessError as error:  # Skipping the photo would bias the rates.
            raise SetupError(f"{error} It was decoding {str(path)!r}. No report was written.") from None
    return dict(zip(crops, matcher.embed(list(crops.values())), strict=True)), rejections


def _is_skipped(path: Path, rejections: Rejections) -> bool:
    return path in rejections and rejections[path].code in UNREADABLE_CODES
