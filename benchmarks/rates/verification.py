"""FAR and FRR of single frames, at each target and for each number of enrolled photos."""

from collections.abc import Iterator

from benchmarks.rates.evaluator import (
    FARS,
    AccuracyEvaluator,
    TrialMargins,
    format_rate,
    read_lookalike_groups,
    read_split,
)
from service.evaluation.tables import Table, format_interval, format_percent

ENROLLED = (1, 3, 10)
CONFUSED_PAIR = ("p07", "p22")
"""Two of caltech's people, whom all the measured networks confuse."""
TARGETS = [f"At {format_percent(far)}" for far in FARS]


def build_tables(evaluator: AccuracyEvaluator) -> Iterator[Table]:
    splits = read_lookalike_groups(evaluator.environment)
    groups = {name: evaluator.score_trials(split) for name, split in splits.items()}
    accepts, rejects = [], []
    for count in ENROLLED:
        sets = _score_sets(evaluator, count) | (
            {"look-alikes": TrialMargins.concatenate([*groups.values()])} if count == 1 else {}
        )
        sets["**pooled**"] = TrialMargins.concatenate(list(sets.values()))
        for name, trials in sets.items():
            if trials.estimate_frr() and name != "**pooled**":
                rejects.append([name, str(count), *(format_rate(trials.estimate_frr(far)) for far in FARS)])
            accepts.append(_format_far_row(name, count, trials))
            if name == "caltech":
                accepts.append(_format_far_row("caltech, without the pair", count, trials.without_pair(CONFUSED_PAIR)))
    yield Table("FAR by target", ["Set", "Photos", "Impostor trials", *TARGETS], accepts)
    yield Table("FRR by target", ["Set", "Photos", *TARGETS], sorted(rejects, key=lambda row: row[0]))

    rows = []
    for name, split in splits.items():
        rejected = 1 - len(evaluator.embed_usable([path for _, path in split.probes])) / len(split.probes)
        rows.append([name, format_percent(rejected), *(format_rate(groups[name].estimate_far(far)) for far in FARS)])
    yield Table("Rejected photos and FAR by group", ["Group", "Photos rejected", *TARGETS], rows)


def _score_sets(evaluator: AccuracyEvaluator, count: int) -> dict[str, TrialMargins]:
    evaluators = {"lfw": evaluator, "caltech": evaluator, "london": evaluator, "yale-b": evaluator.aligned}
    splits = {name: read_split(evaluator.environment, name).with_enrolled_count(count) for name in evaluators}
    return {name: evaluators[name].score_trials(split) for name, split in splits.items() if split.users}


def _format_far_row(name: str, count: int, trials: TrialMargins) -> list[str]:
    rates = [trials.estimate_far(far) for far in FARS]
    return [name, str(count), f"{rates[0].trials if rates[0] else 0:,}", *map(format_interval, rates)]
