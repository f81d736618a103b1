"""1:N identification: among a thousand users of every group, and among users of one race and gender."""

from collections.abc import Iterator

from benchmarks.rates.evaluator import (
    TARGET_FAR,
    AccuracyEvaluator,
    Split,
    format_fraction,
    read_lookalike_groups,
    read_split,
)
from service.evaluation.identification import Identifier, SearchResult
from service.evaluation.tables import Table

DISTRACTOR_COUNT = 1000
"""FairFace users who are enrolled beside a set's own. The rest of FairFace are impostors."""


def build_tables(evaluator: AccuracyEvaluator) -> Iterator[Table]:
    groups = read_lookalike_groups(evaluator.environment).values()
    everyone = sorted(probe for group in groups for probe in group.probes)
    count = min(DISTRACTOR_COUNT, len(everyone) // 2)
    distractors, impostors = {person: [path] for person, path in everyone[:count]}, everyone[count:]
    lfw, caltech = (read_split(evaluator.environment, name) for name in ("lfw", "caltech"))
    rows = []
    for name, split in {"lfw": lfw, "lfw, 1 photo": lfw.with_enrolled_count(1), "caltech": caltech}.items():
        mixed = Split(split.users | distractors, split.probes + impostors)
        rows.append(_format_row(f"{name}, and FairFace", len(mixed.users), list(_run_searches(evaluator, mixed))))
    alike = [search for group in groups for search in _run_searches(evaluator, group)]
    rows.append(_format_row("one race and gender", sum(len(group.users) for group in groups) // len(groups), alike))
    yield Table("1:N identification", ["Gallery", "Users", "TPIR", "Wrong user", "FPIR"], rows)


def _run_searches(evaluator: AccuracyEvaluator, split: Split) -> Iterator[SearchResult]:
    templates = {person: reference.template for person, reference in evaluator.enroll(split.users).items()}
    identifier = Identifier(evaluator.engine, templates, TARGET_FAR)
    for person, path in split.probes:
        mated = SearchResult(person, is_mated=True, identified_as=None)
        if frames := evaluator.embed_usable([path]):
            mated, non_mated = identifier.search(person, frames)
            yield non_mated
        if path not in split.users.get(person, [path]):
            yield mated


def _format_row(name: str, users: int, searches: list[SearchResult]) -> list[str]:
    mated_searches = [search for search in searches if search.is_mated]
    return [
        name,
        f"{users:,}",
        format_fraction([search.identified_as == search.person for search in mated_searches]),
        format_fraction([search.identified_as not in (search.person, None) for search in mated_searches]),
        format_fraction([search.identified_as is not None for search in searches if not search.is_mated]),
    ]
