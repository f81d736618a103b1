"""The 1:N decision rule. It needs no database, so `evaluate` measures the rule that the service applies."""

from collections.abc import Hashable, Mapping, Sequence

from service.engine import Decision, Embeddings, Engine, Gallery, Template

SHORTLIST_SIZE = 3


def decide_shortlist[Ref: Hashable](
    engine: Engine,
    templates: Mapping[Ref, Template],
    frames: Sequence[Embeddings],
    target_far: float,
    gallery_size: int,
) -> dict[Ref, Decision]:
    """Return a decision on `frames` for each of `templates`, largest margin first. `target_far` is per search."""
    decisions = {ref: engine.decide(template, frames, target_far, gallery_size) for ref, template in templates.items()}
    return dict(sorted(decisions.items(), key=lambda item: item[1].threshold - item[1].score))


class InMemoryGallery:
    """Users who are in no database: for `evaluate`, and for a dry run of `import`."""

    def __init__(self, engine: Engine, target_far: float) -> None:
        self._engine, self._target_far = engine, target_far
        self._index = Gallery()
        self._users: list[tuple[str, Template]] = []

    def add_user(self, user_id: str, template: Template) -> None:
        """Add the `template` of `user_id`, who must not be present."""
        self._index.extend([len(self._users)], [Gallery.build_code(template)])
        self._users.append((user_id, template))

    def find_matches(self, frames: Sequence[Embeddings]) -> list[str]:
        """Return the ids of the users who match `frames`, best first."""
        shortlist = dict(self._users[index] for index in self._index.search(frames, SHORTLIST_SIZE))
        decisions = decide_shortlist(self._engine, shortlist, frames, self._target_far, len(self._index))
        return [user_id for user_id, decision in decisions.items() if decision.match]
