"""How often an impostor's photos enter a user's template, beside that impostor's verification FAR."""

from collections.abc import Iterator
from itertools import permutations
from random import Random

from benchmarks.rates.evaluator import TARGET_FAR, AccuracyEvaluator, format_fraction, read_split
from service.engine import Embeddings, Engine
from service.evaluation.tables import Table

PAIR_COUNT = 3000
HEADER = ["Set", "FAR of /verify", "3 and 1 merged", "3 and 3 merged", "1 and 1: any stored", "Stored by `mode=add`"]


def build_tables(evaluator: AccuracyEvaluator) -> Iterator[Table]:
    rows = []
    for name in ("caltech", "lfw"):
        people = [
            evaluator.embed_usable(paths, enrolling=True)
            for paths in read_split(evaluator.environment, name).users.values()
        ]
        pairs = list(permutations([photos for photos in people if len(photos) == 3], 2))
        sample = Random(0).sample(pairs, min(len(pairs), evaluator.environment.scale_count(PAIR_COUNT)))
        rows.append(
            [name, *map(format_fraction, zip(*(_run_trials(evaluator.engine, *pair) for pair in sample), strict=True))]
        )
    yield Table("Impostor photos in an enrollment", HEADER, rows)


def _run_trials(engine: Engine, genuine: list[Embeddings], impostor: list[Embeddings]) -> tuple[bool, ...]:
    def screen_photos(photos: list[Embeddings]) -> list[bool]:
        return [not error for error in engine.screen(photos, target_far=TARGET_FAR).errors]

    def is_mixed(impostor_photos: list[Embeddings]) -> bool:
        verdicts = screen_photos(genuine + impostor_photos)
        return any(verdicts[: len(genuine)]) and any(verdicts[len(genuine) :])

    return (
        engine.decide(engine.build_template(genuine), impostor[:1], TARGET_FAR).match,
        is_mixed(impostor[:1]),
        is_mixed(impostor),
        any(screen_photos([genuine[0], impostor[0]])),
        not engine.screen(impostor[:1], genuine, target_far=TARGET_FAR).errors[0],
    )
