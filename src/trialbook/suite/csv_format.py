"""CSV as spreadsheets save it: any usual separator, a title above the header, empty rows."""

import csv
import io
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any

from trialbook.records.limits import MAX_SUITE_BYTES
from trialbook.suite.entries import Cell, Entry, field_name, unfenced

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50


def read_csv(text: str, key_column: str = "id") -> Iterator[Entry]:
    """Rows under the first line that names `key_column`. A repeated column gives a list."""
    csv.field_size_limit(MAX_SUITE_BYTES)
    lines = io.StringIO(unfenced(text))
    for header_line, line in enumerate(islice(lines, _HEADER_WITHIN_LINES), 1):
        if found := find_header(line, key_column):
            yield from _rows(lines, header_line, *found)
            return
    yield Entry(1, problem=f'no header row: one column must be named "{key_column}"')


def find_header(line: str, key_column: str) -> tuple[str, list[str], bool] | None:
    """If the line is a header: its separator, its names, and whether spaces pad its cells."""
    for separator in _SEPARATORS:
        written = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        names = [field_name(name) for name in written]
        if key_column in names and sum(map(bool, names)) > 1:
            # Spaces after the header's separators show that they are layout, not data.
            return separator, names, f"{separator} " in line
    return None


def _rows(
    lines: Iterator[str], header_line: int, separator: str, names: list[str], padded: bool
) -> Iterator[Entry]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=True)
    line = header_line + 1
    try:
        for row in reader:
            # Sheets that were pasted together repeat their header.
            is_header = all(field_name(a) == b for a, b in zip(row, names, strict=False))
            if any(cell.strip() for cell in row) and not is_header:
                yield _entry(line, names, row)
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        hint = 'close the quotes, and write a quote inside them as ""'
        yield Entry(line, problem=f"not valid CSV: {error}; {hint}")


def _entry(line: int, names: list[str], row: list[str]) -> Entry:
    columns: dict[str, list[Cell]] = {}
    for name, cell in zip_longest(names, row, fillvalue=""):
        if not cell.strip():
            continue
        if not name:
            hint = "name its column, or quote the text that holds a separator"
            return Entry(line, problem=f'"{cell[:40]}" stands under no header; {hint}')
        # "Turns 1" and "Turns 2" are one field.
        columns.setdefault(name.rstrip("_0123456789") or name, []).append(Cell(cell))
    fields: dict[str, Any] = {n: cells if cells[1:] else cells[0] for n, cells in columns.items()}
    return Entry(line, fields)
