"""One engine and the measuring sets. Each photo is embedded once, and all pairs are scored by the serving code."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from benchmarks.environment import BenchmarkEnvironment
from benchmarks.yale.images import EYES
from service.choices import EngineName
from service.datasets.protocol import read_protocol
from service.engine import Embeddings, EngineConfig, UnusableImageError
from service.evaluation.matchers import EngineMatcher, Method, Reference
from service.evaluation.metrics import Rate, Scores, estimate_error_rate
from service.evaluation.tables import ABSENT, format_percent

TARGET_FAR = 0.001
FARS = (0.01, TARGET_FAR, 0.0001)
SMOKE_PEOPLE = 10


@dataclass(frozen=True)
class Split:
    """A protocol without capture sessions."""

    users: dict[str, list[Path]]
    probes: list[tuple[str, Path]]

    def group_photos(self) -> dict[str, list[Path]]:
        """Return each person's photos, the enrolled ones first."""
        photos = {person: [*paths] for person, paths in self.users.items()}
        for person, path in self.probes:
            photos.setdefault(person, []).append(path)
        return photos

    def with_enrolled_count(self, count: int) -> Split:
        """Enroll the first `count` photos of each person who has that many. The remaining probes stay."""
        users = {person: paths[:count] for person, paths in self.group_photos().items() if len(paths) >= count}
        return Split(users, [(person, path) for person, path in self.probes if path not in users.get(person, ())])


def read_split(environment: BenchmarkEnvironment, name: str) -> Split:
    protocol = read_protocol(environment.shared / "protocols" / f"{name}.csv")
    people = set(islice(sorted(protocol.people), SMOKE_PEOPLE if environment.smoke else None))
    users = {user.person: paths for user, paths in protocol.users.items() if user.person in people}
    return Split(users, [(session.person, path) for session, path in protocol.probes if session.person in people])


def read_lookalike_groups(environment: BenchmarkEnvironment) -> dict[str, Split]:
    """FairFace by race and gender. Everyone has one photo, which is enrolled and also a probe against the others."""
    names = sorted(path.stem for path in (environment.shared / "protocols").glob("lookalike-*.csv"))
    groups = {name.removeprefix("lookalike-"): read_split(environment, name).group_photos() for name in names}
    return {name: Split(users, [(person, path) for person, [path] in users.items()]) for name, users in groups.items()}


@dataclass(frozen=True)
class TrialMargins:
    """Each array has one entry for each trial."""

    claimed: NDArray[np.str_]
    actual: NDArray[np.str_]
    margins: Mapping[float, Scores]
    """By target FAR, the score minus the threshold. Minus infinity where the probe or the enrollment was rejected."""

    @classmethod
    def from_grid(cls, split: Split, margins: Mapping[float, Scores]) -> Self:
        """Flatten users x probes `margins`, omitting each photo's trial against its own enrollment."""
        is_trial = np.array([[path not in own for _, path in split.probes] for own in split.users.values()])
        claimed, actual = np.meshgrid(list(split.users), [person for person, _ in split.probes], indexing="ij")
        return cls(claimed[is_trial], actual[is_trial], {far: grid[is_trial] for far, grid in margins.items()})

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        margins = {far: np.concatenate([part.margins[far] for part in parts]) for far in parts[0].margins}
        return cls(np.concatenate([p.claimed for p in parts]), np.concatenate([p.actual for p in parts]), margins)

    def without_pair(self, pair: Sequence[str]) -> TrialMargins:
        kept = (self.claimed == self.actual) | ~(np.isin(self.claimed, pair) & np.isin(self.actual, pair))
        return TrialMargins(self.claimed[kept], self.actual[kept], {far: m[kept] for far, m in self.margins.items()})

    def estimate_far(self, target: float = TARGET_FAR) -> Rate | None:
        margins = self.margins[target]
        return self._estimate_rate(margins >= 0, (self.claimed != self.actual) & np.isfinite(margins))

    def estimate_frr(self, target: float = TARGET_FAR) -> Rate | None:
        return self._estimate_rate(self.margins[target] < 0, self.claimed == self.actual)

    def _estimate_rate(self, errors: NDArray[np.bool_], counted: NDArray[np.bool_]) -> Rate | None:
        return (
            estimate_error_rate(errors[counted], self.claimed[counted], self.actual[counted]) if counted.any() else None
        )


