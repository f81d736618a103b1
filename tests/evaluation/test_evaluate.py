"""`evenlight evaluate`, as a user runs it."""

import json
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from decoder_faults import crash_decoder

from service.cli import main
from service.engine import NORMALIZATIONS, EngineConfig, FacePipeline, load_engine
from service.engine.alignment import to_grey
from service.evaluation.matchers import CorrelationMatcher, Method

MARKUP = "<img src=x onerror=alert(1)>"
BLANK = b"P5 92 112 255\n" + bytes([128]) * (92 * 112)
ENROLLED = ("0.pgm", "1.pgm", "2.pgm")
ORL_EYES = (0.3, 0.46, 0.68, 0.46)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


def run_evaluate(source, *options):
    report = source.parent / "out" / "report.html"
    assert main(["evaluate", str(source), "--report", str(report), *options]) == 0
    return json.loads(report.with_suffix(".json").read_text()), Page(report.read_text("utf-8"))


@pytest.fixture(scope="module")
def people(orl):
    return [photos[:5] for photos in orl.values() if len(photos) >= 5][:6]


@pytest.fixture(scope="module")
def directory_run(people, tmp_path_factory):
    directory = tmp_path_factory.mktemp("evaluate") / "photos"
    write_files(directory, {f"{p}/{n}.pgm": photo for p, photos in enumerate(people) for n, photo in enumerate(photos)})
    write_files(directory, {"0/wall.pgm": BLANK, f"1/{MARKUP}.txt": b"notes", "1/.DS_Store": b""})
    return run_evaluate(directory, "--engine", "builtin", "--correlation", "tan-triggs", "--target-far", "0.005")


def test_a_directory_gives_every_genuine_and_impostor_trial(directory_run):
    builtin, correlation = directory_run[0]["results"]
    assert (builtin["method"], correlation["method"]) == ("builtin", "correlation tan-triggs")
    assert (builtin["genuine_trials"], builtin["impostor_trials"]) == (6 * 2 + 1, 6 * 5 * 2)
    assert builtin["separation"]["eer"] < 0.2
    assert [point["target_far"] for point in builtin["operating_points"]] == [0.1, 0.01, 0.005, 1e-3, 5e-4, 1e-4]
    assert correlation["separation"]["distance"] > 0.1
    assert correlation["operating_points"] == []


def test_a_rejected_photo_is_a_false_reject_and_an_unreadable_file_is_only_listed(directory_run):
    result = directory_run[0]["results"][0]
    refused = {Path(file["file"]).name: file["code"] for file in result["refused"]}
    assert {name: code for name, code in refused.items() if name not in ENROLLED} == {"wall.pgm": "no_face"}
    assert [file["code"] for file in result["skipped"]] == ["unreadable_image"]
    assert result["operating_points"][0]["frr"]["errors"] == 1


def test_every_probe_is_searched_mated_and_non_mated(directory_run):
    builtin, correlation = (result["identification"] for result in directory_run[0]["results"])
    missed, misnamed, named = (builtin[rate] for rate in ("owners_missed", "owners_misnamed", "strangers_named"))
    assert (builtin["users"], missed["trials"], named["trials"]) == (6, 6 * 2 + 1, 6 * 2)
    assert 1 <= missed["errors"] <= 4
    assert (misnamed["errors"], named["errors"], correlation) == (0, 0, None)


def test_the_report_opens_with_the_answer(directory_run):
    [answer], text = directory_run[0]["answers"], directory_run[1].text
    assert "In 1 of those, the photo or the enrollment could not be used" in answer["findings"][1]
    assert text.index(answer["findings"][0]) < text.index(answer["findings"][-1]) < text.index("Measured FAR")
    assert text.index("Measured FAR") < text.index("EER")


def test_one_person_under_two_names_breaks_the_target_and_is_pointed_out(alice, bob, tmp_path, run_cli):
    names = {"ann": alice[:3], "anne": alice[3:5], "bob": bob[:2]}
    write_files(tmp_path / "in", {f"{name}/{n}.pgm": photo for name in names for n, photo in enumerate(names[name])})
    printed = " ".join(run_cli("evaluate", tmp_path / "in", "--report", tmp_path / "report.html").split())
    assert printed.startswith(
        "builtin, at a target false accept rate (FAR) of 0.1% - Impostors were accepted in 2 of 6 "
    )
    assert "The target did not hold" in printed
    assert "between 'ann' and 'anne'" in printed


