"""List each person's photos, from a directory tree."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from service.datasets.names import NameRegistry
from service.engine.decoding import MAX_PHOTO_BYTES
from service.engine.errors import ImageErrorCode, UnusableImageError
from service.errors import SetupError

PhotosByPerson = dict[str, list[Path]]

_LAYOUT_HINT = "Give each person their own directory, as in alice/1.jpg."
_IGNORED_NAME = re.compile(
    r"\..*|(eh)?thumbs\.db|desktop\.ini|icon\r|__macosx|@eadir|\$recycle\.bin|system volume information|lost\+found"
    r"|.*(\.(aae|xmp|json|mov|mp4)|:zone\.identifier)",
    re.IGNORECASE,
)
"""Hidden files, operating system metadata, and the sidecar files that phones and editors save beside a photo."""
_PHOTO_NAME = re.compile(r".*\.(jpe?g|jfif|png|hei[cf]|avif|webp|bmp|tiff?|gif|p[gp]m)", re.IGNORECASE)
_DOCUMENT_NAME = re.compile(r"readme|.*\.([ct]sv|txt|md|log|html?|xlsx?|ods|docx?|zip)", re.IGNORECASE)
_CAMERA_NAME = re.compile(r"(IMG|DSC[FN]?|PXL|WIN)[-_]?\d{4}")


def list_people(directory: Path) -> PhotosByPerson:
    """Map each NFC name in a `directory` of <person>/<photo> to its files at any depth, both sorted.

    Extensions are ignored, since only decoding identifies a photo. Raise `SetupError` for any other layout.
    """
    entries = _list_entries(directory)
    if loose_photos := [path for path in entries if path.is_file() and _PHOTO_NAME.fullmatch(path.name)]:
        raise SetupError(f"{loose_photos[0]} is not in a person's directory. {_LAYOUT_HINT}")
    people = _group_by_name(directory, ((root.name, list_files(root)) for root in entries if root.is_dir()))
    if not any(people.values()):
        raise SetupError(f"{directory} contains no photos. {_LAYOUT_HINT}")
    if len(people) == 1:
        _reject_extra_nesting(directory, *people.values())
    return people


def list_users(source: Path) -> PhotosByPerson:
    """Map user ids to photos. `source` is a directory of <id>/<photo> or <id>.jpg. Raise `SetupError`."""
    entries = _list_entries(source)
    if any(path.is_dir() and list_files(path) for path in entries):
        return list_people(source)
    files = [path for path in entries if not path.is_dir() and not _DOCUMENT_NAME.fullmatch(path.name)]
    if not files:
        raise SetupError(f"{source} contains no photos.")
    if unnamed := [path for path in files if _CAMERA_NAME.match(path.name)]:
        raise SetupError(f"{unnamed[0]} has a camera's name. Name each photo for its user, or list them in a CSV.")
    return _group_by_name(source, ((_get_user_id(path), [path]) for path in files))


def read_photo(path: Path) -> bytes:
    """Read at most `MAX_PHOTO_BYTES + 1` bytes of `path`. Raise `UnusableImageError` if it cannot be opened."""
    try:
        with path.open("rb") as file:
            # Reading past the file's size would allocate the full limit for every file. A pipe reports size 0.
            return file.read(min(os.fstat(file.fileno()).st_size or MAX_PHOTO_BYTES, MAX_PHOTO_BYTES) + 1)
    except (OSError, ValueError) as error:  # ValueError: the path contains a null byte.
        reason = error.strerror if isinstance(error, OSError) else error
        raise UnusableImageError(ImageErrorCode.UNREADABLE_IMAGE, f"The file cannot be opened: {reason}.") from None


def list_files(root: Path) -> list[Path]:
    """Return the sorted files at any depth under `root`, except hidden, metadata and sidecar files."""

    def raise_error(error: OSError) -> None:
        raise error

    files: list[Path] = []
    for parent, subdirectories, names in os.walk(root, onerror=raise_error):
        subdirectories[:] = [name for name in subdirectories if not _IGNORED_NAME.fullmatch(name)]
        files += [Path(parent, name) for name in names if not _IGNORED_NAME.fullmatch(name)]
    return sorted(files)


def _list_entries(directory: Path) -> list[Path]:
    if not directory.is_dir():
        raise SetupError(f"{directory} is not a directory.")
    return sorted(path for path in directory.iterdir() if not _IGNORED_NAME.fullmatch(path.name))


def _group_by_name(directory: Path, groups: Iterable[tuple[str, list[Path]]]) -> PhotosByPerson:
    names, people = NameRegistry(), PhotosByPerson()
    for name, files in groups:
        people.setdefault(names.add(name, str(directory)), []).extend(files)
    return dict(sorted(people.items()))


def _get_user_id(photo: Path) -> str:
    """Strip up to two extensions: where Windows hides them, renaming a photo often adds a second."""
    return (Path(photo.stem).stem if _PHOTO_NAME.fullmatch(photo.stem) else photo.stem).strip()


def _reject_extra_nesting(directory: Path, files: list[Path]) -> None:
    """Extracting an archive often adds a parent directory, which would merge all people into one identity."""
    paths = [file.relative_to(directory).parts for file in files if _PHOTO_NAME.fullmatch(file.name)]
    if paths and all(len(parts) > 2 for parts in paths):
        raise SetupError(
            f"{directory} has one subdirectory, whose photos are all nested deeper. If those are the people, pass "
            f"{directory / paths[0][0]} instead. If it is one person's, move a photo up into it."
        )