class AccuracyEvaluator:
    def __init__(
        self,
        environment: BenchmarkEnvironment,
        name: EngineName,
        eyes: tuple[float, float, float, float] | None = None,
        read: Callable[[Path], bytes] = Path.read_bytes,
    ) -> None:
        self.environment, self.name, self._read = environment, name, read
        self._matcher = EngineMatcher(
            Method(EngineConfig(name, model_dir=environment.shared / "models", eyes=eyes), TARGET_FAR)
        )
        self.engine = self._matcher.engine
        self._embeddings: dict[tuple[Path, bool], Embeddings | None] = {}

    @cached_property
    def aligned(self) -> AccuracyEvaluator:
        """For Yale B's crops, with the eyes' positions given."""
        return AccuracyEvaluator(self.environment, self.name, EYES)

    def embed(self, path: Path, *, enrolling: bool = False) -> Embeddings | None:
        """Return None if the photo at `path` is rejected."""
        if (path, enrolling) not in self._embeddings:
            embeddings: Embeddings | None
            try:
                [embeddings] = self.engine.embed([self._matcher.extract_crop(self._read(path), enrolling=enrolling)])
            except UnusableImageError:
                embeddings = None
            self._embeddings[path, enrolling] = embeddings
        return self._embeddings[path, enrolling]

    def embed_usable(self, paths: Sequence[Path], *, enrolling: bool = False) -> list[Embeddings]:
        return [embeddings for path in paths if (embeddings := self.embed(path, enrolling=enrolling)) is not None]

    def enroll(self, users: Mapping[str, list[Path]]) -> dict[str, Reference]:
        """Return the references of the `users` whose enrollment succeeds."""
        photos = {person: self.embed_usable(paths, enrolling=True) for person, paths in users.items()}
        references = {person: self._matcher.enroll(own) for person, own in photos.items() if own}
        return {person: reference for person, reference in references.items() if reference.template is not None}

    def score_trials(
        self, split: Split, *, stream_count: int | None = None, probe_source: AccuracyEvaluator | None = None
    ) -> TrialMargins:
        """Score all pairs in the first `stream_count` streams (default: all), with probes from `probe_source`."""
        references, source = self.enroll(split.users), probe_source or self
        embeddings = [source.embed(path) for _, path in split.probes]
        margins = {far: np.full((len(split.users), len(embeddings)), -np.inf) for far in FARS}
        if usable := [probe for probe in embeddings if probe is not None]:
            probes, scored = Embeddings.concatenate(usable), [probe is not None for probe in embeddings]
            probes = replace(
                probes,
                directions=probes.directions[:stream_count],
                weights=probes.weights[:, :stream_count],
                impostor_stds=probes.impostor_stds[:, :stream_count],
            )
            for row, person in enumerate(split.users):
                if reference := references.get(person):
                    scores = self._matcher.score(reference.template, probes)
                    for far in FARS:
                        margins[far][row, scored] = scores - reference.thresholds[far]
        return TrialMargins.from_grid(split, margins)

    def measure_rejections(self, split: Split) -> list[str]:
        """Return the percentages of enrollments and of probes that are rejected."""
        probes = self.embed_usable([path for _, path in split.probes])
        accepted = len(self.enroll(split.users)) / len(split.users), len(probes) / len(split.probes)
        return [format_percent(1 - fraction) for fraction in accepted]


def format_fraction(outcomes: Sequence[bool]) -> str:
    return f"{format_percent(sum(outcomes) / len(outcomes))} of {len(outcomes):,}" if outcomes else ABSENT


def format_rate(rate: Rate | None) -> str:
    return format_percent(rate.value) if rate else ABSENT