def test_the_report_stands_alone_and_names_stay_text(directory_run):
    page = directory_run[1]
    sources = [attributes["src"] for _, attributes in page.tags if "src" in attributes]
    assert len(sources) == 1 + len(NORMALIZATIONS)
    assert all(source.startswith("data:image/png") for source in sources)
    assert not {"script", "link", "a"} & {tag for tag, _ in page.tags}
    assert sum(attributes.get("role") == "img" for _, attributes in page.tags) == 3 + 2
    assert MARKUP in page.text


def test_a_protocol_pairs_only_different_capture_sessions_and_counts_a_rejected_enrollment(people, tmp_path):
    rows = {
        "ann,may,enroll": people[0][0],
        "ann,may,probe": people[0][1],
        "ann,june,probe": people[0][2],
        "bob,,enroll": BLANK,
        "bob,,probe": people[1][0],
    }
    write_files(tmp_path, {f"{number}.pgm": photo for number, photo in enumerate(rows.values())})
    lines = ["person,sitting,role,file", *(f"{row},{n}.pgm" for n, row in enumerate(rows)), "cy,,enroll,gone.pgm"]
    (tmp_path / "protocol.csv").write_text("\n".join(lines))
    [result] = run_evaluate(tmp_path / "protocol.csv")[0]["results"]
    assert (result["genuine_trials"], result["impostor_trials"], result["refused_enrollments"]) == (2, 1, 1)
    assert len(result["skipped"]) == 1


def test_a_protocol_without_genuine_trials_still_gives_the_far(people, tmp_path, capsys):
    write_files(
        tmp_path, {"a": people[0][0], "b": people[1][0], "p.csv": b"person,role,file\nann,enroll,a\nbob,probe,b"}
    )
    [result] = run_evaluate(tmp_path / "p.csv")[0]["results"]
    assert result["separation"] is None
    assert {(point["far"]["trials"], point["frr"]) for point in result["operating_points"]} == {(1, None)}
    assert "Measured FAR" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"), [([], "No photo can be used"), (["--normalization", "gradientfaces"], "evenlight train")]
)
def test_a_run_that_cannot_work_stops_at_once(tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, {"ann/1": b"", "ann/2": b"", "bob/1": b""})
    assert main(["evaluate", ".", *options]) == 2
    assert message in capsys.readouterr().err


def test_a_run_without_trials_fails_and_lists_the_missing_files(people, tmp_path, capsys):
    write_files(tmp_path, {"a": people[0][0], "p.csv": b"person,role,file\nann,enroll,a\nbob,probe,gone.jpg"})
    assert main(["evaluate", str(tmp_path / "p.csv"), "--report", str(tmp_path / "report.html")]) == 2
    errors = capsys.readouterr().err
    assert "gone.jpg" in errors
    assert "No trial could be made" in errors


def test_a_decoder_crash_ends_the_run_and_is_not_counted_against_a_photo(alice, bob, people, tmp_path, run_cli):
    write_files(tmp_path / "in", {"ann/1.jpg": alice[0], "ann/2.pgm": people[0][0], "bob/1.jpg": bob[0]})
    with crash_decoder():
        output = run_cli("evaluate", tmp_path / "in", "--report", tmp_path / "report.html", status=2)
    assert "killed by signal 9" in output
    assert "2.pgm" in output
    assert not (tmp_path / "report.html").exists()


def test_a_batch_gets_the_scores_that_verify_gives(people):
    engine, matcher = load_engine(EngineConfig()), Method(EngineConfig(), 0.001).load_matcher()
    probes = [photos[4] for photos in people]
    enrolled, probe_embeddings = (
        matcher.embed([matcher.extract_crop(p, enrolling=False) for p in ps]) for ps in (people[0][:3], probes)
    )
    template = matcher.enroll(enrolled).template
    decisions = [engine.decide(template, engine.embed([engine.detect_face(p).crop]), 0.001) for p in probes]
    assert matcher.score(template, matcher.concatenate(probe_embeddings)) == pytest.approx(
        [d.score for d in decisions], abs=1e-3
    )
    assert {decision.threshold for decision in decisions} == {matcher.enroll(enrolled).thresholds[0.001]}


def test_normalized_correlation_is_pearsons_coefficient(people):
    config = EngineConfig("classic", "fourier-real", eyes=ORL_EYES)
    crops = [to_grey(FacePipeline(config).detect_face(photo).crop) for photo in people[0]]
    expected = np.corrcoef([NORMALIZATIONS["fourier-real"](crop).ravel() for crop in crops])
    matcher = CorrelationMatcher(config)
    embeddings = matcher.embed(crops)
    scores = matcher.score(matcher.enroll(embeddings[:2]).template, matcher.concatenate(embeddings))
    assert scores == pytest.approx(expected[:2].mean(axis=0), abs=1e-4)
