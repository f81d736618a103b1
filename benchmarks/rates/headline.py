"""FRR and FAR at the default settings, for our engines and the peers."""

import csv
import json
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from benchmarks.environment import NO_RATE_LIMITS, PEERS, BenchmarkEnvironment
from benchmarks.rates.evaluator import (
    TARGET_FAR,
    AccuracyEvaluator,
    Split,
    TrialMargins,
    format_rate,
    read_lookalike_groups,
    read_split,
)
from benchmarks.yale.images import EYES
from service.evaluation.tables import Table, format_percent

ALIGNED = "yale-b, eyes given"
HEADLINE = "Error rates"
"""The title of the table in the README."""
IMPOSTOR_COUNT = 200
"""Few, since the false accepts come from all pairs instead."""


def build_tables(evaluator: AccuracyEvaluator) -> Iterator[Table]:
    splits = _read_splits(evaluator.environment)
    frrs = _measure_frr_over_http(evaluator, {name: split for name, split in splits.items() if name != ALIGNED})
    frrs |= _measure_frr_over_http(evaluator, {ALIGNED: splits[ALIGNED]}, eyes=",".join(map(str, EYES)))
    splits |= read_lookalike_groups(evaluator.environment)
    trials = {
        name: (evaluator.aligned if name == ALIGNED else evaluator).score_trials(split)
        for name, split in splits.items()
    }
    return _format_tables(frrs, trials)


def build_peer_tables(environment: BenchmarkEnvironment, peer: str) -> Iterator[Table]:
    splits = _read_splits(environment) | read_lookalike_groups(environment)
    jobs = [
        [list(split.users.values()), [path for _, path in split.probes], EYES if name == ALIGNED else None]
        for name, split in splits.items()
    ]
    command = [
        str(environment.peer_python),
        "-P",
        str(Path(__file__).with_name("peer_margins.py")),
        str(environment.tools),
        PEERS[peer],
    ]
    grids = json.loads(subprocess.check_output(command, input=json.dumps(jobs, default=str), text=True))
    trials = {
        name: TrialMargins.from_grid(split, {TARGET_FAR: np.array(grid)})
        for (name, split), grid in zip(splits.items(), grids, strict=True)
    }
    return _format_tables({name: format_rate(frr) for name in trials if (frr := trials[name].estimate_frr())}, trials)


def _read_splits(environment: BenchmarkEnvironment) -> dict[str, Split]:
    lfw, caltech, london, yale = (read_split(environment, name) for name in ("lfw", "caltech", "london", "yale-b"))
    return {
        "lfw": lfw,
        "lfw, 1 photo": lfw.with_enrolled_count(1),
        "caltech": caltech,
        "london": london,
    } | dict.fromkeys(("yale-b", ALIGNED), yale)


def _format_tables(frrs: dict[str, str], trials: Mapping[str, TrialMargins]) -> Iterator[Table]:
    """`trials` holds the sets in `frrs`, and the look-alike groups."""
    yield Table("FRR at the default target", list(frrs), [list(frrs.values())])
    groups = [group for name, group in trials.items() if name not in frrs]
    fars = {name: trials[name].estimate_far() for name in frrs}
    fars["look-alikes"] = TrialMargins.concatenate(groups).estimate_far()
    fars["worst group"] = max(filter(None, map(TrialMargins.estimate_far, groups)), key=lambda rate: rate.value)
    yield Table("FAR at the default target", list(fars), [list(map(format_rate, fars.values()))])
    cells = {
        "FRR: news photos": frrs["lfw"],
        "with one photo enrolled": frrs["lfw, 1 photo"],
        "one camera": frrs["caltech"],
        "harsh light": frrs[ALIGNED],
        "FAR: look-alikes": format_rate(fars["look-alikes"]),
        "worst group": format_rate(fars["worst group"]),
        "at one camera": format_rate(fars["caltech"]),
    }
    yield Table(HEADLINE, list(cells), [list(cells.values())])


def _measure_frr_over_http(
    evaluator: AccuracyEvaluator, splits: Mapping[str, Split], **settings: str
) -> dict[str, str]:
    """The FRR that tools/trials.py finds on each, over HTTP."""
    environment, frrs = evaluator.environment, {}
    with environment.create_site(evaluator.name) as site, environment.serve(site | settings | NO_RATE_LIMITS) as server:
        for name, split in splits.items():
            protocol = _write_protocol(split, site["data_dir"] / "protocol.csv")
            options = "--url", server.url, "--key", server.key, "--impostors", str(IMPOSTOR_COUNT)
            result = json.loads(
                subprocess.check_output([sys.executable, environment.tools / "trials.py", protocol, *options])
            )
            frrs[name] = format_percent(result["frr"])
    return frrs


def _write_protocol(split: Split, path: Path) -> Path:
    rows = [(person, "", "enroll", photo) for person, photos in split.users.items() for photo in photos]
    rows += [(person, "", "probe", photo) for person, photo in split.probes]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("person", "sitting", "role", "file"), *rows])
    return path
