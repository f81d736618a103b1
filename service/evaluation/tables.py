"""The tables that the terminal and the report both show."""

from collections.abc import Sequence
from dataclasses import dataclass

from service.evaluation.metrics import Rate
from service.evaluation.summary import Summary

ABSENT = "-"


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: Sequence[str] = ()
    """The definition of each metric."""

    def to_markdown(self) -> str:
        """Return a padded table, readable in a terminal. All columns but the first are right-aligned."""
        first, *others = (max(map(len, column)) for column in zip(self.header, *self.rows, strict=True))
        rule = ["-" * first, *(":".rjust(width, "-") for width in others)]
        return "\n".join(
            f"| {' | '.join([name.ljust(first), *map(str.rjust, cells, others, strict=True)])} |"
            for name, *cells in (self.header, rule, *self.rows)
        )


def format_percent(fraction: float) -> str:
    """Format `fraction` to three significant digits, without an exponent."""
    return f"{float(f'{100 * fraction:.3g}'):.10f}".rstrip("0").rstrip(".") + "%"


def build_tables(summaries: Sequence[Summary]) -> list[Table]:
    """Return the non-empty tables for `summaries`, with the operating points first."""
    built = (
        build(summaries)
        for build in (
            _build_operating_point_table,
            _build_identification_table,
            _build_count_table,
            _build_separation_table,
        )
    )
    return [table for table in built if table.rows]


def format_interval(rate: Rate | None) -> str:
    return (
        f"{format_percent(rate.value)} ({format_percent(rate.low)} to {format_percent(rate.high)})" if rate else ABSENT
    )


def _build_operating_point_table(summaries: Sequence[Summary]) -> Table:
    rows = [
        [summary.method, format_percent(point.target_far), format_interval(point.far), format_interval(point.frr)]
        for summary in summaries
        for point in summary.operating_points
    ]
    notes = (
        "Measured FAR, the false accept rate: impostor trials that matched. Rejected photos are excluded.",
        "FRR, the false reject rate: genuine trials that did not match, including rejected photos.",
        "In brackets: the 95% interval, from a bootstrap over people.",
    )
    return Table("Verification at each target FAR", ["Method", "Target FAR", "Measured FAR", "FRR"], rows, notes)


def _build_identification_table(summaries: Sequence[Summary]) -> Table:
    rows = [
        [s.method, f"{i.users:,}", *map(format_interval, (i.strangers_named, i.owners_missed, i.owners_misnamed))]
        for s in summaries
        if (i := s.identification)
    ]
    notes = (
        "FPIR, the false positive identification rate: searches that returned a user, with the genuine user excluded.",
        "FNIR, the false negative identification rate: searches for an enrolled user that returned nobody or another.",
    )
    header = ["Method", "Users", "FPIR", "FNIR", "Wrong user"]
    return Table("1:N identification at the target FAR", header, rows, notes)


def _build_count_table(summaries: Sequence[Summary]) -> Table:
    rows = [
        [s.method, *(f"{n:,}" for n in (s.genuine_trials, s.impostor_trials, len(s.refused), s.refused_enrollments))]
        for s in summaries
    ]
    header = ["Method", "Genuine trials", "Impostor trials", "Rejected photos", "Failed enrollments"]
    return Table("Trials and rejections", header, rows)


def _build_separation_table(summaries: Sequence[Summary]) -> Table:
    measured = {summary.method: summary.separation for summary in summaries if summary.separation}
    fars = sorted({far for separation in measured.values() for far in separation.frr_at_far}, reverse=True)
    rows = [
        [
            method,
            format_percent(separation.eer),
            ABSENT if separation.cllr is None else f"{separation.cllr:.3f}",
            format_percent(separation.overlap),
            f"{separation.distance:.2f}",
            *(format_percent(separation.frr_at_far[far]) if far in separation.frr_at_far else ABSENT for far in fars),
        ]
        for method, separation in measured.items()
    ]
    notes = (
        "EER, the equal error rate: the FAR and FRR where they meet.",
        "Cllr: the cost, in bits, of treating scores as likelihood ratios. 0 is perfect, and 1 is uninformative.",
        "Overlap: the minimum sum of FAR and FRR.",
        "Distance: the mean genuine score minus the mean impostor score.",
        "FRR at a rate: the minimum FRR with a measured FAR of at most that rate.",
    )
    header = ["Method", "EER", "Cllr", "Overlap", "Distance", *(f"FRR at {format_percent(far)}" for far in fars)]
    return Table("Score separation, with thresholds chosen on these trials", header, rows, notes)
