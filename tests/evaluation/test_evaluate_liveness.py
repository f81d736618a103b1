"""`evenlight evaluate --live --attack`, as a user runs it."""

import json
import shutil

import pytest

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_rates_count_misclassified_photos_and_exclude_unusable_ones(run_cli, shared_directory, tmp_path):
    live, attack = (min(shared_directory.glob(f"faces/nuaa-dev/{kind}/0011/*.jpg")) for kind in ("live", "print"))
    layout = {"live": [live] * 3 + [attack], "attack/print": [attack] * 3, f"attack/{MARKUP}": [attack, live]}
    for directory, paths in layout.items():
        (tmp_path / directory).mkdir(parents=True)
        for index, path in enumerate(paths):
            shutil.copy(path, tmp_path / directory / f"{index}.jpg")
    (tmp_path / "attack" / "notes.txt").write_text("Not a photo")
    (tmp_path / "attack" / ".DS_Store").write_text("Metadata")

    output = " ".join(run_cli("evaluate", "--live", "live", "--attack", "attack").split())

    assert "| Live | BPCER | 25% | 1 of 4 |" in output
    assert "| Attack | APCER | 20% | 1 of 5 |" in output
    assert "| Attack: print | APCER | 0% | 0 of 3 |" in output
    assert f"| Attack: {MARKUP} | APCER | 50% | 1 of 2 |" in output
    result = json.loads((tmp_path / "evaluation.json").read_text())
    assert (result["apcer"], result["bpcer"]) == (0.2, 0.25)
    assert result["unscored"] == [{"file": "attack/notes.txt", "code": "unreadable_image"}]
    page = (tmp_path / "evaluation.html").read_text()
    assert "Misclassified photos (2)" in page
    assert "live/3.jpg" in page
    assert "<img" not in page


def test_one_directory_gives_only_its_own_rate(run_cli, alice, tmp_path):
    (tmp_path / "live").mkdir()
    (tmp_path / "live" / "0.pgm").write_bytes(alice[0])
    output = run_cli("evaluate", "--live", "live")
    result = json.loads((tmp_path / "evaluation.json").read_text())
    assert (result["apcer"], len(result["scored"])) == (None, 1)
    assert "| Attack" not in output


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((), "Give either"),
        (("text", "--live", "text"), "Give either"),
        (("--live", "missing"), "missing is not a directory"),
        (("--live", "text", "--attack", "video"), "video contains no photos. For a video, save its frames"),
        (("--live", ".", "--attack", "text"), "overlap"),
        (("--live", "text", "--attack", "text"), "overlap"),
        (("--attack", "text"), "No photo in text can be used"),
    ],
)
def test_invalid_input_is_named_and_writes_no_report(run_cli, tmp_path, arguments, expected):
    for name in "text/notes.txt", "video/clip.mp4":
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("Not a photo")
    assert expected in run_cli("evaluate", *arguments, status=2)
    assert not list(tmp_path.glob("evaluation.*"))
