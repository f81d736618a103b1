"""Measure error rates on the evaluation sets, and print the tables of docs/accuracy.md."""

from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import cast

from benchmarks.environment import PEERS, BenchmarkEnvironment, create_environment_parser, open_environment
from benchmarks.publishing import README, publish_table
from benchmarks.rates import (
    bursts,
    distortions,
    early_accepts,
    headline,
    identification,
    mixed_enrollment,
    occlusions,
    verification,
)
from benchmarks.rates.evaluator import AccuracyEvaluator
from service.choices import EngineName
from service.evaluation.tables import Table
from service.parallel import map_in_processes

PARTS = {
    "headline": headline.build_tables,
    "verification": verification.build_tables,
    "early-accepts": early_accepts.build_tables,
    "bursts": bursts.build_tables,
    "identification": identification.build_tables,
    "mixed-enrollment": mixed_enrollment.build_tables,
    "occlusions": occlusions.build_tables,
    "distortions": distortions.build_distortion_tables,
    "id-card": distortions.build_id_card_tables,
}


@cache
def load_evaluator(environment: BenchmarkEnvironment, engine: EngineName) -> AccuracyEvaluator:
    """Cached, so that the parts that one worker runs share their embeddings."""
    return AccuracyEvaluator(environment, engine)


def measure_part(environment: BenchmarkEnvironment, job: tuple[str, str]) -> list[Table]:
    """Return the tables of `job`, a part and an engine or peer, with that system's name first in each row."""
    part, system = job
    if system in PEERS:
        tables = headline.build_peer_tables(environment, system)
    else:
        tables = PARTS[part](load_evaluator(environment, cast(EngineName, system)))
    return [Table(t.title, ["Engine", *t.header], [[f"`{system}`", *row] for row in t.rows]) for t in tables]


def main() -> None:
    args = create_environment_parser("accuracy", __doc__, list(PARTS)).parse_args()
    with open_environment(args) as environment:
        jobs = [*product(args.only, environment.engines), *product({"headline"} & {*args.only}, environment.peers)]
        # Each worker's state is its copy of the environment.
        for _, tables in map_in_processes(measure_part, jobs, setup=partial(replace, environment), label="Measuring"):
            for table in tables:
                page = README if table.title == headline.HEADLINE else args.write
                publish_table(table, args.write and page, merge=True)


if __name__ == "__main__":
    main()
