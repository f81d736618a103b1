"""The parts of the benchmarks on which the docs' figures rest. Nothing is timed here."""

from pkgutil import resolve_name

import numpy as np
import pytest

from benchmarks.publishing import publish_table
from benchmarks.rates.evaluator import Split, TrialMargins
from benchmarks.timing.stages import STAGES
from benchmarks.timing.throughput import describe_processor
from benchmarks.yale.error_rates import split_by_lighting, split_randomly
from service.evaluation.tables import Table

PEOPLE = np.repeat(["ann", "bob", "cy"], 10)


def test_figure_9b_enrolls_four_fifths_and_probes_every_other_photo():
    for person, (enrolled, genuine, impostor) in zip(np.unique(PEOPLE), split_randomly(PEOPLE, 0), strict=True):
        assert (PEOPLE[enrolled].tolist(), PEOPLE[genuine].tolist()) == ([person] * 8, [person] * 2)
        assert (enrolled.astype(int) + genuine + impostor == 1).all()


def test_figure_9a_probes_the_user_in_other_lights_and_impostors_in_the_same():
    lit = np.arange(30) % 10 < 3
    enrolled, genuine, impostor = map(np.flatnonzero, next(split_by_lighting(PEOPLE, [lit])))
    assert (enrolled.tolist(), genuine.tolist()) == ([0, 1, 2], [3, 4, 5, 6, 7, 8, 9])
    assert impostor.tolist() == [10, 11, 12, 20, 21, 22]


@pytest.mark.parametrize("name", STAGES.values())
def test_every_timed_stage_still_exists(name):
    assert callable(resolve_name(f"service.{name}"))


@pytest.mark.parametrize("old", ["", "| a |\n| - |\n| 1 |\n\n"])
def test_a_table_replaces_the_one_under_its_title(tmp_path, old):
    page, table = tmp_path / "page.md", Table("Rates (%)", ["Method", "EER"], [["lbp9", "1.5"]])
    page.write_text(f"Intro\n\n### Rates (%)\n\n{old}Prose\n\n| other |\n")
    publish_table(table, page)
    assert page.read_text() == f"Intro\n\n### Rates (%)\n\n{table.to_markdown()}\n\nProse\n\n| other |\n"


def test_a_run_of_one_engine_keeps_the_rows_of_the_others(tmp_path):
    page, header = tmp_path / "page.md", ["Engine", "FRR"]
    page.write_text(f"<!-- Rates -->\n\n{Table('', header, [['ours', '9%'], ['peer', '5%']]).to_markdown()}\n\nProse\n")
    publish_table(Table("Rates", header, [["ours", "1%"]]), page, merge=True)
    expected = Table("", header, [["ours", "1%"], ["peer", "5%"]]).to_markdown()
    assert page.read_text() == f"<!-- Rates -->\n\n{expected}\n\nProse\n"


def test_a_rejection_counts_as_a_false_reject_and_not_for_the_far():
    split = Split({"ann": ["a1"], "bob": ["b1"]}, [("ann", "a1"), ("ann", "a2"), ("bob", "b2"), ("cy", "c1")])
    attempts = TrialMargins.from_grid(split, {0.001: np.array([[9, -np.inf, 1, -1], [-1, -np.inf, 1, -1]])})
    rates = attempts.estimate_frr(), attempts.estimate_far(), attempts.without_pair(["ann", "bob"]).estimate_far()
    assert [(rate.errors, rate.trials) for rate in rates] == [(1, 2), (1, 4), (0, 2)]


@pytest.mark.parametrize(("flags", "expected"), [("avx2 avx512_vnni", "with"), ("avx_vnni", "with"), ("avx2", "no")])
def test_the_processor_is_named_with_its_vnni_support(flags, expected):
    description = describe_processor(f"model\t: 85\nmodel name\t: Example 9000\nflags\t: {flags}\n")
    assert description.endswith(f" cores of Example 9000, {expected} VNNI")
