"""`evenlight enroll`, `verify` and `identify`, against a live server."""

import json
import re
import socket

import pytest

from service.cli import main
from service.engine import EngineConfig, Face, load_engine


@pytest.fixture
def run_command(live_server, alice, bob, tmp_path, monkeypatch, capsys):
    """Runs a command in a directory of photos, and returns its exit status and all that it printed."""
    for index, photo in enumerate(alice[:4]):
        (tmp_path / f"alice{index}.jpg").write_bytes(photo)
    (tmp_path / "bob.jpg").write_bytes(bob[0])
    (tmp_path / "notes.txt").write_text("no photo")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EVENLIGHT_URL", live_server.url)
    monkeypatch.setenv("EVENLIGHT_API_KEY", live_server.key)
    for user_id in live_server.api.list_user_ids():
        live_server.api.delete_user(user_id)
    live_server.api.enroll("alice", alice[:3]).raise_for_status()

    def run(*arguments):
        try:
            status = main(arguments)
        except SystemExit as exit_error:
            status = exit_error.code
        return status, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("verify alice alice3.jpg", 0, "Match for alice: score"),
        ("verify alice bob.jpg", 1, "No match for alice"),
        ("verify nobody bob.jpg", 2, "user"),
        ("verify alice absent.jpg", 2, "Cannot read absent.jpg"),
        ("verify alice alice3.jpg --key wrong", 2, "wrong or revoked"),
        ("verify alice alice3.jpg --key=", 2, "EVENLIGHT_API_KEY"),
        ("verify a/b alice3.jpg", 2, "without '/'"),
        ("verify -h bob.jpg", 2, "usage"),
        ("verify --help", 0, "Exits with 0 for a match"),
        ("verify alice notes.txt", 3, "not a readable photo"),
        ("verify alice notes.txt alice3.jpg", 0, "notes.txt: not used. The file is not a readable photo"),
        ("verify alice" + " alice3.jpg" * 9, 2, "8"),
        ("identify alice3.jpg notes.txt", 0, "alice\nnotes.txt: not used."),
        ("identify bob.jpg", 1, "Nobody was recognized."),
        ("identify notes.txt", 3, "not a readable photo"),
        ("enroll ali alice3.jpg --unique", 2, "enrolled already, as alice"),
        ("enroll alice bob.jpg --mode add --force", 0, "Enrolled alice: 4 photos"),
        ("enroll alice alice3.jpg --mode add", 0, "Enrolled alice: 4 photos"),
        ("enroll alice alice3.jpg", 2, "--mode add"),
        ("enroll carol alice3.jpg --target-far 5", 2, "target_far"),
        ("enroll alice0.jpg alice1.jpg", 2, "Put the user id first"),
        ("enroll carol notes.txt", 3, "notes.txt: not used. The file is not a readable photo"),
    ],
)
def test_the_exit_status_and_message_tell_what_happened(run_command, line, status, message):
    actual, output = run_command(*line.split())
    assert actual == status, output
    assert message in output


def test_a_directory_is_enrolled_with_a_verdict_for_each_photo(run_command, live_server, tmp_path):
    (tmp_path / ".DS_Store").write_text("clutter")
    status, output = run_command("enroll", "김 Sánchez?", ".", "--target-far", "0.0001")
    verdicts = [line.split(". ")[0].rstrip(".") for line in output.splitlines()[:6]]
    assert status == 0
    assert verdicts == [*(f"alice{index}.jpg: used" for index in range(4)), "bob.jpg: not used", "notes.txt: not used"]
    user = live_server.api.get_user("김 Sánchez?")
    assert (user["photos"], user["own_target_far"]) == (4, 0.0001)


def test_a_near_miss_is_stored_only_with_force(run_command, live_server, orl, alice, tmp_path):
    engine = load_engine(EngineConfig())
    enrolled = engine.embed([engine.detect_face(photo, enrolling=True).crop for photo in alice[:3]])

    def is_near_miss(photo):
        [face] = engine.detect_faces([photo], enrolling=True)
        errors = (
            engine.screen(engine.embed([face.crop]), enrolled, target_far=0.001).errors
            if isinstance(face, Face)
            else []
        )
        return any(error and error.code == "near_miss" for error in errors)

    (tmp_path / "near.pgm").write_bytes(next(filter(is_near_miss, (p for photos in orl.values() for p in photos))))
    for files, expected_status, expected_count in ((["near.pgm"], 3, 3), (["near.pgm", "alice3.jpg"], 0, 4)):
        status, output = run_command("enroll", "alice", *files, "--mode", "add")
        assert (status, live_server.api.get_user("alice")["photos"]) == (expected_status, expected_count)
        assert re.search("near.pgm: not used.* alone with --mode add --force", output)
    assert "Enrolled alice: 5 photos" in run_command("enroll", "alice", "near.pgm", "--mode", "add", "--force")[1]


def test_json_is_the_services_answer(run_command, live_server, bob):
    status, output = run_command("verify", "alice", "bob.jpg", "--json")
    assert (status, json.loads(output)) == (1, live_server.api.verify("alice", bob[0]).json())


def test_a_locked_out_user_is_not_a_mismatch(run_command):
    assert [run_command("verify", "alice", "bob.jpg")[0] for _ in range(6)] == [1, 1, 1, 1, 1, 4]


def test_a_huge_file_is_rejected_by_name(run_command, tmp_path):
    with (tmp_path / "film.mov").open("wb") as video:
        video.truncate(100 * 2**20)
    status, output = run_command("verify", "alice", "film.mov")
    assert status == 3
    assert "film.mov" in output


def test_a_wrong_address_is_an_error(run_command, live_server):
    status, output = run_command("verify", "alice", "alice3.jpg", "--url", f"{live_server.url}/docs")
    assert status == 2
    assert "Check --url" in output


def test_an_absent_service_is_an_error_and_no_proxy_is_asked(run_command, monkeypatch):
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused_socket.getsockname()[1]}"
        status, output = run_command("verify", "alice", "alice3.jpg", "--url", url)
        assert status == 2
        assert f"No answer from {url}" in output
        monkeypatch.setenv("http_proxy", url)
        monkeypatch.setenv("no_proxy", "")
        assert run_command("verify", "alice", "alice3.jpg")[0] == 0
