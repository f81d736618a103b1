"""`evenlight import`."""

import io
import re
import unicodedata
from contextlib import contextmanager
from threading import current_thread, main_thread

from decoder_faults import crash_decoder
from harness import NO_FACE, encode_image, only_sqlite
from PIL import Image

from service.store.database import Database


def save_photos(directory, photos):
    directory.mkdir(exist_ok=True)
    for index, photo in enumerate(photos):
        (directory / f"{index}.jpg").write_bytes(photo)


def test_import_lists_its_failures_and_resumes(api, run_cli, tmp_path, alice, bob, carol):
    save_photos(tmp_path / unicodedata.normalize("NFD", "Sánchez"), [*alice[:2], b"notes"])
    save_photos(tmp_path / "bob", [NO_FACE])
    save_photos(tmp_path / "carol", bob[:1])
    save_photos(tmp_path / "empty", [])
    api.enroll_all(carol=carol[:1])

    output = run_cli("import", tmp_path, status=1)
    for start in ("Photo not used: Sánchez: 2.jpg: ", "Not enrolled: bob: 0.jpg: ", "Not enrolled: empty: "):
        assert start in output
    assert "Enrolled: 1. Enrolled before: 1. Failed: 2.\n" in output
    assert api.list_user_ids() == ["carol", "Sánchez"]

    save_photos(tmp_path / "bob", bob[:1])
    (tmp_path / "empty").rmdir()
    output = run_cli("import", tmp_path)
    assert "Users with only one photo: 2. " in output
    assert "Enrolled: 1. Enrolled before: 2. Failed: 0.\n" in output
    assert all(api.is_match(*claim) for claim in (("Sánchez", alice[3]), ("bob", bob[3]), ("carol", carol[3])))


def test_every_reported_user_was_committed_durably(api, run_cli, tmp_path, monkeypatch, alice, bob):
    save_photos(tmp_path / "alice", alice[:1])
    save_photos(tmp_path / "bob", bob[:1])
    transaction, durable_user_ids = Database.transaction, set()

    @contextmanager
    def record_transaction(database, *, durable=True, **options):
        before = set(api.list_user_ids()) if current_thread() is main_thread() else None
        with transaction(database, durable=durable, **options) as session:
            yield session
        if durable and before is not None:
            durable_user_ids.update(set(api.list_user_ids()) - before)

    monkeypatch.setattr(Database, "transaction", record_transaction)
    assert "Enrolled: 2." in run_cli("import", tmp_path)
    assert durable_user_ids == {"alice", "bob"}


@only_sqlite
def test_a_decoder_crash_fails_its_user_until_the_next_run(api, run_cli, tmp_path, alice, bob):
    save_photos(tmp_path / "alice", [alice[0], encode_image(Image.open(io.BytesIO(alice[1])), "PNG")])
    save_photos(tmp_path / "bob", bob[:1])
    with crash_decoder():
        output = run_cli("import", tmp_path, status=1)
    assert re.search("Not enrolled: alice: .*killed by signal 9", output)
    assert api.list_user_ids() == ["bob"]
    run_cli("import", tmp_path)
    assert api.get_user("alice")["photos"] == 2


@only_sqlite
def test_a_dry_run_predicts_which_faces_are_duplicates_and_stores_nothing(api, run_cli, tmp_path, alice, bob, carol):
    api.enroll_all(alice=alice[:3])
    for name, photo in {"ali": alice[3], "bob": bob[0], "robert": bob[1], "carol": carol[0]}.items():
        (tmp_path / f"{name}.jpg").write_bytes(photo)

    dry_run_output = run_cli("import", tmp_path, "--unique", "--dry-run", status=1)
    assert api.list_user_ids() == ["alice"]
    assert "Not enrolled: ali: The user 'alice' has this face." in dry_run_output
    assert "Not enrolled: robert: The user 'bob' has this face." in dry_run_output
    done = run_cli("import", tmp_path, "--unique", status=1)
    assert done == dry_run_output.replace("Nothing was stored. Would be enrolled", "Enrolled")
    assert api.list_user_ids() == ["alice", "bob", "carol"]


def test_a_dry_run_creates_no_installation(run_cli, tmp_path, monkeypatch, alice):
    monkeypatch.setenv("EVENLIGHT_DATA_DIR", str(tmp_path / "data"))
    (tmp_path / "alice.jpg").write_bytes(alice[0])
    assert "Would be enrolled: 1." in run_cli("import", tmp_path, "--dry-run", "--unique")
    assert not (tmp_path / "data").exists()


@only_sqlite
def test_a_csv_goes_into_one_tenant_alone(api, run_cli, create_key, tmp_path, alice, bob):
    api.enroll_all(**{"007": bob[:1], "alice": alice[:1]})
    save_photos(tmp_path / "photos", alice[:2])
    (tmp_path / "staff.csv").write_text("id;file\n007;photos/0.jpg\n007;photos/1.jpg\n008;gone.jpg\n009;\n")
    output = run_cli("import", tmp_path / "staff.csv", "--tenant", "acme", "--unique", status=1)
    assert "Not enrolled: 008: gone.jpg: The file cannot be opened" in output
    assert "Not enrolled: 009: There are 0 files" in output
    acme = api.with_key(create_key("admin", "--tenant", "acme"))
    assert (acme.list_user_ids(), acme.is_match("007", alice[3]), api.is_match("007", alice[3])) == (
        ["007"],
        True,
        False,
    )


@only_sqlite
def test_import_does_not_mix_engines(start_app, run_cli, tmp_path, alice):
    start_app(engine="classic").enroll_all(alice=alice[:1])
    save_photos(tmp_path / "other", alice[:1])
    assert "evenlight reindex" in run_cli("import", tmp_path, status=2)


def test_import_stores_profiles_and_skips_erased_ids_unless_told_otherwise(api, run_cli, tmp_path, alice, bob):
    save_photos(tmp_path, [alice[0], bob[0]])
    (roster := tmp_path / "staff.csv").write_text("id,file,name,team\n1001,0.jpg,Alice,Sales\n1002,1.jpg,Bob,")
    run_cli("import", roster)
    assert [(user["name"], user["metadata"]) for user in api.get("/users").json()["users"]] == [
        ("Alice", {"team": "Sales"}),
        ("Bob", {}),
    ]
    api.delete_user("1001")
    for options in ((), ("--dry-run",)):
        output = run_cli("import", roster, *options)
        assert "Skipped, erased before: 1001\n" in output
        assert "add --include-erased" in output
    assert api.list_user_ids() == ["1002"]
    assert "Enrolled: 1. Enrolled before: 1." in run_cli("import", roster, "--include-erased")
    assert "erased" not in run_cli("import", roster).partition("Database:")[0]
