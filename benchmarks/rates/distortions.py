"""Distortions that a camera or a workplace applies to everyone, and ID cards, made by tools/distortions.py."""

import runpy
from collections import Counter
from collections.abc import Iterator
from typing import Any

from benchmarks.environment import NO_RATE_LIMITS
from benchmarks.rates.altered_photos import alter_photo, create_altered_evaluator
from benchmarks.rates.evaluator import AccuracyEvaluator, format_fraction, read_split
from service.engine import UnusableImageError
from service.evaluation.tables import ABSENT, Table, format_interval, format_percent

SETS = ("london", "caltech")
LABELS = {
    "squeeze_width": "half-width frames",
    "add_motion_blur": "motion blur",
    "interlace_fields": "interlacing",
    "pixelate_face": "enlarged small face",
    "add_hard_hat": "hard hat",
    "add_lens_glare": "glare in glasses",
}
"""By function name. An unlisted distortion is labelled with that name."""
HEADER = [
    "Distortion",
    "Set",
    "Enrollments rejected",
    "Probes rejected",
    "Impostor trials",
    "FAR, both distorted",
    "Genuine matches, enrolled clean",
]


def build_distortion_tables(evaluator: AccuracyEvaluator) -> Iterator[Table]:
    """Measure each distortion at the default target FAR. A rejected probe counts as a genuine mismatch."""
    distortions = {LABELS.get(f.__name__, f.__name__): f for f in _load_tool(evaluator)["DISTORTIONS"]}
    rows = []
    for label, distort in ({"none": None} | distortions).items():
        distorted = create_altered_evaluator(evaluator, distort) if distort else evaluator
        for name in SETS:
            split = read_split(evaluator.environment, name)
            far = distorted.score_trials(split).estimate_far()
            frr = evaluator.score_trials(split, probe_source=distorted).estimate_frr()
            impostor_cells = f"{far.trials if far else 0:,}", format_interval(far)
            match_rate = format_percent(1 - frr.value) if frr else ABSENT
            rows.append([label, name, *distorted.measure_rejections(split), *impostor_cells, match_rate])
    yield Table("Shared distortions", HEADER, rows)


def build_id_card_tables(evaluator: AccuracyEvaluator) -> Iterator[Table]:
    """POST each person's first photo, rendered as an ID card, to /compare with their last photo."""
    environment, render, rows = evaluator.environment, _load_tool(evaluator)["render_id_card"], []
    with environment.create_site(evaluator.name) as site, environment.serve(site | NO_RATE_LIMITS) as server:
        for name in SETS:
            outcomes = []
            for first, *others in read_split(environment, name).group_photos().values():
                try:
                    card = alter_photo(evaluator.engine, render, first)
                except UnusableImageError:
                    continue
                for probe in others[-1:]:
                    _, body = server.client.post("/compare", [card, probe.read_bytes()])
                    outcomes.append(body.get("code") or ("match" if body["match"] else "mismatch"))
            failures = Counter(outcome for outcome in outcomes if outcome != "match").most_common()
            causes = ", ".join(f"`{outcome}` {count}" for outcome, count in failures)
            rows.append([name, format_fraction([outcome == "match" for outcome in outcomes]), causes or ABSENT])
    yield Table("ID cards through /compare", ["Set", "Genuine matches", "Other outcomes"], rows)


def _load_tool(evaluator: AccuracyEvaluator) -> dict[str, Any]:
    return runpy.run_path(str(evaluator.environment.tools / "distortions.py"))
