"""Measure passive liveness on real frames: the BPCER of live sets, and the APCER of `nuaa-dev`'s prints."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path

from benchmarks.publishing import create_parser, publish_table
from service.engine import EngineConfig, Face, FacePipeline
from service.engine.liveness.passive import decide_passive_liveness
from service.evaluation.tables import ABSENT, Table, format_percent

BURST_SIZE = 5
FRAME_SETS = {
    "`nuaa-dev`, prints": "nuaa-dev/print/*/*.jpg",
    "`nuaa-dev`, live": "nuaa-dev/live/*/*.jpg",
    "`caltech`": "caltech/*/*.jpg",
    "`pointing`": "pointing/*/*.jpg",
    "`london`": "london/*/*.jpg",
}


def detect_faces_by_person(pipeline: FacePipeline, paths: Sequence[Path]) -> list[list[Face]]:
    """Return the scored faces in `paths`, grouped by directory. Photos that the pipeline rejects are dropped."""
    people = defaultdict(list)
    results = pipeline.detect_faces([path.read_bytes() for path in paths], score_liveness=True)
    for path, result in zip(paths, results, strict=True):
        if isinstance(result, Face):
            people[path.parent].append(result)
    return list(people.values())


def format_errors(people: Sequence[Sequence[Face]], burst_size: int, *, is_attack: bool) -> str:
    """Return the error rate of attempts made of `burst_size` consecutive faces of each of `people`."""
    groups = (group for faces in people for group in batched(faces, burst_size, strict=False))
    bursts = [group for group in groups if len(group) == burst_size]
    error_count = sum(decide_passive_liveness(burst).live == is_attack for burst in bursts)
    return f"{format_percent(error_count / len(bursts))} ({error_count} of {len(bursts)})" if bursts else ABSENT


def measure_rows(pipeline: FacePipeline, faces_directory: Path) -> Iterator[list[str]]:
    for name, pattern in FRAME_SETS.items():
        paths, is_attack = sorted(faces_directory.glob(pattern)), "print" in pattern
        people = detect_faces_by_person(pipeline, paths)
        rates = (format_errors(people, size, is_attack=is_attack) for size in (1, BURST_SIZE))
        yield [name, "APCER" if is_attack else "BPCER", *rates, str(len(paths) - sum(map(len, people)))]


def main() -> None:
    args = create_parser("passive", __doc__).parse_args()
    header = ["Frames", "Metric", "Single frames", f"Bursts of {BURST_SIZE}", "Rejected before the check"]
    rows = list(measure_rows(FacePipeline(EngineConfig()), args.shared / "faces"))
    publish_table(Table("Passive liveness", header, rows), args.write and args.write.with_name("passive-liveness.md"))


if __name__ == "__main__":
    main()
