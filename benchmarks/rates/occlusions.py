"""Masks, sunglasses and thick clear frames, drawn by tools/awkward.py on both the enrolled photos and the probes."""

import runpy
from collections.abc import Iterator
from functools import partial

from benchmarks.rates.altered_photos import create_altered_evaluator
from benchmarks.rates.evaluator import AccuracyEvaluator, format_rate, read_split
from service.evaluation.tables import Table

HEADER = ["Occlusion", "Set", "Enrollments rejected", "Probes rejected", "Impostor trials", "FAR", "FRR"]


def build_tables(evaluator: AccuracyEvaluator) -> Iterator[Table]:
    tool = runpy.run_path(str(evaluator.environment.tools / "awkward.py"))
    occlusions = {
        "mask": tool["masked"],
        "sunglasses": partial(tool["spectacled"], lens="#16161a"),
        "thick clear frames": tool["spectacled"],
    }
    rows = []
    for occlusion, draw in occlusions.items():
        occluded = create_altered_evaluator(evaluator, draw)
        for name in ("lfw", "london"):
            split = read_split(evaluator.environment, name)
            trials = occluded.score_trials(split)
            far, frr = trials.estimate_far(), trials.estimate_frr()
            rates = f"{far.trials if far else 0:,}", format_rate(far), format_rate(frr)
            rows.append([occlusion, name, *occluded.measure_rejections(split), *rates])
    yield Table("Occluded faces", HEADER, rows)
