import unicodedata

import pytest

from service.datasets.photos import list_people, list_users, read_photo
from service.engine.decoding import MAX_PHOTO_BYTES
from service.engine.errors import UnusableImageError
from service.errors import SetupError


def create_and_list(directory, *names, read=list_people):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()
    people = read(directory)
    return {person: [path.relative_to(directory).as_posix() for path in paths] for person, paths in people.items()}


def test_photos_are_found_at_any_depth_under_any_name(tmp_path):
    assert create_and_list(tmp_path, "bob/scan", "ann/b.JPG", "ann/2024/may/a.heic", "staff.csv") == {
        "ann": ["ann/2024/may/a.heic", "ann/b.JPG"],
        "bob": ["bob/scan"],
    }


def test_metadata_and_sidecar_files_are_ignored(tmp_path):
    ignored_names = [
        ".DS_Store",
        "._1.jpg",
        "Thumbs.db",
        "desktop.ini",
        "1.AAE",
        "1.MOV",
        "@eaDir/1.jpg",
        ".thumbs/1.jpg",
    ]
    names = [f"ann/{name}" for name in ignored_names] + [
        "__MACOSX/ann/1.jpg",
        ".git/config",
        "._cover.jpg",
        "ann/1.jpg",
    ]
    assert create_and_list(tmp_path, *names) == {"ann": ["ann/1.jpg"]}


def test_both_spellings_of_a_name_are_one_person(tmp_path):
    people = create_and_list(tmp_path, "Sánchez/1.jpg", unicodedata.normalize("NFD", "Sánchez/2.jpg"))
    assert {person: len(paths) for person, paths in people.items()} == {"Sánchez": 2}


def test_a_person_without_photos_is_still_listed(tmp_path):
    assert create_and_list(tmp_path, "ann/1.jpg", "bob/.DS_Store") == {"ann": ["ann/1.jpg"], "bob": []}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "contains no photos"),
        (["ann.jpg", "bob.jpg"], r"ann\.jpg is not in a person's directory"),
        (["ann/1.jpg", "bob.jpg"], r"bob\.jpg is not in a person's directory"),
        (["staff/ann/1.jpg", "staff/bob/1.jpg", "staff/README", "__MACOSX/x"], "pass .*staff instead"),
        (["ann/1.jpg", "ann\u200b/2.jpg"], "Remove the invisible character"),
    ],
)
def test_a_wrong_layout_is_explained(tmp_path, names, message):
    with pytest.raises(SetupError, match=message):
        create_and_list(tmp_path, *names)


def test_a_flat_directory_names_each_photo_for_its_user(tmp_path):
    names = ["007.jpg", "007.PNG", "a.lee .jpg.jpg", "bob.pdf", "staff.csv", "Thumbs.db", "__MACOSX/._007.jpg"]
    found = create_and_list(tmp_path, *names, read=list_users)
    assert found == {"007": ["007.PNG", "007.jpg"], "a.lee": ["a.lee .jpg.jpg"], "bob": ["bob.pdf"]}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["notes.txt"], "contains no photos"),
        (["IMG_0412.HEIC", "IMG_0413.HEIC"], "has a camera's name"),
        (["ann.jpg", "left/bob.jpg"], r"ann\.jpg is not in a person's directory"),
    ],
)
def test_a_directory_that_does_not_give_ids_is_explained(tmp_path, names, message):
    with pytest.raises(SetupError, match=message):
        create_and_list(tmp_path, *names, read=list_users)


def test_a_missing_directory_is_named(tmp_path):
    with pytest.raises(SetupError, match="nowhere is not a directory"):
        list_people(tmp_path / "nowhere")


@pytest.mark.parametrize("name", ["gone.jpg", "nul\0.jpg"])
def test_a_file_that_cannot_be_opened_is_an_unusable_photo(tmp_path, name):
    with pytest.raises(UnusableImageError, match="cannot be opened"):
        read_photo(tmp_path / name)


def test_a_huge_file_is_not_read_in_full(tmp_path):
    with (tmp_path / "film").open("wb") as file:
        file.truncate(2 * MAX_PHOTO_BYTES)
    assert len(read_photo(tmp_path / "film")) == MAX_PHOTO_BYTES + 1
