"""Read a CSV file of people and photos, as a program writes it or a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from service.datasets.names import NameRegistry
from service.errors import SetupError

DELIMITERS = ",;\t|"
_ROUNDED_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d+")


@dataclass(frozen=True)
class Row:
    line: int
    person: str
    file: Path | None
    cells: Mapping[str, str]
    other_cells: list[tuple[str, str]]
    """The heading and the text of each non-empty cell in the other columns that have a heading."""


@contextmanager
def prefix_errors(path: Path) -> Iterator[None]:
    """Convert parsing errors to a `SetupError` whose message starts with `path`."""
    try:
        yield
    except UnicodeDecodeError:
        raise SetupError(f'{path} is not UTF-8 text. In a spreadsheet, save it as "CSV UTF-8".') from None
    except (SetupError, csv.Error) as error:
        raise SetupError(f"{path}: {error}") from None


def read_rows(path: Path, columns: Mapping[str, str], optional: Collection[str] = ()) -> Iterator[Row]:
    """Yield the non-empty rows of `path`. `columns` maps each name to a heading regex. Call within `prefix_errors`.

    The first column identifies the person, and `file` is a photo's path relative to the CSV's directory.
    """
    names, person_by_file, person_column = NameRegistry(), dict[Path, str](), next(iter(columns))
    for line, cells, other_cells in _parse_records(path.read_text("utf-8-sig"), columns, optional):
        if not cells[person_column]:
            raise SetupError(f"line {line} has no {person_column}.")
        if _ROUNDED_NUMBER.fullmatch(cells[person_column]):
            raise SetupError(
                f"line {line} has {cells[person_column]}, a number that lost digits. Format the column as text."
            )
        person = names.add(cells[person_column], f"line {line}")
        file = path.parent / cells["file"].replace("\\", "/") if cells["file"] else None
        if file and person_by_file.setdefault(file, person) != person:
            raise SetupError(f"line {line} gives {cells['file']} to {person!r}, but it shows {person_by_file[file]!r}.")
        yield Row(line, person, file, cells, other_cells)


def _parse_records(
    text: str, columns: Mapping[str, str], optional: Collection[str]
) -> Iterator[tuple[int, dict[str, str], list[tuple[str, str]]]]:
    """Yield each data row's line number, cells and other cells. The header may follow a title."""
    required = [name for name in columns if name not in optional]
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = ([cell.strip() for cell in row] for row in reader)
        if header := next((row for row in rows if all(_find_columns(row, columns[name]) for name in required)), None):
            break
    else:
        raise SetupError(f"no row names the columns. Start with a row such as: {','.join(required)}")
    indices = {name: _find_columns(header, pattern) for name, pattern in columns.items()}
    for name, matches in indices.items():
        if len(matches) > 1:
            raise SetupError(f"{header[matches[0]]!r} and {header[matches[1]]!r} could both be the {name}. Rename one.")
    other_indices = sorted(set(range(len(header))).difference(*indices.values()))
    for row in rows:
        if any(row[len(header) :]):
            raise SetupError(f"line {reader.line_num} has more cells than the header. Quote any with a {delimiter!r}.")
        if any(row) and row != header:
            cells = dict(enumerate(row))
            other_cells = [
                (header[index], cells[index]) for index in other_indices if header[index] and cells.get(index)
            ]
            yield reader.line_num, {name: cells.get(i[0], "") if i else "" for name, i in indices.items()}, other_cells


def _find_columns(header: list[str], pattern: str) -> list[int]:
    headings = (" ".join(re.findall(r"[^\W_]+", heading.lower())) for heading in header)
    return [index for index, heading in enumerate(headings) if re.fullmatch(pattern, heading)]
