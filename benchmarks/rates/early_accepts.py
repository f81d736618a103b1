"""The fraction of trials that each stage of the cascade, except the last, accepts."""

from collections.abc import Iterator
from itertools import product

from benchmarks.rates.evaluator import AccuracyEvaluator, TrialMargins, format_rate, read_lookalike_groups, read_split
from service.evaluation.tables import ABSENT, Table, format_percent


def build_tables(evaluator: AccuracyEvaluator) -> Iterator[Table]:
    environment = evaluator.environment
    lfw, caltech, london, yale = (read_split(environment, name) for name in ("lfw", "caltech", "london", "yale-b"))
    sets = {
        "lfw": (evaluator, [lfw]),
        "lfw, 1 photo": (evaluator, [lfw.with_enrolled_count(1)]),
        "caltech": (evaluator, [caltech]),
        "london": (evaluator, [london]),
        "yale-b": (evaluator.aligned, [yale]),
        "look-alikes": (evaluator, list(read_lookalike_groups(environment).values())),
    }
    stream_count = len(evaluator.embed_usable([path for _, path in london.probes])[0].directions)
    rows = []
    for stage, (name, (set_evaluator, splits)) in product(range(1, stream_count), sets.items()):
        trials = TrialMargins.concatenate([set_evaluator.score_trials(split, stream_count=stage) for split in splits])
        genuine = format_percent(1 - frr.value) if (frr := trials.estimate_frr()) else ABSENT
        rows.append([f"{stage} of {stream_count}", name, genuine, format_rate(trials.estimate_far())])
    if rows:
        yield Table("Early accepts", ["Stage", "Set", "Genuine trials", "Impostor trials"], rows)
