"""1:N identification: a mated search for each probe, and a non-mated one with its own user excluded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from service.engine import Embeddings, Engine, Template
from service.evaluation.metrics import Rate, estimate_error_rate
from service.usecases.identification.search import InMemoryGallery


class SearchResult(NamedTuple):
    person: str
    """The probe's true identity."""
    is_mated: bool
    identified_as: str | None


@dataclass(frozen=True)
class Identification:
    """/identify's error rates at the target FAR, under their JSON keys. A rate is None if no search applies."""

    users: int
    owners_missed: Rate | None
    """FNIR: mated searches that returned no user, or the wrong one."""
    owners_misnamed: Rate | None
    strangers_named: Rate | None
    """FPIR: non-mated searches that returned a user."""


class Identifier:
    def __init__(self, engine: Engine, templates: Mapping[str, Template], target_far: float) -> None:
        self._gallery = InMemoryGallery(engine, target_far)
        for person, template in templates.items():
            self._gallery.add_user(person, template)

    def search(self, person: str, frames: Sequence[Embeddings]) -> tuple[SearchResult, SearchResult]:
        """Return the mated and the non-mated result for `frames`, which show `person`."""
        matches = self._gallery.find_matches(frames)
        others = [user for user in matches if user != person]
        mated, non_mated = (users[0] if len(users) == 1 else None for users in (matches, others))
        return SearchResult(person, True, mated), SearchResult(person, False, non_mated)


def summarize_identification(user_count: int, searches: Sequence[SearchResult]) -> Identification:
    def estimate_rate(outcomes: list[tuple[str, bool]]) -> Rate | None:
        people = [person for person, _ in outcomes]
        return estimate_error_rate(np.array([error for _, error in outcomes]), people, people) if outcomes else None

    return Identification(
        user_count,
        owners_missed=estimate_rate([(s.person, s.identified_as != s.person) for s in searches if s.is_mated]),
        owners_misnamed=estimate_rate(
            [(s.person, s.identified_as not in (s.person, None)) for s in searches if s.is_mated]
        ),
        strangers_named=estimate_rate([(s.person, s.identified_as is not None) for s in searches if not s.is_mated]),
    )
