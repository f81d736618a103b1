"""Several frames as one attempt: the effect on FRR and FAR."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

from benchmarks.rates.evaluator import (
    TARGET_FAR,
    AccuracyEvaluator,
    Split,
    format_fraction,
    read_lookalike_groups,
    read_split,
)
from service.engine import Template
from service.evaluation.tables import Table

FRAME_COUNT, IMPOSTOR_COUNT = 4, 8
ATTEMPT_COUNT = 10_000
"""Impostor attempts of each kind, on each set."""
HEADER = [
    "Set",
    "FRR, 1 frame",
    f"FRR, {FRAME_COUNT} frames",
    f"FAR, {FRAME_COUNT} frames of one impostor",
    f"FAR, {IMPOSTOR_COUNT} impostors",
]


def build_tables(evaluator: AccuracyEvaluator) -> Iterator[Table]:
    lfw, caltech = (read_split(evaluator.environment, name) for name in ("lfw", "caltech"))
    sets = {
        "lfw": [lfw],
        "lfw, 1 photo": [lfw.with_enrolled_count(1)],
        "caltech": [caltech],
        "look-alikes": list(read_lookalike_groups(evaluator.environment).values()),
    }
    rows = []
    for name, splits in sets.items():
        outcomes = [
            _collect_errors(evaluator, split, evaluator.environment.scale_count(ATTEMPT_COUNT) // len(splits))
            for split in splits
        ]
        rows.append(
            [name, *(format_fraction([one for part in kind for one in part]) for kind in zip(*outcomes, strict=True))]
        )
    yield Table("Bursts", HEADER, rows)


def _collect_errors(evaluator: AccuracyEvaluator, split: Split, attempt_count: int) -> tuple[list[bool], ...]:
    """The errors, by the table's columns. A person with too few probes for a burst repeats them as an impostor."""
    templates = {person: reference.template for person, reference in evaluator.enroll(split.users).items()}
    probes, random = Split({}, split.probes).group_photos(), Random(0)

    def is_accepted(template: Template | None, paths: Sequence[Path]) -> bool:
        frames = evaluator.embed_usable(paths)
        return bool(template and frames and evaluator.engine.decide(template, frames, TARGET_FAR).match)

    bursts = [
        (templates.get(person), paths[start : start + FRAME_COUNT])
        for person, paths in probes.items()
        for start in range(0, len(paths) - FRAME_COUNT + 1, FRAME_COUNT)
    ]
    repeated_accepts, mixed_accepts = [], []
    for user in random.choices(list(templates), k=attempt_count):
        impostors = random.sample([paths for person, paths in probes.items() if person != user], IMPOSTOR_COUNT)
        repeated_accepts.append(
            is_accepted(templates[user], (random.sample(impostors[0], len(impostors[0])) * FRAME_COUNT)[:FRAME_COUNT])
        )
        mixed_accepts.append(is_accepted(templates[user], [random.choice(paths) for paths in impostors]))
    single_rejects = [not is_accepted(template, [path]) for template, paths in bursts for path in paths]
    return single_rejects, [not is_accepted(*burst) for burst in bursts], repeated_accepts, mixed_accepts
