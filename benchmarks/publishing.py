"""Common arguments, and the output of tables to the terminal and the docs."""

import argparse
import re
from pathlib import Path

from service.evaluation.tables import Table

DOCS = Path(__file__).parents[1] / "docs"
README = DOCS.parent / "README.md"


def create_parser(module: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"python -m benchmarks.{module}", description=description)
    parser.add_argument("--shared", type=Path, default=Path("../shared"), help="holds faces/, models/ and tools/")
    parser.add_argument(
        "--write", action="store_const", const=DOCS / f"{module}.md", help=f"also put the tables in docs/{module}.md"
    )
    return parser


def publish_table(table: Table, page: Path | None, *, merge: bool = False) -> None:
    """Print `table`. In `page`, it also replaces the table under `### title` or `<!-- title -->`.

    With `merge`, old rows stay unless a new one has the same first cell, so that a run may measure only some engines.
    """
    print(f"### {table.title}\n\n{table.to_markdown()}\n", flush=True)
    if not page:
        return
    title, text = re.escape(table.title), page.read_text("utf-8")
    matches = list(re.finditer(rf"^(?:### {title}|<!-- {title} -->)\n(\n?(?:\|.*\n)*\n?)", text, re.MULTILINE))
    if len(matches) != 1:
        raise SystemExit(f"{page} needs the line '### {table.title}' or '<!-- {table.title} -->', once.")
    if merge:
        table = _merge_rows(table, matches[0][1])
    start, end = matches[0].span(1)
    page.write_text(f"{text[:start]}\n{table.to_markdown()}\n\n{text[end:]}".rstrip() + "\n", "utf-8")


def _merge_rows(table: Table, markdown: str) -> Table:
    old = [[cell.strip() for cell in line.strip("|").split("|")] for line in markdown.strip().splitlines()]
    if old[:1] != [table.header]:
        return table
    measured = {row[0] for row in table.rows}
    rows = [row for row in old[2:] if row[0] not in measured] + table.rows
    order = list(dict.fromkeys(row[0] for row in old[2:] + table.rows))
    return Table(table.title, table.header, sorted(rows, key=lambda row: order.index(row[0])))
