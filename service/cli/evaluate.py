"""Measure error rates on labelled photos, with the service's own code, and write an HTML report and JSON.

The engine, eye positions, profile and target FAR default to the EVENLIGHT_* settings. No user is stored.
"""

import argparse
import json
import sys
import textwrap
from collections.abc import Callable, Collection
from dataclasses import asdict, replace
from pathlib import Path

from service import __version__
from service.choices import ENGINE_NAMES
from service.cli.options import parse_positive_int
from service.datasets.photos import read_photo
from service.datasets.protocol import Protocol, read_protocol, split_directory
from service.engine import NORMALIZATIONS, Pixels, UnusableImageError
from service.errors import SetupError
from service.evaluation.findings import build_answers
from service.evaluation.liveness import LivenessEvaluation, build_rate_table, evaluate_liveness
from service.evaluation.matchers import Matcher, Method
from service.evaluation.report import Evaluation, render_liveness_report, render_report
from service.evaluation.summary import summarize_trials
from service.evaluation.tables import Table, build_tables
from service.evaluation.trials import run_trials
from service.settings import load_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source",
        type=Path,
        nargs="?",
        metavar="DIRECTORY_OR_PROTOCOL",
        help="a directory of <person>/<photo>, or a protocol CSV",
    )
    for option, choices, help_text in (
        ("--engine", ENGINE_NAMES, f"engines to measure: {', '.join(ENGINE_NAMES)}"),
        ("--normalization", NORMALIZATIONS, f"normalizations to measure in classic: {', '.join(NORMALIZATIONS)}"),
        (
            "--correlation",
            NORMALIZATIONS,
            "normalizations to measure by normalized correlation, which needs no profile",
        ),
    ):
        add(option, type=_build_list_parser(choices), action="extend", default=[], metavar="NAME,...", help=help_text)
    add("--target-far", type=float, metavar="RATE", help="the false accept rate to test, such as 0.001")
    add(
        "--enroll",
        type=parse_positive_int,
        default=3,
        metavar="N",
        help="photos to enroll for each person in a directory (3)",
    )
    add(
        "--impostors",
        type=parse_positive_int,
        default=200,
        metavar="N",
        help="other users to compare each probe with (200)",
    )
    add("--report", type=Path, default=Path("evaluation.html"), metavar="FILE", help="the report (evaluation.html)")
    add = parser.add_argument_group(
        "passive liveness", "Whole camera frames, in place of DIRECTORY_OR_PROTOCOL."
    ).add_argument
    add("--live", type=Path, metavar="DIRECTORY", help="photos of live people, to measure the BPCER")
    add("--attack", type=Path, metavar="DIRECTORY", help="photos of prints and screens, to measure the APCER")


def run(args: argparse.Namespace) -> int:
    if bool(args.source) == bool(args.live or args.attack):
        raise SetupError("Give either DIRECTORY_OR_PROTOCOL, or --live and --attack.")
    if args.report.suffix.lower() != ".html":
        raise SetupError("--report must end in .html. The JSON goes beside it.")
    args.report.parent.mkdir(parents=True, exist_ok=True)
    if args.source:
        _evaluate_recognition(args)
    else:
        evaluation = evaluate_liveness(load_settings().build_engine_config(), args.live, args.attack)
        _write_report(args.report, evaluation, render_liveness_report(evaluation))
        _print_table(build_rate_table(evaluation))
    print(f"Wrote {args.report} and {args.report.with_suffix('.json')}.")
    return 0


def _evaluate_recognition(args: argparse.Namespace) -> None:
    methods = _list_methods(args)
    protocol = split_directory(args.source, args.enroll) if args.source.is_dir() else read_protocol(args.source)
    # Loading each method now finds a missing model or profile before any long run.
    for method in methods[1:]:
        method.load_matcher()
    crop = _find_first_crop(methods[0].load_matcher(), protocol)

    results = [summarize_trials(method, run_trials(method, protocol, args.impostors)) for method in methods]
    source, people, photos = str(args.source), len(protocol.people), len(protocol.paths)
    answers = build_answers([pair for pair in zip(methods, results, strict=True) if not pair[0].uses_correlation])
    evaluation = Evaluation(__version__, source, people, photos, methods[0].target_far, answers, results)
    has_trials = any(result.genuine_trials + result.impostor_trials for result in results)
    for file in evaluation.skipped:
        print(f"Skipped {file.file!r}: {file.detail}", file=sys.stderr)
    if not has_trials:
        raise SetupError("No trial could be made: either no enrollment photo or no probe can be used.")
    _write_report(args.report, evaluation, render_report(evaluation, crop))
    _print_evaluation(evaluation)  # After the files, so that a closed pipe does not lose them.


def _write_report(path: Path, evaluation: Evaluation | LivenessEvaluation, page: str) -> None:
    path.with_suffix(".json").write_text(json.dumps(asdict(evaluation), indent=1) + "\n")
    path.write_text(page, "utf-8", errors="replace")


def _print_evaluation(evaluation: Evaluation) -> None:
    for answer in evaluation.answers:
        findings = (textwrap.fill(text, 100, initial_indent="- ", subsequent_indent="  ") for text in answer.findings)
        print(answer.title, "", *findings, sep="\n", end="\n\n")
        if answer.settings:
            print(f"The setting to copy:\n  {answer.settings}\n")
    for table in build_tables(evaluation.results):
        _print_table(table)


def _print_table(table: Table) -> None:
    print(*filter(None, (table.title, table.to_markdown(), "\n".join(table.notes))), sep="\n\n", end="\n\n")


def _list_methods(args: argparse.Namespace) -> list[Method]:
    settings = load_settings(target_far=args.target_far)
    config, far = settings.build_engine_config(), settings.target_far
    engines = [name for name in args.engine if name != "classic" or not args.normalization]
    methods = [
        *(Method(replace(config, name=name), far) for name in engines),
        *(Method(replace(config, name="classic", normalization=name), far) for name in args.normalization),
        *(Method(replace(config, name="classic", normalization=name), far, True) for name in args.correlation),
    ]
    return list(dict.fromkeys(methods)) or [Method(config, far)]


def _find_first_crop(matcher: Matcher, protocol: Protocol) -> Pixels:
    """Return the first detectable face, which the report shows."""
    errors = []
    for path in protocol.paths:
        try:
            return matcher.extract_crop(read_photo(path), enrolling=True)
        except UnusableImageError as error:
            errors.append(f"{str(path)!r}: {error}")
    raise SetupError(f"No photo can be used. The first is {errors[0]}")


def _build_list_parser(choices: Collection[str]) -> Callable[[str], list[str]]:
    def parse_names(text: str) -> list[str]:
        names = list(choices) if text == "all" else [name.strip() for name in text.split(",")]
        if unknown := [name for name in names if name not in choices]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of: all, {', '.join(choices)}")
        return names

    return parse_names
