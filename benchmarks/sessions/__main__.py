"""Measure liveness sessions: how often people and attacks pass, and how many sessions one core serves."""

from functools import cache
from unittest.mock import patch

from benchmarks.environment import create_environment_parser, open_environment
from benchmarks.publishing import publish_table
from benchmarks.sessions import capacity
from benchmarks.sessions.frames import FrameCache
from benchmarks.sessions.rates import RateBenchmark
from benchmarks.sessions.scenes import PEOPLE, list_series
from service.engine import EngineConfig, load_engine
from service.engine.liveness import geometry, identity, samples

GENUINE_COUNT, ATTACK_COUNT = 300, 2000


def main() -> None:
    parser = create_environment_parser("sessions", __doc__, ("rates", "capacity"))
    parser.add_argument("--people", choices=PEOPLE, default="reporting", help="which half of the people (reporting)")
    args = parser.parse_args()
    page = args.write and args.write.with_name("liveness.md")
    with open_environment(args) as environment:
        people = list_series(environment.shared, args.people)
        if "rates" in args.only:
            frames = FrameCache(load_engine(EngineConfig()))
            counts = map(environment.scale_count, (GENUINE_COUNT, ATTACK_COUNT))
            # Simulated sessions share their frames, so these pure functions see the same arguments again and again.
            with (
                patch.object(identity, "correlate_faces", cache(samples.correlate_faces)),
                patch.object(geometry, "correlate_mirrored", cache(samples.correlate_mirrored)),
            ):
                for table in RateBenchmark(frames, people, *counts).build_tables():
                    publish_table(table, page)
        if "capacity" in args.only:
            publish_table(capacity.build_table(environment, people), page)


if __name__ == "__main__":
    main()
