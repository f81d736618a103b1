"""Read the users to import: their photos and, from a CSV's further columns, their profiles."""

import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from service.datasets.csv_rows import Row, prefix_errors, read_rows
from service.datasets.photos import list_users
from service.errors import SetupError
from service.profiles import ProfileChanges, parse_expiry, parse_metadata, parse_name

_REQUIRED_COLUMNS = {
    "id": r"((user|person|employee|staff|badge|member|student) ?)?id|user|person",
    "file": r"((photo|image|picture) ?)?(file|file ?name|file ?path|path) ?\d*|(photo|image|picture) ?\d*",
}
_PROFILE_COLUMNS = {
    "name": r"((full|display|person|employee|staff|member|student|visitor) ?)?name",
    "first name": r"(first|given|fore) ?name",
    "last name": r"(last|family|sur) ?name",
    "expiry": r"(access )?(expires( ?(at|on))?|(expiry|expiration)( ?date)?|valid ?until)",
}


class RosterEntry(NamedTuple):
    paths: list[Path]
    profile: ProfileChanges


def read_roster(source: Path) -> dict[str, RosterEntry]:
    """Map user ids to entries. `source` is a CSV, or a directory that `list_users` reads. Raises `SetupError`."""
    if source.is_dir() or not source.exists():
        return {user_id: RosterEntry(paths, {}) for user_id, paths in list_users(source).items()}
    rows_by_user: dict[str, list[Row]] = {}
    with prefix_errors(source):
        for row in read_rows(source, _REQUIRED_COLUMNS | _PROFILE_COLUMNS, optional=_PROFILE_COLUMNS):
            rows_by_user.setdefault(row.person, []).append(row)
        if not rows_by_user:
            raise SetupError("there is no row under the header.")
        return {
            user_id: RosterEntry(list(dict.fromkeys(row.file for row in rows if row.file)), _build_profile(rows))
            for user_id, rows in rows_by_user.items()
        }


def _build_profile(rows: list[Row]) -> ProfileChanges:
    """A column that differs between one user's rows describes their photos, and becomes a list."""
    profile = ProfileChanges()
    if name := _select_value(rows, "name", lambda row: parse_name(_get_name(row))):
        profile["name"] = name
    if (expires_at := _select_value(rows, "expiry", lambda row: parse_expiry(row.cells["expiry"]))) is not None:
        profile["expires_at"] = expires_at
    if values := _group_cells(cell for row in rows for cell in row.other_cells):
        metadata = {heading: cells[0] if len(cells) == 1 else cells for heading, cells in values.items()}
        profile["metadata"] = _select_value(rows[:1], "further columns", lambda _: parse_metadata(metadata))
    return profile


def _get_name(row: Row) -> str:
    name = row.cells["name"] or f"{row.cells['first name']} {row.cells['last name']}"
    if row.cells["name"] and row.cells["last name"] not in name:  # The columns are Name and Surname.
        name += f" {row.cells['last name']}"
    elif row.cells["first name"] not in name:  # The columns are Name and First name.
        name = f"{row.cells['first name']} {name}"
    return " ".join(name.split())


def _group_cells(cells: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for heading, cell in dict.fromkeys((heading, unicodedata.normalize("NFC", cell)) for heading, cell in cells):
        values.setdefault(heading, []).append(cell)
    return values


def _select_value[Value](rows: list[Row], field: str, parse: Callable[[Row], Value | None]) -> Value | None:
    """Return the one value that `parse` finds in `rows`, or None. Raises `SetupError` if it is invalid or differs."""
    selected, selected_line = None, 0
    for row in rows:
        try:
            value = parse(row)
        except ValueError as error:
            raise SetupError(f"line {row.line}: the {field} {error}.") from None
        if selected is None:
            selected, selected_line = value, row.line
        elif value not in (None, selected):
            raise SetupError(f"lines {selected_line} and {row.line} differ in the {field} of {row.person!r}.")
    return selected
